"""Each item against the posterior: its p-value, its RMSEA, and whether it looks mis-keyed."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cogdx.common import bits
from cogdx.common.types import Floats
from cogdx.estimation import units
from cogdx.scoring.counts import expected_counts
from cogdx.scoring.trait_scorer import trait_scorer_of
from cogdx.statistics.answered import Answered
from cogdx.statistics.fit_result import ItemFit
from cogdx.statistics.goodness.pairs import Residuals
from cogdx.statistics.matrices import ratio
from cogdx.statistics.observed import Observed


class ItemFits(NamedTuple):
    """The fields of `ItemFit`, each for all items. Where one is null, it is NaN or None."""

    answered: NDArray[np.object_]
    p_value: Floats
    unseen_scores: NDArray[np.object_]
    key_z: Floats
    rmsea: Floats
    chance_rmsea: Floats
    max_z: Floats
    pair_p: Floats
    worst_pair: NDArray[np.object_]

    @classmethod
    def unknown(cls, items: int) -> Self:
        objects = ("answered", "unseen_scores", "worst_pair")
        return cls(*(np.full(items, None if name in objects else np.nan) for name in cls._fields))

    @classmethod
    def of(cls, fits: Sequence[ItemFit]) -> Self:
        found = cls.unknown(len(fits))
        for name, column in zip(cls._fields, found, strict=True):
            column[:] = np.fromiter((getattr(fit, name) for fit in fits), object)
        return found


def item_fits(observed: Observed, with_rmsea: bool, residuals: Residuals | None) -> ItemFits:
    """Under exact inference."""
    counts = expected_counts(observed.calibration, observed.responses).items
    fits = _from_counts(observed, [np.array([counts[j] for j in js]) for _, js, _ in observed.design.batches])
    if with_rmsea:
        fits.rmsea[:], fits.chance_rmsea[:] = item_rmsea(observed)
    for j, worst in enumerate(residuals.by_item(list(observed.design.item_names)) if residuals else ()):
        if worst:
            fits.max_z[j], fits.pair_p[j], fits.worst_pair[j] = worst
    return fits


def approximate_item_fits(answered: Answered) -> ItemFits:
    """The RMSEA is over the profiles of the item's own attributes, so it cannot show that it needs another."""
    calibration, scorer = answered.calibration, trait_scorer_of(answered.calibration)
    counts = scorer.expected_counts(answered.answers, scorer.groups(answered.responses), answered.weights)[0]
    shapes = [shape for shape, _, _ in answered.design.batches]
    members = [np.arange(unit.cells)[:, None] == unit.cell_of for unit in map(units.whole, shapes)]
    fits = _from_counts(answered, [own @ table for own, table in zip(members, counts, strict=True)])
    effective = ratio(
        answered.answers.item_counts(answered.weights) ** 2, answered.answers.item_counts(answered.weights**2)
    )
    for (_, js, _), table, chances in zip(
        answered.design.batches, counts, calibration.batch_probabilities, strict=True
    ):
        sizes = table.sum(axis=2)
        shares = ratio(sizes, sizes.sum(axis=1, keepdims=True), np.nan)
        gaps = ((ratio(table, sizes[..., None]) - chances) ** 2).sum(axis=2)
        variances = (chances * (1 - chances)).sum(axis=2) / np.fmax(shares * effective[js, None], 1)
        fits.rmsea[js], fits.chance_rmsea[js] = np.sqrt((shares * [gaps, variances]).sum(axis=2))
    return fits


def _from_counts(observed: Answered, counts: list[Floats]) -> ItemFits:
    """The figures that follow from each batch's (items, cells, scores) expected counts.

    The expected counts are what an unconstrained M-step would fit. `key_z` is the correlation in them of the score with
    the share of the item's attributes that are mastered, divided by its standard error when there is none.
    """
    fits, squared_weights = ItemFits.unknown(observed.answers.width), observed.answers.item_counts(observed.weights**2)
    fits.answered[:] = observed.answers.item_counts(observed.weights > 0).astype(int)
    for (shape, positions, _), table in zip(observed.design.batches, counts, strict=True):
        total = table.sum(axis=(1, 2))
        shares = ratio(table, total[:, None, None])
        by_cell, by_score = shares.sum(axis=2), shares.sum(axis=1)
        levels, marks = units.whole(shape).levels.mean(axis=1), shape.marks / shape.marks[-1]
        fits.p_value[positions] = np.where(total > 0, by_score @ marks, np.nan)
        levels, marks = levels - (by_cell @ levels)[:, None], marks - (by_score @ marks)[:, None]
        spreads = (by_cell * levels**2).sum(axis=1) * (by_score * marks**2).sum(axis=1) * squared_weights[positions]
        fits.key_z[positions] = ratio(np.einsum("ics,ic,is->i", table, levels, marks), np.sqrt(spreads.round(20)))
        by_score = by_score @ (shape.marks[:, None] == np.arange(shape.marks[-1] + 1))
        codes, which = np.unique((by_score == 0) @ (1 << np.arange(by_score.shape[1])), return_inverse=True)
        fits.unseen_scores[positions] = np.fromiter(map(bits.members, codes.tolist()), object)[which]
    return fits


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
                by_item[power] += posterior.sum(axis=0) if block.answers.is_complete else seen[run].T @ posterior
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
