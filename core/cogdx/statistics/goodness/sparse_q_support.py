"""The test of `q_support` where the pairs of items are too many to list, at a cost that follows the answers given.

One linear factor is taken out of the scores. Under a right Q-matrix, what is left of a person's answers agrees more
between items that share an attribute than between their other items. A sum over a person's pairs of items is the
square of a sum less a sum of squares, so only a sample of the pairs is ever formed. No estimate of the model is used.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from cogdx.common.types import Floats
from cogdx.model.answers import Answers
from cogdx.statistics.answered import Answered
from cogdx.statistics.fit_result import QMatrixSupport
from cogdx.statistics.goodness.q_support import gamma_tail
from cogdx.statistics.matrices import ratio

MOST_ANSWERS = 2_000_000
"""Past this, every second, third, ... person is taken."""
FACTOR_ROUNDS = 4
PRIOR_ANSWERS = 20
"""An item's loading is pulled towards the common one as by this many answers."""
MARGIN = 0.02
"""Like items must correlate this much more than others, as one factor leaves a little among equally hard ones."""
PROBES = 8
"""Random vectors, by which the size of the matrix of all pairs is estimated (Hutchinson 1990)."""
SKEWNESS = 1.0
"""Of the agreement over shuffles. It is less unless the items are few, so the p-value errs on the high side."""
SAMPLED_PAIRS = 100_000
"""The pairs of answers from which the agreement of unlike items is estimated, or a quarter of the answers."""
CLEAR_Z, LEAST_CORRELATION = 4.0, 0.03
"""Unlike items clearly agree from this many standard errors, and this root mean square correlation."""


class Support(NamedTuple):
    q_matrix: QMatrixSupport | None
    """None if nobody answered both items that share an attribute and items that do not."""
    coherence: Floats
    """(attributes,) the mean product of the deviations of its items' scores, in standard errors. NaN with no pair."""


def q_matrix_support(answered: Answered) -> Support:
    rows = answered.rows[:: 1 + len(answered.answers.scores) // MOST_ANSWERS]
    answers, weights = answered.answers.take(rows), answered.weights[rows]
    # With q-vectors of length 1, the product of two is how alike they are.
    needs = sparse.csr_array(sparse.diags_array(answered.q_matrix.sum(axis=1) ** -0.5) @ answered.q_matrix)
    marks = answered.design.q_matrix.marks(answers.items, answers.scores)
    shares = np.divide(marks, answered.top_scores[answers.items], dtype=float)
    deviations = shares - ratio(weights @ _matrix(answers, shares), answers.item_counts(weights))[answers.items]

    residuals = _less_one_factor(answers, deviations, weights)
    return Support(_agreement(answers, residuals, weights, needs), _coherence(answers, deviations, weights, needs))


def _agreement(answers: Answers, residuals: Floats, weights: Floats, needs: sparse.csr_array) -> QMatrixSupport | None:
    counts, matrix = answers.counts(), _matrix(answers, residuals)
    squares = np.bincount(answers.rows(), residuals**2, len(answers))
    pairs = counts * (counts - 1.0)
    like_pairs = _squared_lengths(_matrix(answers, np.ones(len(residuals))) @ needs) - counts
    if not ((like_pairs > 1e-6) & (like_pairs < pairs - 1e-6)).any():
        return None
    # Fitting the factor makes all of a person's pairs disagree a little, so like pairs are judged against the rest.
    products, like_products = matrix.sum(axis=1) ** 2 - squares, _squared_lengths(matrix @ needs) - squares
    means, unlike_means = ratio(products, pairs), ratio(products - like_products, (pairs - like_pairs).round(6))
    margins = MARGIN * np.mean(residuals**2) * (1 - ratio(like_pairs, pairs))
    excess = weights * (like_products - like_pairs * (means + margins))
    by_persons = float(excess @ excess) + 1e-12
    z = excess.sum() / np.sqrt(max(by_persons, _shuffled_variance(answers, residuals, weights, means, needs)))
    shuffled_p = gamma_tail(z, SKEWNESS)
    unexplained = _unexplained(answers, residuals, weights, unlike_means, needs)
    return QMatrixSupport(None, shuffled_p, ndtr(-excess.sum() / by_persons**0.5), None, (), unexplained)


def _unexplained(answers: Answers, residuals: Floats, weights: Floats, means: Floats, needs: sparse.csr_array) -> float:
    """The share of the pairs' squared agreement that is between unlike items, or 0 if that could be chance.

    It takes the pairs of a random sample of the items. The square of a sum of products over persons, less the sum of
    their squares, is 0 on average unless the two items agree.
    """
    pairs = (answers.counts() ** 2).sum()
    size = min(int(np.ceil(answers.width * max(SAMPLED_PAIRS, len(residuals) / 4) / pairs)), answers.width)
    sampled = np.sort(np.random.default_rng(0).choice(answers.width, size, replace=False))
    entries = np.flatnonzero(np.isin(answers.items, sampled, kind="table"))
    rows, places = answers.starts.searchsorted(entries, "right") - 1, sampled.searchsorted(answers.items[entries])

    def summed(values: Floats, by_person: Floats) -> sparse.csr_array:
        chosen = sparse.csr_array((values[entries] * by_person[rows], (places, rows)), (size, len(answers)))
        return chosen @ _matrix(answers, values)

    squares = summed(residuals**2, weights**2)
    gaps = (summed(residuals, weights) - summed(np.ones(len(residuals)), weights * means)) ** 2 - squares
    is_like = needs[sampled] @ needs.T > 0
    like, spread = (gaps * is_like).sum(), (squares**2).sum() - (squares**2 * is_like).sum()
    unlike, variance = gaps.sum() - like, np.mean(residuals**2)
    if unlike <= max(CLEAR_Z * 2 * max(spread, 1e-9) ** 0.5, spread * (LEAST_CORRELATION / variance) ** 2):
        return 0.0
    return float(unlike / (unlike + max(like - gaps[np.arange(size), sampled].sum(), 0)))


def _shuffled_variance(
    answers: Answers, residuals: Floats, weights: Floats, means: Floats, needs: sparse.csr_array
) -> float:
    """Over shuffles, the agreement's variance is twice that of likeness times the pairs' squared products."""
    items, matrix, ones = answers.width, _matrix(answers, residuals), _matrix(answers, np.ones(len(residuals)))
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (items, PROBES))
    own = np.bincount(answers.items, answers.by_entry(weights) * (residuals**2 - answers.by_entry(means)), items)
    images = matrix.T @ (weights[:, None] * (matrix @ probes)) - ones.T @ ((weights * means)[:, None] * (ones @ probes))
    products = ((images - own[:, None] * probes) ** 2).sum() / PROBES
    pairs = items * (items - 1)
    mean, square = ((needs.sum(axis=0) ** 2).sum() - items) / pairs, (((needs.T @ needs) ** 2).sum() - items) / pairs
    return float(2 * (square - mean**2) * products)


def _less_one_factor(answers: Answers, deviations: Floats, weights: Floats) -> Floats:
    """(answers,) what one factor leaves, by alternating least squares. Loadings start as the items' spreads.

    An item's mean also holds the ability of the few who answered it. Like items share those persons, and would seem to
    agree, so the items' intercepts are fitted too.
    """
    matrix, ones = _matrix(answers, deviations), _matrix(answers, np.ones(len(deviations)))
    totals = weights @ ones
    spreads = np.sqrt(ratio(weights @ _matrix(answers, deviations**2), totals))
    loadings, intercepts = spreads, np.zeros(answers.width)
    for _ in range(FACTOR_ROUNDS):
        abilities = ratio(matrix @ loadings - ones @ (intercepts * loadings), ones @ loadings**2)
        means = ratio(weights * abilities @ ones, totals)
        pull = PRIOR_ANSWERS * np.average(abilities**2, weights=weights)
        variation = weights * abilities**2 @ ones - totals * means**2
        loadings = ratio(weights * abilities @ matrix + pull * spreads, variation + pull)
        intercepts = -loadings * means
    return deviations - intercepts[answers.items] - answers.by_entry(abilities) * loadings[answers.items]


def _coherence(answers: Answers, deviations: Floats, weights: Floats, needs: sparse.csr_array) -> Floats:
    """With independent answers, a sum of their products has twice the sum of its squared terms as its variance."""
    sums, squares = _matrix(answers, deviations) @ needs, _matrix(answers, deviations**2) @ needs**2
    fourth_powers = weights**2 @ _matrix(answers, (deviations**2) ** 2) @ needs**4
    variances = 2 * (weights**2 @ squares**2 - fourth_powers)
    return ratio(weights @ sums**2 - weights @ squares, np.sqrt(variances.round(6).clip(0)), np.nan)


def _squared_lengths(matrix: sparse.csr_array) -> Floats:
    return (matrix**2).sum(axis=1)


def _matrix(answers: Answers, values: Floats) -> sparse.csr_array:
    return sparse.csr_array((values, answers.items, answers.starts.astype(np.int32)), answers.shape)
