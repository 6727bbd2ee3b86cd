"""A study's parts, put together as its result and its tables."""

from collections.abc import Sequence
from itertools import compress

from cogdx.common.display import count, listing
from cogdx.common.types import Json, Tables
from cogdx.io.export import to_csv
from cogdx.jobs.kind import Outcome, Part
from cogdx.model.shape import KINDS
from cogdx.model.specification import Estimation, Model
from cogdx.simulation import study, summary


def merge(spec: Json, planned: list[Json], parts: Sequence[Part]) -> Outcome:
    """A part that was lost counts as a failure of each of its replications."""
    arms = study.arms_of(spec)
    records: dict[tuple[int, int], dict[int, list[Json]]] = {}
    for each, part in zip(planned, parts, strict=True):
        numbers = range(each["first"], each["end"])
        lost = [[{"error": part.error or "Its part did not finish."}] * len(spec["fit"])] * len(numbers)
        found = part.result["replications"] if part.result else lost
        records.setdefault((each["generate"], each["persons"]), {}).update(zip(numbers, found, strict=True))

    attributes, criteria = arms[0].truth.design.attributes, spec["criteria"]
    generating = labels([arm.truth.design.model for arm in arms], [design.model for design in arms[0].fitted])
    conditions, plans, rows = [], [], []
    for index, arm in enumerate(arms):
        tables = {n: [own for _, own in sorted(records[index, n].items())] for n in spec["persons"]}
        figures = {n: summary.conditions(table, attributes, criteria) for n, table in tables.items()}
        for position, name in enumerate(labels([design.model for design in arm.fitted])):
            label = {"generate": generating[index], "fit": name}
            pair = {"generate": arm.truth.design.model.to_dict(), "fit": arm.fitted[position].model.to_dict()}
            sizes = [{**pair, "label": label, "persons": n, **figures[n][position]} for n in spec["persons"]]
            conditions += sizes
            if "target" in spec:
                plans.append({**pair, "label": label, **summary.plan(sizes, spec["target"])})
            rows += [
                {**label, "persons": n, "replication": number, **_flat(own[position], attributes)}
                for n, table in tables.items()
                for number, own in enumerate(table, 1)
            ]
    result = {
        "replications": spec["replications"],
        "seed": spec.get("seed", 1),
        "method": Estimation.from_dict(spec["estimation"]).method,
        "conditions": conditions,
        "target": spec.get("target"),
        "plan": plans,
        "warnings": _warnings(conditions, spec["replications"]),
    }
    if plans and not spec["parameters"]:
        result["warnings"].append(
            "The plan is for the default items, which are better than most real ones. To plan your own test, give "
            "`parameters`, or a pilot's fit."
        )
    return Outcome(result, files={"replications.csv": to_csv(rows)})


def labels(models: Sequence[Model], beside: Sequence[Model] = ()) -> list[str]:
    """Short, distinct names: each model's rule, and the choices in which they differ, or from those `beside` them."""
    words = [
        (
            model.default.link,
            f"{model.default.q_level} Q",
            f"{model.default.effects} effects",
            model.structure.replace("_", "-"),
            "hierarchy" if model.hierarchy else "",
            "overrides" if model.items else "",
        )
        for model in (*models, *beside)
    ]
    differ = [len(set(column)) > 1 for column in zip(*words, strict=True)]
    notes = [", ".join(filter(None, compress(own, differ))) for own in words[: len(models)]]
    names = [model.default.rule + (f" ({note})" if note else "") for model, note in zip(models, notes, strict=True)]
    return [f"{name} #{n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]


def tables(result: Json) -> Tables:
    """Each figure has its standard error in `standard_errors`, under the same heading."""

    def row(condition: Json, figures: Json, *keys: str) -> Json:
        found = {**condition["label"], "persons": condition["persons"]}
        for key in keys:
            if key in ("bias", "rmse"):
                found.update({f"{key}_{kind}": figures[key][kind] for kind in KINDS})
            else:
                found.update(figures[key] if key == "selected" else {key: figures[key]})
        return found

    conditions, recovery = result["conditions"], ("pccr", "accuracy", "rmse")
    found = {
        "plan": [
            {**each["label"], **{k: each[k] for k in ("persons", "clearly", "obstacle")}} for each in result["plan"]
        ],
        "recovery": [row(each, each, *recovery) for each in conditions],
        "selected": [row(each, each, "selected") for each in conditions] if _has_choices(conditions) else [],
        "bias": [row(each, each, "bias", "probability_rmse") for each in conditions],
        "fits": [row(each, each, "replications", "failed", "converged", "iterations") for each in conditions],
        "attributes": [
            {**row(each, each), "attribute": name, "accuracy": accuracy, "se": each["se"]["attributes"][name]}
            for each in conditions
            for name, accuracy in each["attributes"].items()
        ],
        "standard_errors": [
            row(each, each["se"], *recovery, "bias", "probability_rmse", "converged", "selected") for each in conditions
        ],
    }
    return {name: rows for name, rows in found.items() if rows}


def _has_choices(conditions: list[Json]) -> bool:
    """Whether criteria chose among several models."""
    compared = [each["label"] for each in conditions if each["compared"]]
    return len({tuple(label.values()) for label in compared}) > len({label["generate"] for label in compared})


def name_of(condition: Json) -> str:
    return f"{condition['label']['fit']} fitted to {condition['label']['generate']}"


def _flat(record: Json, attributes: Sequence[str]) -> Json:
    flat = dict(record)
    flat.update((f"accuracy_{name}", each) for name, each in zip(attributes, flat.pop("attributes", ()), strict=False))
    return flat


def _warnings(conditions: list[Json], replications: int) -> list[str]:
    found = []
    if failed := sum(each["failed"] for each in conditions):
        reason = next(each["failures"][0]["reason"] for each in conditions if each["failed"])
        found.append(
            f"{failed:,} of {count(len(conditions) * replications, 'fit')} failed, and the figures rest on the others. "
            f"One reason: {reason}"
        )
    if slow := sum(round((1 - (each["converged"] or 0)) * each["replications"]) for each in conditions):
        found.append(
            f"{count(slow, 'fit')} did not converge, and count as they stopped. Raise estimation.max_iterations."
        )
    if short := sum(each["with_items_left_out"] for each in conditions):
        found.append(
            f"In {count(short, 'fit')} an item had only one score, and so no estimates. Bias and RMSE rest on the "
            "other items."
        )
    wrong = list(dict.fromkeys(name_of(each) for each in conditions if each["holds_truth"] is False))
    if wrong:
        found.append(
            "A model that cannot give the true probabilities has no true coefficients, so bias and RMSE are null for "
            f"{listing(wrong, 3)}. Compare probability_rmse instead."
        )
    if replications == 1:
        found.append("One replication gives no standard errors. Ask for more.")
    return found
