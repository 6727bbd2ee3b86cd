"""The unanswered items that would say most about each person.

An item's information is the mutual information of its score and the person's profile, given their answers so far:
the entropy that the posterior is expected to lose.
"""

from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.item_attributes import ItemAttributes
from cogdx.engine.next_item_kernels import choose_items
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.posterior import posterior_blocks, scorer_of


class NextItems(NamedTuple):
    positions: Ints
    """(persons, count) among the design's items, the best first; -1 once none is left."""
    information: Floats
    """(persons, count) in bits."""


_Tables = tuple[Ints, ItemAttributes, Ints, Floats, Floats]
_tables: WeakKeyDictionary[Calibration, _Tables] = WeakKeyDictionary()


def next_items(
    calibration: Calibration, responses: Responses, count: int, eligible: Callable[[slice], Bools] | None = None
) -> NextItems:
    """Each person's `count` most informative items among those that they have not answered.

    For a run of rows, `eligible` gives which of the design's items may be offered to each, as (rows, items).
    """
    if calibration not in _tables:
        _tables[calibration] = _tabulate(calibration)
    answers = scorer_of(calibration).align(responses)
    shape = len(answers), min(count, answers.width)
    found = NextItems(np.full(shape, -1), np.full(shape, np.nan))
    for rows, posterior, _ in posterior_blocks(calibration, responses, averaged=True):
        unanswered = answers.take(rows).dense() < 0
        if eligible:
            unanswered &= eligible(rows)
        outputs = found.positions[rows], found.information[rows]
        choose_items(posterior, unanswered, *_tables[calibration], *outputs)
    return found


def _tabulate(calibration: Calibration) -> _Tables:
    """The arguments of `choose_items` from `profiles` to `entropies`."""
    design, tables, scorer = calibration.design, calibration.probabilities, scorer_of(calibration)
    masks, (cells, scores) = scorer.unit_masks, np.transpose([table.shape for table in tables])
    places = np.cumsum([(0, 0), *((table.size, len(table)) for table in tables[:-1])], axis=0)
    items = np.column_stack([np.arange(len(tables)), masks, scores, places, cells])
    entropies = np.concatenate([-(table * np.log2(table)).sum(axis=1) for table in tables])
    profiles, order = radix.digits(design.levels)[scorer.examples].T.copy(), masks.argsort(kind="stable")
    return profiles, design.item_attributes, items[order], np.concatenate(tables, axis=None), entropies
