"""An assessment's answers: appending them in each of their forms, and exporting them."""

from typing import Annotated, Any

from flask import Response
from flask_smorest import Blueprint
from marshmallow import ValidationError, fields, validates_schema

from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io import reading
from cogdx.io.reading import size_limits
from cogdx.io.request_fields import about
from cogdx.scoring.classify import THRESHOLD, thresholds_of
from cogdx_service.assessments import (
    answer_export,
    appending,
    json_events,
    live_scoring,
    persons,
    receiving,
    state,
)
from cogdx_service.assessments.state import AssessmentState
from cogdx_service.assessments.xapi import statement_reading, statements
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.routes.mastery import AssessmentScoringSchema, WhoQuery, chosen
from cogdx_service.routes.scores import INPUTS, ScoredProfile, Warnings, sources_for
from cogdx_service.routes.statements import STATEMENTS

blueprint = Blueprint(
    "Responses", __name__, url_prefix="/v1/assessments/<name>", description="The answers that an assessment keeps."
)

_FORMS = ("responses", "events", "statements")
_TOO_MANY_ATTEMPTS = (
    "The answers are stored, but these persons have too many attempts to score at once. Read them with GET /persons, "
    "or append in smaller parts."
)
_EXAMPLE = {
    "responses": {
        "items": ["i1", "i2", "i3"],
        "persons": ["p1", "p2", "p3", "p4", "p5"],
        "scores": [[1, 1, 1], [None, 0, 0], [0, 0, 1], [1, 0, 0], [1, 1, 1]],
    }
}


class _Attempt(fields.Field[str]):
    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> str:
        if type(value) not in (str, int) or not json_events.is_label(name := str(value).strip()):
            raise ValidationError(f"Give a whole number, or text of 1 to {size_limits.NAME_LENGTH} characters.")
        return name


class AppendSchema(AssessmentScoringSchema):
    responses = reading.ResponsesField("The responses, to any of the items and in any order, or a log of them.")
    events = fields.Raw(
        metadata=about(
            "In place of `responses`, a list of answers, each with its own attempt and time.",
            type="array",
            items=shapes.schema_of(json_events.Event),
        )
    )
    statements = fields.Raw(metadata=about("In place of `responses`, xAPI statements.", **STATEMENTS))
    attempt = _Attempt(
        metadata=about(
            "The attempt within which a person's answers merge. By default `1`, or a dated event's day.",
            type=["string", "integer"],
        )
    )
    answered_at = fields.String(metadata=about("An ISO 8601 time or date, at most a day ahead. Now by default."))
    time_column = fields.String(metadata=about("A file's column of times. By default `answered_at`, or the like."))
    profiles = fields.Boolean(metadata=about("Whether to score the persons. True by default, except for an export."))

    @validates_schema
    def _check_together(self, body: Json, **_: Any) -> None:
        if len(body.keys() & _FORMS) != 1:
            raise ValidationError("Give exactly one of `responses`, `events` and `statements`.", "responses")
        if "time_column" in body and ("answered_at" in body or "responses" not in body):
            fault = "It is for a file of `responses`, in place of `answered_at`. Remove one."
            raise ValidationError(fault, "time_column")


class Appended(Record):
    """What an append has stored."""

    persons: Annotated[int, doc("How many attempts were sent. That is one for each person, unless they have several.")]
    changed: Annotated[int, doc("How many attempts gained, changed or lost an answer.")]
    profiles: Annotated[
        tuple[ScoredProfile, ...] | None, doc("Each person after the latest of their attempts that was sent.")
    ]
    calibration: Annotated[int | None, doc("The number of the live calibration, or null before the first.")]
    warnings: Warnings


@blueprint.route("/responses", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(AppendSchema, INPUTS, _EXAMPLE), parameters=[idempotency.HEADER])
@blueprint.response(200, shapes.schema_of(Appended))
@access.allow("full", "append")
def append_responses(name: str) -> Response:
    """Store responses, events or xAPI statements, and score their persons

    Answers merge within a person's attempt, and the latest answer to an item wins. They are on disk before the reply.
    An assessment's own `responses.csv` is loaded back unchanged.
    """
    test, claim = state.current(access.tenant(), name), idempotency.claim()
    with live_scoring.batch_limit():
        body = bodies.load(AppendSchema, INPUTS)
    thresholds_of(test.reader.q_matrix.attributes, body.get("thresholds", THRESHOLD))
    sources = sources_for(body) if "responses" in body else None
    append = receiving.receive(test, body, sources)
    calibration = test.calibration if body.get("profiles", not append.is_export or "attempt" in body) else None
    cost = test.calibration_id, len(append.attempts), body
    if calibration:
        remedy = 'Nothing was stored. Append them with "profiles": false, and score them in parts'
        live_scoring.check_cost(calibration, *cost, remedy)
    if isinstance(append, statement_reading.Statements):
        changed, warnings = statements.store(test, append, claim.check)
    else:
        changed, warnings = appending.store(test, append, sources, claim.check)
    profiles = None
    if calibration:
        with live_scoring.turn_to_score(test.tenant, calibration, *cost):
            profiles = _profiles(test, append, body)
        warnings += [_TOO_MANY_ATTEMPTS] if profiles is None else []
    return replies.json(Appended(len(append.attempts), changed, profiles, test.live, (*append.warnings, *warnings)))


def _profiles(test: AssessmentState, append: appending.Append, body: Json) -> tuple[Any, ...] | None:
    """The persons after their stored answers, or None if they have more attempts than one reply can follow."""
    if not access.may_read():
        return tuple(persons.by_answers_sent(test, append, body))
    ids = list(dict.fromkeys(person for person, _ in append.attempts))
    if persons.most_per_reply(test, ids) < len(ids):
        return None
    return tuple(persons.after_attempts(test, append.attempts, body))


@blueprint.route("/responses.csv")
@blueprint.arguments(WhoQuery, location="query")
@blueprint.response(200, shapes.TEXT, content_type="text/csv")
def download_answers(query: Json, name: str) -> Response:
    """Download the stored answers of everybody, a group or one person, one to a row"""
    test = state.current(access.tenant(), name)
    return replies.download("responses.csv", answer_export.write(test, chosen(test, query)))
