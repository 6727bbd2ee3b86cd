"""The prior of `map` on the coefficients of a population's conditional tables.

Its means are learned from the estimates. Its variances are not: the estimates spread out from their common start only
slowly, so a variance that was learned early would be too small, and would hold them there.
"""

import numpy as np

from cogdx.common.types import Floats
from cogdx.estimation.objective import Objective

PRIOR_COEFFICIENTS = 4.0
"""The prior that the population states weighs as much as this many coefficients of each kind."""


def set_table_prior(objective: Objective, point: Floats | None = None) -> None:
    """Write the tables' part of the objective's prior: as stated, or with the means that `point` suggests."""
    layout, (means, sds, kinds) = objective.layout, objective.population_model.table_prior
    if not len(means):
        return
    at, blocks = layout.table_coordinates, layout.items.blocks
    first, end, _, _, offset = blocks[blocks[:, 0].searchsorted(at, side="right") - 1].T
    if point is not None:
        is_learned, kind = kinds >= 0, kinds.clip(0)
        sums, counts = np.bincount(kind, point[at] * is_learned)[kind], np.bincount(kind, is_learned)[kind]
        means = np.where(is_learned, (sums + PRIOR_COEFFICIENTS * means) / (counts + PRIOR_COEFFICIENTS), means)
    objective.prior.means[at], objective.prior.precisions[offset + (at - first) * (end - first + 1)] = means, sds**-2
