"""Wald tests whose covariance may rest on few degrees of freedom, and Holm's correction for many tests."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from cogdx.common.records import Record, doc
from cogdx.common.types import Floats

LEAST_DF = 1.5
"""With fewer degrees of freedom an error rests on about two persons or clusters, and none is given."""


class WaldTest(Record):
    """A test that several differences or coefficients are all 0."""

    statistic: Annotated[float, doc("Wald's chi-square statistic.")]
    df: Annotated[int, doc("How many independent differences or coefficients it tests.")]
    error_df: Annotated[
        float | None, doc("The degrees of freedom of their errors, with which `p` is Hotelling's. Null if ample.")
    ]
    p: Annotated[float, doc("The p-value of the test.")]


def wald_test(estimates: Floats, covariance: Floats, error_df: float) -> WaldTest | None:
    """None if there is nothing to test, or the covariance has too few degrees of freedom for so many estimates."""
    scales = np.sqrt(covariance.diagonal())
    variances, directions = np.linalg.eigh(covariance / np.outer(scales, scales))
    kept = variances > 1e-8
    df = int(kept.sum())
    left = error_df - df + 1
    if not df or left < LEAST_DF:
        return None
    statistic = float(((estimates / scales @ directions[:, kept]) ** 2 / variances[kept]).sum())
    if np.isinf(error_df):
        return WaldTest(statistic, df, None, chdtrc(df, statistic))
    return WaldTest(statistic, df, error_df, fdtrc(df, left, statistic * left / (error_df * df)))


def t_tests(estimates: Floats, errors: Floats, df: Floats | float) -> tuple[Floats, Floats]:
    """The two-sided p-values, and the margins of 95% intervals. Infinite `df` give the normal distribution's."""
    df = np.minimum(df, 1e9)
    return 2 * stdtr(df, -np.abs(estimates / errors)), stdtrit(df, 0.975) * errors


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. A None stands for no test, and stays None."""
    ranked = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, place) in enumerate(ranked):
        adjusted[place] = highest = max(highest, min(p * (len(ranked) - rank), 1.0))
    return adjusted
