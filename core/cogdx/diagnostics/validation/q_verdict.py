"""The verdict of a Q-matrix validation.

Finding no wrong q-vector supports the Q-matrix only if wrong ones would have been found. The verdict therefore rests on
the power of the search as well as on its suggestions.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from cogdx.common import bits
from cogdx.common.display import count, listing, percent
from cogdx.common.types import Floats
from cogdx.diagnostics.validation.q_evidence import Evidence
from cogdx.diagnostics.validation.q_results import QVectorReport, ValidationVerdict
from cogdx.estimation.fitting import Estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.statistics.goodness.pairs import excess_srmsr
from cogdx.statistics.matrices import ratio
from cogdx.statistics.observed import Observed

ENOUGH_POWER = 0.8
HIGH_POWER = 0.95
"""With less, attributes with small effects are often dropped by mistake, so suggestions need a clear gain to count."""
LOW_POWER = 0.5
"""The q-vectors with less power are named, even when the Q-matrix as a whole is supported."""
CLEAR_GAIN = 10
"""Suggestions that each lower AIC by this much on average count even in a small sample, where chance gives up to 8."""
MAX_SRMSR = 0.05
"""Beyond sampling error. A model that misses the items' correlations by more lacks something that no q-vector holds."""
LEAST_APART = 0.05
"""If a smaller share of persons has just one of two attributes, either would serve for the other in any q-vector."""


def detection_rates(evidence: Sequence[Evidence], source: Calibration, pvaf: float, alpha: float) -> list[float]:
    """For each q-vector, the chance of detecting a moderate effect of a candidate attribute, averaged over those.

    The search needs a significant Wald test, and also a PVAF under the cut. An attribute that nearly follows from the
    stated ones cannot lower the PVAF that far, however large the sample is.
    """
    weights = source.pooled_weights
    profiles = np.arange(len(weights))

    @cache
    def residual_variance(mask: int, k: int) -> float:
        """Of attribute k in the population, given the mask's other attributes."""
        cells = profiles & mask & ~(1 << k)
        totals: Floats = np.bincount(cells, weights).astype(float)
        masters = np.bincount(cells, weights * (profiles >> k & 1))
        return float(masters @ (1 - ratio(masters.astype(float), totals)))

    rates = []
    for each in evidence:
        powers = each.powers(each.stated, alpha / len(each.shortlist))
        visible = [1 / (1 + residual_variance(each.stated, k)) < pvaf for k in powers]
        rates.append(float(np.mean(np.array([*powers.values()]) * visible)))
    return rates


def verdict_of(
    vectors: Sequence[QVectorReport], stated: Estimate, suggested: Estimate, responses: Responses
) -> ValidationVerdict:
    """`stated` and `suggested` are the fits of the two Q-matrices."""
    design = stated.calibration.design
    if len(design.attributes) == 1:
        return ValidationVerdict("cannot_tell", ("With one attribute there is no other q-vector to compare with.",))
    if not stated.converged:
        return ValidationVerdict("cannot_tell", ("The fit had not converged. Raise estimation.max_iterations.",))
    total = sum(1 if item.shape.model.q_level == "item" else item.top_score for item in design.items)
    power = sum(each.power or 0 for each in vectors) / total
    changed = [each.item for each in vectors if each.changed]
    gains = {name: value - suggested.criteria()[name] for name, value in stated.criteria().items()}
    if changed and (gains["aic"] > CLEAR_GAIN * len(changed) or (power >= HIGH_POWER and gains["bic"] > 0)):
        return ValidationVerdict("changes", tuple(_for_changes(changed, total, power, gains["bic"])))
    if power >= LOW_POWER and (alike := _coinciding(stated.calibration)):
        reason = f"These may be one attribute, so the data cannot say which an item needs: {listing(alike)}."
        return ValidationVerdict("cannot_tell", (reason,))
    if changed or power < ENOUGH_POWER:
        return ValidationVerdict("cannot_tell", tuple(_for_weak_data(changed, power, stated.persons)))
    if (srmsr := excess_srmsr(Observed(stated.calibration, responses))) > MAX_SRMSR:
        reason = (
            f"No other q-vector does better, but the model misses the items' correlations by {srmsr:.2f} beyond "
            "chance. An attribute may be missing, one attribute may really be two, or the rule may be wrong."
        )
        return ValidationVerdict("cannot_tell", (reason,))
    reasons = [f"No other q-vector is clearly better, and the chance of finding a wrong one is {percent(power)}."]
    if weak := [each.item for each in vectors if (each.power or 0) < LOW_POWER]:
        reasons.append(f"The data say little about {listing(list(dict.fromkeys(weak)))}.")
    return ValidationVerdict("supported", tuple(reasons))


def _for_changes(changed: list[str], total: int, power: float, gain: float) -> Iterator[str]:
    yield (
        f"{len(changed):,} of {count(total, 'q-vector')} would change, in {listing(list(dict.fromkeys(changed)))}. "
        f"That {'lowers' if gain > 0 else 'raises'} BIC by {abs(gain):,.1f}."
    )
    if power < ENOUGH_POWER:
        yield f"Others may be wrong too, since the chance of finding a wrong q-vector is {percent(power)}."


def _for_weak_data(changed: list[str], power: float, persons: int) -> Iterator[str]:
    if power < ENOUGH_POWER:
        yield (
            f"The chance of finding a wrong q-vector is {percent(power)}, and {percent(ENOUGH_POWER)} is "
            f"needed. Either {count(persons, 'person')} are too few, or the items hardly tell the attributes apart, "
            "which a badly wrong Q-matrix also causes."
        )
    if changed:
        yield f"Chance alone can explain the suggested changes to {count(len(changed), 'q-vector')}."


def _coinciding(calibration: Calibration) -> list[str]:
    names, weights = calibration.design.attributes, calibration.pooled_weights
    held = bits.digits(np.arange(len(weights)), len(names)).T
    return [
        f"{names[a]} with {names[b]}"
        for a, b in combinations(range(len(names)), 2)
        if weights @ (held[a] != held[b]) < LEAST_APART
    ]
