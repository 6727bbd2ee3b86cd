"""The scores that persons can be expected to get on items, given the answers that they gave to others."""

from collections.abc import Iterator

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.posterior import posterior_blocks, scorer_of


def expected_scores(calibration: Calibration, responses: Responses, rows: Ints, items: Ints) -> Floats:
    """(targets, scores) the probability of each score, up to the highest top score of the calibration's items.

    A target is a row of the responses and a position among the design's items. A row may have no answers.
    """
    design, scorer = calibration.design, scorer_of(calibration)
    found = np.zeros((len(rows), max(len(shape.steps) for shape, _, _ in design.batches) + 1))
    by_row = rows.argsort(kind="stable")
    ordered = rows[by_row]
    for block, posterior, _ in posterior_blocks(calibration, responses, averaged=True):
        targets = by_row[slice(*ordered.searchsorted([block.start, block.stop]))]
        for j, own in _by_item(targets, items[targets]):
            by_class = calibration.probabilities[j][scorer.reduced(j)]
            found[own, : by_class.shape[1]] = posterior[rows[own] - block.start] @ by_class
    return found


def _by_item(targets: Ints, items: Ints) -> Iterator[tuple[int, Ints]]:
    order = items.argsort(kind="stable")
    distinct, starts = np.unique(items[order], return_index=True)
    return zip(distinct.tolist(), np.split(targets[order], starts[1:]), strict=False)
