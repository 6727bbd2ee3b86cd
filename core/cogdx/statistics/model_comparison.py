"""Candidate models ranked by their information criteria, and likelihood-ratio tests for those that are nested."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Annotated, NamedTuple

from scipy.special import chdtrc

from cogdx.common.records import Record, doc
from cogdx.io.model_report import ModelReport
from cogdx.model.design import Design
from cogdx.model.specification import Model
from cogdx.statistics import nesting
from cogdx.statistics.fit_result import FitResult, ModelFit, SampleResult

CRITERIA = ("aic", "bic", "caic")
TIE = 0.01
"""Criteria this near share a rank: the same model under another name differs by its convergence alone."""
SHORTFALL = 0.1
"""A larger model whose deviance is higher by more than this has stopped at a poorer optimum."""


class Candidate(Record):
    """One of the models that were compared."""

    id: Annotated[str | None, doc("The id under which its fit can be used. Null if it failed.")]
    name: Annotated[str, doc("A short label, which no other candidate has.")]
    model: Annotated[ModelReport, doc("The model, with its defaults filled in.")]
    fit: Annotated[ModelFit | None, doc("How well the model fits.")] = None
    converged: Annotated[bool | None, doc("Whether its estimates converged.")] = None
    rank: Annotated[Mapping[str, int] | None, doc("Its rank, from 1, by each of `aic`, `bic` and `caic`.")] = None
    delta: Annotated[Mapping[str, float] | None, doc("How far it is behind the best, by each criterion.")] = None
    error: Annotated[str | None, doc("Why it could not be fitted.")] = None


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
    best: Annotated[Mapping[str, str], doc("The id of the best candidate by each of `aic`, `bic` and `caic`.")]
    tests: Annotated[tuple[LikelihoodRatio, ...], doc("A test for each pair of nested candidates.")]


class Fitted(NamedTuple):
    """A candidate that was fitted, with its criteria."""

    id: str
    design: Design
    result: FitResult

    @property
    def converged(self) -> bool:
        return bool(self.result.estimation.converged and self.result.fit.ml_converged)

    def criterion(self, name: str) -> float:
        return getattr(self.result.fit, name)


def compare(models: Sequence[Model], outcomes: Sequence[Fitted | str]) -> ComparisonResult:
    """Each model's outcome is its fit, or the reason why it failed. At least one is a fit."""
    fits = [each for each in outcomes if isinstance(each, Fitted)]
    candidates = [_candidate(*each, fits) for each in zip(names_of(models), models, outcomes, strict=True)]
    first = fits[0].result
    return ComparisonResult(
        persons=first.persons,
        weighted=first.weighted,
        reading=first.reading,
        warnings=_warnings(candidates, [each.result for each in fits]),
        models=tuple(candidates),
        # A tie goes to the first.
        best={name: next(each.id for each in fits if _rank(each, fits, name) == 1) for name in CRITERIA},
        tests=_likelihood_ratios(fits),
    )


def names_of(models: Sequence[Model]) -> list[str]:
    """Short labels, such as "lcdm adjacent category free". Those that would be alike end in their place in the list."""
    names = [_name(model) for model in models]
    return [f"{name} #{place}" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def _name(model: Model) -> str:
    words = [*vars(model.default).values(), "mixed" if model.items else "", "hierarchy" if model.hierarchy else ""]
    return " ".join(filter(None, [*words, model.to_dict().get("structure")]))


def _rank(own: Fitted, fits: Sequence[Fitted], name: str) -> int:
    return 1 + sum(each.criterion(name) < own.criterion(name) - TIE for each in fits)


def _candidate(label: str, model: Model, own: Fitted | str, fits: Sequence[Fitted]) -> Candidate:
    stated = ModelReport.from_dict(model.to_dict())
    if isinstance(own, str):
        return Candidate(None, label, stated, error=own)
    rank = {name: _rank(own, fits, name) for name in CRITERIA}
    delta = {name: own.criterion(name) - min(each.criterion(name) for each in fits) for name in CRITERIA}
    return Candidate(own.id, label, stated, own.result.fit, own.converged, rank, delta)


def _likelihood_ratios(fits: Sequence[Fitted]) -> tuple[LikelihoodRatio, ...]:
    points, tests = {each.id: nesting.random_point(each.design) for each in fits}, []
    for smaller, larger in permutations(fits, 2):
        df = larger.result.fit.identified_parameters - smaller.result.fit.identified_parameters
        if df <= 0 or not nesting.is_nested(smaller.design, points[smaller.id], larger.design):
            continue
        statistic, p, note = smaller.criterion("ml_deviance") - larger.criterion("ml_deviance"), None, None
        if statistic < -SHORTFALL:
            note = "The larger model stopped at a poorer optimum than the smaller. Raise estimation.starts."
        elif smaller.result.weighted:
            note = "With weights the statistic is not chi-square."
        elif not (smaller.converged and larger.converged):
            note = "One of the two did not converge. Raise estimation.max_iterations."
        else:
            statistic = max(statistic, 0.0)
            p = chdtrc(df, statistic)
            if larger.design.structure.contains_at_boundary(smaller.design.structure):
                note = "The smaller model lies on the boundary of the larger, so p is only approximate."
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
    if results[0].weighted:
        found.append("With weights, the criteria favour larger models somewhat, and likelihood ratios have no p-value.")
    return tuple(found)
