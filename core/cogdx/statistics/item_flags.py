"""Which items need attention, and how badly. The flags' cuts for guess, slip, IDI and RMSEA are Su & Henson's."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from cogdx.statistics.fit_result import Flag, ItemFit, Severity

BEYOND_CHANCE = 1.5
"""An RMSEA counts from this many times what sampling alone gives, which in a small class is over 0.10 by itself."""
LEAST_KEY_Z = 2.0
"""Under this, the answers do not show that scores rise with mastery. Under its negative, they show a fall."""
USELESS_IDI = 0.2
"""Under this, an answer hardly changes what is believed of a person."""


class Concern(NamedTuple):
    """The fields of `ItemReport` that say whether an item needs attention."""

    flags: tuple[Flag, ...]
    severity: Severity | None
    rank: int


def concerns(guesses: Sequence[float], slips: Sequence[float], fits: Sequence[ItemFit]) -> list[Concern]:
    """Serious items rank first. Among equals, a wrong key comes first, then a poor fit, and then the lowest IDI."""
    idis = [1 - slip - guess for guess, slip in zip(guesses, slips, strict=True)]
    flags = list(map(_flags, guesses, slips, fits))
    weakest = max(USELESS_IDI, median(idis) / 2)
    severities = [_severity(own, idi < weakest) for own, idi in zip(flags, idis, strict=True)]

    def urgency(j: int) -> tuple[bool | float, ...]:
        return severities[j] == "serious", bool(flags[j]), "mis_keyed" in flags[j], "poor_fit" in flags[j], -idis[j]

    ranks = {j: rank for rank, j in enumerate(sorted(range(len(fits)), key=urgency, reverse=True), 1)}
    return [Concern(flags[j], severities[j], ranks[j]) for j in range(len(fits))]


def _flags(guess: float, slip: float, fit: ItemFit) -> tuple[Flag, ...]:
    """The worst comes first. A statistic that was not computed raises no flag."""
    raised: dict[Flag, bool] = {
        "mis_keyed": (fit.key_z or 0) < -LEAST_KEY_Z,
        "low_idi": 1 - slip - guess < 0.4,
        # In a small class the prior lends every item some IDI, so this looks at the answers alone.
        "unrelated": bool(fit.answered) and abs(fit.key_z or 0) <= LEAST_KEY_Z,
        "high_guess": guess > 0.5,
        "high_slip": slip > 0.5,
        "poor_fit": (fit.rmsea or 0) > max(0.1, BEYOND_CHANCE * (fit.chance_rmsea or 0)),
        "pair_misfit": fit.pair_p is not None and fit.pair_p < 0.05,
    }
    return tuple([flag for flag, holds in raised.items() if holds])


def _severity(flags: tuple[Flag, ...], is_weak: bool) -> Severity | None:
    """An item is serious if it misleads, says next to nothing, or says under half of what the test's others do."""
    if "mis_keyed" in flags or "poor_fit" in flags or ("low_idi" in flags and is_weak):
        return "serious"
    return "minor" if flags else None
