"""An assessment's runs and its numbered calibrations."""

from functools import partial
from typing import Any

from flask import Response, g, request
from flask_smorest import Blueprint
from marshmallow import RAISE, ValidationError, fields, validate, validates_schema

from cogdx.common.types import Json
from cogdx.io.schemas import FitReference, Strict, about, whole
from cogdx_service.assessments import assessments, numbered, runs
from cogdx_service.assessments.shapes import CalibrationListSchema, CalibrationSchema, CalibrationSummarySchema
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.store import database, jobs
from cogdx_service.store.sources import StoredSources

blueprint = Blueprint(
    "Calibrations",
    __name__,
    url_prefix="/v1/assessments/<name>",
    description="Run an assessment's calibration, read its drift, and choose the live one.",
)

_LARGEST = 2**31 - 1


class RunSchema(Strict):
    force = fields.Boolean(metadata=about("Run even if nothing is new."))


class CalibrationsQuery(Strict):
    limit = shapes.in_query(1, 1000, 100, "The most to list.")
    before = fields.Integer(validate=validate.Range(1, _LARGEST), metadata=about("Only those of lower numbers."))


class LiveSchema(Strict):
    calibration = whole(1, _LARGEST, "The number of one of the assessment's calibrations.")
    fit = FitReference("Or the id of a fit or an imported model, which is copied and given the next number.")

    @validates_schema
    def _check_one(self, body: Json, **_: Any) -> None:
        if len(body) != 1:
            raise ValidationError("Give either `calibration` or `fit`.")


@blueprint.route("/calibrations", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(RunSchema) | {"required": False})
@blueprint.doc(parameters=[shapes.PREFER, idempotency.HEADER])
@blueprint.response(202, shapes.JobSchema, description="Queued.", headers=shapes.LOCATION)
@blueprint.alt_response(200, schema=shapes.JobSchema, description="It ended within the wait.", success=True)
def run_calibration(name: str) -> Response:
    """Calibrate now, as a job

    The job's result is the calibration with its drift report, or has `skipped` if nothing was new.
    """
    tenant, id, claim = access.tenant(), database.new_id(), idempotency.claim()
    if not (earlier := claim.earlier()):
        jobs.check_room(tenant)
        force = (bodies.is_form() or request.get_data()) and bodies.load(RunSchema).get("force")
        with database.write() as connection:
            if not (earlier := claim.take(connection, id)):
                assessment = assessments.lock(connection, tenant, name)
                job = runs.start(connection, assessment, id, {"request_id": g.request_id}, bool(force))
    return replies.accepted(tenant, jobs.get(tenant, earlier) if earlier else job)


@blueprint.route("/calibrations")
@blueprint.arguments(CalibrationsQuery, location="query", unknown=RAISE)
@blueprint.response(200, CalibrationListSchema)
def list_calibrations(query: Json, name: str) -> Response:
    """List calibrations, newest first, without their reports"""
    assessment = assessments.get(access.tenant(), name)
    show = partial(numbered.show, name, live=assessment.live)
    return replies.listing("calibrations", numbered.summaries(assessment), show, query, by="number")


@blueprint.route(f"/calibrations/<int(min=1, max={_LARGEST}):number>")
@blueprint.response(200, CalibrationSchema)
def get_calibration(name: str, number: int) -> Response:
    """Read a calibration, with its drift report"""
    assessment = assessments.get(access.tenant(), name)
    with database.read() as connection:
        row = numbered.get(connection, assessment, number)
    return replies.json(numbered.show(name, row, assessment.live) | row.report)


@blueprint.route("/live", methods=["PUT"])
@blueprint.doc(requestBody=bodies.describe(LiveSchema, (), {"calibration": 1}))
@blueprint.response(200, CalibrationSummarySchema)
def put_live(name: str) -> Response:
    """Promote a calibration, or roll back to one"""
    tenant, body = access.tenant(), bodies.load(LiveSchema)
    assessment = assessments.get(tenant, name)
    if number := body.get("calibration"):
        with database.read() as connection:
            body["fit"] = numbered.get(connection, assessment, number).id
    model = StoredSources(tenant).calibration(body["fit"])
    with database.write() as connection:
        assessment = assessments.lock(connection, tenant, name)
        numbered.check_suits(assessment, model)
        number = number or numbered.adopt(connection, assessment, model)
        numbered.promote(connection, assessment, number)
        row = numbered.get(connection, assessment, number)
    return replies.json(numbered.show(name, row, number))
