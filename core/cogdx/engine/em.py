"""The one EM loop.

Each iteration is an E-step and an M-step. The M-step also gives the gradient and the complete-data information, and
limited-memory BFGS learns from the gradients what that information misses, which is what makes plain EM slow. A
corrected step is kept only if the objective rises; otherwise it is shortened, and then EM's own is taken.
"""

import math
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine import algebra
from cogdx.engine.algebra import add, copy, dot
from cogdx.engine.constraints import constrain
from cogdx.engine.estep import Room, expect_blocks
from cogdx.engine.items import ANGLE_REACH, COEFFICIENT_REACH, item_probabilities, maximize_items
from cogdx.engine.jit import inner, kernel
from cogdx.engine.packing import Blocks
from cogdx.engine.population import SATURATED, Population, class_weights, limit_step, maximize_population
from cogdx.engine.tables import ItemRoom, Items, Prior
from cogdx.engine.tree import Tree

MEMORY = 12
POINT, TRIAL, TARGET, GRADIENT, NEW_GRADIENT, CURVATURE, DIRECTION, MOVES = range(8)
CHANGES = MOVES + MEMORY
VECTORS = CHANGES + MEMORY
"""The rows of a climb's vectors. MOVES and CHANGES are rings of past steps, and of the gradient's fall over them."""

STATE = np.dtype(
    [
        ("objective", "f8"),  # at POINT, the best so far
        ("loglik", "f8"),
        ("log_prior", "f8"),  # at TRIAL
        ("promise", "f8"),  # the rise that the step to TRIAL would give if the objective were linear
        ("stretch", "f8"),
        ("scale", "f8"),
        ("iterations", "i8"),
        ("accelerated", "i8"),
        ("plain", "i8"),  # iterations of plain EM still to take
        ("corrected", "i8"),  # whether TRIAL is other than EM's own
        ("shortened", "i8"),
        ("remembered", "i8"),
        ("calm", "i8"),  # iterations in a row that gained less than the tolerance
        ("inverses", "f8", MEMORY),
        ("loads", "f8", MEMORY),
    ]
)
CALM = 3
"""One small gain may be a shortened step; this many in a row are convergence."""


class Workspace(NamedTuple):
    """What climbs on one problem share: nothing in it outlives an iteration."""

    probabilities: Floats
    weights: Floats
    sums: Floats


@kernel
def iterate(
    tree: Tree,
    blocks: Blocks,
    room: Room,
    items: Items,
    item_room: ItemRoom,
    population: Population,
    prior: Prior,
    work: Workspace,
    vectors: Floats,
    states: np.ndarray,
    tolerance: float,
    iterations: int,
    counted: bool,
) -> None:
    """Take up to `iterations`, or stop at the `tolerance` on the deviance.

    On return `work` holds the probabilities and weights of the next trial. A caller that runs that E-step itself, on
    several threads, puts the result in `work.sums` and says `counted`.
    """
    state, trial = states[0], vectors[TRIAL]
    for iteration in range(iterations + 1):
        if iteration or not counted:
            item_probabilities(items, item_room, trial, work.probabilities)
            state.log_prior = class_weights(population, prior.persons, trial, work.weights)
        if iteration == iterations or state.calm >= CALM:
            return
        if iteration or not counted:
            expect_blocks(tree, blocks, 0, len(blocks.groups), work.probabilities, work.weights, room, work.sums)
        _advance(items, item_room, population, prior, work, vectors, states, tolerance)


@inner
def _advance(
    items: Items,
    room: ItemRoom,
    population: Population,
    prior: Prior,
    work: Workspace,
    vectors: Floats,
    states: np.ndarray,
    tolerance: float,
) -> None:
    """Judge the trial by its E-step, and set the next."""
    state, sums, places = states[0], work.sums, len(work.probabilities)
    point, trial, target, gradient = vectors[POINT], vectors[TRIAL], vectors[TARGET], vectors[NEW_GRADIENT]
    n = population.first + len(work.weights) * population.size
    objective = sums[-1] + state.log_prior
    for i in range(items.angles, population.first):
        objective -= prior.precisions[i] * (trial[i] - prior.means[i]) ** 2 / 2
    for place in range(places):
        if prior.counts[place]:
            objective += prior.counts[place] * math.log(work.probabilities[place])
            sums[place] += prior.counts[place]
    state.iterations += 1
    gain = objective - state.objective
    rounding = 2e-15 * abs(objective)

    if state.corrected and not gain >= -rounding:
        state.stretch = 1.0
        state.shortened += 1
        if state.shortened > 2 or math.isnan(gain):
            copy(trial, target, n)
            state.corrected = state.remembered = 0
        else:
            share = min(max(state.promise / (2 * (state.promise - gain)), 0.1), 0.5)
            state.promise *= share
            for i in range(n):
                trial[i] = point[i] + share * (trial[i] - point[i])
        return

    maximize_items(items, room, prior, trial, work.probabilities, sums, target, gradient, vectors[CURVATURE])
    own = target, gradient, vectors[CURVATURE]
    maximize_population(population, prior.persons, trial, work.weights, sums[places:], *own)
    if state.objective > -math.inf and state.accelerated and state.plain <= 1:
        _remember(items, room, population, vectors, states, n)
    copy(point, trial, n)
    copy(vectors[GRADIENT], gradient, n)
    state.objective, state.loglik, state.shortened = objective, sums[-1], 0

    if state.plain or not state.accelerated:
        state.plain = max(state.plain - 1, 0)
        state.corrected = 0
        copy(trial, target, n)
        if not state.accelerated and 2 * abs(gain) < tolerance:
            state.calm = CALM
        return
    _correct(items, room, population, prior, vectors, states, n)
    state.calm = state.calm + 1 if max(2 * gain, state.promise) < max(tolerance, 4 * rounding) else 0


@inner
def _precondition(items: Items, room: ItemRoom, population: Population, curvature: Floats, vector: Floats) -> None:
    """Multiply by the inverse of the complete-data information, which turns a gradient into an EM step."""
    for i in range(items.angles):
        vector[i] /= curvature[i]
    for block in range(len(items.blocks)):
        first, end, _, _, offset = items.blocks[block]
        algebra.forward(room.factors[offset:], vector[first:], end - first)
        algebra.backward(room.factors[offset:], vector[first:], end - first)
    for group in range(len(population.factors)):
        first = population.first + group * population.size
        if population.structure.kind == SATURATED:
            for i in range(first, first + population.size):
                vector[i] /= curvature[i]
        else:
            algebra.forward(population.factors[group], vector[first:], population.size)
            algebra.backward(population.factors[group], vector[first:], population.size)


@inner
def _remember(
    items: Items, room: ItemRoom, population: Population, vectors: Floats, states: np.ndarray, n: int
) -> None:
    """Record the step just taken, if the objective was concave along it. If not, the next step is longer."""
    state, scratch = states[0], vectors[DIRECTION]
    before = after = 0.0
    for i in range(n):
        before += (vectors[TRIAL, i] - vectors[POINT, i]) * vectors[GRADIENT, i]
        after += (vectors[TRIAL, i] - vectors[POINT, i]) * vectors[NEW_GRADIENT, i]
    if not before - after > 1e-6 * abs(before):
        state.stretch = min(state.stretch * 2, 1e3)
        return
    slot = state.remembered % MEMORY
    move, change = vectors[MOVES + slot], vectors[CHANGES + slot]
    for i in range(n):
        move[i] = vectors[TRIAL, i] - vectors[POINT, i]
        change[i] = scratch[i] = vectors[GRADIENT, i] - vectors[NEW_GRADIENT, i]
    _precondition(items, room, population, vectors[CURVATURE], scratch)
    state.scale = min(max((before - after) / dot(change, scratch, n), 0.3), 10.0)
    state.inverses[slot], state.stretch = 1 / (before - after), 1.0
    state.remembered += 1


@inner
def _correct(
    items: Items, room: ItemRoom, population: Population, prior: Prior, vectors: Floats, states: np.ndarray, n: int
) -> None:
    """Set the trial by the two-loop recursion, within the constraints and within reach of the quadratic model."""
    state, direction, point, trial = states[0], vectors[DIRECTION], vectors[POINT], vectors[TRIAL]
    oldest = max(state.remembered - MEMORY, 0)
    copy(direction, vectors[GRADIENT], n)
    for past in range(state.remembered - 1, oldest - 1, -1):
        slot = past % MEMORY
        state.loads[slot] = state.inverses[slot] * dot(vectors[MOVES + slot], direction, n)
        add(direction, -state.loads[slot], vectors[CHANGES + slot], n)
    _precondition(items, room, population, vectors[CURVATURE], direction)
    if state.remembered:
        for i in range(n):
            direction[i] *= state.scale
    for past in range(oldest, state.remembered):
        slot = past % MEMORY
        taken = state.inverses[slot] * dot(vectors[CHANGES + slot], direction, n)
        add(direction, state.loads[slot] - taken, vectors[MOVES + slot], n)

    for i in range(n):
        direction[i] *= state.stretch
    for i in range(items.angles):
        # Where EM's own step is longer than its linear part, as when it revives a score, the excess is kept.
        direction[i] += vectors[TARGET, i] - point[i] - vectors[GRADIENT, i] / vectors[CURVATURE, i]
        direction[i] = min(max(direction[i], -ANGLE_REACH), ANGLE_REACH)
    for block in range(len(items.blocks)):
        first, end = items.blocks[block, 0], items.blocks[block, 1]
        step = direction[first:]
        constrain(items, room, block, point, step)
        share = algebra.reach(step, end - first, COEFFICIENT_REACH)
        for i in range(end - first):
            step[i] *= share
    limit_step(population, prior.persons, point, vectors[TARGET], vectors[GRADIENT], direction)

    state.promise, state.corrected = dot(vectors[GRADIENT], direction, n), 1
    for i in range(n):
        trial[i] = point[i] + direction[i]
    if not state.promise > 0:
        copy(trial, vectors[TARGET], n)
        state.promise = 0.0
        state.corrected = state.remembered = 0
