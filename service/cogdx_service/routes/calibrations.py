"""An assessment's runs and its numbered calibrations."""

from functools import partial
from typing import Annotated, Any

import msgspec
from flask import Response, g, request
from flask_smorest import Blueprint
from marshmallow import ValidationError, fields, validate, validates_schema

from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io.model_schemas import FitReference
from cogdx.io.request_fields import Strict, about, whole
from cogdx.jobs.recalibration.results import CalibrationReport
from cogdx_service.assessments import assessments, numbered, runs
from cogdx_service.assessments.numbered import CalibrationSummary
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.store import jobs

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
    limit = shapes.in_query(1, 1000, 100, "The most calibrations to list.")
    before = fields.Integer(validate=validate.Range(1, _LARGEST), metadata=about("List only those of lower numbers."))


class LiveSchema(Strict):
    calibration = whole(1, _LARGEST, "The number of one of the assessment's calibrations.")
    fit = FitReference("The id of a fit or an imported model, which is copied and given the next number.")

    @validates_schema
    def _check_one(self, body: Json, **_: Any) -> None:
        if len(body) != 1:
            raise ValidationError("Give either `calibration` or `fit`.")


class CalibrationList(Record):
    """A page of an assessment's calibrations."""

    calibrations: Annotated[tuple[CalibrationSummary, ...], doc("The calibrations, the newest first.")]
    next: shapes.NextPage


# A struct can inherit fields from only one base.
Calibration = msgspec.defstruct(
    "Calibration",
    [(field.name, field.type) for field in msgspec.structs.fields(CalibrationSummary)],
    bases=(CalibrationReport,),
    kw_only=True,
    namespace={"__doc__": "One of an assessment's calibrations, with its report."},
)


@blueprint.route("/calibrations", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(RunSchema, (), {"force": False}) | {"required": False})
@blueprint.doc(parameters=[shapes.PREFER, idempotency.HEADER])
@blueprint.response(202, shapes.schema_of(shapes.Job), description="Queued.", headers=shapes.LOCATION)
@blueprint.alt_response(200, schema=shapes.schema_of(shapes.Job), description="It ended within the wait.", success=True)
def run_calibration(name: str) -> Response:
    """Calibrate now, as a job

    The job's result is the calibration with its drift report, or has `skipped` if nothing was new.
    """
    tenant, claim = access.tenant(), idempotency.claim()
    if earlier := claim.earlier():
        return replies.accepted(tenant, jobs.get(tenant, earlier))
    jobs.check_queue_limit(tenant)
    force = bool((bodies.is_form() or request.get_data()) and bodies.load(RunSchema).get("force"))
    start = partial(runs.start, tenant=tenant, name=name, context={"request_id": g.request_id}, force=force)
    return replies.accepted(tenant, claim.once(start, partial(jobs.get, tenant)))


@blueprint.route("/calibrations")
@blueprint.arguments(CalibrationsQuery, location="query")
@blueprint.response(200, shapes.schema_of(CalibrationList))
def list_calibrations(query: Json, name: str) -> Response:
    """List calibrations, newest first, without their reports"""
    assessment = assessments.get(access.tenant(), name)
    show = partial(numbered.show, name, live=assessment.live)
    return replies.listing("calibrations", numbered.summaries(assessment), show, query, by="number")


@blueprint.route(f"/calibrations/<int(min=1, max={_LARGEST}):number>")
@blueprint.response(200, shapes.schema_of(Calibration))
def get_calibration(name: str, number: int) -> Response:
    """Read a calibration, with its drift report"""
    assessment = assessments.get(access.tenant(), name)
    row = numbered.find(assessment, number)
    return replies.json(numbered.show(name, row, assessment.live).to_dict() | row.report)


@blueprint.route("/live", methods=["PUT"])
@blueprint.doc(requestBody=bodies.describe(LiveSchema, (), {"calibration": 1}))
@blueprint.response(200, shapes.schema_of(CalibrationSummary))
def put_live(name: str) -> Response:
    """Promote a calibration, or roll back to one"""
    body = bodies.load(LiveSchema)
    return replies.json(numbered.put_live(access.tenant(), name, body.get("calibration"), body.get("fit")))
