"""Reading an append, so that nothing which it holds is lost or changed without a word."""

from typing import NamedTuple

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Bools, Json
from cogdx.io.reading import names
from cogdx.model.data import Responses, Sample
from cogdx_service.assessments import definition, scoring
from cogdx_service.assessments.assessments import Serving
from cogdx_service.store.sources import StoredSources


class Received(NamedTuple):
    responses: Responses
    blank: Bools
    """(persons, items) the scores that stand for a skipped question, and so give way to any real answer."""
    warnings: list[str]


def receive(test: Serving, body: Json, sources: StoredSources | None) -> Received:
    own = body.get("read", {})
    definition.check_read(own)
    sample = scoring.read(test.intake, body, sources)
    if sample.reading["id"] is None:
        raise InputError("Stored responses need ids. Give `persons`, or name their column in read.id.", "responses")
    _check_ignored(test, body, sample)
    responses = sample.responses
    blank = np.zeros(responses.scores.shape, bool)
    if (test.intake.read | own).get("blank") == "wrong":
        given = scoring.read(test.intake, body | {"read": own | {"blank": "missing", "complete": False}}, sources)
        row = {person: row for row, person in enumerate(given.responses.persons)}
        blank = given.responses.scores[[row[person] for person in responses.persons]] < 0
    return Received(responses, blank, scoring.warnings(sample))


def _check_ignored(test: Serving, body: Json, sample: Sample) -> None:
    ignored = sample.reading["ignored_columns"]
    # The JSON form has no columns but items, so a strange one is an item whose answers would be lost.
    is_form = type(body["responses"]) is dict and "items" in body["responses"]
    if is_form and (unknown := [name for name in ignored if name not in test.top_scores]):
        raise InputError(
            f"The assessment has no item {names.listed(unknown)}, so nothing was stored. Add it to the Q-matrix with a "
            "PUT, or leave it out.",
            "responses",
        )
    # A platform's export has a column of attempts too, but its layout and `read.repeats` say what becomes of those.
    if sample.reading["layout"] in ("wide", "long"):
        for field in ("attempt", "answered_at"):
            if field not in body and names.fold(field) in map(names.fold, ignored):
                raise InputError(
                    f"The responses have a column {field!r}, but one append has one `{field}`. Give it as a field of "
                    "the request, and send the rows of each other value in an append of their own.",
                    field,
                )
