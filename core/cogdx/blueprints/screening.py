"""Su & Henson's four factors, which say whether a domain suits a diagnostic test, and the model that suits it."""

from collections import Counter
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from cogdx.common import limits
from cogdx.common.display import count, listing
from cogdx.common.types import Json

FACTORS = ("binary", "size", "separable", "familiar")
PAPER_LENGTH, PAPER_LEAST, PAPER_MOST, PAPER_MEASURES = 20, 4, 8, 3
WIDEST_ITEM = 3
COMBINATIONS = {
    # Family, the rule for a small sample, the rule for a larger one, and why.
    "all": ("conjunctive", "dina", "rrum", "An item needs every one of its attributes"),
    "any": ("disjunctive", "dino", "dino", "Any one of an item's attributes will do"),
    "each": ("compensatory", "llm", "llm", "Each of an item's attributes helps by itself"),
    "unknown": ("general", "dina", "lcdm", "It is not settled how an item's attributes combine"),
}
_FAULTS = {
    "binary": "Its attributes cannot be named as skills that a student has or lacks",
    "separable": "Not every attribute can be measured alone",
    "familiar": "Items that measure one attribute would not look familiar to students",
}


@dataclass(frozen=True)
class Thresholds:
    min_attributes: int | None = None
    max_attributes: int | None = None
    min_measures: int = PAPER_MEASURES
    agreement: float = 0.5
    small_sample: int = 500

    def attributes_for(self, length: int) -> tuple[int, int]:
        """The fewest and the most. The paper's 8 attributes, 3 times each in 20 items, set the rate for other tests."""
        most = self.max_attributes or length * PAPER_MOST * PAPER_MEASURES // (PAPER_LENGTH * self.min_measures)
        measurable = length * WIDEST_ITEM // self.min_measures if length >= self.min_measures else 0
        most = min(most, measurable, limits.ATTRIBUTES)
        least = min(PAPER_LEAST, ceil(PAPER_LEAST * length / PAPER_LENGTH), max(most, 1))
        return self.min_attributes or least, most


class Verdict(NamedTuple):
    passed: bool | None
    """None if the experts have not answered."""
    reason: str | None = None


def screen(domain: Json, length: int, persons: int, thresholds: Thresholds) -> Json:
    """Every factor is judged, so that a domain shows all that stands in its way and not only the first."""
    given = domain.get("attributes")
    attributes = len(given) if isinstance(given, list) else given
    verdicts = {factor: _vote(domain.get(factor), factor, thresholds) for factor in _FAULTS}
    verdicts["size"] = _size(attributes, length, thresholds)
    if "binary" not in domain and attributes is not None:
        verdicts["binary"] = Verdict(True) if attributes else Verdict(False, f"{_FAULTS['binary']}.")
    failed = [factor for factor in FACTORS if verdicts[factor].passed is False]
    unanswered = [factor for factor in FACTORS if verdicts[factor].passed is None]
    reasons = [verdicts[factor].reason for factor in failed]
    if unanswered and not failed:
        missing = ["attributes" if factor == "size" else factor for factor in unanswered]
        reasons = [f"The experts have not answered on {listing(missing)}."]
    return {
        "name": domain["name"],
        "passed": False if failed else None if unanswered else True,
        "failed_at": failed[0] if failed else None,
        "reasons": reasons,
        "factors": {factor: verdicts[factor].passed for factor in FACTORS},
        "attributes": attributes,
        "length": length,
        "model": None if failed else _model(domain.get("combination", []), persons, thresholds),
    }


def _vote(answers: list[bool] | None, factor: str, thresholds: Thresholds) -> Verdict:
    if not answers:
        return Verdict(None)
    if all(answers) or sum(answers) / len(answers) > thresholds.agreement:
        return Verdict(True)
    split = f" ({answers.count(False)} of {len(answers)} experts)" if len(answers) > 1 else ""
    return Verdict(False, f"{_FAULTS[factor]}{split}.")


def _size(attributes: int | None, length: int, thresholds: Thresholds) -> Verdict:
    if attributes is None:
        return Verdict(None)
    least, most = thresholds.attributes_for(length)
    if attributes > most:
        return Verdict(
            False,
            f"It has {count(attributes, 'attribute')}, and a test of {count(length, 'item')} suits at most {most}, "
            f"each measured {count(thresholds.min_measures, 'time')}.",
        )
    if attributes < least:
        return Verdict(False, f"It has {count(attributes, 'attribute')}, and a useful diagnosis needs {least} or more.")
    return Verdict(True)


def _model(answers: list[str], persons: int, thresholds: Thresholds) -> Json:
    commonest, votes = Counter(answers or ["unknown"]).most_common(1)[0]
    family, simple, fuller, why = COMBINATIONS[commonest if 2 * votes > len(answers) else "unknown"]
    if simple == fuller:
        return {"rule": simple, "family": family, "reason": f"{why}."}
    if persons <= thresholds.small_sample:
        reason = f"{why}, and a sample of {persons:,} is small, which favours DINA's two parameters for each item."
        return {"rule": simple, "family": "conjunctive", "reason": reason}
    reason = f"{why}, and a sample of {persons:,} can tell each attribute's part in an item."
    return {"rule": fuller, "family": family, "reason": reason}
