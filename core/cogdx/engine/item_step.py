"""The items' M-step, which sees only expected counts.

An angle has a closed form. A block of coefficients takes one step of Fisher scoring, within its constraints, and the
step is halved until it improves the fit to the counts.
"""

import math

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine import algebra, response
from cogdx.engine.active_set import constrain
from cogdx.engine.item_arrays import (
    CELLS,
    COLUMN,
    FIRST_ROW,
    LINK,
    PLACE,
    REACH,
    SCALE,
    STEPS,
    Items,
    ItemScratch,
    Prior,
)
from cogdx.engine.jit import inner, part_of_caller
from cogdx.engine.response import CUMULATIVE, FAIL, GRADIENT, LOGIT, MIN_PROBABILITY, PASS, PREDICTOR, SCORE

MAX_SCORING_STEP = 4.0
"""The most that the M-step moves a coefficient. Beyond it, the quadratic model of a logistic curve is useless."""
SAFE_STEP = 1.5
"""A Newton step that moves no logit by more than this must improve the fit: the curvature grows by at most its exp."""
MAX_ANGLE_STEP, MAX_COEFFICIENT_STEP = 0.3, 1.0
"""The trust region of an accelerated step, for each coordinate. Longer steps cost more iterations than they save."""


@inner
def floored_count(count: float, growth: float) -> float:
    """An expected count, raised to a floor if EM is multiplying its probability by a `growth` above 1.

    Once a probability is nearly 0, EM takes hundreds of steps to bring it back, and meanwhile the deviance looks as if
    it had converged. Along that coordinate the likelihood rises up to a count of at least (growth - 1) / growth^2, so a
    jump to a small part of that count is safe.
    """
    return max(count, 0.01 * (growth - 1) / (growth * growth)) if growth > 1 else count


@inner
def _coordinate(items: Items, unit: int, entry: int) -> np.uint32:
    return np.uint32(items.columns[np.uint32(items.units[unit, COLUMN] + items.row_terms[np.uint32(entry)])])


@inner
def _evaluate_cell(items: Items, unit: int, index: int, point: Floats, cell: Floats) -> None:
    steps = items.units[unit, STEPS]
    for t in range(steps):
        row = np.uint32(items.units[unit, FIRST_ROW] + index * steps + t)
        predictor = 0.0
        for entry in range(items.row_start[row], items.row_start[row + 1]):
            predictor += items.row_values[np.uint32(entry)] * point[_coordinate(items, unit, entry)]
        cell[PREDICTOR, t] = predictor
    response.evaluate(np.int64(items.units[unit, LINK]), np.int64(items.units[unit, SCALE]), np.int64(steps), cell)


@inner
def item_probabilities(items: Items, scratch: ItemScratch, point: Floats, probabilities: Floats) -> None:
    """Fill the probability table at a point."""
    for angle in range(items.angles):
        probabilities[2 * angle] = math.cos(point[angle]) ** 2 + MIN_PROBABILITY
        probabilities[2 * angle + 1] = math.sin(point[angle]) ** 2 + MIN_PROBABILITY
    for unit in range(len(items.units)):
        scores = items.units[unit, STEPS] + 1
        for index in range(items.units[unit, CELLS]):
            _evaluate_cell(items, unit, index, point, scratch.cell)
            for score in range(scores):
                probabilities[np.uint32(items.units[unit, PLACE] + index * scores + score)] = scratch.cell[SCORE, score]


@inner
def _add_row(items: Items, unit: int, row: int, weight: float, first: int, n: int, vector: Floats) -> None:
    """Add a multiple of a row to a vector over a block's coordinates, which leaves out the anchors' terms."""
    for entry in range(items.row_start[np.uint32(row)], items.row_start[np.uint32(row + 1)]):
        i = _coordinate(items, unit, entry) - first
        if i < n:
            vector[np.uint32(i)] += weight * items.row_values[np.uint32(entry)]


@inner
def normal_log_prior(items: Items, prior: Prior, block: int, point: Floats) -> float:
    """The log density of the block's normal prior, up to a constant."""
    first, end, _, _, offset = items.blocks[block]
    n, total = end - first, 0.0
    for i in range(n):
        row = 0.0
        for j in range(n):
            row += prior.precisions[np.uint64(offset + i * n + j)] * (point[first + j] - prior.means[first + j])
        total += row * (point[first + i] - prior.means[first + i])
    return -total / 2


@inner
def _accumulate(
    items: Items,
    scratch: ItemScratch,
    prior: Prior,
    block: int,
    point: Floats,
    probabilities: Floats,
    counts: Floats,
    gradient: Floats,
) -> None:
    """Compute the block's gradient, and its expected information into `scratch.factors`. Both include the prior."""
    first, end, first_unit, end_unit, offset = items.blocks[block]
    n, matrix, cell, start = end - first, scratch.factors[offset:], scratch.cell, items.row_start
    # A cell with rows X, and information W on their predictors, adds X'WX. This holds one row of WX at a time.
    weighted = scratch.vectors[0]
    algebra.copy(matrix, prior.precisions[offset:], n * n)
    for i in range(n):
        gradient[i] = 0.0
        for j in range(n):
            gradient[i] += matrix[np.uint32(i * n + j)] * (prior.means[first + j] - point[first + j])
    for unit in range(first_unit, end_unit):
        link, scale, steps = items.units[unit, LINK], items.units[unit, SCALE], np.int64(items.units[unit, STEPS])
        for index in range(items.units[unit, CELLS]):
            place = items.units[unit, PLACE] + index * (steps + 1)
            if steps == 1:
                cell[FAIL, 0] = cell[SCORE, 0] = probabilities[np.uint32(place)]
                cell[PASS, 0] = cell[SCORE, 1] = probabilities[np.uint32(place + 1)]
            else:
                _evaluate_cell(items, unit, index, point, cell)
            persons = response.differentiate(link, scale, steps, cell, counts, place)
            row = items.units[unit, FIRST_ROW] + index * steps
            for t in range(steps):
                for j in range(n):
                    weighted[j] = 0.0
                for u in range(steps):
                    weight = persons * response.information(link, cell, max(t, u), min(t, u))
                    if weight:
                        _add_row(items, unit, row + u, weight, first, n, weighted)
                for entry in range(start[np.uint32(row + t)], start[np.uint32(row + t + 1)]):
                    i, value = _coordinate(items, unit, entry) - first, items.row_values[np.uint32(entry)]
                    if i < n:
                        gradient[np.uint32(i)] += value * cell[GRADIENT, t]
                        algebra.add(matrix[np.uint64(i * n) :], value, weighted, i + 1)


@inner
def _is_safe_step(items: Items, block: int, step: Floats, gradient: Floats) -> bool:
    """Whether a Newton step is sure to improve the fit, so that it needs no line search."""
    first, end, first_unit, end_unit, _ = items.blocks[block]
    move = 0.0
    for i in range(end - first):
        move += abs(step[i])
    safe = True
    for unit in items.units[first_unit:end_unit]:
        safe &= unit[SCALE] == LOGIT and unit[LINK] != CUMULATIVE and move * unit[REACH] <= SAFE_STEP
    # A step this short cannot outrun its quadratic model under any link, and its gain would drown in rounding.
    return safe or (
        algebra.dot(gradient, step, end - first) < 1e-9 and algebra.step_fraction(step, end - first, 0.01) == 1
    )


@inner
def _gain(
    items: Items,
    scratch: ItemScratch,
    prior: Prior,
    block: int,
    point: Floats,
    target: Floats,
    probabilities: Floats,
    counts: Floats,
) -> float:
    """How much better the block fits the counts at `target` than at `point`."""
    _, _, first_unit, end_unit, _ = items.blocks[block]
    gain = normal_log_prior(items, prior, block, target) - normal_log_prior(items, prior, block, point)
    for unit in range(first_unit, end_unit):
        scores = items.units[unit, STEPS] + 1
        for index in range(items.units[unit, CELLS]):
            _evaluate_cell(items, unit, index, target, scratch.cell)
            for score in range(scores):
                place = np.uint32(items.units[unit, PLACE] + index * scores + score)
                gain += counts[place] * math.log(scratch.cell[SCORE, score] / probabilities[place])
    return gain


@part_of_caller
def maximize_items(
    items: Items,
    scratch: ItemScratch,
    prior: Prior,
    point: Floats,
    probabilities: Floats,
    counts: Floats,
    target: Floats,
    gradient: Floats,
    curvature: Floats,
) -> None:
    """Take one M-step from `point`, whose probability table is `probabilities`, and write the result to `target`.

    The complete-data information is left in `curvature` for angles, and in `scratch.factors` for blocks. `gradient`
    receives the objective's projected gradient, which vanishes at a constrained maximum.
    """
    for angle in range(items.angles):
        failed, passed = counts[2 * angle], counts[2 * angle + 1]
        persons = failed + passed + 1e-200
        fail, success = probabilities[2 * angle], probabilities[2 * angle + 1]
        wrapped = point[angle] - math.pi * np.rint(point[angle] / math.pi)
        gradient[angle] = math.copysign(2.0, wrapped) * (passed * fail - failed * success) / math.sqrt(fail * success)
        curvature[angle] = 4 * persons + algebra.RIDGE
        target[angle] = point[angle]
        if persons > algebra.RIDGE:
            failed = floored_count(failed, failed / (persons * fail)) if persons > 1 else failed
            passed = floored_count(passed, passed / (persons * success)) if persons > 1 else passed
            target[angle] += math.copysign(math.atan(math.sqrt(passed / failed)), wrapped) - wrapped
    for block in range(len(items.blocks)):
        first, end, _, _, offset = items.blocks[block]
        n, factor, block_gradient, step = end - first, scratch.factors[offset:], gradient[first:], scratch.vectors[6]
        _accumulate(items, scratch, prior, block, point, probabilities, counts, block_gradient)
        algebra.copy(scratch.gradients[first:], block_gradient, n)
        algebra.factorize(factor, n)
        algebra.copy(step, block_gradient, n)
        algebra.solve(factor, step, n)
        if constrain(items, scratch, block, point, step):
            algebra.copy(block_gradient, step, n)
            algebra.multiply(factor, block_gradient, n)
        fraction, safe = (
            algebra.step_fraction(step, n, MAX_SCORING_STEP),
            _is_safe_step(items, block, step, block_gradient),
        )
        for halving in range(12):
            for i in range(n):
                target[first + i] = point[first + i] + (fraction * step[i] if halving < 11 else 0.0)
            if safe or _gain(items, scratch, prior, block, point, target, probabilities, counts) >= 0:
                break
            fraction /= 2
