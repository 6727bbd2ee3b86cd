"""The prior of `map` on the coefficients of a population's conditional tables, learned by empirical Bayes."""

import numpy as np

from cogdx.common.types import Floats
from cogdx.estimation.objective import Objective

PRIOR_COEFFICIENTS = 4.0
"""The prior that the population states weighs as much as this many coefficients of each kind."""


def set_table_prior(objective: Objective, point: Floats | None = None) -> None:
    """Write the tables' part of the objective's prior: as stated, or as the estimates at `point` suggest.

    With a point, `objective.item_scratch` must hold the information that the last M-step left.
    """
    layout, (means, sds, kinds) = objective.layout, objective.population_model.table_prior
    if not len(means):
        return
    at, blocks = layout.table_coordinates, layout.items.blocks
    first, end, _, _, offset = blocks[blocks[:, 0].searchsorted(at, side="right") - 1].T
    diagonal, variances = offset + (at - first) * (end - first + 1), sds**2
    if point is not None:
        is_learned, kind = kinds >= 0, kinds.clip(0)

        def pooled(values: Floats, stated: Floats) -> Floats:
            sums, counts = np.bincount(kind, values * is_learned)[kind], np.bincount(kind, is_learned)[kind]
            return np.where(is_learned, (sums + PRIOR_COEFFICIENTS * stated) / (counts + PRIOR_COEFFICIENTS), stated)

        means = pooled(point[at], means)
        variances = pooled((point[at] - means) ** 2 + objective.item_scratch.factors[diagonal] ** -2, variances)
    objective.prior.means[at], objective.prior.precisions[diagonal] = means, 1 / variances
