"""The nearest step that keeps a block's linear inequalities, by the dual method of Goldfarb and Idnani (1983).

It starts from the unconstrained step and takes in violated constraints one by one. So it costs one check where none
binds, and it is not upset by the many constraints that meet in one point when a monotone item is flat.
"""

import math

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine import algebra
from cogdx.engine.algebra import add, copy, dot
from cogdx.engine.jit import inner
from cogdx.engine.tables import COLUMN, END_LIMIT, FIRST_LIMIT, ItemRoom, Items

SLIP = 1e-12
"""A violation that is rounding."""


@inner
def constrain(items: Items, room: ItemRoom, block: int, point: Floats, step: Floats) -> bool:
    """Change `step` as little as the block's factor measures, so that `point` may take it. Returns whether it did."""
    first, end, first_unit, end_unit, offset = items.blocks[block]
    n, factor = end - first, room.factors[offset:]
    basis, triangle, normal, multipliers = room.basis, room.triangle, room.vectors[0], room.vectors[1]
    active = 0
    for attempt in range(8 * n + 20):
        worst, worst_unit, worst_row = -SLIP, -1, -1
        for unit in range(first_unit, end_unit):
            columns = items.units[unit, COLUMN]
            for row in range(items.units[unit, FIRST_LIMIT], items.units[unit, END_LIMIT]):
                slack, change = -items.bounds[np.uint32(row), 0], 0.0
                for entry in range(items.row_start[np.uint32(row)], items.row_start[np.uint32(row + 1)]):
                    column = np.uint32(items.columns[np.uint32(columns + items.row_terms[np.uint32(entry)])])
                    slack += items.row_signs[np.uint32(entry)] * point[column]
                    if column < end:
                        change += items.row_signs[np.uint32(entry)] * step[np.uint32(column - first)]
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
                normal[column - first] += items.row_signs[entry]
        algebra.forward(factor, normal, n)
        active = _take_in(factor, n, basis, triangle, room.vectors, multipliers, active, -worst, step)
        if active < 0:
            break
    if worst < -1e-9:  # rounding defeated the method, and standing still is always feasible
        for i in range(n):
            step[i] = 0.0
    return True


@inner
def _take_in(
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
    normal, free, inside, rates, move = vectors[0], vectors[2], vectors[3], vectors[4], vectors[5]
    own = 0.0
    while True:
        copy(free, normal, n)
        for j in range(active):
            inside[j] = dot(basis[j], free, n)
            add(free, -inside[j], basis[j], n)
        partial, dropped = math.inf, -1
        for j in range(active - 1, -1, -1):
            rate = inside[j]
            for k in range(j + 1, active):
                rate -= triangle[j, k] * rates[k]
            rates[j] = rate / triangle[j, j]
            if rates[j] > 0 and multipliers[j] / rates[j] < partial:
                partial, dropped = multipliers[j] / rates[j], j
        length = dot(free, free, n)
        full = violation / length if active < n and length > 1e-20 * dot(normal, normal, n) else math.inf
        distance = min(partial, full)
        if distance == math.inf:
            return -1
        if full < math.inf:
            copy(move, free, n)
            algebra.backward(factor, move, n)
            add(step, distance, move, n)
            violation -= distance * length
        add(multipliers, -distance, rates, active)
        own += distance
        if full <= partial:
            inside[active], multipliers[active] = math.sqrt(length), own
            for i in range(n):
                basis[active, i] = free[i] / inside[active]
            for j in range(active + 1):
                triangle[j, active] = inside[j]
            return active + 1
        active -= 1
        _drop(n, basis, triangle, multipliers, active, dropped)


@inner
def _drop(n: int, basis: Floats, triangle: Floats, multipliers: Floats, left: int, dropped: int) -> None:
    """Take a column out of `triangle`, and rotate it back into shape."""
    for k in range(dropped, left):
        multipliers[k] = multipliers[k + 1]
        for j in range(k + 2):
            triangle[j, k] = triangle[j, k + 1]
    for j in range(dropped, left):
        length = math.sqrt(triangle[j, j] ** 2 + triangle[j + 1, j] ** 2)
        cosine, sine = triangle[j, j] / length, triangle[j + 1, j] / length
        for k in range(j, left):
            upper, lower = triangle[j, k], triangle[j + 1, k]
            triangle[j, k], triangle[j + 1, k] = cosine * upper + sine * lower, cosine * lower - sine * upper
        for i in range(n):
            upper, lower = basis[j, i], basis[j + 1, i]
            basis[j, i], basis[j + 1, i] = cosine * upper + sine * lower, cosine * lower - sine * upper
