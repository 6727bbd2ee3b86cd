"""Live scoring by a fit, and calibrations as model documents."""

from typing import Annotated

from flask import Response, request, url_for
from flask_smorest import Blueprint
from msgspec import UNSET, UnsetType

from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io import document
from cogdx.jobs import kinds
from cogdx.jobs.live_scores import ScoringSchema
from cogdx.jobs.response_reader import reader_of
from cogdx_service.assessments import live_scoring
from cogdx_service.http import access, bodies, idempotency, replies, shapes, submission, waiting
from cogdx_service.store import freshness, jobs, model_documents
from cogdx_service.store.stored_sources import StoredSources

blueprint = Blueprint("Scores", __name__, url_prefix="/v1", description="Score persons at once, with no queue.")

INPUTS = ("responses",)
EXAMPLE = {"responses": {"items": ["i1", "i2"], "persons": ["p1"], "scores": [[1, 0]]}}
_SCORE = kinds.KINDS["score"]

Warnings = Annotated[tuple[str, ...], doc("What the client should know, such as columns or rows that were left out.")]


class NextItem(Record):
    """An item that the person has not answered, and that would tell much about them."""

    item: Annotated[str, doc("The item's name.")]
    information: Annotated[
        float | None, doc("What its answer is expected to tell about the profile, in bits. Null for a new item.")
    ]


class ScoredProfile(shapes.Profile, kw_only=True):
    """One person's classification, from a live score."""

    next_items: Annotated[tuple[NextItem, ...] | UnsetType, doc("If they were asked for, the best first.")] = UNSET


Profiles = Annotated[tuple[ScoredProfile, ...], doc("The persons, in the order in which they were sent.")]


class FitScores(Record):
    """Persons who were scored by a fit or an imported model."""

    profiles: Profiles
    calibration: Annotated[str, doc("The id of the fit or model that scored them.")]
    warnings: Warnings


class ImportedModel(Record):
    """A model document that has been stored."""

    id: Annotated[str, doc("The model's id, which is used like a fit's.")]


@blueprint.after_app_request
def _expire_cached_calibrations(response: Response) -> Response:
    """Any request but a live score may have changed a calibration, or told its client of a change."""
    if request.path.startswith("/v1/") and not request.path.endswith("/scores"):
        freshness.renew()
    return response


def sources_for(body: Json) -> StoredSources | None:
    """The tenant's datasets, if the body names one. They hold others' responses, so that takes a full key."""
    if type(body["responses"]) is not dict or "dataset" not in body["responses"]:
        return None
    access.require("full")
    return StoredSources(access.tenant())


@blueprint.route("/fits/<id:id>/scores", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(ScoringSchema, INPUTS, EXAMPLE), parameters=[idempotency.HEADER])
@blueprint.response(200, shapes.schema_of(FitScores))
@blueprint.alt_response(202, schema=shapes.job_schema(_SCORE), description="A dataset is queued.", success=True)
@access.allow("full", "score", "append")
def score_by_fit(id: str) -> Response:
    """Score persons by a fit or an imported model

    Nothing is stored. A dataset is scored as a job, whose profiles are then read like a fit's. A request that would
    take more than about a second is refused: send it to `POST /v1/scores`.
    """
    tenant, claim = access.tenant(), idempotency.claim()
    with live_scoring.batch_limit():
        body = bodies.load(ScoringSchema, INPUTS)
    calibration = live_scoring.calibration_of(tenant, id)
    if sources_for(body):
        job = submission.create(_SCORE, claim, lambda: {**body, "model": id})
        waiting.wait_if_asked(tenant, job.id)
        # Always 202, so that a 200 here has one shape.
        return replies.new_job(jobs.get(tenant, job.id), 202)
    sample = live_scoring.read(tenant, reader_of(calibration), body, None)
    profiles = live_scoring.profiles(tenant, calibration, id, sample.responses, body)
    return replies.json(FitScores(profiles, id, live_scoring.warnings(sample)))


@blueprint.route("/fits/<id:id>/model")
@blueprint.response(200, document.ModelDocumentSchema)
def export_model(id: str) -> Response:
    """Export a calibration as a model document"""
    return replies.json(document.dump(live_scoring.calibration_of(access.tenant(), id)))


@blueprint.route("/models", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(document.ModelDocumentSchema, (), _SCORE.example["model"]))
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.response(201, shapes.schema_of(ImportedModel), headers=shapes.LOCATION)
def import_model() -> Response:
    """Import a model document, exported or written by hand"""
    claim, model = idempotency.claim(), document.dump(document.decode(bodies.raw()))
    id = claim.once(lambda connection, id: model_documents.save_imported(connection, access.tenant(), id, model), str)
    return replies.json(ImportedModel(id), 201, {"Location": url_for(".export_model", id=id)})


@blueprint.route("/models/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_model(id: str) -> Response:
    """Delete an imported model"""
    model_documents.remove(access.tenant(), id)
    return replies.nothing()
