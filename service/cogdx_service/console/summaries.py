"""What a report comes to, in a teacher's words. The full report follows it on the page."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from cogdx.blueprints.blueprint_result import BlueprintResult
from cogdx.common.display import count, listing, percent
from cogdx.diagnostics.dif.dif_results import DifResult
from cogdx.diagnostics.discovery.results import DiscoveryResult
from cogdx.diagnostics.validation.q_results import ValidationResult
from cogdx.reports.blocks import Column, Content, Finding, Table, Tone
from cogdx.simulation.study_result import SimulationResult
from cogdx.statistics.comparison.model_comparison import ComparisonResult
from cogdx_service.console import wording

_CONCLUSIONS: dict[str, tuple[Tone, str]] = {
    "supported": ("good", "The answers support the skill map."),
    "changes": ("caution", "The answers suggest changes to the skill map."),
    "differences": ("caution", "Some questions treat the groups differently."),
    "no_differences": ("good", "No question clearly favours a group."),
    "found": ("good", "The answers show a clear skill map."),
    "uncertain": ("caution", "The answers show several skills, but parts of this skill map are in doubt."),
    "one_trait": ("bad", "One general ability explains the answers as well as separate skills do."),
    "cannot_tell": ("neutral", "These answers are not enough to tell."),
}
"""By the level of a validation's, a DIF test's or a discovery's verdict."""


def of(kind: str, result: Any) -> Sequence[Content]:
    return _SUMMARIES[kind](result) if kind in _SUMMARIES else ()


def _conclusion(result: ValidationResult | DifResult | DiscoveryResult, advice: str = "") -> Finding | None:
    return Finding(advice, *_CONCLUSIONS[result.verdict.level]) if result.verdict else None


def _validation(result: ValidationResult) -> Sequence[Content]:
    changes = [
        {"question": each.item, "step": each.step, "given": each.stated, "suggested": each.suggested}
        for each in result.q_vectors
        if each.changed
    ]
    columns = [Column("question"), Column("step"), Column("given", "Skills given"), Column("suggested", "Suggested")]
    advice = "Read each question before you change it: the answers cannot know what it asks." if changes else ""
    return [_conclusion(result, advice), Table(changes, columns)]


def _fairness(result: DifResult) -> Sequence[Content]:
    names = [item.name for item in result.items_by_p if item.flagged and item.size != "negligible"]
    advice = f"Read {listing(names, 12)} for wording or knowledge that one group is likelier to have."
    return [_conclusion(result, advice if names else "")]


def _discovery(result: DiscoveryResult) -> Sequence[Content]:
    advice = f"The closest has {count(result.attributes, 'skill')}. Only you can say what each is, from its questions."
    return [_conclusion(result, advice)]


def _comparison(result: ComparisonResult) -> Sequence[Content]:
    name = next(iter(wording.model_names(result).values()))
    advice = "The best of these need not be good. Open the class by that model, below, to see how far to trust it."
    return [Finding(advice, "neutral", f"The answers favour this model: {name}.")]


def _blueprint(result: BlueprintResult) -> Sequence[Content]:
    accuracy = (result.calibrated or result.accuracy).mean
    needs = Counter(item.attributes for item in result.items)
    return [
        Finding(
            f"If they are as good as you assumed, about {percent(accuracy)} of students' results will be right.",
            "neutral",
            f"The test has these {count(result.length, 'question')}.",
        ),
        Table([{"Questions that need": skills, "How many": number} for skills, number in needs.items()]),
    ]


def _sample_plan(result: SimulationResult) -> Sequence[Content]:
    if len(result.plan) != 1:
        return ()
    (plan,) = result.plan
    if plan.persons is None:
        advice = "Try larger numbers, or ask for less." if plan.obstacle == "sample" else "The full report says why."
        finding = Finding(advice, "caution", "None of the numbers that were tried is enough.")
    else:
        safer = f" {plan.clearly:,} would be safer." if plan.clearly else ""
        doubt = "" if plan.conclusive else f" It is a close thing.{safer}"
        lead = f"{count(plan.persons, 'student')} are enough."
        finding = Finding(f"That is the fewest of those tried.{doubt}", "good" if plan.conclusive else "caution", lead)
    columns = [
        Column("persons", "Students"),
        Column("probability_rmse", "Error in a question's chances", lambda error: f"{100 * error:.1f} points"),
        Column("accuracy", "Results that are right", percent),
    ]
    caption = "More students tell you more about the questions. To know more about each student takes a better test."
    return [finding, Table(result.conditions, columns, caption)]


_SUMMARIES: dict[str, Callable[[Any], Sequence[Content]]] = {
    "validation": _validation,
    "dif": _fairness,
    "discovery": _discovery,
    "comparison": _comparison,
    "blueprint": _blueprint,
    "simulation": _sample_plan,
}
