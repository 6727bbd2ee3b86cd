"""The prior of `map`, which a pilot fit learns from the sample.

`item_prior` has the part for logit-scale items, and `weight_prior` the part for free profile weights. Items on other
scales have `bounded_prior`, and items with options `option_prior`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Floats
from cogdx.estimation import bounded_prior, weight_prior
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.item_prior import ItemPrior
from cogdx.estimation.objective import Objective
from cogdx.estimation.option_prior import OptionPrior
from cogdx.estimation.table_prior import set_table_prior

ROUND_ITERATIONS = (100, 6, 6)
"""The pilot takes at most so many iterations before each update of the items' prior."""
BANK_ROUND_ITERATIONS = (3, 3, 3, 3)
"""The same for an item bank. Its items lean on their prior, so to converge under the first one would be wasted."""
PSEUDO_PERSONS = 1.0
"""Spread evenly over each group's profiles."""


@dataclass(frozen=True)
class LearnedPrior:
    items: ItemPrior
    profile_counts: Floats
    """(groups, allowed profiles) the pseudo-counts on the profile weights."""
    options: OptionPrior


def learn_prior(
    objective: Objective, point: Floats, is_warm: bool, report: Callable[[EmRun], None]
) -> tuple[LearnedPrior, EmRun]:
    """Set the objective's prior. It then stays fixed, so that all starts maximize the same function.

    If the first `point` `is_warm`, the pilot starts near its profile weights too.

    Returns the prior, and a run that is ready to go on from where the pilot ended.
    """
    items = ItemPrior(objective.design, objective.layout)
    options, counts = OptionPrior(), bounded_prior.even_counts(objective)
    options.fill(objective.design, objective.layout, items.means, items.precisions)
    objective.prior = objective.prior._replace(
        means=items.means, precisions=items.precisions, counts=counts, persons=PSEUDO_PERSONS
    )
    set_table_prior(objective)
    if not objective.structure.is_saturated:
        weight_prior.shrink_structure(objective)
    pilot = objective
    if objective.has_free_weights:
        pilot = weight_prior.one_trait(objective)
        point = weight_prior.tilt_near(pilot, objective, point) if is_warm else pilot.with_items_of(point)
    run, borrows = EmRun(pilot, point), items.is_bank and counts.any()
    for iterations in BANK_ROUND_ITERATIONS if items.is_bank else ROUND_ITERATIONS:
        point = run.advance(1.0, iterations, report, patience=1).point
        items.update(point, objective.item_scratch)
        if borrows:
            # The loop has added the pseudo-counts to its own sums.
            pilot.inference.expect(*pilot.buffers)
            counts[:] = bounded_prior.borrowed_counts(objective, pilot.buffers.sums)
        if objective.design.q_matrix.options:
            options = options.learned(objective.design, objective.layout, pilot.buffers.sums)
            options.fill(objective.design, objective.layout, items.means, items.precisions)
        set_table_prior(objective, point)
        run.resume()
    if objective.has_free_weights:
        point = run.advance(0.5, 100, report, patience=1).point
        pilot, point = weight_prior.add_pairs(pilot, point, report)
        items.update(point, objective.item_scratch)
        target, strength = pilot.weights_at(point), weight_prior.choose_strength(pilot)
        # The pilot all but rules out profiles that break a chain, and EM stalls on pseudo-counts so near 0.
        objective.shrink_weights(strength * target + PSEUDO_PERSONS / target.shape[1], strength + PSEUDO_PERSONS)
        run = EmRun(objective, objective.with_items_of(point, np.sqrt(objective.prior.class_shares)), plain_steps=1)
    return LearnedPrior(items, objective.prior.persons * objective.prior.profile_shares, options), run
