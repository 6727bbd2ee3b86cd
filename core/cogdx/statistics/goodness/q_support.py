"""Whether the items' correlations support the Q-matrix, against a single trait and against a shuffled Q-matrix.

Any Q-matrix can be fitted to a test whose items all correlate, because its attributes then merge into one ability. A
right one says more: items with the same attributes correlate more than that ability explains. So one factor is taken
out of the correlations, and what is left is compared with how alike the items' q-vectors are. This is a Mantel test. It
uses no estimate of the model, so it needs no refit and a flexible model cannot flatter it.
"""

from math import perm

import numpy as np
from scipy.special import gammaincc, ndtr

from cogdx.common import bits
from cogdx.common.types import Floats, Ints
from cogdx.model.data import QMatrix
from cogdx.statistics.fit_result import QMatrixSupport
from cogdx.statistics.goodness.pairs import Residuals
from cogdx.statistics.matrices import ratio

FACTOR_ROUNDS = 10
MOST_LOADING = 0.95
LEAST_ITEMS = 4
"""One factor fits the correlations of fewer items exactly."""
DISTINCT_Z = 2.0
ENOUGH_ANSWERS = 1_000
"""Pairs of answers that give a mean correlation a standard error of about 0.03."""


def q_matrix_support(q_matrix: QMatrix, pairs: Residuals) -> QMatrixSupport | None:
    """None if there are too few items, or no pair of them has a correlation."""
    needs = _needs(q_matrix)
    if len(needs) < LEAST_ITEMS or not len(pairs.z):
        return None
    correlations, persons = _matrices(pairs, len(needs))
    loadings = _loadings(correlations, persons)
    gaps = correlations - np.outer(loadings, loadings)
    residuals, likeness = _centred(gaps * np.sqrt(persons)), _centred(needs @ needs.T)
    product, size = (residuals * likeness).sum(), np.linalg.norm(residuals) * np.linalg.norm(likeness)
    srmsr = float(np.sqrt(np.mean(gaps[pairs.first, pairs.second] ** 2)))
    names = q_matrix.attributes
    alike = tuple((names[a], names[b]) for a, b in _not_distinct(needs, correlations, persons))
    if size < 1e-9:
        return QMatrixSupport(0.0, shuffled_p=1.0, single_trait_p=1.0, single_trait_srmsr=srmsr, not_distinct=alike)
    # Under a single trait a residual has a variance of at most 1, and each is in the sum twice.
    z = product / np.sqrt(2 * (likeness**2 * (persons > 0)).sum())
    return QMatrixSupport(product / size, shuffled_p(residuals, likeness), ndtr(-z), srmsr, alike)


def coherence(q_matrix: QMatrix, pairs: Residuals) -> Floats:
    """(attributes,) the mean correlation of the items that need each, in standard errors. NaN with no such pair.

    Items that also need other attributes can correlate through those. They count for less, and a pair of two of them
    is used only if the other pairs have too few answers.
    """
    shares = _needs(q_matrix) ** 2
    first, second = shares[pairs.first], shares[pairs.second]
    weights = first * second
    pure = weights * (np.maximum(first, second) > 1 - 1e-9)
    weights = np.where(pairs.effective @ (pure > 0) >= ENOUGH_ANSWERS, pure, weights)
    return ratio(pairs.effective * pairs.observed @ weights, np.sqrt(pairs.effective @ weights**2), np.nan)


def shuffled_p(first: Floats, second: Floats) -> float:
    """The chance that shuffling the items of one `_centred` matrix makes its sum of products with the other as large.

    The mean, the variance and the skewness of that sum over all shuffles are exact, and the tail is that of the gamma
    distribution which has them.
    """
    items = len(first)
    first, second = first / np.linalg.norm(first), second / np.linalg.norm(second)
    deviation = (2 / (items * (items - 3))) ** 0.5
    # Three pairs of items can overlap in eight patterns. Each arises in so many ways, and involves so many items.
    ways, involved = (4, 24, 8, 6, 8, 24, 12, 1), (2, 3, 3, 4, 4, 4, 5, 6)
    factors = [way / perm(items, size) if size <= items else 0 for way, size in zip(ways, involved, strict=True)]
    skewness = max(_pattern_sums(first) * _pattern_sums(second) @ factors / deviation**3, 0.01)
    return gamma_tail((first * second).sum() / deviation, skewness)


def gamma_tail(z: float, skewness: float) -> float:
    """The chance of passing z, under the gamma distribution with a mean of 0, a variance of 1 and this skewness."""
    shape = 4 / skewness**2
    return float(gammaincc(shape, max(shape + z * shape**0.5, 0)))


def _not_distinct(needs: Floats, correlations: Floats, persons: Floats) -> Ints:
    """(pairs, 2) the attributes that their own items do not show to differ. One with under two such items is skipped.

    If two attributes are one, the mean correlation across their items is the geometric mean of those within each. The
    model's own correlation of the two cannot show this in a small sample, where the prior pulls it away from 1.
    """
    own = (needs > 1 - 1e-9).astype(float)
    answers = own.T @ persons @ own
    means, variances = ratio(own.T @ (correlations * persons) @ own, answers), ratio(np.ones(1), answers, np.nan)
    within = np.sqrt(means.diagonal().clip(0))
    # A pair of one attribute's items is counted twice, and each mean within enters the gap with a weight of a half.
    errors = np.sqrt(variances + (variances.diagonal() + variances.diagonal()[:, None]) / 2)
    return np.argwhere(np.triu(np.outer(within, within) - np.abs(means) < DISTINCT_Z * errors, 1))


def _pattern_sums(matrix: Floats) -> Floats:
    """The sums of products of three entries, for each way in which their pairs of items can overlap.

    The patterns are: one pair thrice; a pair twice and another that touches it; a triangle; a pair twice and another
    apart; a star; a path; a path of two and a pair apart; and three pairs apart. Since every row sums to 0, all follow
    from the first and the third.
    """
    cubes, triangles = np.vdot(matrix * matrix, matrix), np.vdot(matrix @ matrix, matrix)
    return np.array([1, -1, 0, 2, 2, 1, -4, 16]) * cubes + np.array([0, 0, 1, 0, 0, -1, 2, -8]) * triangles


def _needs(q_matrix: QMatrix) -> Floats:
    """(items, attributes) each item's q-vectors, summed over its steps and scaled to a length of 1."""
    steps = list(q_matrix.items.values())
    digits = bits.digits(np.array([step for own in steps for step in own]), len(q_matrix.attributes))
    needs = np.add.reduceat(digits.astype(float), np.cumsum([0, *map(len, steps[:-1])]))
    return needs / np.linalg.norm(needs, axis=1, keepdims=True)


def _matrices(pairs: Residuals, items: int) -> Floats:
    """(2, items, items) the correlations and their effective numbers of persons, with 0 where there is no pair."""
    matrices = np.zeros((2, items, items))
    matrices[:, pairs.first, pairs.second] = pairs.observed, pairs.effective
    return matrices + matrices.mT


def _loadings(correlations: Floats, persons: Floats) -> Floats:
    """(items,) one factor, by alternating weighted least squares. Each step is halved, since full steps oscillate."""
    loadings, weighted = np.full(len(persons), 0.5), correlations * persons
    for _ in range(FACTOR_ROUNDS):
        best = weighted @ loadings / (persons @ loadings**2 + 1e-9)
        loadings = ((loadings + best) / 2).clip(-MOST_LOADING, MOST_LOADING)
    return loadings


def _centred(matrix: Floats) -> Floats:
    """A symmetric matrix with a diagonal of 0, and with a constant for each item removed so that its rows sum to 0."""
    off_diagonal = 1 - np.eye(len(matrix))
    means = (matrix * off_diagonal).sum(axis=1) / (len(matrix) - 2)
    return (matrix - means - means[:, None] + means.sum() / (len(matrix) - 1)) * off_diagonal
