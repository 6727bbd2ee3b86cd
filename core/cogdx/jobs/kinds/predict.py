"""A prediction: each person's expected score on other items, and how well the model predicts scores that are known."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from marshmallow import fields, pre_load
from numpy.typing import NDArray

from cogdx.common.display import count
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.records import Record, doc
from cogdx.common.types import Bools, Floats, Ints, Json, Tables
from cogdx.io import document, reading
from cogdx.io.reading import names
from cogdx.io.reading.table import encode
from cogdx.io.reading.targets import read_targets
from cogdx.io.request_fields import Strict, about
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.kinds import score
from cogdx.jobs.live_scores import GroupField, with_groups
from cogdx.jobs.response_reader import reader_of
from cogdx.jobs.target_rows import place_targets, target_occasions
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.reading_summary import ReadingSummary
from cogdx.model.targets import Targets
from cogdx.scoring.prediction import expected_scores
from cogdx.statistics.comparison import held_out
from cogdx.statistics.comparison.held_out import HeldOut, Predicted

BYTES_PER_TARGET = 600
FEW_REPEATS = 0.01
"""Up to this share of the targets may repeat a given answer, as second attempts do. More would flatter `held_out`."""


class PredictionRequest(Strict):
    responses = reading.ResponsesField("The answers that the persons have given, to any of the items.", required=True)
    fit = score.calibration_field()
    targets = fields.Raw(
        required=True,
        metadata=about(
            "A row for each prediction, with the columns `id` and `item`, and `score` to judge it. With the column "
            "of occasions it is for that occasion, and otherwise for the person's latest. In JSON: a list "
            "of such records, the columns by name, or a dataset.",
            oneOf=[{"type": "array", "items": {"type": "object"}}, {"type": "object"}],
        ),
    )
    read = fields.Nested(reading.ReadSchema)
    group = GroupField("For a fit with groups, one group for all or one for each person. By default groups are pooled.")

    @pre_load
    def _accept_model(self, request: Any, **_: Any) -> Any:
        """A request for scores calls the calibration `model`, so that name is taken too."""
        if isinstance(request, dict) and "fit" not in request:
            return {"fit" if name == "model" else name: value for name, value in request.items()}
        return request


class PredictionResult(Record):
    """A summary of the predictions. They name persons, so they are in the job's table `predictions`."""

    targets: Annotated[int, doc("The number of targets.")]
    predicted: Annotated[int, doc("How many of them have a prediction: those whose item is calibrated.")]
    from_population: Annotated[int, doc("How many predictions are the population's, as the person has no answers.")]
    calibration: Annotated[str | None, doc("The calibration's id, or null if the request gave a model document.")]
    held_out: Annotated[HeldOut | None, doc("How well the true scores were predicted. Null if no target has one.")]
    reading: Annotated[ReadingSummary, doc("How the responses were read.")]
    warnings: Annotated[tuple[str, ...], doc("What needs attention, such as targets that could not be predicted.")]


def prepare(request: Json, sources: Sources) -> Request:
    calibration, id = score.resolve_calibration(request, "fit", sources)
    reader = reader_of(calibration)
    sample = reader.sample(request, sources)
    responses = with_groups(calibration, sample.responses, request.get("group"))
    read = calibration.read | request.get("read", {})
    targets = read_targets(request["targets"], reader.q_matrix, read, sources)
    if reader.q_matrix.items.keys().isdisjoint(targets.items):
        found, known = (names.listed(list(dict.fromkeys(each))) for each in (targets.items, reader.q_matrix.items))
        raise InputError(f"The targets have the items {found}, but the test's are {known}. Use those.", "targets")
    target_occasions(calibration, responses, targets)
    memory = BYTES_PER_TARGET * len(targets.persons) + score.memory_needed(calibration, responses)
    spec = {"model": document.dump(calibration), "id": id}
    return Request(spec, replace(sample, responses=responses), memory, targets=targets, calibration=calibration)


def run(request: Request, progress: Progress) -> Outcome[PredictionResult]:
    sample, targets = request.sample, request.targets
    assert sample
    assert targets
    progress({"stage": "predicting"})
    calibration = request.calibration or document.load(request.spec["model"])
    q_matrix = calibration.design.q_matrix
    known = q_matrix.marked().items
    responses, rows, has_answers = place_targets(calibration, sample.responses.select(known), targets)
    items = responses.columns_of(targets.items.tolist())
    targets = replace(targets, scores=np.where(items >= 0, q_matrix.marks(items, targets.scores), targets.scores))
    is_known, is_personal = items >= 0, (items >= 0) & has_answers

    baseline = _population_chances(calibration, responses, rows, items)
    chances = baseline.copy()
    chances[is_personal] = expected_scores(calibration, responses, rows[is_personal], items[is_personal])
    is_scored = is_known & (targets.scores >= 0)
    is_repeat = is_scored & is_personal & _is_answered(responses.answers, rows, items)
    is_repeat &= is_repeat.sum() > FEW_REPEATS * is_scored.sum()
    judged = np.flatnonzero(is_scored & ~is_repeat)
    tops = np.array([len(steps) for steps in known.values()])[items[judged]]
    predicted = Predicted(chances[judged], targets.scores[judged], tops, np.ones(len(judged)))

    persons, basis = encode(targets.persons)[0][judged], _basis(calibration, targets, is_known, is_personal)
    result = PredictionResult(
        targets=len(items),
        predicted=is_known.sum(),
        from_population=(is_known & ~is_personal).sum(),
        calibration=request.spec["id"],
        held_out=held_out.judge(predicted, baseline[judged], persons) if len(judged) else None,
        reading=sample.reading,
        warnings=(*sample.warnings, *_warnings(targets, basis, int(is_repeat.sum()))),
    )
    return Outcome(result, predictions=_table(targets, chances, basis))


def _population_chances(calibration: Calibration, responses: Responses, rows: Ints, items: Ints) -> Floats:
    """(targets, scores) for a person with no answers, at the occasion of each one's row. An item that is -1 has NaN."""
    at = np.zeros_like(rows) if responses.occasions is None else responses.occasions[rows]
    count, names = int(at.max()) + 1, responses.occasion_names
    distinct, which = np.unique((items + 1) * count + at, return_inverse=True)
    blank = Answers.blank(count, len(responses.items))
    occasions = None if responses.occasions is None else np.arange(count)
    nobody = Responses(responses.items, [""] * count, blank, occasions=occasions, occasion_names=names)
    chances = expected_scores(calibration, nobody, distinct % count, (distinct // count - 1).clip(0))
    return np.where(distinct[:, None] < count, np.nan, chances)[which]


def _is_answered(answers: Answers, rows: Ints, items: Ints) -> Bools:
    return np.isin(rows * answers.width + items, answers.rows().astype(np.int64) * answers.width + answers.items)


def _basis(calibration: Calibration, targets: Targets, is_known: Bools, is_personal: Bools) -> NDArray[np.object_]:
    """(targets,) what each prediction rests on, or why there is none."""
    basis, unused = np.array(["population", "answers"], object)[is_personal.astype(int)], dict(calibration.unused)
    basis[~is_known] = ["item_left_out" if name in unused else "item_unknown" for name in targets.items[~is_known]]
    return basis


def _table(targets: Targets, chances: Floats, basis: NDArray[np.object_]) -> dict[str, NDArray[Any]]:
    table = {"person": np.array(targets.persons, object), "item": targets.items}
    table |= {} if targets.occasions is None else {"occasion": targets.occasions}
    table |= {"expected": chances @ np.arange(chances.shape[1]), "basis": basis}
    if (targets.scores >= 0).any():
        table["score"] = np.where(targets.scores >= 0, targets.scores, np.array(None))
    if chances.shape[1] > 2:
        table |= {f"probability_{score}": column for score, column in enumerate(chances.T)}
    return table


def _warnings(targets: Targets, basis: NDArray[np.object_], repeats: int) -> list[str]:
    warnings = []
    for reason, words in (("item_unknown", "is not in the test"), ("item_left_out", "was left out of the fit")):
        if items := targets.items[basis == reason].tolist():
            listed = names.listed(list(dict.fromkeys(items)))
            warnings.append(f"{count(len(items), 'target')} got no prediction, as the item {words}: {listed}.")
    if unanswered := int((basis == "population").sum()):
        warnings.append(
            f"{count(unanswered, 'target')} got the population's expected score, as the person has no answers in the "
            "responses. Ids must match exactly."
        )
    if repeats:
        warnings.append(
            f"`held_out` leaves out {count(repeats, 'target')} whose answer is in the responses too. Take such "
            "answers out of the responses, and out of the fit, to judge them."
        )
    return warnings


def tables(result: PredictionResult) -> Tables:
    if not (found := result.held_out):
        return {}
    rows = {"model": found, "item alone": found.baseline}
    return {
        "held_out": [
            {"predicted_by": name, "auc": each.auc, "accuracy": each.accuracy, "log_loss": each.log_loss}
            for name, each in rows.items()
        ],
        "calibration": [each.to_dict() for each in found.calibration],
    }


KIND = Kind(
    name="prediction",
    route="predictions",
    summary="Predict persons' scores on items that they have not answered, and judge the model by the true ones.",
    request=PredictionRequest,
    result=PredictionResult,
    example={
        "responses": score.KIND.example["responses"],
        "fit": score.KIND.example["model"],
        "targets": [
            {"id": "p1", "item": "i3", "score": 0},
            {"id": "p2", "item": "i3", "score": 1},
            {"id": "p2", "item": "i1", "score": None},
        ],
    },
    prepare=prepare,
    run=run,
    tables=tables,
    inputs=("responses", "fit", "targets"),
)
