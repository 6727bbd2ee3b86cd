"""A blueprint's result as tables."""

from collections.abc import Callable

from cogdx.blueprints.blueprint_result import Accuracy, AccuracyFigures, BlueprintResult
from cogdx.common.types import Json, Tables
from cogdx.io.export import q_matrix_rows


def tables(result: BlueprintResult) -> Tables:
    accuracy = result.accuracy
    columns = {"accuracy": accuracy, "se": accuracy.standard_errors, "calibrated": result.calibrated}

    def row(name: str, items: int, figure: Callable[[AccuracyFigures], float]) -> Json:
        return {"attribute": name, "items": items, **{key: each and figure(each) for key, each in columns.items()}}

    def attribute_row(name: str) -> Json:
        return row(name, result.measures[name], lambda figures: figures.attributes[name])

    found = {
        "accuracy": [
            *map(attribute_row, accuracy.attributes),
            row("(mean)", result.length, lambda figures: figures.mean),
            row("(whole profile)", result.length, lambda figures: figures.profile),
        ],
        "q_matrix": q_matrix_rows(result.q_matrix.to_dict()),
        "runners_up": [
            {"added": list(each.added), "removed": list(each.removed), **_summary(each.accuracy)}
            for each in result.runners_up
        ],
        "by_length": [{"length": each.length, **_summary(each.accuracy)} for each in result.by_length],
    }
    if result.paper:
        scores = result.paper.scores
        named = [*scores.attributes.items(), ("(mean)", scores.mean), ("(whole profile)", scores.profile)]
        found["draws"] = [{"attribute": name, **spread.to_dict()} for name, spread in named]
    return found


def _summary(accuracy: Accuracy) -> Json:
    figures = {key: getattr(accuracy, key) for key in ("mean", "worst", "profile", "objective")}
    return {**figures, "se": accuracy.standard_errors and accuracy.standard_errors.objective}
