"""Each item against the posterior: its p-value, its RMSEA, and whether it looks mis-keyed."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cogdx.common import bits
from cogdx.common.ranges import ranges
from cogdx.common.types import Floats, Ints
from cogdx.estimation import units
from cogdx.scoring.counts import expected_counts
from cogdx.scoring.trait_scorer import trait_scorer_of
from cogdx.statistics.answered import Answered
from cogdx.statistics.fit_result import ItemFit
from cogdx.statistics.goodness.pairs import Residuals
from cogdx.statistics.matrices import ratio
from cogdx.statistics.observed import Observed

CELLS = 1 << 16
"""Scores x classes that are handled at a time, so that they stay in the processor's cache."""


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
        unseen = (by_score == 0) @ (1 << np.arange(by_score.shape[1]))
        fits.unseen_scores[positions] = np.fromiter(map(bits.members, unseen.tolist()), object)
    return fits


def item_rmsea(observed: Observed) -> tuple[Floats, Floats]:
    """(items,) each item's RMSEA, and roughly the RMSEA that chance alone gives. Both are NaN if nobody answered.

    A gap between a count and its expectation is a sum over persons, so the sum of their squares is its variance.
    """
    tops = np.array([item.top_score for item in observed.design.items])
    counts, squares, classes = _sums_by_class(observed, tops)
    found, firsts = np.empty((2, len(tops))), tops.cumsum() - tops
    for top in set(tops.tolist()):
        alike = np.flatnonzero(tops == top)
        for items in np.array_split(alike, min(len(alike), 1 + len(alike) * (top + 1) * len(classes) // CELLS)):
            # Score 0 has what the scores above it leave of the item's own row, or of the one that stands for all.
            above, whole = firsts[items] + np.arange(top)[:, None], np.minimum(tops.sum() + items, len(counts) - 1)
            given, squared = (
                np.vstack([(own[whole] - own[above].sum(axis=0)).clip(0)[None], own[above]])
                for own in (counts, squares)
            )
            chances = np.stack([observed.tables[j].T.take(observed.cells[j], axis=1) for j in items], axis=1)
            answered = given.sum(axis=0)
            variances = squared * (1 - chances) ** 2 + (squared.sum(axis=0) - squared) * chances**2
            sums = np.array([((given - answered * chances) ** 2).sum(axis=0), variances.sum(axis=0)])
            found[:, items] = np.where(answered.any(axis=1), ratio(sums, answered**2) @ classes, np.nan)
    rmsea, by_chance = np.sqrt(found / observed.persons)
    return rmsea, by_chance


def _sums_by_class(observed: Observed, tops: Ints) -> tuple[Floats, Floats, Floats]:
    """The (rows, classes) sums of the weighted posteriors and of their squares, and the (classes,) expected persons.

    There is a row for each score above 0 of each item. Then comes one for each item, over all who answered it. With
    nothing missing, one row stands for those.
    """
    item_of, places = ranges(np.ones_like(tops), tops)
    score_of, totals = places.astype(np.int8), 1 if observed.answers.is_complete else len(tops)
    sums = np.zeros((2, len(item_of) + totals + 1, observed.scorer.classes))
    for block in observed.blocks():
        rows = np.ones((sums.shape[1], len(block.rows)))
        rows[: len(item_of)] = block.scores.T[item_of] == score_of[:, None]
        rows[len(item_of) : -1] = block.scores.T[:totals] >= 0
        for run, posterior in observed.posteriors(block):
            if observed.weighted:
                posterior *= block.weights[run, None]
            sums[0] += rows[:, run] @ posterior
            sums[1] += rows[:, run] @ np.square(posterior, out=posterior)
    return sums[0, :-1], sums[1, :-1], sums[0, -1]
