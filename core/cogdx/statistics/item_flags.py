"""Which items need attention. The cuts for guess, slip, IDI and RMSEA are Su & Henson's."""

from cogdx.statistics.fit_result import Flag, ItemFit

BEYOND_CHANCE = 1.5
"""An RMSEA counts from this many times what sampling alone gives, which in a small class is over 0.10 by itself."""


def flags_of(guess: float, slip: float, fit: ItemFit) -> tuple[Flag, ...]:
    """The worst comes first. A statistic that was not computed raises no flag."""
    raised: dict[Flag, bool] = {
        "mis_keyed": (fit.key_z or 0) < -2,
        "low_idi": 1 - slip - guess < 0.4,
        "high_guess": guess > 0.5,
        "high_slip": slip > 0.5,
        "poor_fit": (fit.rmsea or 0) > max(0.1, BEYOND_CHANCE * (fit.chance_rmsea or 0)),
        "pair_misfit": fit.pair_p is not None and fit.pair_p < 0.05,
    }
    return tuple([flag for flag, holds in raised.items() if holds])
