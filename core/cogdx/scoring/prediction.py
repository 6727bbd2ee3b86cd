"""The scores that persons can be expected to get on items, given the answers that they gave to others."""

from collections.abc import Iterator

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.estimation.factors import parts_of
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.posterior import posterior_blocks, scorer_of
from cogdx.scoring.trait_scorer import trait_scorer_of


def expected_scores(calibration: Calibration, responses: Responses, rows: Ints, items: Ints) -> Floats:
    """(targets, scores) the probability of each score, up to the highest top score of the calibration's items.

    A target is a row of the responses and a position among the design's items. A row may have no answers.
    """
    found = np.zeros((len(rows), max(len(shape.steps) for shape, _, _ in calibration.design.batches) + 1))
    fill = _fill_exactly if calibration.is_exact else _fill_approximately
    fill(calibration, responses, rows, items, found)
    return found


def _fill_approximately(calibration: Calibration, responses: Responses, rows: Ints, items: Ints, found: Floats) -> None:
    scorer, by_row = trait_scorer_of(calibration), rows.argsort(kind="stable")
    answers, groups, factors, ordered = scorer.align(responses), scorer.groups(responses), scorer.factors, rows[by_row]
    values = np.bincount(rows, factors.cells[items], len(answers)).astype(int)
    for part in parts_of(answers.counts() + values // 8):
        targets = by_row[slice(*ordered.searchsorted([part.start, part.stop]))]
        own, sizes = items[targets], factors.cells[items[targets]]
        posteriors = scorer.reduced_posteriors(answers.take(part), groups[part], rows[targets] - part.start, own)
        target_of, entries = np.arange(len(own)).repeat(sizes), factors.first_rows(own)
        for score in range(found.shape[1]):
            chances = scorer.table.take(entries + score * sizes[target_of], mode="clip")
            expected = np.bincount(target_of, posteriors * chances, len(own))
            found[targets, score] = expected * (score <= factors.top_scores[own])


def _fill_exactly(calibration: Calibration, responses: Responses, rows: Ints, items: Ints, found: Floats) -> None:
    scorer, by_row = scorer_of(calibration), rows.argsort(kind="stable")
    ordered = rows[by_row]
    for block, posterior, _ in posterior_blocks(calibration, responses, averaged=True):
        targets = by_row[slice(*ordered.searchsorted([block.start, block.stop]))]
        for j, own in _by_item(targets, items[targets]):
            by_class = calibration.probabilities[j][scorer.reduced(j)]
            found[own, : by_class.shape[1]] = posterior[rows[own] - block.start] @ by_class


def _by_item(targets: Ints, items: Ints) -> Iterator[tuple[int, Ints]]:
    order = items.argsort(kind="stable")
    distinct, starts = np.unique(items[order], return_index=True)
    return zip(distinct.tolist(), np.split(targets[order], starts[1:]), strict=False)
