"""Selection of each item's rule, by Wald tests, and of each graded item's link, by an information criterion."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import log

import numpy as np
from msgspec.structs import asdict

from cogdx.common.display import listing
from cogdx.common.progress import Progress
from cogdx.common.threads import one_thread
from cogdx.common.types import Floats
from cogdx.diagnostics.ml_fits import MaximumLikelihood, fit_stated
from cogdx.diagnostics.rule_evidence import RuleEvidence, rule_evidence
from cogdx.diagnostics.selection_results import ItemSelection, LinkCriterion, RuleTest, SelectionEvidence
from cogdx.diagnostics.significance import holm
from cogdx.estimation.fitting import Estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Sample
from cogdx.model.rules import RULES
from cogdx.model.specification import LINKS, Estimation, ItemModel, Model
from cogdx.scoring.posterior import expected_counts
from cogdx.statistics.information import covariance_of
from cogdx.statistics.observed import Observed

TIE = 2.0
"""A link must beat the stated one by this much of the criterion, or chance would choose between two that fit alike."""
RANKING_TOLERANCE = 0.01
"""The tolerance of the fits that only rank the links."""


def reduced_rules() -> list[str]:
    return [name for name, rule in RULES.items() if rule.is_reduced]


@dataclass(frozen=True)
class Settings:
    """`SelectionRequest` describes the first four settings."""

    rules: Sequence[str] = field(default_factory=reduced_rules)
    links: Sequence[str] = LINKS
    criterion: str = "bic"
    alpha: float = 0.05
    stated_rules: Collection[str] = ()
    """The items whose rule the user stated, and which keep it."""
    stated_links: Collection[str] = ()
    """The items whose link the user stated, and which keep it."""

    def with_open_link(self, q_matrix: QMatrix) -> list[str]:
        """The items whose link is to be chosen."""
        return [name for name, steps in q_matrix.items.items() if len(steps) > 1 and name not in self.stated_links]


@dataclass(frozen=True)
class _RuleChoice:
    rule: str
    tests: tuple[RuleTest, ...]
    evidence: RuleEvidence | None
    """That on the chosen rule, or None if the item keeps its own."""


def general_model(model: Model, links: Mapping[str, str]) -> Model:
    """The model on which rules are tested: it has these items' links, and all effects wherever the rule is general."""

    def general(own: ItemModel) -> ItemModel:
        return replace(own, rule=ItemModel.rule, effects="free") if RULES[own.rule].is_general else own

    items = {**model.items, **{name: replace(model.of(name), link=link) for name, link in links.items()}}
    return replace(model, default=general(model.default), items={name: general(own) for name, own in items.items()})


def select(
    sample: Sample,
    model: Model,
    estimation: Estimation,
    start: Calibration | None,
    settings: Settings,
    progress: Progress,
) -> tuple[Model, SelectionEvidence, list[str]]:
    """The mixed model, the evidence for it, and warnings."""
    graded = settings.with_open_link(sample.q_matrix)
    stated = model.default.link if model.default.link in settings.links else settings.links[0]
    fits = fit_stated(sample, general_model(model, dict.fromkeys(graded, stated)), estimation, start, progress)
    graded = [name for name in graded if name not in fits.stated.left_out]

    def with_links(links: dict[str, str], tolerance: float | None = None) -> Estimate:
        if set(links.values()) <= {stated}:
            return fits.stated
        return fits.refit(sample, general_model(model, links), tolerance)

    links, criteria = dict.fromkeys(graded, stated), {}
    if graded and len(settings.links) > 1:
        each = {link: with_links(dict.fromkeys(graded, link), RANKING_TOLERANCE) for link in settings.links}
        criteria = {name: own for name, own in _link_criteria(each, sample, model, settings).items() if name in links}
        for name, own in criteria.items():
            links[name] = min(own.items(), key=lambda pair: pair[1] - TIE * (pair[0] == stated))[0]
    general = with_links(links)

    mixed, items = dict(model.items), []
    for item, choice in zip(fits.start.design.items, _choose_rules(general, sample, model, settings), strict=True):
        chosen = replace(model.of(item.name), rule=choice.rule, link=links.get(item.name, model.of(item.name).link))
        if chosen != model.default:
            mixed[item.name] = chosen
        by_link = criteria.get(item.name, {})
        items.append(
            ItemSelection(
                name=item.name,
                attributes=tuple(sample.q_matrix.attributes[k] for k in item.attributes),
                rule=chosen.rule,
                link=chosen.link if item.top_score > 1 else None,
                rules=choice.tests,
                links=tuple(LinkCriterion(link, value - min(by_link.values())) for link, value in by_link.items()),
            )
        )
    evidence = SelectionEvidence(tuple(items), MaximumLikelihood.of(general), settings.criterion, settings.alpha)
    return replace(model, items=mixed), evidence, list(_warnings(items, general))


def _choose_rules(general: Estimate, sample: Sample, model: Model, settings: Settings) -> list[_RuleChoice]:
    """The rule with the fewest parameters that is not rejected; among equals, the one that makes the data likeliest."""
    items = general.calibration.design.items
    wanted = [item.name not in settings.stated_rules for item in items]
    with one_thread():
        counts = expected_counts(general.calibration, sample.responses).items
        found = rule_evidence(covariance_of(general, sample.responses), counts, wanted, settings.rules)
    adjusted = {rule: holm([own[rule].test.p if own else None for own in found]) for rule in settings.rules}
    choices = []
    for j, (item, own) in enumerate(zip(items, found, strict=True)):
        best = min((each.marginal for each in own.values()), default=0.0)
        tests = tuple(
            RuleTest(rule, adjusted[rule][j], each.marginal - best, **asdict(each.test)) for rule, each in own.items()
        )
        kept = [
            (own[test.rule].parameters, test.delta, test.rule)
            for test in tests
            if test.adjusted_p is not None and test.adjusted_p >= settings.alpha
        ]
        rule = min(kept)[-1] if kept else model.of(item.name).rule
        choices.append(_RuleChoice(rule, tests, own.get(rule)))
    return choices


def _link_criteria(
    fits: dict[str, Estimate], sample: Sample, model: Model, settings: Settings
) -> dict[str, dict[str, float]]:
    """Each item's information criterion under each link, with the rule that it would have under that link.

    A rule's Wald statistic stands for the deviance that the rule adds. Only this separates links that are the same
    model when the item has all of its effects.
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
            own = choice.evidence
            added = (own.test.statistic or 0) + penalty * own.parameters if own else penalty * len(item.columns)
            criteria[item.name][link] = deviance + added
    return criteria


def _item_deviances(observed: Observed, others: list[Calibration]) -> Floats:
    """(others, items) the change in deviance if one item alone takes its probabilities from another calibration."""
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


def _warnings(items: list[ItemSelection], general: Estimate) -> Iterator[str]:
    if untested := [repr(item.name) for item in items if item.rules and all(test.p is None for test in item.rules)]:
        yield (
            f"No rule could be tested for {listing(untested)}: too few persons have the profiles on which rules "
            "differ, or the Q-matrix does not identify them. They keep the general rule."
        )
    if not general.converged:
        yield "The general model had not converged, so the tests may be off. Raise estimation.max_iterations."
