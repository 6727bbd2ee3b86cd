"""The unanswered items that would say most about each person.

An item's information is the mutual information of its score and the person's profile, given their answers so far:
the entropy that the posterior is expected to lose.
"""

from math import log2
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.jit import kernel
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.posterior import posterior_blocks, scorer_of

TIE = 1e-12
"""Items nearer than this come in the Q-matrix's order."""


class NextItems(NamedTuple):
    positions: Ints
    """(persons, count) among the design's items, the best first; -1 once none is left."""
    information: Floats
    """(persons, count) in bits."""


_Tables = tuple[Ints, Floats, Floats]
_tables: WeakKeyDictionary[Calibration, _Tables] = WeakKeyDictionary()


def next_items(calibration: Calibration, responses: Responses, count: int) -> NextItems:
    if calibration not in _tables:
        _tables[calibration] = _tabulate(calibration)
    scorer, shape = scorer_of(calibration), (len(responses.scores), min(count, len(calibration.design.items)))
    found, columns = NextItems(np.full(shape, -1), np.full(shape, np.nan)), scorer.columns(responses)
    for rows, posterior, _ in posterior_blocks(calibration, responses):
        unanswered = np.ascontiguousarray((responses.scores[rows][:, columns] < 0) | (columns < 0))
        outputs = found.positions[rows], found.information[rows]
        _choose(posterior, unanswered, scorer.examples, *_tables[calibration], *outputs)
    return found


def _tabulate(calibration: Calibration) -> _Tables:
    """A row for each item: its position, attributes, number of scores, and its first place in the other two arrays,
    which hold the probabilities and each reduced profile's entropy. Items of the same attributes lie together."""
    tables, masks = calibration.probabilities, scorer_of(calibration).unit_masks
    places = np.cumsum([(0, 0), *((table.size, len(table)) for table in tables[:-1])], axis=0)
    items = np.column_stack([np.arange(len(tables)), masks, [table.shape[1] for table in tables], places])
    entropies = np.concatenate([-(table * np.log2(table)).sum(axis=1) for table in tables])
    return items[masks.argsort(kind="stable")], np.concatenate(tables, axis=None), entropies


@kernel
def _choose(
    posterior: Floats,
    unanswered: Bools,
    profiles: Ints,
    items: Ints,
    probabilities: Floats,
    entropies: Floats,
    positions: Ints,
    information: Floats,
) -> None:
    """Fill the last two arrays. `profiles` holds one profile of each of the posterior's classes."""
    gains = np.full((len(posterior), len(items)), -1.0)
    reduced, margins, last_mask, cells = np.zeros(len(profiles), np.int64), np.zeros((0, 0)), 0, 0
    for row in range(len(items)):
        item, mask, scores = items[row, 0], items[row, 1], items[row, 2]
        if mask != last_mask:
            last_mask, cells, bit = mask, 1, 1
            reduced[:] = 0
            while bit <= mask:
                if mask & bit:
                    for c in range(len(profiles)):
                        reduced[c] += cells * (profiles[c] & bit > 0)
                    cells *= 2
                bit *= 2
            margins = np.zeros((len(posterior), cells))
            for i in range(len(posterior)):
                for c in range(len(profiles)):
                    margins[i, reduced[c]] += posterior[i, c]
        for i in range(len(posterior)):
            if not unanswered[i, item]:
                continue
            gain = 0.0
            for cell in range(cells):
                gain -= margins[i, cell] * entropies[items[row, 4] + cell]
            for score in range(scores):
                chance = 1e-300
                for cell in range(cells):
                    chance += margins[i, cell] * probabilities[items[row, 3] + cell * scores + score]
                gain -= chance * log2(chance)
            gains[i, item] = max(gain, 0.0)
    for i in range(len(gains)):
        for rank in range(positions.shape[1]):
            best = 0
            for item in range(len(items)):
                if gains[i, item] > gains[i, best] + TIE:
                    best = item
            if gains[i, best] < 0:
                break
            positions[i, rank], information[i, rank] = best, gains[i, best]
            gains[i, best] = -1.0
