"""The sentences that open a fit's page."""

from collections.abc import Sequence

from cogdx.common.display import count, listing, percent, show
from cogdx.model.rules import RULES
from cogdx.reports import growth
from cogdx.reports.blocks import Finding, Tone
from cogdx.reports.excerpts import MOST_ATTRIBUTES, weakest_first
from cogdx.reports.levels import label
from cogdx.statistics import verdict
from cogdx.statistics.fit_result import AttributeReport, FitResult, Flag, ItemReport, LeftOutItem, Level
from cogdx.statistics.verdict import CLOSE_FIT, FAIR_FIT

M2_LEVEL = 0.01
"""A model that M2 rejects at this level is not said to fit closely, however small its misfit."""
_VERDICTS: dict[Level, tuple[Tone, str]] = {
    "unreliable": ("bad", "Do not rely on the classifications yet."),
    "not_assessed": ("neutral", "The classifications have not been assessed."),
    "uncertain": ("bad", "Some classifications are too uncertain to act on."),
    "guide": ("caution", "The classifications can guide teaching, but should not decide alone."),
    "trusted": ("good", "The classifications can be trusted."),
}
_FAULTS: dict[Flag, str] = {
    "mis_keyed": "Probably mis-keyed",
    "poor_fit": "Poorly fitted by the model",
    "low_idi": "Little or no help in telling masters from others",
}
"""Why an item is serious. It is listed under the first of these that it has."""


def findings(result: FitResult) -> list[Finding | None]:
    mastery = growth.findings(result) if result.growth else [_mastery(result)]
    return [_verdict(result), _model_fit(result), _mis_keyed(result), _items(result), *mastery]


def accuracy_tone(accuracy: float) -> Tone:
    return "good" if accuracy >= verdict.HIGH_ACCURACY else "caution" if accuracy >= verdict.FAIR_ACCURACY else "bad"


def _names(entries: Sequence[ItemReport | LeftOutItem]) -> str:
    return listing([entry.name for entry in entries])


def _verdict(result: FitResult) -> Finding:
    found = verdict.verdict_of(result)
    tone, lead = _VERDICTS[found.level]
    if len(found.reasons) == 1:
        return Finding(f"{found.reasons[0]} {_accuracy(result.attributes)}".strip(), tone, lead)
    return Finding(_accuracy(result.attributes), tone, lead, found.reasons)


def _accuracy(attributes: Sequence[AttributeReport]) -> str:
    if not (rated := sorted((each.accuracy, each.name) for each in attributes if each.accuracy is not None)):
        return ""
    low, high = percent(rated[0][0]), percent(rated[-1][0])
    if low == high:
        return f"By the model, {low} of calls are right."
    return f"By the model, {low} to {high} of calls are right, and fewest on {rated[0][1]}."


def _model_fit(result: FitResult) -> Finding | None:
    fit, support = result.fit, result.q_matrix_support
    if (misfit := verdict.misfit(fit)) is None:
        return None
    values, chance = {"SRMSR": fit.srmsr, "RMSEA2": fit.rmsea2}, fit.chance_srmsr or 0
    text = listing([f"{name} is {show(value)}" for name, value in values.items() if value is not None]) + "."
    if support and len(result.attributes) > 1:
        text += f" A single trait has an SRMSR of {show(support.single_trait_srmsr)}."
    if is_noisy := max(fit.srmsr or 0, fit.rmsea2 or 0) > CLOSE_FIT:
        text += f" In a sample of this size, chance alone gives an SRMSR of about {chance:.2f}."
    advice = " Check the Q-matrix at the items with large residuals"
    advice += ": it may lack an attribute." if all(map(_is_general, result.items)) else ", or try a more general rule."
    if misfit > FAIR_FIT:
        return Finding(text + advice, "bad", "The model fits the answers poorly.")
    if verdict.fits_roughly(fit):
        return Finding(text + advice, "caution", "The model fits the answers only roughly.")
    if not verdict.is_supported(result):
        text += " A wrong Q-matrix can fit nearly as well as a right one."
        return Finding(text, "caution", "The model shows little misfit, but that proves little.")
    if not support:
        text += " So few items leave the model almost nothing to miss."
        return Finding(text, "caution", "The model shows little misfit, but that proves little.")
    if any("poor_fit" in item.flags for item in result.items):
        return Finding(text, "neutral", "The model shows little misfit as a whole, but fits some items poorly.")
    # Without M2, the SRMSR is the only sign of misfit.
    if (fit.srmsr or 0) > verdict.BEYOND_CHANCE * chance if fit.m2_p is None else fit.m2_p < M2_LEVEL:
        text += " The model's misfit is more than chance, as it often is in a large sample."
        return Finding(text, "neutral", "The model shows some misfit, but it is small.")
    if is_noisy:
        return Finding(text, "neutral", "The model shows little misfit beyond chance.")
    return Finding(text, "good", "The model fits the answers closely.")


def _is_general(item: ItemReport) -> bool:
    """Whether no other rule could fit the item better. With one attribute, the rules are all the same."""
    rule = RULES[item.model.rule]
    return not rule.shares and (rule.terms == "every" or len(item.attributes) == 1)


def _mis_keyed(result: FitResult) -> Finding | None:
    if not (items := [item for item in result.items if "mis_keyed" in item.flags]):
        return None
    text = "Persons with the skills score lower than those without. Check the key, and fit again."
    return Finding(text, "bad", f"{_names(items)} {'look' if items[1:] else 'looks'} mis-keyed.")


def _items(result: FitResult) -> Finding:
    """Names the serious items, the worst first, and counts the minor ones."""
    ranked = sorted(result.items, key=lambda item: item.rank or 0)
    serious = [item for item in ranked if item.severity == "serious"]
    minor = [item for item in ranked if item.flags and item.severity != "serious"]
    by_fault: dict[str, list[ItemReport]] = {}
    for item in serious:
        by_fault.setdefault(next(words for flag, words in _FAULTS.items() if flag in item.flags), []).append(item)
    lines = [f"{words}: {_names(items)}." for words, items in by_fault.items()]
    if result.left_out:
        lines.append(f"Left out of the model: {_names(result.left_out)}.")
    if lines:
        number, total = len(serious) + len(result.left_out), len(ranked) + len(result.left_out)
        lead = f"{number:,} of {count(total, 'item')} {'needs' if number == 1 else 'need'} attention."
        rest = f"The table of items also flags {count(len(minor), 'item')} for lesser reasons." if minor else ""
        if len(lines) == 1:
            return Finding(f"{lines[0]} {rest}".strip(), "caution", lead)
        return Finding(rest, "caution", lead, lines)
    if minor:
        return Finding(f"The table of items flags {_names(minor)}.", "neutral", "Some items are worth a look.")
    if all(item.rmsea is None for item in ranked):
        return Finding("Add item_fit to the request's report.", "neutral", "The items' fit has not been assessed.")
    return Finding("Each separates masters from others, and none clearly misfits.", "good", "No item needs attention.")


def _mastery(result: FitResult) -> Finding | None:
    attributes = result.attributes
    sound = tuple(each for each in attributes if verdict.has_sound_rate(result, each))
    if len(attributes) > MOST_ATTRIBUTES and sound:
        weakest = [f"{each.name} ({percent(each.mastery)})" for each in weakest_first(sound)[:5]]
        return Finding(f"{listing(weakest)}.", lead="Least mastered:")
    if len(sound) < len(attributes):
        return None
    least, most = (pick(attributes, key=lambda each: each.mastery) for pick in (min, max))
    low, high = percent(least.mastery), percent(most.mastery)
    if most.levels:
        tops = {label(each.levels[-1].name) for each in attributes}
        top = tops.pop() if len(tops) == 1 else "the top level"
        spread = f"{low} on {least.name} to {high} on {most.name}" if low != high else ""
        return Finding(f"The share of persons who reach {top} {f'runs from {spread}' if spread else f'is {low}'}.")
    if low == high:
        return Finding(f"{low} of persons have mastered {'each attribute' if attributes[1:] else most.name}.")
    return Finding(f"Mastery runs from {low} of persons for {least.name} to {high} for {most.name}.")
