"""Draws from the posterior distribution of a calibration, over which persons' posteriors are averaged.

To classify persons as if the estimates were the truth is to claim too much: a class of 25 would be told that 96% of its
calls are right, when 88% are. The draws come from the EM loop with noise added, as `engine.langevin` explains. They
vary the items' coefficients and the means of their prior, each attribute's mastery rate, and the attributes' overall
association. The prior's variances, and the finer detail of the profile weights, stay at their estimates. Under
approximate inference they vary the trait's intercepts and slopes in place of the rates and the association.
"""

from copy import copy

import numpy as np

from cogdx.common.progress import Progress
from cogdx.common.types import Floats
from cogdx.engine.inference import ExactInference
from cogdx.estimation import weight_prior
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.item_prior import ItemPrior
from cogdx.estimation.objective import Objective
from cogdx.estimation.trait_population import MessageInference
from cogdx.model.calibration import Draws

ENOUGH_ANSWERS = 250
"""From this many answers for each coefficient, no draws are taken, and persons are classified at the estimates."""
ENOUGH_PERSONS, ENOUGH_BY_ATTRIBUTE, MAX_COEFFICIENTS = 500, 100, 50_000
"""Under approximate inference each draw costs a whole scoring. So none are taken either if there are enough persons,
both in all and on an average attribute, or if the model is this large."""
MIN_DRAWS, MAX_DRAWS = 16, 64
FEW_ANSWERS = 20
"""Up to this many answers for each coefficient, the most draws are taken. Beyond it, draws differ less."""
BURN_IN, THINNING = 40, 6
"""The chain's steps before the first draw, and between two draws."""
GIBBS_EVERY = 3
"""The means of the items' prior are drawn anew once in this many steps."""
BUDGET = 4e8
"""The chain's work, in the units of `Inference.cost`. With many attributes it takes fewer draws, closer together."""
DECIMALS = 4
"""More would only lengthen the model document."""


def draw_calibrations(
    objective: Objective, items: ItemPrior, point: Floats, answers: float, seed: int, progress: Progress
) -> Draws | None:
    """Draws around the objective's maximum at `point`, or None if the sample's `answers` make them needless."""
    for_each_coefficient = answers / max(objective.layout.free, 1)
    inference, is_exact = objective.inference, isinstance(objective.inference, ExactInference)
    if for_each_coefficient >= ENOUGH_ANSWERS:
        return None
    if isinstance(inference, MessageInference) and (
        (objective.patterns.persons >= ENOUGH_PERSONS and inference.persons_by_attribute >= ENOUGH_BY_ATTRIBUTE)
        or objective.layout.free >= MAX_COEFFICIENTS
    ):
        return None
    chain = weight_prior.one_trait(objective, around=objective.weights_at(point)) if is_exact else copy(objective)
    affordable = int(BUDGET / (chain.iteration_cost + chain.structure_cost))
    wanted = min(MAX_DRAWS * (FEW_ANSWERS / for_each_coefficient) ** 0.5, affordable / THINNING)
    count = int(np.clip(wanted, MIN_DRAWS, MAX_DRAWS if is_exact else 2 * MIN_DRAWS))
    thinning = int(np.clip(affordable // count, 2, THINNING))

    start = chain.with_items_of(point) if is_exact else point
    run, rng = EmRun(chain, start, accelerated=False), np.random.default_rng(seed)
    draw_means = items.mean_sampler(rng)
    chain.prior = chain.prior._replace(means=items.means.copy())
    normals, shifts = rng.standard_normal((1, chain.size)), np.zeros((count, chain.size))
    for draw in range(count):
        progress({"stage": "averaging", "done": draw, "total": count})
        steps = thinning if draw else BURN_IN * thinning // THINNING
        # Each normal vector serves two steps in a row, so the last is carried over.
        normals = np.vstack([normals[-1], rng.standard_normal((steps, chain.size))])
        for step, noise in enumerate((normals[:-1] + normals[1:]) / np.sqrt(2)):
            run.take_noisy_step(noise)
            if step % GIBBS_EVERY == 1:
                chain.prior.means[:] = draw_means(run.point)
        shifts[draw] = (run.point - start).round(DECIMALS)
    tilts = shifts[:, chain.population.first :].reshape(count, -1, chain.population.size)
    tables = shifts[:, objective.layout.table_coordinates]
    if not is_exact:
        groups = objective.patterns.group_count
        tilts, tables = np.hsplit(tables, [groups * len(objective.design.structure.terms)])
        tilts = tilts.reshape(count, groups, -1)
    return Draws(shifts[:, objective.layout.coordinate_of], tilts, tables if tables.size else None)
