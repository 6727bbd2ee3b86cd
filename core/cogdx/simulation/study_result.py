"""The result of a simulation study, and its tables."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import msgspec

from cogdx.common.records import Record, doc
from cogdx.common.types import Json, Tables
from cogdx.io.model_report import ModelReport

ByName = Mapping[str, float | None]
Obstacle = Literal["sample", "test", "model", "failures"]


class Recovery(Record, kw_only=True):
    """How well a model recovered the truth, over the replications. A figure that none of them gave is null."""

    converged: Annotated[float | None, doc("The share of fits that converged. The others count in every figure too.")]
    iterations: Annotated[float | None, doc("The mean number of iterations of a fit.")]
    pccr: Annotated[float | None, doc("The share of profiles that are wholly right, among those with no `?`.")]
    accuracy: Annotated[float | None, doc("The share of the calls made that are right.")]
    uncalled: Annotated[float | None, doc("The share of calls not made, for want of an answer.")] = None
    attributes: Annotated[ByName, doc("The share of right calls on each attribute.")]
    known: Annotated[ByName, doc("With a target, the `pccr` and `accuracy` that the true parameters give.")]
    bias: Annotated[ByName, doc("The mean of true less estimated coefficients, by kind of effect.")]
    rmse: Annotated[ByName, doc("The RMSE of the coefficients by kind of effect, on the scale of the fitted rule.")]
    probability_rmse: Annotated[float | None, doc("The RMSE of the score probabilities. It compares any two models.")]
    selected: Annotated[ByName, doc("The share of samples in which `aic`, `bic` and `caic` each chose this model.")]
    growth: Annotated[
        ByName,
        doc(
            "With occasions, `gain_rmse` and `loss_rmse`; and the power at .05 to find an attribute's change "
            "(`change_power`) and a difference between groups (`group_power`), which need exact inference."
        ),
    ] = msgspec.field(default_factory=dict)


class FailureReason(Record):
    """A reason why fits failed."""

    reason: Annotated[str, doc("The error's message.")]
    count: Annotated[int, doc("How many fits failed with it.")]


class ModelLabels(Record):
    """Short names for a generating model and a fitted one."""

    generate: Annotated[str, doc("The name of the generating model.")]
    fit: Annotated[str, doc("The name of the fitted model.")]

    def __str__(self) -> str:
        return f"{self.fit} fitted to {self.generate}"


_Generating = Annotated[ModelReport, doc("The model that generated the samples.")]
_Fitted = Annotated[ModelReport, doc("The model that was fitted to the samples.")]


class Condition(Recovery, kw_only=True):
    """The figures for one generating model, one fitted model and one sample size."""

    generate: _Generating
    fit: _Fitted
    label: ModelLabels
    persons: Annotated[int, doc("The sample size.")]
    replications: Annotated[int, doc("How many replications were fitted.")]
    failed: Annotated[int, doc("How many replications could not be fitted.")]
    failures: Annotated[tuple[FailureReason, ...], doc("The five commonest reasons for that.")]
    compared: Annotated[int, doc("How many replications `selected` rests on: those in which every model was fitted.")]
    with_items_left_out: Annotated[int, doc("How many fits had an item with one score only, and so no estimates.")]
    holds_truth: Annotated[
        bool | None, doc("Whether the fitted items can have the true probabilities. If not, bias and RMSE are null.")
    ]
    se: Annotated[Recovery, doc("The Monte Carlo standard error of each figure.")]


class PlanTarget(Record, omit_defaults=True):
    """What a sample must reach, as it was requested."""

    pccr: Annotated[float | None, doc("The least share of profiles that are wholly right.")] = None
    accuracy: Annotated[float | None, doc("The least share of attributes called right.")] = None
    rmse: Annotated[float | Mapping[str, float] | None, doc("The largest RMSE of the coefficients.")] = None
    probability_rmse: Annotated[float | None, doc("The largest RMSE of the items' score probabilities.")] = None
    power: Annotated[float | None, doc("The least `group_power` or, without groups, `change_power`.")] = None


class SamplePlan(Record):
    """The sample size that one pair of models needs in order to reach the target."""

    generate: _Generating
    fit: _Fitted
    label: ModelLabels
    persons: Annotated[int | None, doc("The smallest sample tried that reaches the target.")]
    clearly: Annotated[int | None, doc("The smallest sample tried that reaches it beyond the Monte Carlo error.")]
    obstacle: Annotated[
        Obstacle | None,
        doc(
            "Why no sample reaches it: the samples are too small (`sample`), even the true parameters miss it "
            "(`test`), the fitted model does not hold the truth (`model`), or fits failed (`failures`)."
        ),
    ]
    probability_rmse: Annotated[float | None, doc("The RMSE of the score probabilities with `persons`.")] = None
    conclusive: Annotated[bool | None, doc("False if more replications could well change `persons`.")] = None
    reference: Annotated[ModelLabels | None, doc("The pair of models whose coefficients `target.rmse` bounds.")] = None


class SimulationResult(Record):
    """How well each fitted model recovers the truth of a test, at each sample size."""

    replications: Annotated[int, doc("The number of samples for each generating model and size.")]
    seed: Annotated[int, doc("The seed from which the samples were drawn.")]
    method: Annotated[str, doc("The estimator: `map` or `ml`.")]
    conditions: Annotated[tuple[Condition, ...], doc("The figures by generating model, fitted model and size.")]
    target: Annotated[PlanTarget | None, doc("The request's target, if it had one.")]
    plan: Annotated[tuple[SamplePlan, ...], doc("With a target, the sample that each pair of models needs.")]
    warnings: Annotated[tuple[str, ...], doc("What needs attention.")]


def tables(result: SimulationResult) -> Tables:
    """The plan, if there is one, and then the tables of the conditions."""
    fields = "persons", "clearly", "conclusive", "probability_rmse", "obstacle"
    plan = [each.label.to_dict() | {field: getattr(each, field) for field in fields} for each in result.plan]
    return ({"plan": plan} if plan else {}) | condition_tables(result.conditions)


def condition_tables(conditions: Sequence[Condition]) -> Tables:
    """Each figure has its standard error in the table `standard_errors`, under the same heading."""
    recovery = "pccr", "accuracy", "rmse"
    compared = {each.label for each in conditions if each.compared}
    has_choices = len(compared) > len({label.generate for label in compared})
    found = {
        "recovery": [_row(each, each, *recovery) for each in conditions],
        "growth": [_row(each, each, "growth") for each in conditions if each.growth],
        "selected": [_row(each, each, "selected") for each in conditions if has_choices],
        "bias": [_row(each, each, "bias", "probability_rmse") for each in conditions],
        "fits": [
            _row(each, each, "replications", "failed", "converged", "iterations", "uncalled") for each in conditions
        ],
        "attributes": [
            {**_row(each, each), "attribute": name, "accuracy": accuracy, "se": each.se.attributes[name]}
            for each in conditions
            for name, accuracy in each.attributes.items()
        ],
        "standard_errors": [
            _row(each, each.se, *recovery, "bias", "probability_rmse", "converged", "selected", "growth")
            for each in conditions
        ],
    }
    return {name: rows for name, rows in found.items() if rows}


def _row(condition: Condition, figures: Recovery, *fields: str) -> Json:
    """The condition's labels and these fields of `figures`. A field that holds several figures gets a column each."""
    row = {**condition.label.to_dict(), "persons": condition.persons}
    for field in fields:
        value = getattr(figures, field)
        if field in ("bias", "rmse"):
            row |= {f"{field}_{kind}": each for kind, each in value.items()}
        else:
            row |= value if field in ("selected", "growth") else {field: value}
    return row
