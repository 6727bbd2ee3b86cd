"""Each item's rule, by Wald tests, and each graded item's link, by an information criterion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import log

import numpy as np

from cogdx.common.display import listing
from cogdx.common.progress import Progress
from cogdx.common.threads import one_thread
from cogdx.common.types import Floats, Json
from cogdx.diagnostics.fits import criteria_of, first_fits
from cogdx.diagnostics.general import general_model, with_open_link
from cogdx.diagnostics.schemas import SIMPLER_RULES
from cogdx.diagnostics.testing import holm
from cogdx.diagnostics.wald import RuleEvidence, rule_evidence
from cogdx.estimation.fitting import Estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.design import Item
from cogdx.model.specification import LINKS, Estimation, Model
from cogdx.scoring.posterior import expected_counts
from cogdx.statistics.information import covariance_of
from cogdx.statistics.observed import Observed

CLOSE = 2.0
"""A link must beat the stated one by this much of the criterion. Less would make the choice between two that fit alike
a toss of a coin."""
ROUGH = 0.01
"""The tolerance of fits that only rank the links."""


@dataclass(frozen=True)
class Settings:
    """`SelectionRequest` describes each."""

    rules: Sequence[str] = SIMPLER_RULES
    links: Sequence[str] = LINKS
    criterion: str = "bic"
    alpha: float = 0.05
    pinned: dict[str, Json] = field(default_factory=dict)
    """From `pinned_choices`."""


@dataclass(frozen=True)
class Choice:
    rule: str
    evidence: dict[str, RuleEvidence]
    adjusted: dict[str, float | None]


def select(
    sample: Sample,
    model: Model,
    estimation: Estimation,
    start: Calibration | None,
    settings: Settings,
    progress: Progress,
) -> tuple[Model, Json, list[str]]:
    """The mixed model, the evidence for it, and warnings."""
    graded = with_open_link(sample.q_matrix, settings.pinned)
    stated = model.default.link if model.default.link in settings.links else settings.links[0]
    fits = first_fits(sample, general_model(model, dict.fromkeys(graded, stated)), estimation, start, progress)
    items = fits.basin.design.items
    graded = [name for name in graded if name not in fits.plain.left_out]

    def with_links(links: dict[str, str], tolerance: float | None = None) -> Estimate:
        if set(links.values()) <= {stated}:
            return fits.plain
        return fits.refit(sample, general_model(model, links), tolerance)

    links, criteria = dict.fromkeys(graded, stated), {}
    if graded and len(settings.links) > 1:
        each = {link: with_links(dict.fromkeys(graded, link), ROUGH) for link in settings.links}
        criteria = {name: own for name, own in _link_criteria(each, sample, model, settings).items() if name in links}
        for name, own in criteria.items():
            links[name] = min(own.items(), key=lambda pair: pair[1] - CLOSE * (pair[0] == stated))[0]
    general = with_links(links)

    mixed, rows = dict(model.items), []
    for item, choice in zip(items, _choose_rules(general, sample, model, settings), strict=True):
        chosen = replace(model.of(item.name), rule=choice.rule, link=links.get(item.name, model.of(item.name).link))
        if chosen != model.default:
            mixed[item.name] = chosen
        rows.append(_row(item, sample.q_matrix.attributes, chosen.link, choice, criteria.get(item.name, {})))
    evidence = {
        "items": rows,
        "general": criteria_of(general),
        "criterion": settings.criterion,
        "alpha": settings.alpha,
    }
    return replace(model, items=mixed), evidence, _warnings(rows, general)


def _row(item: Item, attributes: tuple[str, ...], link: str, choice: Choice, criteria: dict[str, float]) -> Json:
    best = min((each.marginal for each in choice.evidence.values()), default=0.0)
    return {
        "name": item.name,
        "attributes": [attributes[k] for k in item.attributes],
        "rule": choice.rule,
        "link": link if item.top_score > 1 else None,
        "rules": [
            {"rule": rule, **each.test.to_dict(), "adjusted_p": choice.adjusted[rule], "delta": each.marginal - best}
            for rule, each in choice.evidence.items()
        ],
        "links": [{"link": name, "delta": value - min(criteria.values())} for name, value in criteria.items()],
    }


def _choose_rules(general: Estimate, sample: Sample, model: Model, settings: Settings) -> list[Choice]:
    """The rule with the fewest parameters that is not rejected; among equals, the one that makes the data likeliest."""
    items = general.calibration.design.items
    asked = ["rule" not in settings.pinned.get(item.name, {}) for item in items]
    with one_thread():
        counts = expected_counts(general.calibration, sample.responses).items
        found = rule_evidence(covariance_of(general, sample.responses), counts, asked, settings.rules)
    adjusted = {rule: holm([own[rule].test.p if own else None for own in found]) for rule in settings.rules}
    choices = []
    for j, (item, own) in enumerate(zip(items, found, strict=True)):
        p_values = {rule: adjusted[rule][j] for rule in own}
        kept = [
            (own[rule].parameters, own[rule].marginal, rule)
            for rule, p in p_values.items()
            if p is not None and p >= settings.alpha
        ]
        choices.append(Choice(min(kept)[-1] if kept else model.of(item.name).rule, own, p_values))
    return choices


def _link_criteria(
    fits: dict[str, Estimate], sample: Sample, model: Model, settings: Settings
) -> dict[str, dict[str, float]]:
    """Each item's criterion under each link, with the rule that it would have there.

    A rule's Wald statistic stands for the deviance that it adds. Links that agree when saturated differ only so.
    """
    best = min(fits.values(), key=lambda fit: fit.criteria()["aic"])
    penalty = {"aic": 2, "bic": log(best.persons), "caic": log(best.persons) + 1}[settings.criterion]
    deviances = _item_deviances(
        Observed(best.calibration, sample.responses), [fit.calibration for fit in fits.values()]
    )
    criteria: dict[str, dict[str, float]] = {item.name: {} for item in best.calibration.design.items}
    for (link, fit), row in zip(fits.items(), deviances.tolist(), strict=True):
        choices = _choose_rules(fit, sample, model, settings)
        for item, deviance, choice in zip(fit.calibration.design.items, row, choices, strict=True):
            own = choice.evidence.get(choice.rule)
            added = own.test.statistic + penalty * own.parameters if own else penalty * len(item.columns)
            criteria[item.name][link] = deviance + added
    return criteria


def _item_deviances(observed: Observed, others: list[Calibration]) -> Floats:
    """(others, items) how far the deviance moves if that one item takes its probabilities from the other."""
    items, deviances = observed.design.items, np.zeros((len(others), len(observed.design.items)))
    ratios = {
        j: np.stack([other.probabilities[j] for other in others], axis=2)
        / (observed.calibration.probabilities[j][..., None] + 1e-300)
        for j, item in enumerate(items)
        if item.top_score > 1
    }
    reduced = {j: observed.scorer.reduced(j) for j in ratios}
    with one_thread():
        for block in observed.blocks():
            for run, posterior in observed.posteriors(block):
                for j, table in ratios.items():
                    rows = np.flatnonzero(block.scores[run, j] >= 0)
                    means = np.tensordot(posterior, table[reduced[j]], 1)[rows, block.scores[run, j][rows]]
                    deviances[:, j] -= 2 * block.weights[run][rows] @ np.log(means + 1e-300)
    return deviances


def _warnings(rows: list[Json], general: Estimate) -> list[str]:
    found = []
    untested = [repr(row["name"]) for row in rows if row["rules"] and all(each["p"] is None for each in row["rules"])]
    if untested:
        found.append(
            f"No rule could be tested for {listing(untested)}: too few persons have the profiles on which rules "
            "differ, or the Q-matrix does not identify them. They keep the general rule."
        )
    if not general.converged:
        found.append("The general model had not converged, so the tests may be off. Raise estimation.max_iterations.")
    return found
