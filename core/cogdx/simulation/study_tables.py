"""A study's result as tables."""

from collections.abc import Sequence

from cogdx.common.types import Json, Tables
from cogdx.simulation.study_result import Condition, Recovery, SimulationResult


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
            _row(each, each.se, *recovery, "bias", "probability_rmse", "converged", "selected") for each in conditions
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
            row |= value if field == "selected" else {field: value}
    return row
