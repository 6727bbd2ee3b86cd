"""The verdict of a discovery.

A search returns a Q-matrix for any data, noise included. It is believed only if it explains the responses better than
items with nothing in common, than one attribute, and than one continuous ability.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cogdx.common import bits
from cogdx.common.display import count, listing
from cogdx.diagnostics.discovery.results import DiscoveryVerdict, Explanation
from cogdx.model.calibration import Calibration

CLEAR_MARGIN = 10.0
"""A difference in the criterion that counts as clear. It stands for odds of about 150 to 1."""
ENOUGH_ANSWERS = 200
"""With fewer answers to an item, several attributes often pass for one trait."""
MOST_WRONG = 0.03
"""The largest share of the unknown cells that may be expected to be wrong in a Q-matrix that counts as found."""
MOST_OFF_SCALE = 0.05
"""If a smaller share of persons departs from one order of learning the attributes, those are points on one scale."""
MOST_SRMSR = 0.03
"""Beyond sampling error. A Q-matrix that misses the items' correlations by more lacks something."""


@dataclass(frozen=True)
class Comparison:
    """The models that were tried, and the one among them whose Q-matrix is given."""

    explanations: Sequence[Explanation]
    chosen: Explanation
    calibration: Calibration
    answers_per_item: float

    def _least(self, model: str, attributes: int | None = None) -> float:
        own = (each for each in self.explanations if each.model == model and attributes in (None, each.attributes))
        return min(each.criterion for each in own)

    def without_attributes(self) -> DiscoveryVerdict | None:
        """The verdict, if the data do not show several attributes."""
        ability, one = self._least("one_ability"), self._least("attributes", 1)
        several = min((each.criterion for each in self.explanations if (each.attributes or 0) > 1), default=np.inf)
        is_few, few = self.answers_per_item < ENOUGH_ANSWERS, f"{self.answers_per_item:,.0f} answers to an item"
        if self._least("unrelated_items") < min(ability, one, several) + CLEAR_MARGIN:
            remedy = "Collect more responses." if is_few else "Check that the items are scored, and the rows aligned."
            reason = f"With {few}, the items show no more in common than chance would give. {remedy}"
            return DiscoveryVerdict("cannot_tell", (reason,))
        if several + CLEAR_MARGIN < min(ability, one) and _off_scale(self.calibration) >= MOST_OFF_SCALE:
            return None
        if is_few:
            reason = (
                f"With {few}, the data cannot tell several attributes from one trait. That takes at least "
                f"{ENOUGH_ANSWERS}, and often 1,000."
            )
            return DiscoveryVerdict("cannot_tell", (reason,))
        if several + CLEAR_MARGIN < min(ability, one) and self.chosen.attributes != 1:
            reason = "Nearly everybody gains the attributes in one order, so they are points on one scale."
        elif np.isfinite(several):
            trait = "continuous ability" if ability < one else "attribute"
            reason = f"No Q-matrix of several attributes explains the responses clearly better than one {trait}."
        else:
            reason = "One attribute was asked for."
        advice = (
            "A total score says about as much as a profile would. Attributes that nearly coincide look like this too."
        )
        return DiscoveryVerdict("one_trait", (reason, advice))

    def with_attributes(self, wrong: float, unknown: int, srmsr: float) -> DiscoveryVerdict:
        """`wrong` of the `unknown` cells are expected to be wrong, and the fit misses the correlations by `srmsr`."""
        cells = f"Of the {count(unknown, 'cell')} that the data had to decide, {wrong:.1f} are expected to be wrong."
        doubts = list(self._doubts(srmsr))
        if wrong > MOST_WRONG * unknown or doubts:
            return DiscoveryVerdict("uncertain", (*doubts, cells))
        lead = min(self._least("one_ability"), self._least("attributes", 1)) - self.chosen.criterion
        shown = f"{self.chosen.attributes} attributes beat one trait by {lead:,.0f} in the criterion."
        return DiscoveryVerdict("found", (shown, cells))

    def _doubts(self, srmsr: float) -> Iterator[str]:
        rivals = [
            each
            for each in self.explanations
            if each.attributes and each is not self.chosen and each.criterion < self.chosen.criterion + CLEAR_MARGIN
        ]
        if rivals:
            is_beaten = min(each.criterion for each in rivals) < self.chosen.criterion
            yield (
                f"The responses are explained {'better' if is_beaten else 'about as well'} by "
                f"{listing([str(each.attributes) for each in rivals])} attributes than by {self.chosen.attributes}."
                + (" Widen the range in `attributes`." if is_beaten else "")
            )
        if self.chosen.agreeing_starts == 1:
            yield (
                f"Only one of {self.chosen.starts} starts led to a Q-matrix this good, so there may be a better one "
                "that differs in many cells. Compare the results of other seeds."
            )
        if srmsr > MOST_SRMSR:
            yield (
                f"The Q-matrix misses the items' correlations by {srmsr:.2f} beyond chance. An attribute may be "
                "missing, a known cell may be wrong, or mastery may come in degrees."
            )


def _off_scale(calibration: Calibration) -> float:
    """The share of persons who hold an attribute without holding every commoner one."""
    weights = calibration.pooled_weights
    rates = weights @ bits.digits(np.arange(len(weights)), len(calibration.design.attributes))
    return float(1 - weights[np.cumsum([0, *(1 << np.argsort(-rates))])].sum())
