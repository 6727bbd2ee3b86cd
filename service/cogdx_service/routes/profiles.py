"""Every person's classification, from a fit or from any other job that classifies."""

from typing import Annotated, Any

from flask import Response
from flask_smorest import Blueprint
from marshmallow import fields

from cogdx import reports
from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io.request_fields import about, choice
from cogdx.reports import person as person_report
from cogdx_service.common import slots
from cogdx_service.common.problems import Problem
from cogdx_service.completion import registry
from cogdx_service.http import access, replies, shapes
from cogdx_service.store import chunks, formats, jobs

blueprint = Blueprint("Profiles", __name__, url_prefix="/v1/fits/<id:id>", description="Who has mastered what.")


class ProfilesQuery(shapes.page_query("persons")):  # type: ignore[misc]
    person = fields.String(metadata=about("List only the person with this id."))
    format = choice(("json", "csv"), "`csv`, like `Accept: text/csv`, gives every person at once.")


class ProfilePage(Record):
    """A page of a job's persons."""

    profiles: Annotated[tuple[shapes.Profile, ...], doc("The persons, in the order in which they were sent.")]
    total: Annotated[int, doc("How many persons there are on all the pages.")]
    next: shapes.NextPage


@blueprint.route("/profiles")
@blueprint.arguments(ProfilesQuery, location="query")
@blueprint.response(200, shapes.schema_of(ProfilePage))
@blueprint.alt_response(200, schema=shapes.TEXT, content_type="text/csv", success=True)
def list_profiles(query: Json, id: str) -> Response:
    """List persons' mastery, in the order they were sent"""
    jobs.holding("profiles", access.tenant(), id)
    if replies.wants_csv(query):
        return _csv(id, [_person(id, query["person"])] if "person" in query else None)
    if "person" in query:
        rows = _listed([_person(id, query["person"])])
        return replies.json(ProfilePage(rows, len(rows), None))
    with slots.heavy_work(access.tenant()):
        limit = min(query["limit"], shapes.MOST_CELLS // _attribute_count(id))
        found, total = chunks.page(id, "profiles", query["offset"], limit)
        return replies.json(ProfilePage(_listed(found), total, replies.next_page(query, limit, total)))


@blueprint.route("/profiles.csv")
@blueprint.response(200, shapes.TEXT, content_type="text/csv")
def download_profiles(id: str) -> Response:
    """Download every person's mastery as CSV"""
    jobs.holding("profiles", access.tenant(), id)
    return _csv(id)


@blueprint.route("/persons/<person:person>/report")
@blueprint.response(200, shapes.TEXT, content_type="text/html")
def get_person_report(id: str, person: str) -> Response:
    """Read one person's skill report, as one self-contained page"""
    job = jobs.holding("profiles", access.tenant(), id, with_result=True)
    with slots.heavy_work(access.tenant()):
        (rows,) = person_report.histories(formats.to_profiles(_person(id, person))).values()
        result = registry.result_of(job)[1]
        return replies.html(reports.render_person(result, *rows, fit=registry.fit_behind(job.tenant, result)))


def _attribute_count(id: str) -> int:
    first = chunks.page(id, "profiles", 0, 1)[0]
    return len(first[0].header["attributes"]) if first else 1


def _person(id: str, person: str) -> formats.Chunk:
    if found := chunks.find(id, "profiles", person):
        return found
    raise Problem("not-found", f"Fit {id} has no person {person!r}. Ids must match exactly, letter case included.")


def _listed(found: list[formats.Chunk]) -> tuple[Any, ...]:
    return tuple(person for chunk in found for person in formats.to_profiles(chunk).records())


def _csv(id: str, only: list[formats.Chunk] | None = None) -> Response:
    return replies.download("profiles.csv", formats.profiles_to_csv(only or chunks.each(id, "profiles")))
