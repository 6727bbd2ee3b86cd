"""Chi-square tests, and the least squares from which their statistics come."""

from typing import Annotated

import numpy as np
from scipy.special import chdtrc

from cogdx.common.records import Record, doc
from cogdx.common.types import Floats, Ints


class ChiSquare(Record, kw_only=True):
    """A chi-square test."""

    statistic: Annotated[float | None, doc("The test statistic, or null if there is nothing to test.")]
    df: Annotated[int, doc("The degrees of freedom. They are 0 where the data leave nothing to test.")]
    p: Annotated[float | None, doc("The p-value, not corrected for the number of tests.")]

    def rejects(self, alpha: float) -> bool:
        return self.p is not None and self.p < alpha


def chi_square(statistic: float, df: int) -> ChiSquare:
    if df <= 0:
        return ChiSquare(statistic=None, df=0, p=None)
    statistic = max(statistic, 0.0)
    return ChiSquare(statistic=statistic, df=df, p=float(chdtrc(df, statistic)))


def least_squares(designs: Floats, targets: Floats) -> tuple[Floats, Ints]:
    """The residual sums of squares of (..., n) targets on (..., n, columns) designs, and the designs' ranks."""
    designs = designs / (np.linalg.norm(designs, axis=-2, keepdims=True) + 1e-300)
    axes, sizes, _ = np.linalg.svd(designs, full_matrices=False)
    basis = axes * (sizes > 1e-7)[..., None, :]
    residuals = targets - (basis @ (basis.mT @ targets[..., None]))[..., 0]
    return (residuals**2).sum(axis=-1), (sizes > 1e-7).sum(axis=-1)
