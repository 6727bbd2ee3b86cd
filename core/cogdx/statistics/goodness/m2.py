"""M2, the test of the whole model on the means and the pairwise products of the raw scores.

Each moment is observed on the persons who answered its items, so two moments covary only through the persons whom they
share. A mean is held as the product of its item and a constant, which is one more row of the class means.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.special import chdtr, chdtrc, chndtrinc

from cogdx.common.types import Floats, Ints
from cogdx.statistics.goodness.pairs import PairSums
from cogdx.statistics.matrices import factorize, ratio
from cogdx.statistics.observed import Observed
from cogdx.statistics.precision.coordinates import Coordinates

LEAST_PERSONS = 10
"""A moment that rests on fewer is far from normal, and is left out."""
CHUNK = 512
"""How many classes, or booklets, are handled at a time."""
RANK = 1e-8
"""A direction of the Jacobian that is this much smaller than the largest is rounding."""
INTERVAL = 0.9


class M2(NamedTuple):
    """The figures that `ModelFit` reports under the same names."""

    m2: float
    m2_df: int
    m2_p: float
    rmsea2: float
    rmsea2_interval: tuple[float, float]


@dataclass(frozen=True)
class Booklets:
    """The distinct sets of answered items in one group."""

    answered: NDArray[np.uint8]
    """(booklets, bytes) packed bits."""
    squared_weights: Floats
    """(booklets,)"""


class Moments:
    """The means and products that M2 tests, and who answered them."""

    def __init__(self, observed: Observed, sums: PairSums) -> None:
        self.sums, self.items = sums, len(sums.weights)
        self.first, self.second = np.nonzero(np.triu(sums.effective >= LEAST_PERSONS))
        self.partner = np.where(self.first == self.second, self.items, self.second)
        """The second item, or the constant."""
        self.size = len(self.first)
        self.booklets = _booklets(observed)

    def of(self, matrix: Floats) -> Floats:
        return matrix[self.first, self.second]

    def holding(self, item: int) -> tuple[Ints, Ints]:
        """The moments that hold an item, and the other factor of each."""
        found = np.flatnonzero((self.first == item) | (self.second == item))
        return found, self.first[found] + self.partner[found] - item

    def shared(self, group: int) -> Floats:
        """(moments, moments) the summed squared weights of the group's persons who answered the items of both.

        With no answer missing, that is one number for all.
        """
        booklets = self.booklets[group]
        if (np.bitwise_count(booklets.answered).sum(axis=1) == self.items).all():
            return booklets.squared_weights
        total = np.zeros((self.size, self.size))
        for first in range(0, len(booklets.answered), CHUNK):
            answered = np.unpackbits(booklets.answered[first : first + CHUNK], axis=1)
            roots = np.sqrt(booklets.squared_weights[first : first + CHUNK])
            seen = (answered[:, self.first] & answered[:, self.second]) * roots[:, None]
            total += seen.T @ seen
        return total


def m2(coordinates: Coordinates, moments: Moments) -> M2 | None:
    """The statistic, its test and RMSEA2, or None if the model leaves the moments no degree of freedom.

    The residuals are cleared of all that the parameters could absorb, so any consistent estimates keep the level.
    """
    if not moments.size:
        return None
    observed, sums = coordinates.observed, moments.sums
    residuals = np.where(moments.first == moments.second, moments.of(sums.scores), moments.of(sums.products))
    covariance = np.zeros((moments.size, moments.size))
    by_items, by_weights = np.zeros((moments.size, observed.design.size)), []
    means, variances = observed.item_moments
    means = np.vstack([means, np.ones(means.shape[1])])
    for group, spread in _squared_weight_classes(observed).items():
        weights, answered = observed.scorer.weights[group], moments.of(sums.group_weights[group])
        implied = (means * weights @ means.T)[moments.first, moments.partner]
        residuals -= answered * implied
        own, slopes = _between_classes(coordinates, moments, group, means, implied, spread)
        _add_within_classes(own, moments, means, variances, spread)
        own *= moments.shared(group)
        covariance += own
        by_weights.append(answered[:, None] * slopes)
        by_items += answered[:, None] * _item_jacobian(coordinates, moments, means * weights)
    factor, order, scales = factorize(covariance)
    kept = order[: factor.shape[1]]
    columns = np.column_stack([residuals, by_items, *by_weights])[kept] * scales[kept, None]
    whitened = solve_triangular(factor[: len(kept)], columns, lower=True, check_finite=False)
    jacobian = ratio(whitened[:, 1:], np.linalg.norm(whitened[:, 1:], axis=0))
    step, _, rank, _ = np.linalg.lstsq(jacobian, whitened[:, 0], RANK)
    df = len(kept) - int(rank)
    if df <= 0:
        return None
    statistic = float(((whitened[:, 0] - jacobian @ step) ** 2).sum()) / sums.design_effect
    scale = df * float(moments.of(sums.effective).mean())
    low, high = (_noncentrality(statistic, df, (1 + side * INTERVAL) / 2) / scale for side in (1, -1))
    return M2(statistic, df, chdtrc(df, statistic), (max(statistic - df, 0) / scale) ** 0.5, (low**0.5, high**0.5))


def _noncentrality(statistic: float, df: int, below: float) -> float:
    """The noncentrality parameter that puts this share of the distribution below the statistic, or 0 if none does."""
    return chndtrinc(statistic, df, below) if chdtr(df, statistic) > below else 0.0


def _booklets(observed: Observed) -> dict[int, Booklets]:
    parts: dict[int, list[tuple[Ints, Floats]]] = {}
    for block in observed.blocks():
        answered, weights = block.scores >= 0, block.weights**2
        if answered.all():
            answered, weights = answered[:1], weights.sum(keepdims=True)
        parts.setdefault(block.group, []).append((np.packbits(answered, axis=1), weights))
    booklets = {}
    for group, own in parts.items():
        packed, weights = (np.concatenate(each) for each in zip(*own, strict=True))
        whole_rows = packed.view(f"V{packed.shape[1]}").ravel()
        _, examples, which = np.unique(whole_rows, return_index=True, return_inverse=True)
        booklets[group] = Booklets(packed[examples], np.bincount(which, weights).astype(float))
    return booklets


def _squared_weight_classes(observed: Observed) -> dict[int, Floats]:
    """For each group, (classes,) their shares of the squared weights, which may well go with mastery."""
    if not observed.weighted:
        return {group: observed.scorer.weights[group] for group in np.unique(observed.groups[observed.rows]).tolist()}
    totals: dict[int, Floats] = {}
    for block in observed.blocks():
        total = totals.setdefault(block.group, np.zeros(observed.scorer.classes))
        for run, posterior in observed.posteriors(block):
            total += block.weights[run] ** 2 @ posterior
    return {group: total / total.sum() for group, total in totals.items()}


def _between_classes(
    coordinates: Coordinates, moments: Moments, group: int, means: Floats, implied: Floats, spread: Floats
) -> tuple[Floats, Floats]:
    """The covariance of the classes' moments, and columns that span the moments' derivatives by the weights."""
    weights, rng = coordinates.observed.scorer.weights[group], np.random.default_rng(0)
    structured = coordinates.weights[group].slopes
    width = min(len(weights), moments.size) if structured is None else structured.shape[1]
    covariance, slopes = np.zeros((moments.size, moments.size)), np.zeros((moments.size, width))
    for first in range(0, len(weights), CHUNK):
        run = slice(first, first + CHUNK)
        centred = means[moments.first, run] * means[moments.partner, run] - implied[:, None]
        if structured is not None:
            slopes += centred * weights[run] @ structured[run]
        elif width == len(weights):
            slopes[:, run] = centred
        else:
            # Random mixtures of more classes than there are moments span the same space as the classes do.
            slopes += centred @ rng.standard_normal((centred.shape[1], width))
        centred *= np.sqrt(spread[run])
        covariance += centred @ centred.T
    return covariance, slopes


def _add_within_classes(covariance: Floats, moments: Moments, means: Floats, variances: Floats, spread: Floats) -> None:
    """In one class items are independent, so moments covary only through an item that both hold."""
    for item, variance in enumerate(variances):
        found, others = moments.holding(item)
        roots = means[others] * np.sqrt(spread * variance)
        covariance[np.ix_(found, found)] += roots @ roots.T
    pairs = np.flatnonzero(moments.first != moments.second)
    covariance[pairs, pairs] += moments.of(variances * spread @ variances.T)[pairs]


def _item_jacobian(coordinates: Coordinates, moments: Moments, weighted_means: Floats) -> Floats:
    observed = coordinates.observed
    jacobian = np.zeros((moments.size, observed.design.size))
    for j, item in enumerate(observed.design.items):
        slopes = observed.tables[j][..., None] * coordinates.slopes[j]
        by_cell = item.shape.marks @ slopes
        # A direction of a graded item may move no mean at all. Its rounding must not count towards the rank.
        by_cell *= np.abs(by_cell).max(axis=0) > RANK * np.abs(slopes).max(axis=(0, 1))
        found, others = moments.holding(j)
        jacobian[np.ix_(found, np.array(item.columns))] += weighted_means[others] @ by_cell[observed.cells[j]]
    return jacobian
