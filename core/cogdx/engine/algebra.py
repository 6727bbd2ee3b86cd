"""Dense linear algebra for the inside of kernels, on the first n entries of flat arrays.

The matrices are so small that a call into LAPACK would cost more than the arithmetic. A matrix of order n is n * n
floats, row by row, of which the lower triangle is used.
"""

import math

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine.jit import inner, vectorized

RIDGE = 1e-7
"""Added to the diagonal of an information matrix. It holds still a coefficient with no data, and moves no optimum."""


@inner
def dot(left: Floats, right: Floats, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += left[i] * right[i]
    return total


@vectorized
def add(target: Floats, factor: float, source: Floats, n: int) -> None:
    for i in range(n):
        target[i] += factor * source[i]


@vectorized
def add_cross_products(matrix: Floats, factor: float, rows: Floats, weights: Floats) -> None:
    """Add factor X' diag(weights) X, for the (m, n) `rows` X. Each pass over the matrix serves four rows."""
    last, n = len(rows) - 1, rows.shape[1]
    for p in range(0, len(rows), 4):
        q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
        for i in range(n):
            a, b = factor * weights[p] * rows[p, i], factor * (q > p) * weights[q] * rows[q, i]
            c, d = factor * (r > q) * weights[r] * rows[r, i], factor * (s > r) * weights[s] * rows[s, i]
            for j in range(i + 1):
                matrix[np.uint64(i * n + j)] += a * rows[p, j] + b * rows[q, j] + c * rows[r, j] + d * rows[s, j]


@inner
def copy(target: Floats, source: Floats, n: int) -> None:
    for i in range(n):
        target[i] = source[i]


@vectorized
def factorize(matrix: Floats, n: int) -> None:
    """Replace a positive semi-definite matrix by the Cholesky factor L of it plus the ridge."""
    for i in range(n):
        for j in range(i + 1):
            entry = matrix[np.uint64(i * n + j)]
            rest = entry
            for k in range(j):
                rest -= matrix[np.uint64(i * n + k)] * matrix[np.uint64(j * n + k)]
            if j < i:
                matrix[np.uint64(i * n + j)] = rest / matrix[np.uint64(j * n + j)]
            else:
                matrix[np.uint64(i * n + i)] = math.sqrt(max(rest, 0.0) + RIDGE + 1e-12 * entry)


@inner
def forward(factor: Floats, vector: Floats, n: int) -> None:
    """Solve L x = vector, in place."""
    for i in range(n):
        rest = vector[i]
        for k in range(i):
            rest -= factor[np.uint64(i * n + k)] * vector[k]
        vector[i] = rest / factor[np.uint64(i * n + i)]


@inner
def backward(factor: Floats, vector: Floats, n: int) -> None:
    """Solve L' x = vector, in place."""
    for row in range(n):
        i = np.uint64(n - 1 - row)
        first = i * np.uint64(n)
        solved = vector[i] / factor[first + i]
        vector[i] = solved
        for k in range(i):
            vector[k] -= solved * factor[first + k]


@inner
def solve(factor: Floats, vector: Floats, n: int) -> None:
    """Solve L L' x = vector, in place."""
    forward(factor, vector, n)
    backward(factor, vector, n)


@inner
def multiply(factor: Floats, vector: Floats, n: int) -> None:
    """Replace the vector by L L' times it."""
    for k in range(n):
        total = 0.0
        for i in range(k, n):
            total += factor[np.uint64(i * n + k)] * vector[np.uint64(i)]
        vector[k] = total
    for i in range(n - 1, -1, -1):
        total = 0.0
        for k in range(i + 1):
            total += factor[np.uint64(i * n + k)] * vector[k]
        vector[np.uint64(i)] = total


@inner
def step_fraction(step: Floats, n: int, longest: float) -> float:
    """The largest fraction of a step, up to 1, that moves no coordinate by more than `longest`."""
    largest = longest
    for i in range(n):
        largest = max(largest, abs(step[i]))
    return longest / largest
