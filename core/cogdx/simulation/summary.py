"""A study's records as figures with Monte Carlo standard errors, and the sample size that they suggest."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from cogdx.common.types import Json
from cogdx.model.shape import KINDS
from cogdx.statistics.comparison import CRITERIA, TIE

MARGIN = 2
"""Standard errors by which a target must be met to be called clearly met."""

Figure = tuple[float | None, float | None]
"""A value and its standard error."""


def mean(values: Sequence[float]) -> Figure:
    if not len(values):
        return None, None
    return float(np.mean(values)), float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else None


def root_mean(squares: Sequence[float]) -> Figure:
    """The standard error is by the delta method."""
    square, se = mean(squares)
    if not square:
        return square, se
    return square**0.5, None if se is None else se / (2 * square**0.5)


def conditions(replications: list[list[Json]], attributes: Sequence[str], criteria: bool) -> list[Json]:
    """For each fitted model, its figures over the (replications, models) records of one generating model and size."""
    complete = [records for records in replications if not any("error" in record for record in records)]
    choices = {name: _choices(complete if criteria else [], name) for name in CRITERIA}
    found = []
    for position, records in enumerate(zip(*replications, strict=True)):
        fitted = [record for record in records if "error" not in record]
        figures = _figures(fitted, attributes)
        figures["selected"] = {name: mean([shares[position] for shares in choices[name]]) for name in CRITERIA}
        reasons = Counter(record["error"] for record in records if "error" in record)
        found.append(
            {
                "replications": len(fitted),
                "failed": len(records) - len(fitted),
                "failures": [{"reason": reason, "count": count} for reason, count in reasons.most_common(5)],
                "compared": len(complete) if criteria else 0,
                "with_items_left_out": sum(record["items_left_out"] > 0 for record in fitted),
                "holds_truth": all(record["holds_truth"] for record in fitted) if fitted else None,
                **_pick(figures, 0),
                "se": _pick(figures, 1),
            }
        )
    return found


def plan(sizes: list[Json], target: Json) -> Json:
    """From one pair of models' conditions, smallest sample first. A size with a failed replication reaches nothing."""

    def smallest(margin: float) -> int | None:
        return next((each["persons"] for each in sizes if not each["failed"] and _meets(each, target, margin)), None)

    persons = smallest(0)
    return {
        "persons": persons,
        "clearly": smallest(MARGIN),
        "obstacle": None if persons else _obstacle(sizes[-1], target),
    }


def _obstacle(largest: Json, target: Json) -> str:
    if largest["failed"]:
        return "failures"
    if any(figure < target.get(key, 0) for key, figure in largest["known"].items()):
        return "test"
    return "sample" if largest["holds_truth"] else "model"


def _figures(fitted: list[Json], attributes: Sequence[str]) -> Json:
    def column(key: str) -> list[float]:
        return [record[key] for record in fitted if key in record]

    holds = all(column("holds_truth"))
    return {
        "converged": mean(column("converged")),
        "iterations": mean(column("iterations")),
        "pccr": mean(column("pccr")),
        "accuracy": mean(column("accuracy")),
        "attributes": {name: mean([record["attributes"][k] for record in fitted]) for k, name in enumerate(attributes)},
        "known": {key: mean(column(f"known_{key}")) for key in ("pccr", "accuracy")},
        "bias": {kind: mean(column(f"bias_{kind}") if holds else []) for kind in KINDS},
        "rmse": {kind: root_mean(column(f"mse_{kind}") if holds else []) for kind in KINDS},
        "probability_rmse": root_mean(column("probability_mse")),
    }


def _choices(replications: list[list[Json]], criterion: str) -> list[list[float]]:
    """For each replication, each model's share of the choice. A lone model needs no criterion to be chosen."""
    shares = []
    for records in replications:
        values = [record[criterion] for record in records] if len(records) > 1 else [0.0]
        best = [value <= min(values) + TIE for value in values]
        shares.append([each / sum(best) for each in best])
    return shares


def _pick(figures: Any, index: int) -> Any:
    return {key: _pick(each, index) for key, each in figures.items()} if isinstance(figures, dict) else figures[index]


def _meets(condition: Json, target: Json, margin: float) -> bool:
    se = condition["se"]
    # Each bound is turned into one that a figure must stay under.
    bounds = [(-condition[key], se[key], -target[key]) for key in ("pccr", "accuracy") if key in target]
    if "probability_rmse" in target:
        bounds.append((condition["probability_rmse"], se["probability_rmse"], target["probability_rmse"]))
    if "rmse" in target:
        if not condition["holds_truth"]:
            return False
        most = target["rmse"] if isinstance(target["rmse"], dict) else dict.fromkeys(KINDS, target["rmse"])
        rmse = condition["rmse"]
        bounds += [(rmse[kind], se["rmse"][kind], most[kind]) for kind in most if rmse[kind] is not None]
    return all(
        (not margin or error is not None) and value + margin * (error or 0) <= most for value, error, most in bounds
    )
