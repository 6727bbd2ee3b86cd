"""The sentences that open a fit's page. docs/reports.md states the rules of thumb behind them."""

from collections.abc import Sequence
from math import sqrt

from cogdx.common.display import count, listing, percent, show
from cogdx.reports.blocks import Finding, Tone
from cogdx.statistics.fit_result import AttributeReport, FitResult, ItemReport, LeftOutItem

HIGH_ACCURACY, FAIR_ACCURACY = 0.9, 0.8
LEAST_GAIN = 0.02
"""Of accuracy over making the same call for everyone."""
CLOSE_FIT, FAIR_FIT = 0.05, 0.1
"""Of SRMSR and RMSEA2."""
LEVEL = 0.05
"""Of the M2 test."""
PERSONS_PER_PARAMETER = 3
LEAST_PERSONS = 10
LEAST_COHERENCE = 2.0
"""Standard errors by which items that share an attribute must correlate, on average."""
WIDE_BOUNDS = 0.01

# For each flag: its name in a sentence, and the figure and sign that put the worst item first.
_FAULTS = {
    "poor_fit": ("Poorly fitted by the model", "rmsea", -1),
    "low_idi": ("Weak at telling masters from others", "idi", 1),
    "high_guess": ("Easy without the skills", "guess", -1),
    "high_slip": ("Hard even with the skills", "slip", -1),
    "pair_misfit": ("Related to another item in a way that the skills do not explain", "pair_p", 1),
}


def findings(result: FitResult) -> list[Finding | None]:
    return [_trust(result), _model_fit(result), _mis_keyed(result), _items(result), _mastery(result.attributes)]


def accuracy_tone(accuracy: float) -> Tone:
    return "good" if accuracy >= HIGH_ACCURACY else "caution" if accuracy >= FAIR_ACCURACY else "bad"


def is_unsettled(attribute: AttributeReport) -> bool:
    """Whether its mastery rate hangs on profiles that the test cannot tell apart."""
    low, high = attribute.mastery_bounds or (0, 0)
    return high - low > WIDE_BOUNDS


def _names(entries: Sequence[AttributeReport | ItemReport | LeftOutItem]) -> str:
    return listing([entry.name for entry in entries])


def _flagged(result: FitResult, flag: str) -> list[ItemReport]:
    return [item for item in result.items if flag in (item.flags or ())]


def _misfit(result: FitResult) -> float | None:
    """The worse of RMSEA2 and SRMSR, beyond chance. As they stand, they would fail a true model in a small class."""
    srmsr, rmsea2, p = result.fit.srmsr, result.fit.rmsea2, result.fit.m2_p
    if p is not None and p >= LEVEL:
        rmsea2 = 0
    if srmsr is None:
        return rmsea2
    return max(sqrt(max(0, srmsr**2 - result.fit.chance_srmsr**2)), rmsea2 or 0)


def _is_noise(result: FitResult) -> bool:
    """A model finds profiles even in coin tosses, and from few persons it reports them as accurate."""
    needs = {item.name: set(item.attributes) for item in result.items}
    scores = [
        pair.observed * sqrt(pair.persons)
        for pair in result.item_pairs or ()
        if needs[pair.items[0]] & needs[pair.items[1]]
    ]
    return sum(scores) < LEAST_COHERENCE * sqrt(len(scores))


def _trust(result: FitResult) -> Finding:
    rated = [each for each in result.attributes if each.accuracy is not None]
    grave, doubts = grave_doubts(result), _doubts(result, rated)
    least = min((each.accuracy for each in rated), default=None)
    text = " ".join([*grave, _accuracy(rated), *doubts])
    if grave:
        return Finding(text, "bad", "Do not rely on the classifications yet.")
    if least is None:
        return Finding(text, "caution" if doubts else "neutral", "The classifications have not been assessed.")
    if least < FAIR_ACCURACY:
        return Finding(text, "bad", "Some classifications are too uncertain to act on.")
    if least < HIGH_ACCURACY or doubts:
        return Finding(text, "caution", "The classifications can guide teaching, but should not decide alone.")
    return Finding(text, "good", "The classifications can be trusted.")


def _accuracy(rated: Sequence[AttributeReport]) -> str:
    if not rated:
        return "Their accuracy was not computed: add reliability to the request's report."
    low, high = (percent(pick(each.accuracy for each in rated)) for pick in (min, max))
    if low == high:
        return f"By the model, {low} of calls are right."
    weakest = min(rated, key=lambda each: each.accuracy).name
    return f"By the model, {low} to {high} of calls are right, and fewest on {weakest}."


def grave_doubts(result: FitResult) -> list[str]:
    """Reasons not to rely on any person's calls."""
    reasons = {
        "The estimates did not converge.": not result.estimation.converged,
        "There are too few persons to learn the items from.": result.persons < LEAST_PERSONS
        and not result.estimation.anchors,
        "Items that need the same attribute go together no more than by chance.": _is_noise(result),
        "An answer key may be wrong.": _flagged(result, "mis_keyed"),
        "The model does not describe the answers.": (_misfit(result) or 0) > FAIR_FIT,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _doubts(result: FitResult, rated: Sequence[AttributeReport]) -> list[str]:
    doubts, persons = [], result.persons
    parameters = result.fit.identified_parameters or result.fit.parameters
    if unsettled := list(filter(is_unsettled, result.attributes)):
        doubts.append(f"For some persons, no answers to this test could settle {_names(unsettled)}.")
    elif result.identifiability.verdict == "not_identified" and not result.estimation.anchors:
        doubts.append("The model is not identified, so other estimates would fit the answers as well.")
    if misfits := _flagged(result, "poor_fit"):
        doubts.append(f"The Q-matrix or the rule may be wrong for {_names(misfits)}.")
    if idle := [each for each in rated if each.accuracy < max(each.mastery, 1 - each.mastery) + LEAST_GAIN]:
        doubts.append(f"On {_names(idle)}, the same call for everyone would be about as accurate.")
    if persons < PERSONS_PER_PARAMETER * parameters:
        doubts.append(
            f"With only {count(persons, 'person')} for {parameters:,} parameters, true accuracy may be lower."
        )
    if CLOSE_FIT < (_misfit(result) or 0) <= FAIR_FIT:
        doubts.append("The model fits only roughly, which also makes the calls less sure.")
    return doubts


def _model_fit(result: FitResult) -> Finding | None:
    if (misfit := _misfit(result)) is None:
        return None
    fit, chance = result.fit, result.fit.chance_srmsr or 0
    values = {"SRMSR": fit.srmsr, "RMSEA2": fit.rmsea2}
    figures = [f"{name} is {show(value)}" for name, value in values.items() if value is not None]
    text = f"{listing(figures)}; up to {CLOSE_FIT} is close."
    noisy = max(fit.srmsr or 0, fit.rmsea2 or 0) > CLOSE_FIT
    if noisy and chance > CLOSE_FIT / 2:
        text += f" In a sample of this size, chance alone gives an SRMSR of about {chance:.2f}."
    if misfit > CLOSE_FIT:
        text += " Check the Q-matrix at the items with large residuals, or try a more general rule."
        if misfit > FAIR_FIT:
            return Finding(text, "bad", "The model fits the answers poorly.")
        return Finding(text, "caution", "The model fits the answers only roughly.")
    if fit.m2_p is not None and fit.m2_p < LEVEL:
        text += " The M2 test does detect some misfit, as it often will in a large sample."
    if noisy:
        return Finding(text, "neutral", "The model shows little misfit beyond chance.")
    return Finding(text, "good", "The model fits the answers closely.")


def _mis_keyed(result: FitResult) -> Finding | None:
    if not (items := _flagged(result, "mis_keyed")):
        return None
    text = "Persons with the skills score lower than those without. Check the key, and fit again."
    return Finding(text, "bad", f"{_names(items)} {'look' if items[1:] else 'looks'} mis-keyed.")


def _items(result: FitResult) -> Finding | None:
    items = result.items
    flagged = [item for item in items if item.flags]
    faults = [
        f"{words}: {_names(sorted(found, key=lambda item: sign * getattr(item, key)))}."
        for flag, (words, key, sign) in _FAULTS.items()
        if (found := _flagged(result, flag))
    ]
    if left_out := result.left_out:
        faults.append(f"Left out of the model: {_names(left_out)}.")
    if faults:
        number, total = len(flagged) + len(left_out or ()), len(items) + len(left_out or ())
        lead = f"{number} of {count(total, 'item')} {'needs' if number == 1 else 'need'} attention."
        if len(faults) == 1:
            return Finding(faults[0], "caution", lead)
        return Finding("Each list starts with the worst.", "caution", lead, faults)
    if flagged:
        return None
    if all(item.rmsea is None for item in items):
        return Finding("Add item_fit to the request's report.", "neutral", "The items' fit has not been assessed.")
    return Finding("Each separates masters from others, and none clearly misfits.", "good", "No item needs attention.")


def _mastery(attributes: Sequence[AttributeReport]) -> Finding | None:
    if any(map(is_unsettled, attributes)):
        return None
    least, most = (pick(attributes, key=lambda each: each.mastery) for pick in (min, max))
    low, high = percent(least.mastery), percent(most.mastery)
    if low == high:
        return Finding(f"{low} of persons have mastered {'each attribute' if attributes[1:] else most.name}.")
    return Finding(f"Mastery runs from {low} of persons for {least.name} to {high} for {most.name}.")
