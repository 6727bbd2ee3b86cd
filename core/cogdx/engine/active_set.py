"""Projects a step onto a block's linear constraints, by the dual active-set method of Goldfarb and Idnani (1983).

The method starts from the unconstrained step, and adds the violated constraints one by one. So it costs one check where
none binds, and it copes with the many constraints that meet in one point when a monotone item is flat.
"""

import math

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine import algebra
from cogdx.engine.algebra import add, copy, dot
from cogdx.engine.item_arrays import COLUMN, END_CONSTRAINT, FIRST_CONSTRAINT, Items, ItemScratch
from cogdx.engine.jit import inner

ROUNDING = 1e-12
"""A smaller violation is ignored."""


@inner
def constrain(items: Items, scratch: ItemScratch, block: int, point: Floats, step: Floats) -> bool:
    """Replace `step` by the nearest that is feasible from `point`, in the metric of the block's information.

    Returns whether any constraint binds.
    """
    first, end, first_unit, end_unit, offset = items.blocks[block]
    n, factor = end - first, scratch.factors[offset:]
    basis, triangle, normal, multipliers = scratch.basis, scratch.triangle, scratch.vectors[0], scratch.vectors[1]
    active = 0
    for attempt in range(8 * n + 20):
        worst, worst_unit, worst_row = -ROUNDING, -1, -1
        for unit in range(first_unit, end_unit):
            columns = items.units[unit, COLUMN]
            for row in range(items.units[unit, FIRST_CONSTRAINT], items.units[unit, END_CONSTRAINT]):
                slack, change = -items.bounds[np.uint32(row), 0], 0.0
                for entry in range(items.row_start[np.uint32(row)], items.row_start[np.uint32(row + 1)]):
                    column = np.uint32(items.columns[np.uint32(columns + items.row_terms[np.uint32(entry)])])
                    slack += items.row_values[np.uint32(entry)] * point[column]
                    if column < end:
                        change += items.row_values[np.uint32(entry)] * step[np.uint32(column - first)]
                margin = change + (slack * items.bounds[np.uint32(row), 1] if slack > 0 else slack)
                if margin < worst:
                    worst, worst_unit, worst_row = margin, unit, row
        if worst_row < 0:
            return attempt > 0
        for i in range(n):
            normal[i] = 0.0
        for entry in range(items.row_start[worst_row], items.row_start[worst_row + 1]):
            column = np.uint32(items.columns[items.units[worst_unit, COLUMN] + items.row_terms[entry]])
            if column < end:
                normal[column - first] += items.row_values[entry]
        algebra.forward(factor, normal, n)
        active = _add_constraint(factor, n, basis, triangle, scratch.vectors, multipliers, active, -worst, step)
        if active < 0:
            break
    if worst < -1e-9:  # rounding defeated the method, and standing still is always feasible
        for i in range(n):
            step[i] = 0.0
    return True


@inner
def _add_constraint(
    factor: Floats,
    n: int,
    basis: Floats,
    triangle: Floats,
    vectors: Floats,
    multipliers: Floats,
    active: int,
    violation: float,
    step: Floats,
) -> int:
    """Move until the constraint with the whitened normal `vectors[0]` holds, dropping those that stop binding.

    The active normals are `basis` (orthonormal rows) times `triangle`. Returns their new number, or -1 on failure.
    """
    normal, residual, projections, rates, move = vectors[0], vectors[2], vectors[3], vectors[4], vectors[5]
    multiplier = 0.0
    while True:
        copy(residual, normal, n)
        for j in range(active):
            projections[j] = dot(basis[j], residual, n)
            add(residual, -projections[j], basis[j], n)
        partial, dropped = math.inf, -1
        for j in range(active - 1, -1, -1):
            rate = projections[j]
            for k in range(j + 1, active):
                rate -= triangle[j, k] * rates[k]
            rates[j] = rate / triangle[j, j]
            if rates[j] > 0 and multipliers[j] / rates[j] < partial:
                partial, dropped = multipliers[j] / rates[j], j
        length = dot(residual, residual, n)
        full = violation / length if active < n and length > 1e-20 * dot(normal, normal, n) else math.inf
        distance = min(partial, full)
        if distance == math.inf:
            return -1
        if full < math.inf:
            copy(move, residual, n)
            algebra.backward(factor, move, n)
            add(step, distance, move, n)
            violation -= distance * length
        add(multipliers, -distance, rates, active)
        multiplier += distance
        if full <= partial:
            projections[active], multipliers[active] = math.sqrt(length), multiplier
            for i in range(n):
                basis[active, i] = residual[i] / projections[active]
            for j in range(active + 1):
                triangle[j, active] = projections[j]
            return active + 1
        active -= 1
        _drop_constraint(n, basis, triangle, multipliers, active, dropped)


@inner
def _drop_constraint(
    n: int, basis: Floats, triangle: Floats, multipliers: Floats, remaining: int, dropped: int
) -> None:
    """Remove a column of `triangle`, and make it triangular again by Givens rotations."""
    for k in range(dropped, remaining):
        multipliers[k] = multipliers[k + 1]
        for j in range(k + 2):
            triangle[j, k] = triangle[j, k + 1]
    for j in range(dropped, remaining):
        length = math.sqrt(triangle[j, j] ** 2 + triangle[j + 1, j] ** 2)
        cosine, sine = triangle[j, j] / length, triangle[j + 1, j] / length
        for k in range(j, remaining):
            upper, lower = triangle[j, k], triangle[j + 1, k]
            triangle[j, k], triangle[j + 1, k] = cosine * upper + sine * lower, cosine * lower - sine * upper
        for i in range(n):
            upper, lower = basis[j, i], basis[j + 1, i]
            basis[j, i], basis[j + 1, i] = cosine * upper + sine * lower, cosine * lower - sine * upper
