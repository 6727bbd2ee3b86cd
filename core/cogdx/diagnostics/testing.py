"""What the questions share: chi-square tests, the correction for many, and steps as 0/1 outcomes."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from cogdx.common.types import Floats, Ints, Json


class Test(NamedTuple):
    statistic: float
    df: int

    @property
    def p(self) -> float | None:
        """None where the data leave nothing to test."""
        return float(chdtrc(self.df, max(self.statistic, 0.0))) if self.df > 0 else None

    def rejects(self, alpha: float) -> bool:
        p = self.p
        return p is not None and p < alpha

    def to_dict(self) -> Json:
        return {"statistic": max(self.statistic, 0.0) if self.df > 0 else None, "df": max(self.df, 0), "p": self.p}


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. None is no test, and stays so."""
    ranked = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, place) in enumerate(ranked):
        adjusted[place] = highest = max(highest, min(p * (len(ranked) - rank), 1.0))
    return adjusted


def least_squares(designs: Floats, targets: Floats) -> tuple[Floats, Ints]:
    """The residual sums of squares of (..., n) targets on (..., n, columns) designs, and the designs' ranks."""
    designs = designs / (np.sqrt((designs**2).sum(axis=-2, keepdims=True)) + 1e-300)
    axes, sizes, _ = np.linalg.svd(designs, full_matrices=False)
    basis = axes * (sizes > 1e-7)[..., None, :]
    residuals = targets - (basis @ (basis.mT @ targets[..., None]))[..., 0]
    return (residuals**2).sum(axis=-1), (sizes > 1e-7).sum(axis=-1)


@cache
def outcomes(link: str, top_score: int) -> Ints:
    """(steps, scores + 1) for each score from MISSING up: 1 if it passes the step, 0 if it fails, else -1."""
    scores, steps = np.arange(-1, top_score + 1), np.arange(1, top_score + 1)[:, None]
    lowest = 0 if link == "cumulative" else steps - 1
    highest = steps if link == "adjacent" else top_score
    return np.where((scores >= lowest) & (scores <= highest), scores >= steps, -1)
