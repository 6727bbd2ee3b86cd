"""Chi-square tests, Holm's correction for many tests, and the least squares from which their statistics come."""

from collections.abc import Sequence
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


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. A None stands for no test, and stays None."""
    ranked = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, place) in enumerate(ranked):
        adjusted[place] = highest = max(highest, min(p * (len(ranked) - rank), 1.0))
    return adjusted


def least_squares(designs: Floats, targets: Floats) -> tuple[Floats, Ints]:
    """The residual sums of squares of (..., n) targets on (..., n, columns) designs, and the designs' ranks."""
    designs = designs / (np.linalg.norm(designs, axis=-2, keepdims=True) + 1e-300)
    axes, sizes, _ = np.linalg.svd(designs, full_matrices=False)
    basis = axes * (sizes > 1e-7)[..., None, :]
    residuals = targets - (basis @ (basis.mT @ targets[..., None]))[..., 0]
    return (residuals**2).sum(axis=-1), (sizes > 1e-7).sum(axis=-1)
