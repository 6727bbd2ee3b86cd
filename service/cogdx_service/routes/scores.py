"""Live scoring by a fit, and calibrations as model documents."""

from flask import Response, request, url_for
from flask_smorest import Blueprint
from marshmallow import Schema

from cogdx.common.types import Json
from cogdx.io import document
from cogdx.io.result_fields import text
from cogdx.jobs import kinds
from cogdx.jobs.live_scores import ScoringSchema
from cogdx_service.assessments import scoring
from cogdx_service.assessments.shapes import FitScoresSchema
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.routes import submit
from cogdx_service.store import calibrations, database, freshness, jobs
from cogdx_service.store.sources import StoredSources

blueprint = Blueprint("Scores", __name__, url_prefix="/v1", description="Score persons at once, with no queue.")

INPUTS = ("responses",)
EXAMPLE = {"responses": {"items": ["i1", "i2"], "persons": ["p1"], "scores": [[1, 0]]}}
_SCORE = kinds.by_command("score")


class ImportedModelSchema(Schema):
    id = text("It scores like a fit's id.")


@blueprint.after_app_request
def _expire_cached_calibrations(response: Response) -> Response:
    """Any request but a live score may have changed a calibration, or told its client of a change."""
    if request.path.startswith("/v1/") and not request.path.endswith("/scores"):
        freshness.renew()
    return response


def sources_for(body: Json) -> StoredSources | None:
    """If it names a dataset. That holds others' responses, so a key that may only score cannot name one."""
    if type(body["responses"]) is not dict or "dataset" not in body["responses"]:
        return None
    access.require("full")
    return StoredSources(access.tenant())


@blueprint.route("/fits/<id:id>/scores", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(ScoringSchema, INPUTS, EXAMPLE), parameters=[idempotency.HEADER])
@blueprint.response(200, FitScoresSchema)
@blueprint.alt_response(202, schema=shapes.job_schema(_SCORE), description="A dataset is queued.", success=True)
@access.allow("full", "score")
def score_by_fit(id: str) -> Response:
    """Score persons by a fit or an imported model

    Nothing is stored. A dataset is scored as a job, whose profiles are then read like a fit's.
    """
    tenant, claim = access.tenant(), idempotency.claim()
    body = bodies.load(ScoringSchema, INPUTS)
    if not sources_for(body):
        return replies.json(scoring.by_fit(tenant, id, body))
    scoring.calibration_of(tenant, id)
    job = submit.create(_SCORE, claim, lambda: {**body, "model": id})
    replies.wait_if_asked(tenant, job.id)
    # Always 202, so that a 200 here has one shape.
    return replies.new_job(jobs.get(tenant, job.id), 202)


@blueprint.route("/fits/<id:id>/model")
@blueprint.response(200, document.ModelDocumentSchema)
def export_model(id: str) -> Response:
    """Export a calibration as a model document"""
    return replies.json(document.dump(scoring.calibration_of(access.tenant(), id)))


@blueprint.route("/models", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(document.ModelDocumentSchema, (), _SCORE.example["model"]))
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.response(201, ImportedModelSchema, headers=shapes.LOCATION)
def import_model() -> Response:
    """Import a model document, exported or written by hand"""
    claim, id = idempotency.claim(), database.new_id()
    model = document.dump(document.decode(bodies.raw()))
    with database.write() as connection:
        if not (earlier := claim.take(connection, id)):
            # As its own job, it is deleted the way that a fit is.
            calibrations.save(connection, access.tenant(), id, model, job_id=id)
    return replies.json({"id": earlier or id}, 201, {"Location": url_for(".export_model", id=earlier or id)})


@blueprint.route("/models/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_model(id: str) -> Response:
    """Delete an imported model"""
    calibrations.remove(access.tenant(), id)
    return replies.nothing()
