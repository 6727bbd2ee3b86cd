"""The unanswered items that would say most about each person.

An item's information is the mutual information of its score and the person's profile, given their answers so far:
the entropy that the posterior is expected to lose.
"""

from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.next_item_kernels import choose_items
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.posterior import posterior_blocks, scorer_of


class NextItems(NamedTuple):
    positions: Ints
    """(persons, count) among the design's items, the best first; -1 once none is left."""
    information: Floats
    """(persons, count) in bits."""


_Tables = tuple[Ints, Floats, Floats]
_tables: WeakKeyDictionary[Calibration, _Tables] = WeakKeyDictionary()


def next_items(
    calibration: Calibration, responses: Responses, count: int, eligible: Callable[[slice], Bools] | None = None
) -> NextItems:
    """Each person's `count` most informative items among those that they have not answered.

    For a run of rows, `eligible` gives which of the design's items may be offered to each, as (rows, items).
    """
    if calibration not in _tables:
        _tables[calibration] = _tabulate(calibration)
    scorer, shape = scorer_of(calibration), (len(responses.scores), min(count, len(calibration.design.items)))
    found, columns = NextItems(np.full(shape, -1), np.full(shape, np.nan)), scorer.columns(responses)
    for rows, posterior, _ in posterior_blocks(calibration, responses, averaged=True):
        unanswered = np.ascontiguousarray((responses.scores[rows][:, columns] < 0) | (columns < 0))
        if eligible:
            unanswered &= eligible(rows)
        outputs = found.positions[rows], found.information[rows]
        choose_items(posterior, unanswered, scorer.examples, *_tables[calibration], *outputs)
    return found


def _tabulate(calibration: Calibration) -> _Tables:
    """The `items`, `probabilities` and `entropies` of `choose_items`."""
    tables, masks = calibration.probabilities, scorer_of(calibration).unit_masks
    places = np.cumsum([(0, 0), *((table.size, len(table)) for table in tables[:-1])], axis=0)
    items = np.column_stack([np.arange(len(tables)), masks, [table.shape[1] for table in tables], places])
    entropies = np.concatenate([-(table * np.log2(table)).sum(axis=1) for table in tables])
    return items[masks.argsort(kind="stable")], np.concatenate(tables, axis=None), entropies
