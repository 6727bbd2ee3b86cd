"""The few tail areas that a default report needs. Importing scipy.special for them would double a small fit's time."""

from math import erfc, exp, lgamma, log, sqrt

import numpy as np

from cogdx.common.types import Floats


def two_sided_p(z: Floats) -> Floats:
    return np.array([erfc(size) for size in (np.abs(z) / sqrt(2)).tolist()])


def chi_square_p(statistic: float, df: int) -> float:
    """The upper tail, which for a whole df is a finite sum."""
    if statistic <= 0:
        return 1.0
    mean, half = statistic / 2, df % 2 / 2
    terms = [exp((count + half) * log(mean) - mean - lgamma(count + half + 1)) for count in range(df // 2)]
    return min(sum(terms) + df % 2 * erfc(sqrt(mean)), 1.0)


def noncentrality(statistic: float, df: int, below: float) -> float:
    """That under which this share of chi-squares lies below the statistic, or 0 if there is none.

    Such a chi-square is a central one with 2 more df for each of a Poisson count. Only counts near the answer matter.
    """
    if 1 - chi_square_p(statistic, df) <= below:
        return 0.0
    centre, reach = max(statistic - df, 0) / 2, 10 * sqrt(statistic) + 30
    counts = np.arange(max(int(centre - reach), 0), centre + reach, dtype=float)
    halves = counts + df / 2
    central = _poisson(halves, _log_factorials(halves), statistic / 2)[::-1].cumsum()[::-1]
    mean, step, factorials = (counts[0] + counts[-1]) / 2, (counts[-1] - counts[0]) / 2, _log_factorials(counts)
    for _ in range(36):
        step /= 2
        mean += step if _poisson(counts, factorials, mean) @ central > below else -step
    return 2 * float(mean)


def _log_factorials(counts: Floats) -> Floats:
    return np.array([lgamma(count + 1) for count in counts.tolist()])


def _poisson(counts: Floats, log_factorials: Floats, mean: float) -> Floats:
    return np.exp(counts * log(mean) - mean - log_factorials)
