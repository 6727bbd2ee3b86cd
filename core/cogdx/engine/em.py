"""The one EM loop.

Each iteration runs the E-step at a trial point, which gives the objective there (the log-likelihood plus the log prior)
and the expected counts. If the objective has not fallen, the trial is accepted, and the M-step finds the point that
plain EM would go to next. `acceleration` then proposes a better trial than that. An accelerated trial that lowers the
objective is shortened by backtracking, at most twice, and then replaced by the plain EM step, which cannot lower it.
"""

import math
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine.acceleration import propose_trial, update_history
from cogdx.engine.algebra import copy
from cogdx.engine.em_state import CURVATURE, EM_POINT, GRADIENT, POINT, TRIAL, TRIAL_GRADIENT
from cogdx.engine.estep import Scratch, expect
from cogdx.engine.item_arrays import Items, ItemScratch, Prior
from cogdx.engine.item_step import item_probabilities, maximize_items, normal_log_prior
from cogdx.engine.jit import kernel_in_place, part_of_caller
from cogdx.engine.packing import Blocks
from cogdx.engine.population_step import Population, class_weights, maximize_population
from cogdx.engine.tree import Tree

MAX_BACKTRACKS = 2
CATCH_UP = 25
"""A run gives up if it would need more iterations than this, at its present pace, to catch up with its rival."""


class Buffers(NamedTuple):
    """The E-step's input and output. Nothing in them outlives an iteration, so runs on one objective share them."""

    probabilities: Floats
    """(places,) the probability table."""
    weights: Floats
    """(groups, classes)."""
    sums: Floats
    """The expected count at each place, the log-likelihood's derivative by each weight, and the log-likelihood."""


@kernel_in_place
def iterate(
    tree: Tree,
    blocks: Blocks,
    scratch: Scratch,
    items: Items,
    item_scratch: ItemScratch,
    population: Population,
    prior: Prior,
    buffers: Buffers,
    vectors: Floats,
    states: np.ndarray,
    tolerance: float,
    iterations: int,
    has_sums: bool,
) -> None:
    """Take up to `iterations`, and stop early once the deviance changes by less than `tolerance`.

    On return, `buffers` holds the probabilities and weights of the next trial. A caller that runs that E-step itself
    puts the result in `buffers.sums`, and asks for one iteration with `has_sums`. The first three arguments are then
    not read, and any further iterations are M-steps on the same sums.
    """
    state, trial, (probabilities, weights, sums) = states[0], vectors[TRIAL], buffers
    for iteration in range(iterations + 1):
        if iteration or not has_sums:
            item_probabilities(items, item_scratch, trial, probabilities)
            state.log_prior = class_weights(population, prior, trial, weights)
        if iteration == iterations or state.small_changes >= state.patience:
            return
        if not has_sums:
            expect(tree, blocks, np.int64(0), len(blocks.groups), probabilities, weights, scratch, sums)
        _advance(items, item_scratch, population, prior, buffers, vectors, states, tolerance)


@part_of_caller
def _advance(
    items: Items,
    scratch: ItemScratch,
    population: Population,
    prior: Prior,
    buffers: Buffers,
    vectors: Floats,
    states: np.ndarray,
    tolerance: float,
) -> None:
    """Accept or reject the trial, whose E-step is in `buffers`, and set the next trial."""
    state, sums, places = states[0], buffers.sums, len(buffers.probabilities)
    point, trial, em_point, gradient = vectors[POINT], vectors[TRIAL], vectors[EM_POINT], vectors[TRIAL_GRADIENT]
    n = population.first + len(buffers.weights) * population.size
    objective = sums[-1] + state.log_prior
    for block in range(len(items.blocks)):
        objective += normal_log_prior(items, prior, block, trial)
    for place in range(places):
        if prior.counts[place]:
            objective += prior.counts[place] * math.log(buffers.probabilities[place])
            sums[place] += prior.counts[place]
    state.iterations += 1
    gain = objective - state.objective
    rounding = 2e-15 * abs(objective)

    if state.trial_is_accelerated and not gain >= -rounding:
        state.step_length = 1.0
        state.backtracks += 1
        if state.backtracks > MAX_BACKTRACKS or math.isnan(gain):
            copy(trial, em_point, n)
            state.trial_is_accelerated = state.history = 0
        else:
            # The maximum of the parabola that has the slope at the point and passes through the trial.
            fraction = min(max(state.slope / (2 * (state.slope - gain)), 0.1), 0.5)
            state.slope *= fraction
            for i in range(n):
                trial[i] = point[i] + fraction * (trial[i] - point[i])
        return

    curvature = vectors[CURVATURE]
    maximize_items(items, scratch, prior, trial, buffers.probabilities, sums, em_point, gradient, curvature)
    maximize_population(population, prior, trial, buffers.weights, sums[places:], em_point, gradient, curvature)
    if state.objective > -math.inf and state.accelerated and state.plain_steps <= 1:
        update_history(items, scratch, population, vectors, states, n)
    copy(point, trial, n)
    copy(vectors[GRADIENT], gradient, n)
    state.objective, state.loglik, state.backtracks = objective, sums[-1], 0

    if state.plain_steps or not state.accelerated:
        state.plain_steps = max(state.plain_steps - 1, 0)
        state.trial_is_accelerated = 0
        copy(trial, em_point, n)
        if not state.accelerated and 2 * abs(gain) < tolerance:
            state.small_changes = state.patience
        return
    propose_trial(items, scratch, population, prior, vectors, states, n)
    # Both the last fall in deviance and the one that is predicted for the next step must be small.
    change = max(2 * gain, state.slope)
    if change < max(tolerance, 4 * rounding):
        state.small_changes += 1
    else:
        state.small_changes = 0
    behind = -2 * objective - state.rival
    if behind > -state.margin and change < (state.margin if behind < state.margin else behind / CATCH_UP):
        state.small_changes = state.patience
