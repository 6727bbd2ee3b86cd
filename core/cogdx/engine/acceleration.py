"""The accelerated step: limited-memory BFGS, preconditioned by the complete-data information.

Let g be the objective's gradient, and C the information that the data would hold if every profile were known. The
M-step gives both. An EM step is close to C^-1 g, whereas Newton's step is H^-1 g, where H is the observed information.
H is smaller than C by what the unknown profiles withhold, so EM's steps are too short, and it converges slowly.

L-BFGS learns the difference from the run's own history. Each accepted step s, with the fall y of the gradient over it,
shows the curvature in one direction: H s is about y. From B = gamma C^-1, each of the last MEMORY pairs updates

    B <- (I - rho s y') B (I - rho y s') + rho s s',   where rho = 1 / s'y,

so that B y = s, and the next trial is the point plus B g. For the latest pair, gamma = s'y / y'C^-1 y. The two-loop
recursion (Nocedal and Wright 2006, algorithm 7.4) gives B g without forming B. With no history it is EM's own step.
"""

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine import algebra
from cogdx.engine.active_set import constrain
from cogdx.engine.algebra import add, copy, dot
from cogdx.engine.em_state import (
    CURVATURE,
    DIRECTION,
    EM_POINT,
    GRADIENT,
    GRADIENT_CHANGES,
    MEMORY,
    POINT,
    STEPS,
    TRIAL,
    TRIAL_GRADIENT,
)
from cogdx.engine.item_arrays import Items, ItemScratch, Prior
from cogdx.engine.item_step import MAX_ANGLE_STEP, MAX_COEFFICIENT_STEP
from cogdx.engine.jit import inner, part_of_caller
from cogdx.engine.population_step import Population, limit_population_step, precondition_population


@inner
def _precondition(
    items: Items, scratch: ItemScratch, population: Population, curvature: Floats, vector: Floats
) -> None:
    """Multiply the vector by C^-1, in place."""
    for i in range(items.angles):
        vector[i] /= curvature[i]
    for block in range(len(items.blocks)):
        first, end, _, _, offset = items.blocks[block]
        algebra.solve(scratch.factors[offset:], vector[first:], end - first)
    precondition_population(population, curvature, vector)


@inner
def update_history(
    items: Items, scratch: ItemScratch, population: Population, vectors: Floats, states: np.ndarray, n: int
) -> None:
    """Store the step from the point to the accepted trial.

    If the objective was not concave along it, BFGS cannot use it, and the next step is made longer instead.
    """
    state, preconditioned = states[0], vectors[DIRECTION]
    slope_before = slope_after = 0.0
    for i in range(n):
        slope_before += (vectors[TRIAL, i] - vectors[POINT, i]) * vectors[GRADIENT, i]
        slope_after += (vectors[TRIAL, i] - vectors[POINT, i]) * vectors[TRIAL_GRADIENT, i]
    if not slope_before - slope_after > 1e-6 * abs(slope_before):
        state.step_length = min(state.step_length * 2, 1e3)
        return
    slot = state.history % MEMORY
    step, change = vectors[STEPS + slot], vectors[GRADIENT_CHANGES + slot]
    for i in range(n):
        step[i] = vectors[TRIAL, i] - vectors[POINT, i]
        change[i] = preconditioned[i] = vectors[GRADIENT, i] - vectors[TRIAL_GRADIENT, i]
    _precondition(items, scratch, population, vectors[CURVATURE], preconditioned)
    state.gamma = min(max((slope_before - slope_after) / dot(change, preconditioned, n), 0.3), 10.0)
    state.rho[slot], state.step_length = 1 / (slope_before - slope_after), 1.0
    state.history += 1


@inner
def _two_loop_recursion(
    items: Items, scratch: ItemScratch, population: Population, vectors: Floats, states: np.ndarray, n: int
) -> None:
    """Set the direction to B g."""
    state, direction = states[0], vectors[DIRECTION]
    oldest = max(state.history - MEMORY, 0)
    copy(direction, vectors[GRADIENT], n)
    for past in range(state.history - 1, oldest - 1, -1):
        slot = past % MEMORY
        state.alpha[slot] = state.rho[slot] * dot(vectors[STEPS + slot], direction, n)
        add(direction, -state.alpha[slot], vectors[GRADIENT_CHANGES + slot], n)
    _precondition(items, scratch, population, vectors[CURVATURE], direction)
    if state.history:
        for i in range(n):
            direction[i] *= state.gamma
    for past in range(oldest, state.history):
        slot = past % MEMORY
        beta = state.rho[slot] * dot(vectors[GRADIENT_CHANGES + slot], direction, n)
        add(direction, state.alpha[slot] - beta, vectors[STEPS + slot], n)


@part_of_caller
def propose_trial(
    items: Items,
    scratch: ItemScratch,
    population: Population,
    prior: Prior,
    vectors: Floats,
    states: np.ndarray,
    n: int,
) -> None:
    """Set the trial to the L-BFGS step, cut to the constraints and to a trust region.

    If what is left does not lead uphill, the trial is the plain EM step, and the history is dropped.
    """
    state, direction, point, trial = states[0], vectors[DIRECTION], vectors[POINT], vectors[TRIAL]
    _two_loop_recursion(items, scratch, population, vectors, states, n)
    for i in range(n):
        direction[i] *= state.step_length
    for i in range(items.angles):
        # EM's step can be longer than C^-1 g, as when it lifts a probability off 0. That excess is kept.
        direction[i] += vectors[EM_POINT, i] - point[i] - vectors[GRADIENT, i] / vectors[CURVATURE, i]
        direction[i] = min(max(direction[i], -MAX_ANGLE_STEP), MAX_ANGLE_STEP)
    for block in range(len(items.blocks)):
        first, end = items.blocks[block, 0], items.blocks[block, 1]
        step = direction[first:]
        constrain(items, scratch, block, point, step)
        fraction = algebra.step_fraction(step, end - first, MAX_COEFFICIENT_STEP)
        for i in range(end - first):
            step[i] *= fraction
    limit_population_step(population, prior, point, vectors[EM_POINT], vectors[GRADIENT], direction)

    state.slope, state.trial_is_accelerated = dot(vectors[GRADIENT], direction, n), 1
    for i in range(n):
        trial[i] = point[i] + direction[i]
    if not state.slope > 0:
        copy(trial, vectors[EM_POINT], n)
        state.slope = 0.0
        state.trial_is_accelerated = state.history = 0
