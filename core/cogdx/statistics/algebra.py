"""Dense algebra that the statistics share. It keeps to numpy where it can: importing scipy outlasts a small fit."""

from contextlib import suppress
from typing import Any

import numpy as np

from cogdx.common.threads import one_thread
from cogdx.common.types import Floats, Ints

DEPENDENT = 1e-10
"""A variable of which the others leave less than this share of the variance is a combination of them."""
REGULAR = 1e-5
"""If each variable keeps this share given those before it, none is dependent, and their order does not matter."""
MOST_UNPIVOTED = 1_000
"""Rows. numpy's factor takes two copies of the matrix, which a larger one cannot spare."""
RUN = 32
"""Rows that are solved for at a time."""


def factorize(matrix: Floats) -> tuple[Floats, Ints, Floats]:
    """A rank-revealing Cholesky factor of a symmetric positive semi-definite matrix, which it overwrites.

    Returns the (n, rank) factor, whose upper triangle is not cleared, the order of its rows, and the scales that gave
    the matrix a unit diagonal first: 0 where the diagonal was.
    """
    diagonal = matrix.diagonal()
    scales = ratio(np.ones(len(matrix)), np.sqrt(diagonal.clip(0)))
    matrix *= scales
    matrix *= scales[:, None]
    if len(matrix) <= MOST_UNPIVOTED:
        with suppress(np.linalg.LinAlgError):
            factor = np.asarray(np.linalg.cholesky(matrix.T), np.float64)
            if (factor.diagonal() ** 2 > REGULAR).all():
                return factor, np.arange(len(matrix)), scales
    from scipy.linalg import lapack

    with one_thread():
        factor, order, rank, _ = lapack.dpstrf(matrix.T, tol=DEPENDENT, lower=1, overwrite_a=1)
    return factor[:, :rank], order - 1, scales


def solve_lower(factor: Floats, columns: Floats) -> Floats:
    """Forward substitution, which overwrites `columns`. It reads only the lower triangle of the factor."""
    for first in range(0, len(factor), RUN):
        run = slice(first, first + RUN)
        rest = columns[run] - factor[run, :first] @ columns[:first]
        columns[run] = np.linalg.inv(np.tril(factor[run, run])) @ rest
    return columns


def invert_lower(factor: Floats) -> Floats:
    """The inverse of the factor's lower triangle, by halves."""
    if len(factor) <= RUN:
        return np.asarray(np.linalg.inv(np.tril(factor)), np.float64)
    inverse, half = np.zeros(factor.shape), len(factor) // 2
    inverse[:half, :half] = first = invert_lower(factor[:half, :half])
    inverse[half:, half:] = second = invert_lower(factor[half:, half:])
    inverse[half:, :half] = -(second @ factor[half:, :half] @ first)
    return inverse


def ratio(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    """`top` over `bottom` wherever that is positive."""
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, otherwise), where=bottom > 1e-290)


def plain(values: Floats) -> Any:
    """Nested lists, with None for what is not finite."""
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
