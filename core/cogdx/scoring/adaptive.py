"""The unanswered items that would say most about each person.

An item's information is the mutual information of its score and the person's profile, given their answers so far:
the entropy that the posterior is expected to lose.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cogdx.common import radix
from cogdx.common.caching import once_per_object
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.next_item_kernels import choose_items, reduce_posteriors
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.paths import row_posteriors
from cogdx.scoring.posterior import BLOCK_CELLS, scorer_of
from cogdx.scoring.trait_paths import reduced_posteriors_of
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


def next_items(
    calibration: Calibration,
    responses: Responses,
    count: int,
    eligible: Callable[[Ints], Bools] | None = None,
    rows: Ints | None = None,
) -> NextItems:
    """The `count` most informative items that are unanswered in each of these distinct `rows`, by default all.

    For some rows, `eligible` gives which of the design's items may be offered to each, as (rows, items).
    """
    tables = _tabulate(calibration)
    rows = np.arange(len(responses.answers)) if rows is None else rows
    shape = len(rows), min(count, len(tables.items))
    found = NextItems(np.full(shape, -1), np.full(shape, np.nan))
    find_margins = _exact_margins if calibration.is_exact else _approximate_margins
    for places, answers, margins in find_margins(calibration, responses, rows, tables):
        unanswered = answers.dense() < 0
        if eligible:
            unanswered &= eligible(rows[places])
        positions, information = found.positions[places], found.information[places]
        choose_items(margins, unanswered, *tables[:3], positions, information)
        found.positions[places], found.information[places] = positions, information
    return found


def _exact_margins(
    calibration: Calibration, responses: Responses, rows: Ints, tables: _Tables
) -> Iterator[tuple[Ints, Answers, Floats]]:
    """Some of the `rows` at a time: their places there, their aligned answers, and the `margins` of `choose_items`."""
    design, scorer = calibration.design, scorer_of(calibration)
    answers, profiles = scorer.align(responses), radix.digits(design.levels)[scorer.examples].T.copy()
    layout = design.item_attributes, tables.examples, tables.firsts, tables.firsts[-1]
    place = np.full(len(answers), -1)
    place[rows] = np.arange(len(rows))
    for block, posterior in row_posteriors(calibration, responses):
        for own in _runs(np.flatnonzero(place[block] >= 0), tables):
            yield place[block[own]], answers.take(block[own]), reduce_posteriors(posterior[own], profiles, *layout)


def _approximate_margins(
    calibration: Calibration, responses: Responses, rows: Ints, tables: _Tables
) -> Iterator[tuple[Ints, Answers, Floats]]:
    answers = trait_scorer_of(calibration).align(responses)
    reduced_posteriors = reduced_posteriors_of(calibration, responses)
    for places in _runs(np.arange(len(rows)), tables):
        targets = np.arange(len(places)).repeat(len(tables.examples)), np.tile(tables.examples, len(places))
        yield places, answers.take(rows[places]), reduced_posteriors(rows[places], *targets).reshape(len(places), -1)


def _runs(persons: Ints, tables: _Tables) -> Iterator[Ints]:
    """Runs of persons few enough that a value for each of their items or margins takes little memory."""
    size = max(BLOCK_CELLS // max(len(tables.items), tables.firsts[-1]), 1)
    return (persons[first : first + size] for first in range(0, len(persons), size))


@once_per_object
def _tabulate(calibration: Calibration) -> _Tables:
    design, tables = calibration.design, calibration.batch_probabilities
    items, place, entropy = np.zeros((len(design.item_names), 5), np.int64), 0, 0
    for (_, positions, _), table in zip(design.batches, tables, strict=True):
        _, cells, scores = table.shape
        offsets = cells * np.arange(len(positions))
        items[positions, :4] = np.column_stack(
            np.broadcast_arrays(cells, scores, place + scores * offsets, entropy + offsets)
        )
        place, entropy = place + table.size, entropy + len(positions) * cells
    examples = np.unique(design.scopes.of_item, return_index=True)[1]
    firsts = np.concatenate([[0], items[examples, 0].cumsum()])
    items[:, 4] = firsts[design.scopes.of_item]
    entropies = np.concatenate([-(table * np.log2(table)).sum(axis=2) for table in tables], axis=None)
    return _Tables(items, np.concatenate(tables, axis=None), entropies, examples, firsts)
