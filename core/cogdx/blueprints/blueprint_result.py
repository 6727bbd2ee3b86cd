"""The result of a blueprint job, and its tables."""

from collections.abc import Mapping
from typing import Annotated

from cogdx.common.records import Record, doc
from cogdx.common.types import Json, Tables
from cogdx.io.export import q_matrix_rows
from cogdx.statistics.identifiability import Identifiability


class AccuracyFigures(Record):
    """The shares of calls on mastery that are right, or their standard errors."""

    mean: Annotated[float, doc("The figure for the mean over the attributes.")]
    attributes: Annotated[Mapping[str, float], doc("The figure for each attribute.")]
    worst: Annotated[float, doc("The figure for the least accurate attribute.")]
    profile: Annotated[float, doc("The figure for all of a person's calls at once.")]
    objective: Annotated[float, doc("The figure for the request's objective.")]


class Accuracy(AccuracyFigures):
    """The shares of calls that are right when the item parameters are known."""

    exact: Annotated[bool, doc("Whether the figures are summed over every answer pattern, and not simulated.")]
    standard_errors: Annotated[AccuracyFigures | None, doc("Their standard errors, or null if they are exact.")]


class Calibrated(Accuracy):
    """The shares of calls that are right when the item parameters are estimated from a sample."""

    persons: Annotated[int, doc("The size of that sample.")]
    replications: Annotated[int, doc("How many such samples were simulated.")]


class BlueprintItem(Record):
    """An item to write, or to take from the bank."""

    name: Annotated[str, doc("Its name in the blueprint. Further copies of a candidate are numbered.")]
    candidate: Annotated[str, doc("The candidate of which it is a copy.")]
    attributes: Annotated[tuple[str, ...], doc("The attributes that it measures.")]
    minutes: Annotated[float | None, doc("The time that it takes, if the request gave times.")]


class BlueprintQMatrix(Record):
    """A blueprint's Q-matrix, as a fit's request takes it."""

    attributes: Annotated[tuple[str, ...], doc("The attributes, in the order of a q-vector's entries.")]
    items: Annotated[
        Mapping[str, tuple[int | tuple[int, ...], ...]], doc("Each item's q-vector, or one for each step.")
    ]


class Blueprint(Record):
    """A test, and how accurate it is."""

    length: Annotated[int, doc("The number of items.")]
    minutes: Annotated[float | None, doc("The time that the test takes, if the request gave times.")]
    q_matrix: BlueprintQMatrix
    accuracy: Accuracy


class RunnerUp(Blueprint):
    """A test that came near the best one."""

    added: Annotated[tuple[str, ...], doc("The candidates that it has beyond the best test's, once for each copy.")]
    removed: Annotated[tuple[str, ...], doc("The best test's candidates that it lacks, once for each copy.")]


class LengthAccuracy(Record):
    """The accuracy of the best test when it is shortened or extended."""

    length: Annotated[int, doc("The number of items.")]
    accuracy: Accuracy


class AccuracyTarget(Record):
    """The accuracy that the request asked for."""

    accuracy: Annotated[float, doc("The value that the objective should reach.")]
    reached: Annotated[bool, doc("Whether the blueprint reaches it.")]


class ScoreSpread(Record):
    """The distribution of a share of right calls over the random draws."""

    mean: Annotated[float, doc("The mean share.")]
    least: Annotated[float, doc("The lowest share.")]
    most: Annotated[float, doc("The highest share.")]
    sd: Annotated[float, doc("The standard deviation of the shares.")]


class DrawScores(Record):
    """How the random draws scored: on the mean over attributes, on each attribute, and on whole profiles."""

    mean: ScoreSpread
    attributes: Annotated[Mapping[str, ScoreSpread], doc("The scores on each attribute.")]
    profile: ScoreSpread


class PaperDraws(Record):
    """The random blueprints of Su & Henson's method."""

    draws: Annotated[int, doc("How many blueprints were drawn.")]
    persons: Annotated[int, doc("The size of the sample on which each was calibrated and scored.")]
    score: Annotated[float, doc("The winner's score, which includes its luck.")]
    scores: DrawScores


class BlueprintResult(Blueprint):
    """The most accurate test that was found, or the test that was evaluated."""

    method: Annotated[str, doc("The method: `exchange`, `paper` or `evaluate`.")]
    objective: Annotated[str, doc("The accuracy by which tests were compared.")]
    items: Annotated[tuple[BlueprintItem, ...], doc("The test's items.")]
    measures: Annotated[Mapping[str, int], doc("How many items measure each attribute.")]
    calibrated: Annotated[Calibrated | None, doc("The accuracy after calibration, or null with a warning of why.")]
    distinguishes_profiles: Annotated[bool, doc("Whether no two possible profiles answer every item alike.")]
    indistinguishable: Annotated[
        tuple[tuple[str, ...], ...], doc("Up to 10 sets of profiles that answer alike, with up to 8 of each set.")
    ]
    identifiability: Identifiability
    runners_up: Annotated[tuple[RunnerUp, ...], doc("Up to three tests that came next.")]
    by_length: Annotated[tuple[LengthAccuracy, ...], doc("The accuracy with items taken out or added.")]
    target: Annotated[AccuracyTarget | None, doc("The request's target, if it had one.")]
    paper: Annotated[PaperDraws | None, doc("The random draws, under the method `paper`.")]
    warnings: Annotated[tuple[str, ...], doc("What needs attention.")]


def tables(result: BlueprintResult) -> Tables:
    columns = {"accuracy": result.accuracy, "se": result.accuracy.standard_errors, "calibrated": result.calibrated}
    found = {
        "accuracy": [
            {"attribute": name, "items": result.measures.get(name, result.length)}
            | {column: figures and _rows(figures)[name] for column, figures in columns.items()}
            for name in _rows(result.accuracy)
        ],
        "q_matrix": q_matrix_rows(result.q_matrix.to_dict()),
        "runners_up": [
            {"added": list(each.added), "removed": list(each.removed), **_summary(each.accuracy)}
            for each in result.runners_up
        ],
        "by_length": [{"length": each.length, **_summary(each.accuracy)} for each in result.by_length],
    }
    if result.paper:
        found["draws"] = [{"attribute": name, **each.to_dict()} for name, each in _rows(result.paper.scores).items()]
    return found


def _rows(figures: AccuracyFigures | DrawScores) -> Json:
    """The figures by the name of their row."""
    return {**figures.attributes, "(mean)": figures.mean, "(whole profile)": figures.profile}


def _summary(accuracy: Accuracy) -> Json:
    figures = {key: getattr(accuracy, key) for key in ("mean", "worst", "profile", "objective")}
    return {**figures, "se": accuracy.standard_errors and accuracy.standard_errors.objective}
