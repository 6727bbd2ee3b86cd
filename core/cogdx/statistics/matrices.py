"""Small array operations that the statistics share."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from cogdx.common.types import Floats, Ints

DEPENDENT = 1e-10
"""A variable is a combination of the others if they leave less than this share of its variance unexplained."""


def factorize(matrix: Floats) -> tuple[Floats, Ints, Floats]:
    """The pivoted Cholesky factor of a symmetric positive semi-definite matrix, which is overwritten.

    The matrix is first scaled to a unit diagonal. Returns the (n, rank) factor, whose upper triangle is not cleared;
    the order of its rows; and the (n,) scales, with 0 where the diagonal was 0.
    """
    scales = ratio(np.ones(len(matrix)), np.sqrt(matrix.diagonal().clip(0)))
    matrix *= scales
    matrix *= scales[:, None]
    factor, order, rank, _ = lapack.dpstrf(matrix.T, tol=DEPENDENT, lower=1, overwrite_a=1)
    return factor[:, :rank], order - 1, scales


def ratio(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    """`top / bottom` where `bottom` is positive, and `otherwise` elsewhere."""
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, otherwise), where=bottom > 1e-290)


def share_errors(errors: Floats) -> Floats:
    """Errors of shares or correlations. One of 0 is at a boundary and one of 1 says nothing, so both become NaN."""
    return np.where((errors > 1e-9) & (errors < 1), errors, np.nan)


def plain(values: Floats) -> Any:
    """The array as nested lists, with None for what is not finite."""
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
