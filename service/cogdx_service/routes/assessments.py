"""Assessments: their definitions, responses and scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from flask import Response, url_for
from flask_smorest import Blueprint
from marshmallow import RAISE, ValidationError, fields

from cogdx.common.types import Json
from cogdx.io.export import to_csv
from cogdx.io.reading import limits
from cogdx.io.schemas import about
from cogdx.scoring.classify import THRESHOLD, thresholds_of
from cogdx_service.assessments import answers, assessments, definition, receiving, scoring, times
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.assessments.definition import DefinitionSchema
from cogdx_service.assessments.scoring import AssessmentScoringSchema
from cogdx_service.assessments.shapes import (
    AppendedSchema,
    AssessmentListSchema,
    AssessmentSchema,
    AssessmentScoresSchema,
)
from cogdx_service.common.encoding import timestamp
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.routes import scores
from cogdx_service.store import database, datasets
from cogdx_service.store.sources import StoredSources

blueprint = Blueprint(
    "Assessments", __name__, url_prefix="/v1/assessments", description="Tests in use, which calibrate themselves."
)

_EXAMPLE = {
    "q_matrix": {"attributes": ["add", "carry"], "items": {"i1": [1, 0], "i2": [1, 1], "i3": [0, 1]}},
    "model": {"rule": "dina"},
    "schedule": {"cron": "0 2 * * *", "timezone": "Europe/Vienna"},
}


class _Attempt(fields.Field[str]):
    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> str:
        name = str(value).strip()
        if type(value) not in (str, int) or not 0 < len(name) <= limits.NAME_LENGTH or not name.isprintable():
            raise ValidationError(f"Give a whole number, or text of 1 to {limits.NAME_LENGTH} characters.")
        return name


class AppendSchema(AssessmentScoringSchema):
    attempt = _Attempt(
        metadata=about("Answers merge within a person's attempt. `1` by default.", type=["string", "integer"])
    )
    answered_at = fields.String(metadata=about("An ISO 8601 time or date. Now by default."))
    profiles = fields.Boolean(load_default=True, metadata=about("With false, the reply has no scores."))


def _summary(assessment: Assessment) -> Json:
    return {
        "name": assessment.name,
        "live": assessment.live,
        "created_at": timestamp(assessment.created_at),
        "next_run_at": timestamp(assessment.next_run_at),
        "last_run": assessment.last_run,
    }


def _show(name: str) -> Json:
    assessment = assessments.get(access.tenant(), name)
    return {**_summary(assessment), "attempts": answers.count(assessment), **assessment.definition}


@blueprint.route("")
@blueprint.arguments(shapes.ListQuery, location="query", unknown=RAISE)
@blueprint.response(200, AssessmentListSchema)
def list_assessments(query: Json) -> Response:
    """List assessments, newest first"""
    return replies.listing("assessments", assessments.of_tenant(access.tenant()), _summary, query)


@blueprint.route("/<name>", methods=["PUT"])
@blueprint.doc(requestBody=bodies.describe(DefinitionSchema, ("q_matrix",), _EXAMPLE))
@blueprint.response(200, AssessmentSchema, description="It was replaced.")
@blueprint.alt_response(201, schema=AssessmentSchema, description="It was made.", success=True)
def put_assessment(name: str) -> Response:
    """Make an assessment, or replace its definition

    Its responses and calibrations stay. Items may join and leave, but an item's top score cannot change.
    """
    body = bodies.load(DefinitionSchema, ("q_matrix",))
    checked = definition.checked(body, StoredSources(access.tenant()))
    datasets.note_uses(access.tenant(), body)
    if assessments.put(access.tenant(), name, checked):
        return replies.json(_show(name), 201, {"Location": url_for(".get_assessment", name=name)})
    return replies.json(_show(name))


@blueprint.route("/<name>")
@blueprint.response(200, AssessmentSchema)
def get_assessment(name: str) -> Response:
    """Read an assessment, with its live calibration's number and its last run"""
    return replies.json(_show(name))


@blueprint.route("/<name>", methods=["DELETE"])
@blueprint.response(204)
def delete_assessment(name: str) -> Response:
    """Delete an assessment, with its responses and calibrations"""
    assessments.remove(access.tenant(), name)
    return replies.nothing()


@blueprint.route("/<name>/responses", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(AppendSchema, scores.INPUTS, scores.EXAMPLE))
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.response(200, AppendedSchema)
def append_responses(name: str) -> Response:
    """Store responses, and score them

    Answers merge within a person's attempt, and the latest answer to an item wins. They are on disk before the reply.
    """
    test, claim = assessments.serving(access.tenant(), name), idempotency.claim()
    body = bodies.load(AppendSchema, scores.INPUTS)
    at = times.parse(body["answered_at"], test.zone, "answered_at") if "answered_at" in body else None
    received = receiving.receive(test, body, scores.sources_for(body))
    responses, attempt = received.responses, body.get("attempt", "1")
    thresholds_of(test.intake.q_matrix.attributes, body.get("thresholds", THRESHOLD))
    with database.write() as connection:
        repeated = claim.take(connection, test.id)
        changed = 0 if repeated else answers.append(connection, test, received, attempt, at)
    profiles = None
    if test.calibration and body["profiles"]:
        profiles = scoring.profiles(test.calibration, answers.so_far(test, responses, attempt), body)
    reply = {"persons": len(responses.scores), "changed": changed, "profiles": profiles, "calibration": test.live}
    return replies.json(reply | {"warnings": received.warnings})


@blueprint.route("/<name>/responses.csv")
@blueprint.response(200, shapes.TEXT, content_type="text/csv")
def download_answers(name: str) -> Response:
    """Download every stored answer, one to a row"""
    assessment = assessments.get(access.tenant(), name)

    def lines() -> Iterator[bytes]:
        yield to_csv(dict.fromkeys(answers.COLUMNS, np.empty(0)))
        for columns in answers.listed(assessment):
            yield to_csv(dict(zip(answers.COLUMNS, columns, strict=True)), header=False)

    return replies.download("responses.csv", lines())


@blueprint.route("/<name>/scores", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(AssessmentScoringSchema, scores.INPUTS, scores.EXAMPLE))
@blueprint.response(200, AssessmentScoresSchema)
@access.allow("full", "score")
def score_by_assessment(name: str) -> Response:
    """Score persons by the live calibration, and store nothing"""
    body = bodies.load(AssessmentScoringSchema, scores.INPUTS)
    return replies.json(scoring.by_assessment(access.tenant(), name, body, scores.sources_for(body)))
