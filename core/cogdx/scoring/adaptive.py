"""The unanswered items that would say most about each person.

An item's information is the mutual information of its score and the person's profile, given their answers so far:
the entropy that the posterior is expected to lose.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.next_item_kernels import choose_items, reduce_posteriors
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.posterior import BLOCK_CELLS, posterior_blocks, scorer_of
from cogdx.scoring.trait_scorer import trait_scorer_of


class NextItems(NamedTuple):
    positions: Ints
    """(persons, count) among the design's items, the best first; -1 once none is left."""
    information: Floats
    """(persons, count) in bits."""


class _Tables(NamedTuple):
    """The arguments of `choose_items` that depend on the calibration alone, and how its `margins` are laid out."""

    items: Ints
    probabilities: Floats
    entropies: Floats
    examples: Ints
    """One item for each set of attributes that some item needs. Items with the same attributes share their margins."""
    firsts: Ints
    """(examples + 1,) where each one's margins begin."""


_tables: WeakKeyDictionary[Calibration, _Tables] = WeakKeyDictionary()


def next_items(
    calibration: Calibration, responses: Responses, count: int, eligible: Callable[[slice], Bools] | None = None
) -> NextItems:
    """Each person's `count` most informative items among those that they have not answered.

    For a run of rows, `eligible` gives which of the design's items may be offered to each, as (rows, items).
    """
    if calibration not in _tables:
        _tables[calibration] = _tabulate(calibration)
    tables = _tables[calibration]
    shape = len(responses.answers), min(count, len(tables.items))
    found = NextItems(np.full(shape, -1), np.full(shape, np.nan))
    find_margins = _exact_margins if calibration.is_exact else _approximate_margins
    for rows, answers, margins in find_margins(calibration, responses, tables):
        unanswered = answers.dense() < 0
        if eligible:
            unanswered &= eligible(rows)
        choose_items(margins, unanswered, *tables[:3], found.positions[rows], found.information[rows])
    return found


def _exact_margins(
    calibration: Calibration, responses: Responses, tables: _Tables
) -> Iterator[tuple[slice, Answers, Floats]]:
    """For runs of persons: their rows, their answers to the design's items, and the `margins` of `choose_items`."""
    design, scorer = calibration.design, scorer_of(calibration)
    answers, profiles = scorer.align(responses), radix.digits(design.levels)[scorer.examples].T.copy()
    layout = design.item_attributes, tables.examples, tables.firsts, tables.firsts[-1]
    for block, posterior, _ in posterior_blocks(calibration, responses, averaged=True):
        for own in _runs(len(posterior), tables):
            rows = slice(block.start + own.start, block.start + own.stop)
            yield rows, answers.take(rows), reduce_posteriors(posterior[own], profiles, *layout)


def _approximate_margins(
    calibration: Calibration, responses: Responses, tables: _Tables
) -> Iterator[tuple[slice, Answers, Floats]]:
    scorer = trait_scorer_of(calibration)
    answers, groups = scorer.align(responses), scorer.groups(responses)
    for rows in _runs(len(answers), tables):
        own = answers.take(rows)
        targets = np.arange(len(own)).repeat(len(tables.examples)), np.tile(tables.examples, len(own))
        yield rows, own, scorer.reduced_posteriors(own, groups[rows], *targets).reshape(len(own), -1)


def _runs(persons: int, tables: _Tables) -> Iterator[slice]:
    """Runs of persons few enough that a value for each of their items or margins takes little memory."""
    size = max(BLOCK_CELLS // max(len(tables.items), tables.firsts[-1]), 1)
    return (slice(first, min(first + size, persons)) for first in range(0, persons, size))


def _tabulate(calibration: Calibration) -> _Tables:
    design, tables = calibration.design, calibration.batch_probabilities
    items, place, entropy = np.zeros((len(design.item_names), 5), np.int64), 0, 0
    first_of: dict[tuple[int, ...], int] = {}
    examples, firsts = [], [0]
    for (_, positions, _), attributes, table in zip(design.batches, design.batch_attributes, tables, strict=True):
        _, cells, scores = table.shape
        scopes, offsets = list(map(tuple, attributes.tolist())), cells * np.arange(len(positions))
        for position, scope in zip(positions, scopes, strict=True):
            if first_of.setdefault(scope, firsts[-1]) == firsts[-1]:
                examples.append(position)
                firsts.append(firsts[-1] + cells)
        columns = cells, scores, place + scores * offsets, entropy + offsets, [first_of[scope] for scope in scopes]
        items[positions] = np.column_stack(np.broadcast_arrays(*columns))
        place, entropy = place + table.size, entropy + len(positions) * cells
    entropies = np.concatenate([-(table * np.log2(table)).sum(axis=2) for table in tables], axis=None)
    return _Tables(items, np.concatenate(tables, axis=None), entropies, np.array(examples), np.array(firsts))
