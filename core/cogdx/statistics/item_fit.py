"""Each item against the posterior: its p-value, its RMSEA, and whether it looks mis-keyed."""

import numpy as np

from cogdx.common.types import Floats
from cogdx.scoring.posterior import expected_counts
from cogdx.statistics.fit_result import ItemFit
from cogdx.statistics.matrices import plain, ratio
from cogdx.statistics.observed import Observed
from cogdx.statistics.pairs import Residuals


def item_fits(observed: Observed, with_rmsea: bool, residuals: Residuals | None) -> list[ItemFit]:
    names = [item.name for item in observed.design.items]
    counts = expected_counts(observed.calibration, observed.responses).items
    answered, p_values, key_z = map(plain, _summaries(observed, counts))
    rmsea, chance_rmsea = map(plain, item_rmsea(observed) if with_rmsea else np.full((2, len(names)), np.nan))
    fits = []
    for j, worst in enumerate(residuals.by_item(names) if residuals else [None] * len(names)):
        max_z, pair_p, worst_pair = worst or (None, None, None)
        fit = ItemFit(
            answered=int(answered[j]),
            p_value=p_values[j],
            unseen_scores=tuple(np.flatnonzero(~counts[j].any(axis=0))),
            key_z=key_z[j],
            rmsea=rmsea[j],
            chance_rmsea=chance_rmsea[j],
            max_z=max_z,
            pair_p=pair_p,
            worst_pair=worst_pair,
        )
        fits.append(fit)
    return fits


def _summaries(observed: Observed, counts: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """(items,) how many answered each, its p-value and its `key_z`, from its (cells, scores) expected counts.

    The expected counts are what an unconstrained M-step would fit. `key_z` is the correlation in them of the score with
    the share of the item's attributes that are mastered, divided by its standard error when there is none.
    """
    answered, squared_weights = np.zeros((2, len(counts)))
    for block in observed.blocks():
        seen = block.seen.astype(float)
        answered += np.ones(len(seen)) @ seen
        squared_weights += block.weights**2 @ seen
    p_values, key_z = np.empty((2, len(counts)))
    for shape, positions, _ in observed.design.batches:
        table = np.array([counts[j] for j in positions])
        total = table.sum(axis=(1, 2))
        shares = ratio(table, total[:, None, None])
        by_cell, by_score = shares.sum(axis=2), shares.sum(axis=1)
        levels = observed.scorer.units[positions[0]].levels.mean(axis=1)
        marks = np.arange(table.shape[2]) / len(shape.steps)
        p_values[positions] = np.where(total > 0, by_score @ marks, np.nan)
        levels, marks = levels - (by_cell @ levels)[:, None], marks - (by_score @ marks)[:, None]
        spreads = (by_cell * levels**2).sum(axis=1) * (by_score * marks**2).sum(axis=1) * squared_weights[positions]
        key_z[positions] = ratio(np.einsum("ics,ic,is->i", table, levels, marks), np.sqrt(spreads))
    return answered, p_values, key_z


def item_rmsea(observed: Observed) -> tuple[Floats, Floats]:
    """(items,) each item's RMSEA, and roughly the RMSEA that chance alone gives. Both are NaN if nobody answered.

    A gap between a count and its expectation is a sum over persons, so the sum of their squares is its variance.
    """
    tops = [item.top_score for item in observed.design.items]
    item_of = np.repeat(np.arange(len(tops)), tops)
    score_of = np.concatenate([np.arange(1, top + 1, dtype=np.int8) for top in tops])
    classes = np.zeros(observed.scorer.classes)
    # The posteriors and their squares: summed by each score above 0, and by item.
    by_score, by_item = np.zeros((2, len(item_of), len(classes))), np.zeros((2, len(tops), len(classes)))
    for block in observed.blocks():
        gave, seen = (block.scores.take(item_of, axis=1) == score_of).astype(float), block.seen.astype(float)
        for run, posterior in observed.posteriors(block):
            if observed.weighted:
                posterior *= block.weights[run, None]
            classes += posterior.sum(axis=0)
            for power in range(2):
                by_score[power] += gave[run].T @ posterior
                by_item[power] += seen[run].T @ posterior
                if not power:
                    posterior *= posterior
    found = np.full((2, len(tops)), np.nan)
    for j, above in enumerate(np.split(by_score, np.cumsum(tops)[:-1], axis=1)):
        counts, squares = np.concatenate([(by_item[:, j] - above.sum(axis=1)).clip(0)[:, None], above], axis=1)
        answered, chances = counts.sum(axis=0), observed.tables[j][observed.cells[j]].T
        if answered.any():
            variances = squares * (1 - chances) ** 2 + (squares.sum(axis=0) - squares) * chances**2
            found[0, j] = (ratio(counts - answered * chances, answered) ** 2).sum(axis=0) @ classes
            found[1, j] = ratio(variances.sum(axis=0), answered**2) @ classes
    rmsea, by_chance = np.sqrt(found / observed.persons)
    return rmsea, by_chance
