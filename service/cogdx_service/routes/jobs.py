"""List, poll, cancel and delete jobs."""

from typing import Annotated

from flask import Response
from flask_smorest import Blueprint
from marshmallow import fields, validate

from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io.request_fields import about, choice
from cogdx_service.completion import endings
from cogdx_service.http import access, replies, shapes, waiting
from cogdx_service.store import jobs

blueprint = Blueprint("Jobs", __name__, url_prefix="/v1/jobs", description="Follow jobs of every kind.")


class JobsQuery(shapes.ListQuery):
    status = choice(jobs.STATUSES, "List only the jobs with this status.")
    kind = fields.String(validate=validate.Regexp("^[a-z_]+$"), metadata=about("List only the jobs of this kind."))


class JobList(Record):
    """A page of jobs."""

    jobs: Annotated[tuple[shapes.JobSummary, ...], doc("The jobs, newest first.")]
    next: shapes.NextPage


@blueprint.route("")
@blueprint.arguments(JobsQuery, location="query")
@blueprint.response(200, shapes.schema_of(JobList))
def list_jobs(query: Json) -> Response:
    """List jobs, newest first, without their results"""
    rows = jobs.of_tenant(access.tenant(), **{name: query[name] for name in ("status", "kind") if name in query})
    return replies.listing("jobs", rows, replies.job_summary, query)


@blueprint.route("/<id:id>")
@blueprint.doc(parameters=[shapes.PREFER])
@blueprint.response(200, shapes.schema_of(shapes.Job))
def get_job(id: str) -> Response:
    """Read a job, with its progress or its result"""
    waiting.wait_if_asked(access.tenant(), id)
    return replies.job(jobs.get(access.tenant(), id))


@blueprint.route("/<id:id>/cancel", methods=["POST"])
@blueprint.response(200, shapes.schema_of(shapes.Job))
def cancel_job(id: str) -> Response:
    """Cancel a job

    A job that has already ended stays as it is.
    """
    endings.cancel(access.tenant(), id)
    return replies.job(jobs.get(access.tenant(), id))


@blueprint.route("/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_job(id: str) -> Response:
    """Delete a job, with its results and calibrations

    An unfinished job is cancelled first.
    """
    endings.remove(access.tenant(), id)
    return replies.nothing()
