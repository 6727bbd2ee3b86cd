"""Assessments: their definitions."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from flask import Response, url_for
from flask_smorest import Blueprint
from msgspec import UNSET, UnsetType

from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx_service.assessments import answers, assessments, defining, retirement
from cogdx_service.assessments.definition import Definition, DefinitionSchema
from cogdx_service.common.encoding import Moment, timestamp
from cogdx_service.http import access, bodies, replies, shapes

blueprint = Blueprint(
    "Assessments", __name__, url_prefix="/v1/assessments", description="Tests in use, which calibrate themselves."
)

_EXAMPLE = {
    "q_matrix": {"attributes": ["add", "carry"], "items": {"i1": [1, 0], "i2": [1, 1], "i3": [0, 1]}},
    "model": {"rule": "dina"},
    "schedule": {"cron": "0 2 * * *", "timezone": "Europe/Vienna"},
    "gates": {"min_persons": 5},
}


class LastRun(Record):
    """An assessment's latest run."""

    at: Annotated[Moment, doc("When the run reached this status.")]
    job: Annotated[str | None, doc("The id of its job, or null for a scheduled run that was skipped.")]
    status: Annotated[
        Literal["queued", "skipped", "succeeded", "failed", "cancelled"], doc("It is `queued` until the run ends.")
    ]
    detail: Annotated[str | None, doc("What came of the run.")]


class AssessmentSummary(Record):
    """An assessment, without its definition."""

    name: Annotated[str, doc("The name in its address.")]
    live: Annotated[int | None, doc("The number of the live calibration, or null before the first.")]
    created_at: Annotated[Moment, doc("When it was first defined.")]
    next_run_at: Annotated[Moment | None, doc("When its next run is due, or null if it has no schedule.")]
    last_run: Annotated[LastRun | None, doc("Its latest run, or null before the first.")]


Setting = Annotated[Mapping[str, Any] | UnsetType, doc("The definition's field of this name, if it was given.")]


class Assessment(AssessmentSummary):
    """An assessment, with its definition."""

    attempts: Annotated[int, doc("How many attempts are stored.")]
    q_matrix: Annotated[Mapping[str, Any], doc("The Q-matrix in the JSON form, with a q-vector for each step.")]
    gates: Annotated[Mapping[str, Any], doc("The gates, with their defaults filled in.")]
    schedule: Annotated[Mapping[str, str] | None, doc("The `cron` and `timezone` of its runs, if it has a schedule.")]
    window_days: Annotated[float | None, doc("How many days of answers a run reads, or null for all.")]
    model: Setting = UNSET
    read: Setting = UNSET
    estimation: Setting = UNSET
    serving: Setting = UNSET
    link_attempts: Annotated[bool, doc("Whether earlier attempts count towards present mastery.")] = True
    retired: Annotated[tuple[str, ...], doc("The items that have left the Q-matrix, whose answers still count.")] = ()
    thresholds: Annotated[float | Mapping[str, float] | UnsetType, doc("The cuts, if they were given.")] = UNSET
    warnings: Annotated[tuple[str, ...] | UnsetType, doc("After a PUT, any doubts, and the keys that changed.")] = UNSET


class AssessmentList(Record):
    """A page of assessments."""

    assessments: Annotated[tuple[AssessmentSummary, ...], doc("The assessments, the newest first.")]
    next: shapes.NextPage


def _summary(row: assessments.Assessment) -> AssessmentSummary:
    last_run = row.last_run and LastRun.from_dict(row.last_run)
    return AssessmentSummary(row.name, row.live, timestamp(row.created_at), timestamp(row.next_run_at), last_run)


def _show(name: str, warnings: tuple[str, ...] = ()) -> Assessment:
    row = assessments.get(access.tenant(), name)
    given = retirement.as_given(Definition.of(row))
    shown = {**_summary(row).to_dict(), "attempts": answers.count(row), **given.to_dict()}
    return Assessment.from_dict(shown | ({"warnings": warnings} if warnings else {}))


@blueprint.route("")
@blueprint.arguments(shapes.ListQuery, location="query")
@blueprint.response(200, shapes.schema_of(AssessmentList))
def list_assessments(query: Json) -> Response:
    """List assessments, newest first"""
    return replies.listing("assessments", assessments.of_tenant(access.tenant()), _summary, query)


@blueprint.route("/<name>", methods=["PUT"])
@blueprint.doc(requestBody=bodies.describe(DefinitionSchema, ("q_matrix",), _EXAMPLE))
@blueprint.response(200, shapes.schema_of(Assessment), description="It was replaced.")
@blueprint.alt_response(201, schema=shapes.schema_of(Assessment), description="It was made.", success=True)
def put_assessment(name: str) -> Response:
    """Make an assessment, or replace its definition

    Its responses and calibrations stay. Items may join and retire, and attributes may be added at the end. An item's
    top score cannot change. A changed key marks the stored choices again.
    """
    is_new, warnings = defining.put(access.tenant(), name, bodies.load(DefinitionSchema, ("q_matrix",)))
    if is_new:
        return replies.json(_show(name, warnings), 201, {"Location": url_for(".get_assessment", name=name)})
    return replies.json(_show(name, warnings))


@blueprint.route("/<name>")
@blueprint.response(200, shapes.schema_of(Assessment))
def get_assessment(name: str) -> Response:
    """Read an assessment, with its live calibration's number and its last run"""
    return replies.json(_show(name))


@blueprint.route("/<name>", methods=["DELETE"])
@blueprint.response(204)
def delete_assessment(name: str) -> Response:
    """Delete an assessment, with its responses and calibrations"""
    assessments.remove(access.tenant(), name)
    return replies.nothing()
