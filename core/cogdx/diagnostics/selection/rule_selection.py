"""Selection of each item's rule, by Wald tests, and of each graded item's link, by an information criterion."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec.structs import asdict

from cogdx.common.display import listing
from cogdx.common.progress import Progress
from cogdx.common.threads import one_thread
from cogdx.common.types import Floats
from cogdx.diagnostics.ml_fits import MaximumLikelihood, fit_stated
from cogdx.diagnostics.selection.rule_evidence import RuleEvidence, rule_evidence
from cogdx.diagnostics.selection.selection_results import ItemSelection, LinkCriterion, RuleTest, SelectionEvidence
from cogdx.estimation.fitting import Estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Sample
from cogdx.model.rules import RULES
from cogdx.model.specification import LINKS, Estimation, ItemModel, Model
from cogdx.scoring.counts import expected_counts
from cogdx.statistics.observed import Observed
from cogdx.statistics.precision.information import covariance_of
from cogdx.statistics.wald import holm

TIE = 2.0
"""On the scale of a deviance: a link must beat the stated one by this much, and a rule the other kinds of rule."""
DECISIVE = 10.0
"""Twice the log of a Bayes factor of 150, which is very strong evidence (Kass & Raftery 1995)."""
RANKING_TOLERANCE = 0.01
"""The tolerance of the fits that only rank the links."""


def reduced_rules() -> list[str]:
    return [name for name, rule in RULES.items() if rule.is_reduced]


@dataclass(frozen=True)
class SelectionSettings:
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
    """That on the likeliest rule that is not rejected, if there is one, even if the item is undecided."""
    undecided: bool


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
    settings: SelectionSettings,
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
        of_all, undecided = _link_criteria(each, sample, model, settings)
        criteria = {name: of_all[name] for name in graded}
        for name, own in criteria.items():
            best = min(own.items(), key=lambda pair: pair[1] - TIE * (pair[0] == stated))[0]
            # With too few persons to settle the rule, a link would win only by having fewer parameters.
            if not undecided & {(name, stated), (name, best)}:
                links[name] = best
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
                undecided=choice.undecided,
            )
        )
    evidence = SelectionEvidence(tuple(items), MaximumLikelihood.of(general), settings.criterion, settings.alpha)
    return replace(model, items=mixed), evidence, list(_warnings(items, general))


def _choose_rules(general: Estimate, sample: Sample, model: Model, settings: SelectionSettings) -> list[_RuleChoice]:
    """For each item, the likeliest rule that is not rejected, if the data settle that it is the right kind of rule.

    A kind of rule that the user did not ask to try is still tested, as a rival.
    """
    items, kinds = general.calibration.design.items, {RULES[rule].terms for rule in settings.rules}
    rules = [rule for rule in reduced_rules() if rule in settings.rules or RULES[rule].terms not in kinds]
    wanted = [bool(settings.rules) and item.name not in settings.stated_rules for item in items]
    with one_thread():
        counts = expected_counts(general.calibration, sample.responses).items
        found = rule_evidence(covariance_of(general, sample.responses), counts, wanted, rules)
    adjusted = {rule: holm([own[rule].test.p if own else None for own in found]) for rule in rules}
    choices = []
    for j, (item, own) in enumerate(zip(items, found, strict=True)):
        tried = {rule: own[rule] for rule in settings.rules if own}
        least = min((each.marginal for each in tried.values()), default=0.0)
        tests = tuple(
            RuleTest(rule, adjusted[rule][j], each.marginal - least, **asdict(each.test))
            for rule, each in tried.items()
        )
        unrejected = [rule for rule in own if (p := adjusted[rule][j]) is None or p >= settings.alpha]
        candidates = [(own[rule].marginal, rule) for rule in unrejected if rule in tried and own[rule].test.df]
        best = min(candidates)[1] if candidates else None
        if best and _is_settled(best, own, unrejected):
            choices.append(_RuleChoice(best, tests, own[best], undecided=False))
        else:
            untested = bool(tests) and all(test.p is None for test in tests)
            choices.append(
                _RuleChoice(model.of(item.name).rule, tests, own[best] if best else None, bool(best) or untested)
            )
    return choices


def _is_settled(best: str, evidence: dict[str, RuleEvidence], unrejected: list[str]) -> bool:
    """Whether a rule beats every unrejected rule of another kind. The additive rules are all one kind.

    A small sample rejects nothing, which is no evidence for anything, so the rule must be likelier by more than a tie.
    Only if the data are strong enough to exclude some rule decisively may it win a tie by having fewer parameters.
    """
    own = evidence[best]
    is_informative = max(each.marginal for each in evidence.values()) - own.marginal > DECISIVE
    rivals = [evidence[rule] for rule in unrejected if RULES[rule].terms != RULES[best].terms]
    return all(
        rival.marginal - own.marginal >= (0 if is_informative and own.parameters < rival.parameters else TIE)
        for rival in rivals
    )


def _link_criteria(
    fits: dict[str, Estimate], sample: Sample, model: Model, settings: SelectionSettings
) -> tuple[dict[str, dict[str, float]], set[tuple[str, str]]]:
    """Each item's information criterion under each link, with its likeliest rule; and the pairs of an item and a link
    whose rule the data do not settle.

    A rule's Wald statistic stands for the deviance that the rule adds. Only this separates links that are the same
    model when the item has all of its effects.
    """
    best = min(fits.values(), key=lambda fit: fit.criteria()["aic"])
    penalty = best.penalties[settings.criterion]
    deviances = _item_deviances(
        Observed(best.calibration, sample.responses), [fit.calibration for fit in fits.values()]
    )
    criteria: dict[str, dict[str, float]] = {item.name: {} for item in best.calibration.design.items}
    undecided = set()
    for (link, fit), row in zip(fits.items(), deviances.tolist(), strict=True):
        choices = _choose_rules(fit, sample, model, settings)
        for item, deviance, choice in zip(fit.calibration.design.items, row, choices, strict=True):
            own = choice.evidence
            added = (own.test.statistic or 0) + penalty * own.parameters if own else penalty * len(item.columns)
            criteria[item.name][link] = deviance + added
            if choice.undecided:
                undecided.add((item.name, link))
    return criteria, undecided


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
    if 2 * sum(item.undecided for item in items) > sum(bool(item.rules) for item in items):
        yield "For most items the data do not settle the rule, so they keep the general one. Collect more responses."
    if not general.converged:
        yield "The general model had not converged, so the tests may be off. Raise estimation.max_iterations."
