"""Su & Henson's four factors, which say whether a domain suits a diagnostic test, and the model that suits it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Annotated

from cogdx.common import limits
from cogdx.common.display import count, listing
from cogdx.common.records import Record, doc

FACTORS = ("binary", "size", "separable", "familiar")
PAPER_LENGTH, PAPER_LEAST, PAPER_MOST, PAPER_MEASURES = 20, 4, 8, 3
"""In the paper, 20 items suit 4 to 8 attributes, each measured 3 times."""
WIDEST_ITEM = 3
"""The most attributes that one item is expected to measure."""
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


class DomainAnswers(Record):
    """The experts' answers on one domain. A factor has an answer from each expert, or none."""

    name: str
    attributes: int | tuple[str, ...] | None = None
    binary: tuple[bool, ...] = ()
    separable: tuple[bool, ...] = ()
    familiar: tuple[bool, ...] = ()
    combination: tuple[str, ...] = ()
    item_minutes: float | None = None


class RecommendedModel(Record):
    """The model that suits a domain and the expected sample."""

    rule: Annotated[str, doc("The rule, as a fit's `model` takes it.")]
    family: Annotated[str, doc("`conjunctive`, `disjunctive`, `compensatory` or `general`.")]
    reason: Annotated[str, doc("Why this rule suits.")]


class ScreenedDomain(Record):
    """Whether one domain suits a diagnostic test."""

    name: Annotated[str, doc("The domain's name.")]
    passed: Annotated[bool | None, doc("Whether it passes all four factors. Null if only a missing answer can tell.")]
    failed_at: Annotated[str | None, doc("The first factor that it fails.")]
    reasons: Annotated[tuple[str, ...], doc("Why it does not pass.")]
    factors: Annotated[Mapping[str, bool | None], doc("Whether it passes each factor. Null means not answered.")]
    attributes: Annotated[int | None, doc("The number of its attributes.")]
    length: Annotated[int, doc("The number of items for which the test has room.")]
    model: Annotated[RecommendedModel | None, doc("The recommended model, unless the domain failed.")]


class ScreeningResult(Record):
    """Which domains suit a diagnostic test, by Su & Henson's four factors."""

    passed: Annotated[tuple[str, ...], doc("The names of the domains that pass all four factors.")]
    domains: Annotated[tuple[ScreenedDomain, ...], doc("The findings on every domain.")]
    warnings: Annotated[tuple[str, ...], doc("What needs attention.")]


class FactorThresholds(Record):
    """The request's `thresholds`, with their defaults."""

    min_attributes: int | None = None
    max_attributes: int | None = None
    min_measures: int = PAPER_MEASURES
    agreement: float = 0.5
    small_sample: int = 500

    def attributes_for(self, length: int) -> tuple[int, int]:
        """The fewest and the most attributes that suit a test of this length, in proportion to the paper's."""
        most = self.max_attributes or length * PAPER_MOST * PAPER_MEASURES // (PAPER_LENGTH * self.min_measures)
        measurable = length * WIDEST_ITEM // self.min_measures if length >= self.min_measures else 0
        most = min(most, measurable, limits.EXACT_ATTRIBUTES)
        least = min(PAPER_LEAST, ceil(PAPER_LEAST * length / PAPER_LENGTH), max(most, 1))
        return self.min_attributes or least, most


def screen(domain: DomainAnswers, length: int, persons: int, thresholds: FactorThresholds) -> ScreenedDomain:
    """Judge a domain on every factor, so that it shows all that stands in its way and not only the first fault."""
    attributes = len(domain.attributes) if isinstance(domain.attributes, tuple) else domain.attributes
    # By factor, what stands in the domain's way. A factor that is not answered has no entry, and one that passes None.
    faults = {factor: _vote(answers, factor, thresholds) for factor in _FAULTS if (answers := getattr(domain, factor))}
    if attributes is not None:
        faults["size"] = _size(attributes, length, thresholds)
        faults.setdefault("binary", _vote([attributes > 0], "binary", thresholds))
    failed = {factor: fault for factor in FACTORS if (fault := faults.get(factor))}
    reasons = tuple(failed.values())
    unanswered = ["attributes" if factor == "size" else factor for factor in FACTORS if factor not in faults]
    if unanswered and not failed:
        reasons = (f"The experts have not answered on {listing(unanswered)}.",)
    return ScreenedDomain(
        name=domain.name,
        passed=False if failed else None if unanswered else True,
        failed_at=next(iter(failed), None),
        reasons=reasons,
        factors={factor: factor not in failed if factor in faults else None for factor in FACTORS},
        attributes=attributes,
        length=length,
        model=None if failed else _model(domain.combination, persons, thresholds),
    )


def _vote(answers: Sequence[bool], factor: str, thresholds: FactorThresholds) -> str | None:
    if all(answers) or sum(answers) / len(answers) > thresholds.agreement:
        return None
    split = f" ({answers.count(False)} of {len(answers)} experts)" if len(answers) > 1 else ""
    return f"{_FAULTS[factor]}{split}."


def _size(attributes: int, length: int, thresholds: FactorThresholds) -> str | None:
    least, most = thresholds.attributes_for(length)
    has = f"It has {count(attributes, 'attribute')}"
    if attributes > most:
        times = count(thresholds.min_measures, "time")
        return f"{has}, and a test of {count(length, 'item')} suits at most {most}, each measured {times}."
    return f"{has}, and a useful diagnosis needs {least} or more." if attributes < least else None


def _model(answers: Sequence[str], persons: int, thresholds: FactorThresholds) -> RecommendedModel:
    commonest, votes = Counter(answers or ["unknown"]).most_common(1)[0]
    family, simple, fuller, why = COMBINATIONS[commonest if 2 * votes > len(answers) else "unknown"]
    if simple == fuller:
        return RecommendedModel(simple, family, f"{why}.")
    if persons <= thresholds.small_sample:
        reason = f"{why}, and a sample of {persons:,} is small, which favours DINA's two parameters for each item."
        return RecommendedModel(simple, "conjunctive", reason)
    reason = f"{why}, and a sample of {persons:,} can tell each attribute's part in an item."
    return RecommendedModel(fuller, family, reason)
