"""Reading the body of an append, so that nothing in it is lost or changed without the client being told."""

from contextlib import nullcontext

import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Ints, Json
from cogdx.io.reading import Table, names
from cogdx.model.data import Sample
from cogdx.model.reading_summary import ReadingSummary
from cogdx_service.assessments import answer_export, answers, definition, iso_times, live_scoring
from cogdx_service.assessments.answers import ANSWER, Answers
from cogdx_service.assessments.appending import Append
from cogdx_service.assessments.assessments import AssessmentState
from cogdx_service.store import datasets
from cogdx_service.store.stored_sources import StoredSources


def receive(test: AssessmentState, body: Json, sources: StoredSources | None) -> Append:
    """Read and check the whole request. Nothing is stored yet."""
    definition.check_read(body.get("read", {}))
    at = iso_times.of_answer(body["answered_at"], test.zone) if "answered_at" in body else None
    with live_scoring.turn_to_read(test.tenant, body, sources):
        # An export has as many persons as its assessment, which may be more than one request could send.
        with nullcontext() if answer_export.starts_as_export(body["responses"]) else live_scoring.batch_limit():
            table = test.reader.table(body, sources)
            if not answer_export.is_export(table):
                return _read_responses(test, table, body, at)
        with blame("responses"):
            append = answer_export.read(table, test, body.get("attempt"), at)
    datasets.note_reading(test.tenant, body["responses"], "id")
    return append


def _read_responses(test: AssessmentState, table: Table, body: Json, at: float | None) -> Append:
    table, retired = _without_retired_items(test, table)
    sample = test.reader.read_table(table, body, exact_json=True)
    _check_columns(sample.reading, body)
    datasets.note_uses(test.tenant, body, sample)
    responses, given = sample.responses, sample.responses.scores
    if (test.reader.read | body.get("read", {})).get("blank") == "wrong":
        given = _without_blanks(test, table, body, sample)
    items = answers.positions(responses.items, test.top_scores)

    def answers_of(part: slice) -> tuple[Ints, Answers]:
        places = rows, columns = np.nonzero(responses.scores[part] >= 0)
        found = np.zeros(len(rows), ANSWER)
        found["item"], found["score"], found["at"] = items[columns], responses.scores[part][places], at or 0
        found["blank"] = given[part][places] < 0
        return rows, found

    attempts = [body.get("attempt", "1")] * len(responses.persons)
    return Append(responses.persons, attempts, answers_of, at is not None, live_scoring.warnings(sample, retired))


def _without_retired_items(test: AssessmentState, table: Table) -> tuple[Table, list[str]]:
    """A client may go on sending an item that has left the Q-matrix. It is no slip, and no other item's name."""
    retired = test.top_scores.keys() - test.reader.q_matrix.items.keys()
    found = {j: name for j, name in enumerate(table.names) if name in retired}
    if not (table.holds and 0 < len(found) < len(table.names) - 1):
        return table, []
    return table.without(found), list(found.values())


def _without_blanks(test: AssessmentState, table: Table, body: Json, sample: Sample) -> NDArray[np.int8]:
    """The sample's scores, with a skipped question missing where it counted as wrong."""
    read = body.get("read", {}) | {"blank": "missing", "complete": False}
    given = test.reader.read_table(table, body | {"read": read}).responses
    return given.scores[answers.positions(sample.responses.persons, given.persons)]


def _check_columns(reading: ReadingSummary, body: Json) -> None:
    if reading.id is None:
        raise InputError("Stored responses need ids. Give `persons`, or name their column in read.id.", "responses")
    # A platform's export has a column of attempts too, but its layout and `read.repeats` say what becomes of those.
    if reading.layout in ("wide", "long"):
        for field in ("attempt", "answered_at"):
            if field not in body and names.fold(field) in map(names.fold, reading.ignored_columns):
                raise InputError(
                    f"The responses have a column {field!r}, but one append has one `{field}`. Give it as a field of "
                    "the request, and send the rows of each other value in an append of their own.",
                    field,
                )
