"""The verdict of a discovery.

A search returns a Q-matrix for any data, noise included. It is believed only if it explains the responses better than
items with nothing in common, than one attribute, and than one continuous ability.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cogdx.common import bits
from cogdx.common.display import count
from cogdx.diagnostics.discovery.results import DiscoveryVerdict, Explanation
from cogdx.model.calibration import Calibration

CLEAR_MARGIN = 10.0
"""A difference in the criterion that counts as clear. It stands for odds of about 150 to 1."""
ENOUGH_ANSWERS = 400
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
        lead, answers = min(ability, one) - several, f"With {self.answers_per_item:,.0f} answers to an item,"
        is_few = self.answers_per_item < ENOUGH_ANSWERS
        if self._least("unrelated_items") < min(ability, one, several) + CLEAR_MARGIN:
            remedy = "Collect more responses." if is_few else "Check that the items are scored, and the rows aligned."
            return DiscoveryVerdict("cannot_tell", (f"{answers} the items show no more in common than chance.", remedy))
        if lead > CLEAR_MARGIN and _off_scale(self.calibration) >= MOST_OFF_SCALE:
            return None
        if several == np.inf:
            return DiscoveryVerdict("cannot_tell", ("Only one attribute was tried. Two take at least four items.",))
        if is_few or abs(lead) < CLEAR_MARGIN:
            reason = f"{answers} the data cannot tell several attributes from one trait."
            return DiscoveryVerdict("cannot_tell", (reason, "Collect more responses, or add items."))
        if lead > 0:
            reason = "Nearly everybody gains the attributes in one order, so they are points on one scale."
        else:
            trait = "continuous ability" if ability < one else "attribute"
            reason = f"One {trait} explains the responses better than any Q-matrix that was found."
        advice = "A total score says about as much as a profile would. Attributes that nearly coincide look like this."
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
        fewer = [each for each in self.explanations if 0 < (each.attributes or 0) < (self.chosen.attributes or 0)]
        rival = min(fewer, key=lambda each: each.criterion)
        if rival.criterion < self.chosen.criterion:
            yield (
                f"The responses are explained better by {rival.attributes} attributes than by "
                f"{self.chosen.attributes}. Widen the range in `attributes`."
            )
        elif rival.criterion < self.chosen.criterion + CLEAR_MARGIN:
            yield f"The responses are explained nearly as well by {rival.attributes} attributes."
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
