"""The scores that persons can be expected to get on items, given the answers that they gave to others."""

from collections.abc import Iterator

import numpy as np

from cogdx.common.ranges import ranges
from cogdx.common.types import Floats, Ints
from cogdx.estimation.factors import parts_of
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.paths import row_posteriors
from cogdx.scoring.posterior import scorer_of
from cogdx.scoring.trait_paths import reduced_posteriors_of
from cogdx.scoring.trait_scorer import trait_scorer_of

ITEMS_AT_A_TIME = 16
"""One matrix product predicts this many items for all who need any. Gathering their posteriors costs about as much."""


def expected_scores(calibration: Calibration, responses: Responses, rows: Ints, items: Ints) -> Floats:
    """(targets, scores) the probability of each score, up to the highest top score of the calibration's items.

    A target is a row of the responses and a position among the design's items. A row may have no answers. An item
    with options has the scores wrong and right.
    """
    found = np.zeros((len(rows), max(len(shape.steps) for shape, _, _ in calibration.design.batches) + 1))
    fill = _fill_exactly if calibration.is_exact else _fill_approximately
    fill(calibration, responses, rows, items, found)
    q_matrix = calibration.design.q_matrix
    if not q_matrix.options:
        return found
    marks = q_matrix.marks(items[:, None], np.arange(found.shape[1]))
    top = max(shape.marks[-1] for shape, _, _ in calibration.design.batches)
    return np.stack([(found * (marks == mark)).sum(axis=1) for mark in range(top + 1)], axis=1)


def _fill_approximately(calibration: Calibration, responses: Responses, rows: Ints, items: Ints, found: Floats) -> None:
    scorer, by_row = trait_scorer_of(calibration), rows.argsort(kind="stable")
    answers, factors, ordered = scorer.align(responses), scorer.factors, rows[by_row]
    reduced_posteriors = reduced_posteriors_of(calibration, responses)
    values = np.bincount(rows, factors.cells[items], len(answers)).astype(int)
    for part in parts_of(answers.counts() + values // 8):
        targets = by_row[slice(*ordered.searchsorted([part.start, part.stop]))]
        own, sizes = items[targets], factors.cells[items[targets]]
        posteriors = reduced_posteriors(np.arange(part.start, part.stop), rows[targets] - part.start, own)
        target_of, entries = np.arange(len(own)).repeat(sizes), factors.first_rows(own)
        for score in range(found.shape[1]):
            chances = scorer.table.take(entries + score * sizes[target_of], mode="clip")
            expected = np.bincount(target_of, posteriors * chances, len(own))
            found[targets, score] = expected * (score <= factors.top_scores[own])


def _fill_exactly(calibration: Calibration, responses: Responses, rows: Ints, items: Ints, found: Floats) -> None:
    scorer, by_row = scorer_of(calibration), rows.argsort(kind="stable")
    starts = rows[by_row].searchsorted(np.arange(len(responses.answers) + 1))
    for block, posterior in row_posteriors(calibration, responses):
        row, positions = ranges(starts[block], starts[block + 1] - starts[block])
        targets = by_row[positions]
        distinct, which = np.unique(items[targets], return_inverse=True)
        for chunk, own in _by_key(which // ITEMS_AT_A_TIME):
            chosen = distinct[chunk * ITEMS_AT_A_TIME :][:ITEMS_AT_A_TIME].tolist()
            tables = np.zeros((len(chosen), found.shape[1], scorer.classes))
            for table, j in zip(tables, chosen, strict=True):
                by_score = calibration.probabilities[j].T
                table[: len(by_score)] = by_score.take(scorer.reduced(j), axis=1)
            persons, place = np.unique(row[own], return_inverse=True)
            chances = (posterior[persons] @ tables.reshape(-1, scorer.classes).T).reshape(len(persons), len(chosen), -1)
            found[targets[own]] = chances[place, which[own] % ITEMS_AT_A_TIME]


def _by_key(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct key, with the positions that have it."""
    order = keys.argsort(kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
