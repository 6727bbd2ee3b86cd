"""How much a survey's design inflates the tests of a model's fit (Rao & Scott 1981).

Schools that differ only in mastery inflate nothing, since the profile weights absorb that. What counts is whether
schoolmates share what the model leaves, as when they were taught some items and not others. So the effect is measured
on the products of two items' residuals, which are what M2 and the item pairs test.
"""

import numpy as np
from scipy import sparse

from cogdx.common.types import Floats
from cogdx.statistics.observed import Observed
from cogdx.statistics.survey_design import Sampling

MOST_UNITS = 32
"""More are merged into this many, which is enough for a mean over all pairs of items."""


def design_effect(observed: Observed, sampling: Sampling) -> float:
    """The products' variance under the design, over that of persons who are sampled one by one. It is at least 1."""
    if not sampling.is_complex:
        return 1.0
    units = np.arange(sampling.deviations.shape[0])
    merged = sparse.csr_array((np.ones(len(units)), (units * min(MOST_UNITS, len(units)) // len(units), units)))
    whole, independent = _products(observed, observed.weights)
    variance = 0.0
    for unit in merged @ sampling.deviations:
        multipliers = unit.toarray().ravel()
        centre = whole * multipliers.sum() / observed.persons
        variance += ((_products(observed, multipliers)[0] - centre) ** 2).sum()
    return max(float(variance / independent), 1.0) if independent > 0 else 1.0


def _products(observed: Observed, multipliers: Floats) -> tuple[Floats, float]:
    """The (items, items) sums of the persons' products times their multipliers, and those terms' total square."""
    means = observed.item_moments[0]
    sums, squares = np.zeros((len(means), len(means))), 0.0
    for block in observed.blocks(among=np.flatnonzero(multipliers)):
        marks = observed.marks(block)
        for run, posterior in observed.posteriors(block):
            scores, own = marks[run], multipliers[block.rows[run]]
            residuals = (scores - posterior @ means.T) * (scores >= 0)
            sums += residuals.T * own @ residuals
            residuals *= residuals
            squares += own**2 @ (residuals.sum(axis=1) ** 2 - (residuals**2).sum(axis=1))
    np.fill_diagonal(sums, 0)
    return sums, squares
