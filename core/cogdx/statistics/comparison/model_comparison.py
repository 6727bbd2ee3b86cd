"""Candidate models ranked by information criteria and held-out answers, and tests of those that are nested."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import chdtrc

from cogdx.common.records import Record, doc
from cogdx.io.model_report import ModelReport
from cogdx.model.design import Design
from cogdx.model.levels import Levels
from cogdx.model.model_names import told_apart
from cogdx.model.specification import Model
from cogdx.statistics.comparison import nesting
from cogdx.statistics.comparison.cross_validation import Trial
from cogdx.statistics.comparison.held_out import PredictiveAccuracy, clustered_mean
from cogdx.statistics.fit_result import FitResult, ModelFit, SampleResult

CRITERIA = ("aic", "bic", "caic")
STEP_CHOICES = ("link", "q_level", "effects")
"""The choices that matter only to graded items."""
HELD_OUT = "held_out"
"""The criterion that is the mean log loss on held-out answers."""
TIE = 0.01
"""Criteria this near share a rank: the same model under another name differs by its convergence alone."""
HELD_OUT_TIE = 1e-6
SHORTFALL = 0.1
"""A larger model whose deviance is higher by more than this has stopped at a poorer optimum."""


class HeldOutFit(PredictiveAccuracy):
    """How well a candidate predicts a random fifth of the answers, when it is fitted to the others."""

    answers: Annotated[int, doc("How many answers were held out. They are the same for every candidate.")]
    delta_se: Annotated[
        float | None, doc("The standard error of its `delta` in log loss, over persons. Null for the best candidate.")
    ]


class Candidate(Record):
    """One of the models that were compared."""

    id: Annotated[str | None, doc("The id under which its fit can be used. Null if it failed.")]
    name: Annotated[str, doc("A short label, which no other candidate has.")]
    model: Annotated[ModelReport, doc("The model, with its defaults filled in.")]
    fit: Annotated[ModelFit | None, doc("How well the model fits.")] = None
    converged: Annotated[bool | None, doc("Whether its estimates converged.")] = None
    rank: Annotated[Mapping[str, int] | None, doc("Its rank, from 1, by each criterion that `best` has.")] = None
    delta: Annotated[Mapping[str, float] | None, doc("How far it is behind the best, by each criterion.")] = None
    error: Annotated[str | None, doc("Why it could not be fitted.")] = None
    held_out: Annotated[HeldOutFit | None, doc("How well it predicts held-out answers, if any were held out.")] = None


class LikelihoodRatio(Record):
    """The likelihood-ratio test of one candidate against another of which it is a special case."""

    smaller: Annotated[str, doc("The id of the candidate that is the special case.")]
    larger: Annotated[str, doc("The id of the more general candidate.")]
    statistic: Annotated[float, doc("The difference of their `ml_deviance`.")]
    df: Annotated[int, doc("The difference of their `identified_parameters`.")]
    p: Annotated[float | None, doc("The p-value. A small one says that the smaller model is too simple.")]
    note: Annotated[str | None, doc("Why `p` is null or approximate.")]


class ComparisonResult(SampleResult):
    """Several models of one sample, ranked and tested against each other."""

    models: Annotated[tuple[Candidate, ...], doc("The candidates, in the request's order.")]
    best: Annotated[
        Mapping[str, str],
        doc("The best candidate's id by `aic`, `bic` and `caic`, if all are exact, and by `held_out`, if tried."),
    ]
    tests: Annotated[tuple[LikelihoodRatio, ...], doc("A test for each pair of nested candidates.")]

    @property
    def ranked(self) -> list[Candidate]:
        """The candidates that were fitted, the best first: by held-out answers if there are any, and else by BIC."""
        name = HELD_OUT if HELD_OUT in self.best else "bic"
        return sorted((each for each in self.models if each.rank), key=lambda each: (each.rank or {})[name])


class Fitted(NamedTuple):
    """A candidate that was fitted, with its criteria."""

    id: str
    design: Design
    result: FitResult
    trial: Trial | None = None

    @property
    def converged(self) -> bool:
        return bool(self.result.estimation.converged and self.result.fit.ml_converged is not False)

    def criterion(self, name: str) -> float:
        return self.trial.accuracy.log_loss if self.trial and name == HELD_OUT else getattr(self.result.fit, name)


def compare(models: Sequence[Model], outcomes: Sequence[Fitted | str]) -> ComparisonResult:
    """Each model's outcome is its fit, or the reason why it failed. At least one is a fit."""
    fits = [each for each in outcomes if isinstance(each, Fitted)]
    first = fits[0].result
    is_graded = any(item.top_score > 1 for item in first.items)
    candidates = [_candidate(*each, fits) for each in zip(names_of(models, is_graded), models, outcomes, strict=True)]
    warnings = _warnings(candidates, [each.result for each in fits])
    if not is_graded and any(_differ_in(models, key) for key in STEP_CHOICES):
        warnings += (
            "Every item is scored 0 or 1, so models that differ only in link, Q level or effects are one model. "
            "Compare rules instead, such as lcdm, llm and dina.",
        )
    return ComparisonResult(
        persons=first.persons,
        weighted=first.weighted,
        reading=first.reading,
        warnings=warnings,
        models=tuple(candidates),
        # A tie goes to the first.
        best={name: next(each.id for each in fits if _rank(each, fits, name) == 1) for name in _criteria(fits)},
        tests=_likelihood_ratios([each for each in fits if each.result.fit.ml_deviance is not None]),
    )


def names_of(models: Sequence[Model], is_graded: bool) -> list[str]:
    """Short labels, such as "lcdm adjacent category free". On 0/1 items, only choices that differ follow the rule."""
    choices = [key for key in STEP_CHOICES if is_graded or _differ_in(models, key)]
    return told_apart([_name(model, choices) for model in models], models)


def _differ_in(models: Sequence[Model], choice: str) -> bool:
    """Whether models of one rule differ in this choice."""
    pairs = {(model.default.rule, getattr(model.default, choice)) for model in models}
    return len(pairs) > len({rule for rule, _ in pairs})


def _name(model: Model, choices: Sequence[str]) -> str:
    words = [getattr(model.default, key) for key in ("rule", *choices)]
    words += ["mixed" if model.items else "", "hierarchy" if model.hierarchy else ""]
    stated = model.to_dict()
    transitions = f"{stated['transitions']} transitions" if "transitions" in stated else ""
    return " ".join(filter(None, [*words, stated.get("structure"), _levels_name(model.levels), transitions]))


def _levels_name(levels: Levels) -> str:
    if isinstance(levels, Mapping):
        return "levels by attribute"
    return f"{levels if isinstance(levels, int) else len(levels)} levels" if levels else ""


def _criteria(fits: Sequence[Fitted]) -> list[str]:
    """Those that every candidate has."""
    has_criteria = all(each.result.fit.bic is not None for each in fits)
    return [*(CRITERIA if has_criteria else ()), *([HELD_OUT] if fits[0].trial else [])]


def _rank(own: Fitted, fits: Sequence[Fitted], name: str) -> int:
    tie = HELD_OUT_TIE if name == HELD_OUT else TIE
    return 1 + sum(each.criterion(name) < own.criterion(name) - tie for each in fits)


def _candidate(label: str, model: Model, own: Fitted | str, fits: Sequence[Fitted]) -> Candidate:
    stated = ModelReport.from_dict(model.to_dict())
    if isinstance(own, str):
        return Candidate(None, label, stated, error=own)
    rank = {name: _rank(own, fits, name) for name in _criteria(fits)}
    delta = {name: own.criterion(name) - min(each.criterion(name) for each in fits) for name in rank}
    return Candidate(own.id, label, stated, own.result.fit, own.converged, rank, delta, held_out=_held_out(own, fits))


def _held_out(own: Fitted, fits: Sequence[Fitted]) -> HeldOutFit | None:
    """Every candidate predicts the same answers, so the error of a difference is taken from paired losses."""
    if not (trial := own.trial):
        return None
    best = min((each.trial for each in fits if each.trial), key=lambda each: each.accuracy.log_loss)
    se = None if best is trial else clustered_mean(np.subtract(trial.losses, best.losses), np.array(trial.weights))[1]
    return HeldOutFit(trial.accuracy.auc, trial.accuracy.accuracy, trial.accuracy.log_loss, trial.answers, se)


def _likelihood_ratios(fits: Sequence[Fitted]) -> tuple[LikelihoodRatio, ...]:
    points, tests = {each.id: nesting.random_point(each.design) for each in fits}, []
    for smaller, larger in permutations(fits, 2):
        df = larger.result.fit.identified_parameters - smaller.result.fit.identified_parameters
        if df <= 0 or not nesting.is_nested(smaller.design, points[smaller.id], larger.design):
            continue
        if smaller.result.growth and not nesting.are_transitions_nested(smaller.design, larger.design):
            continue
        statistic, p, note = smaller.criterion("ml_deviance") - larger.criterion("ml_deviance"), None, None
        if statistic < -SHORTFALL:
            note = "The larger model stopped at a poorer optimum than the smaller. Raise estimation.starts."
        elif smaller.result.weighted:
            note = "With weights the statistic is not chi-square."
        elif smaller.result.sampled_in_clusters:
            note = "With clusters or replicate weights the statistic is not chi-square."
        elif not (smaller.converged and larger.converged):
            note = "One of the two did not converge. Raise estimation.max_iterations."
        else:
            statistic = max(statistic, 0.0)
            p = chdtrc(df, statistic)
            frees_paths = nesting.has_free_paths(larger.design) and not nesting.has_free_paths(smaller.design)
            if larger.design.structure.contains_at_boundary(smaller.design.structure):
                note = "The smaller model lies on the boundary of the larger, so p is only approximate."
            elif larger.result.growth and frees_paths:
                note = "Many paths are taken by nobody, so p is only approximate, and tends to be too large."
        tests.append(LikelihoodRatio(smaller.id, larger.id, statistic, df, p, note))
    return tuple(tests)


def _warnings(candidates: Sequence[Candidate], results: Sequence[FitResult]) -> tuple[str, ...]:
    # A warning that every candidate gives is about the data.
    found = [each for each in results[0].warnings if all(each in result.warnings for result in results)]
    found += [f"Candidate {each.name!r} failed: {each.error}" for each in candidates if not each.id]
    found += [
        f"Candidate {each.name!r} did not converge, so it may rank too low. Raise estimation.max_iterations."
        for each in candidates
        if each.converged is False
    ]
    if results[0].weighted and results[0].fit.bic is not None:
        found.append("With weights, the criteria favour larger models somewhat, and likelihood ratios have no p-value.")
    if results[0].sampled_in_clusters:
        found.append(
            "Each fit's errors allow for the clusters or replicates. The criteria and the held-out errors take the "
            "persons as sampled one by one, and likelihood ratios have no p-value."
        )
    return tuple(found)
