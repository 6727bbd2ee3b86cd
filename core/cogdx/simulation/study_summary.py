"""Summarises a study's replications as its result, with Monte Carlo standard errors."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
from msgspec.structs import asdict

from cogdx.common.display import count, listing, percent
from cogdx.common.types import Json
from cogdx.io.model_report import ModelReport
from cogdx.model.model_names import told_apart
from cogdx.model.rules import KINDS
from cogdx.model.specification import Estimation, Model
from cogdx.simulation import sample_size
from cogdx.simulation.recovery import ReplicationFit
from cogdx.simulation.study import FailedFit, Replication
from cogdx.simulation.study_request import StudySpec
from cogdx.simulation.study_result import Condition, FailureReason, ModelLabels, Recovery, SamplePlan, SimulationResult
from cogdx.statistics.comparison.model_comparison import CRITERIA, TIE

Statistic = Callable[[Sequence[float]], float | None]


def summarise(
    spec: StudySpec, replications: Mapping[tuple[int, int], Sequence[Replication]]
) -> tuple[SimulationResult, list[Json]]:
    """The result, and a row for every fit. `replications` is by generating model's position and sample size."""
    arms, attributes = [spec.models(index) for index in range(len(spec.generate))], spec.q_matrix["attributes"]
    names = _labels([generating for generating, _ in arms], arms[0][1])
    pairs, rows = [], []
    for index, (generating, fitted) in enumerate(arms):
        for position, name in enumerate(_labels(fitted)):
            label, models = ModelLabels(names[index], name), (generating, fitted[position])
            pairs.append([_condition(spec, models, label, n, replications[index, n], position) for n in spec.persons])
            rows += [
                {**label.to_dict(), "persons": n, "replication": number, **_row(fits[position], attributes)}
                for n in spec.persons
                for number, fits in enumerate(replications[index, n], 1)
            ]
    conditions = tuple(each for sizes in pairs for each in sizes)
    plans = sample_size.plans(pairs, spec.target) if spec.target else ()
    method, warnings = Estimation.from_dict(spec.estimation).method, tuple(_warnings(spec, conditions, plans))
    return SimulationResult(spec.replications, spec.seed, method, conditions, spec.target, plans, warnings), rows


def _condition(
    spec: StudySpec,
    pair: tuple[Model, Model],
    label: ModelLabels,
    persons: int,
    replications: Sequence[Replication],
    position: int,
) -> Condition:
    """The figures of the fitted model at `position` in each replication."""
    own = [replication[position] for replication in replications]
    fits = [fit for fit in own if isinstance(fit, ReplicationFit)]
    reasons = Counter(fit.error for fit in own if isinstance(fit, FailedFit))
    complete = [each for each in replications if spec.criteria and not any(isinstance(f, FailedFit) for f in each)]
    chosen = {name: [_share_of_choice(each, name, position) for each in complete] for name in CRITERIA}
    by_attribute = {
        name: [share for fit in fits if (share := fit.attributes[k]) is not None]
        for k, name in enumerate(spec.q_matrix["attributes"])
    }
    holds_truth = all(fit.holds_truth for fit in fits)

    def column(key: str) -> list[float]:
        return [value for fit in fits if (value := getattr(fit, key)) is not None]

    def growth(of_values: Statistic, of_squares: Statistic) -> dict[str, float | None]:
        errors = {f"{name}_rmse": of_squares(column(f"mse_{name}")) for name in ("gain", "loss")}
        return errors | {name: of_values(column(name)) for name in ("change_power", "group_power")}

    def recovery(of_values: Statistic, of_squares: Statistic) -> Recovery:
        return Recovery(
            converged=of_values(column("converged")),
            iterations=of_values(column("iterations")),
            pccr=of_values(column("pccr")),
            accuracy=of_values(column("accuracy")),
            uncalled=of_values(column("uncalled")),
            attributes={name: of_values(shares) for name, shares in by_attribute.items()},
            known={key: of_values(column(f"known_{key}")) for key in ("pccr", "accuracy")},
            bias={kind: of_values(column(f"bias_{kind}")) if holds_truth else None for kind in KINDS},
            rmse={kind: of_squares(column(f"mse_{kind}")) if holds_truth else None for kind in KINDS},
            probability_rmse=of_squares(column("probability_mse")),
            selected={name: of_values(shares) for name, shares in chosen.items()},
            growth=growth(of_values, of_squares) if spec.occasions > 1 else {},
        )

    return Condition(
        **asdict(recovery(_mean, _root_mean)),
        se=recovery(_mean_se, _root_mean_se),
        generate=ModelReport.from_dict(pair[0].to_dict()),
        fit=ModelReport.from_dict(pair[1].to_dict()),
        label=label,
        persons=persons,
        replications=len(fits),
        failed=reasons.total(),
        failures=tuple(FailureReason(*each) for each in reasons.most_common(5)),
        compared=len(complete),
        with_items_left_out=sum(fit.items_left_out > 0 for fit in fits),
        holds_truth=holds_truth if fits else None,
    )


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _mean_se(values: Sequence[float]) -> float | None:
    return float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else None


def _root_mean(squares: Sequence[float]) -> float | None:
    return (mean := _mean(squares)) and mean**0.5


def _root_mean_se(squares: Sequence[float]) -> float | None:
    """The standard error of `_root_mean`, by the delta method."""
    root, se = _root_mean(squares), _mean_se(squares)
    return se / (2 * root) if root and se else se


def _share_of_choice(replication: Replication, criterion: str, position: int) -> float:
    """1 if the criterion chose this model, and 0 if not. Models that tie share the choice."""
    if len(replication) == 1:
        return 1.0
    values = [getattr(fit, criterion) for fit in replication]
    best = [value <= min(values) + TIE for value in values]
    return best[position] / sum(best)


def _row(fit: ReplicationFit | FailedFit, attributes: Sequence[str]) -> Json:
    row = fit.to_dict()
    row.update((f"accuracy_{name}", each) for name, each in zip(attributes, row.pop("attributes", ()), strict=False))
    return row


def _labels(models: Sequence[Model], beside: Sequence[Model] = ()) -> list[str]:
    """Short, distinct names: each model's rule, and the choices in which they differ, or from those `beside` them."""
    words = [
        (
            model.default.link,
            f"{model.default.q_level} Q",
            f"{model.default.effects} effects",
            model.structure.replace("_", "-"),
            f"{model.transitions} transitions",
            "hierarchy" if model.hierarchy else "",
            "overrides" if model.items else "",
        )
        for model in (*models, *beside)
    ]
    differ = [len(set(column)) > 1 for column in zip(*words, strict=True)]
    notes = [", ".join(filter(None, compress(own, differ))) for own in words[: len(models)]]
    names = [model.default.rule + (f" ({note})" if note else "") for model, note in zip(models, notes, strict=True)]
    return told_apart(names, models)


def _warnings(spec: StudySpec, conditions: Sequence[Condition], plans: Sequence[SamplePlan]) -> Iterator[str]:
    if failed := sum(each.failed for each in conditions):
        fits = count(len(conditions) * spec.replications, "fit")
        reason = next(each.failures[0].reason for each in conditions if each.failed)
        yield f"{failed:,} of {fits} failed, and the figures rest on the others. One reason: {reason}"
    if slow := sum(round((1 - (each.converged or 0)) * each.replications) for each in conditions):
        yield f"{count(slow, 'fit')} did not converge, and count as they stopped. Raise estimation.max_iterations."
    if short := sum(each.with_items_left_out for each in conditions):
        yield (
            f"In {count(short, 'fit')} an item had only one score, and so no estimates. Bias and RMSE rest on the "
            "other items."
        )
    if wrong := list(dict.fromkeys(str(each.label) for each in conditions if each.holds_truth is False)):
        yield (
            "A model that cannot give the true probabilities has no true coefficients, so bias and RMSE are null for "
            f"{listing(wrong, 3)}. Compare probability_rmse instead."
        )
    if (uncalled := max(each.uncalled or 0 for each in conditions)) >= 0.005:
        yield (
            f"Up to {percent(uncalled)} of calls were not made, because the person answered nothing on the attribute. "
            "Accuracy is over the calls made, and PCCR over the persons who have a call on every attribute."
        )
    if unsure := [str(each.label) for each in plans if not each.conclusive]:
        yield (
            f"The replications are too few to tell which sample reaches the target with {listing(unsure, 3)}. Ask for "
            f"more than {spec.replications:,}."
        )
    if spec.replications == 1:
        yield "One replication gives no standard errors. Ask for more."
    if spec.target and not spec.parameters:
        yield (
            "The plan is for the default items, which are better than most real ones. To plan your own test, give "
            "`parameters`, or a pilot's fit."
        )
    if len({sample_size.coefficient_scales(each.fit) for each in conditions}) > 1:
        yield (
            "The fitted models have their coefficients on different scales, so their bias and RMSE do not compare. "
            "Compare probability_rmse instead."
        )
