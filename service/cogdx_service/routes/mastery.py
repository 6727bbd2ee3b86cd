"""Who knows what in an assessment: a person with their history, everybody, and groups by their rosters."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

import numpy as np
from flask import Response, request, url_for
from flask_smorest import Blueprint
from marshmallow import ValidationError, fields, validate, validates_schema
from msgspec import defstruct

from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io.request_fields import Strict, about, choice
from cogdx.jobs.live_scores import ScoringSchema
from cogdx_service.assessments import groups, live_scoring, persons, rosters, state
from cogdx_service.assessments.state import AssessmentState
from cogdx_service.common import slots
from cogdx_service.http import access, bodies, replies, shapes
from cogdx_service.routes.scores import EXAMPLE, INPUTS, Profiles, Warnings, sources_for

blueprint = Blueprint(
    "Mastery", __name__, url_prefix="/v1/assessments/<name>", description="Who knows what, by all of their attempts."
)

_CLASS_SIZE = 100
"""So many persons are read without waiting for a turn."""


def _after(description: str) -> fields.String:
    return fields.String(validate=validate.Regexp(r"^[^\x00]*$"), metadata=about(description))


class AssessmentScoringSchema(ScoringSchema):
    class Meta:
        exclude = ("group",)


class AssessmentScores(Record):
    """Persons who were scored by an assessment's live calibration."""

    profiles: Profiles
    calibration: Annotated[int | None, doc("The number of the calibration that scored them.")]
    warnings: Warnings


class WhoQuery(Strict):
    group = fields.String(metadata=about("Only the persons on this group's roster."))
    person = fields.String(metadata=about("Only the person with this id."))

    @validates_schema
    def _check_together(self, query: Json, **_: Any) -> None:
        if query.keys() >= {"group", "person"}:
            raise ValidationError("Give a group or a person, and not both.", "person")


class PersonsQuery(WhoQuery):
    limit = shapes.in_query(1, 1000, 100, "The most persons to list.")
    after = _after("List only the persons whose ids come after this one.")
    format = choice(("json", "csv"), "`csv`, like `Accept: text/csv`, gives every person at once.")


class HistoryQuery(Strict):
    limit = shapes.in_query(1, 1000, 1000, "The most attempts to list. There are fewer with hundreds of attributes.")
    offset = shapes.in_query(0, 2**31, 0, "How many of the latest attempts to pass over.")


class GroupsQuery(Strict):
    limit = shapes.in_query(1, 1000, 100, "The most groups to list.")
    after = _after("List only the groups whose names come after this one.")


class _Ids(fields.Field[list[str | int]]):
    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> list[str | int]:
        if not (isinstance(value, list) and set(map(type, value)) <= {str, int}):
            raise ValidationError("Give a list of ids.")
        return value


class RosterRequestSchema(Strict):
    persons = _Ids(
        required=True,
        metadata=about("The ids of all the group's persons.", type="array", items={"type": ["string", "integer"]}),
    )


Standing: Any = defstruct(
    "Standing",
    list(persons.Attempt.__annotations__.items()),
    bases=(shapes.Profile,),
    namespace={"__doc__": "A person after an attempt, by that attempt and the earlier ones."},
    kw_only=True,
)

CalibrationNumber = Annotated[int, doc("The number of the calibration that scored them.")]


class Person(Standing, kw_only=True):  # type: ignore[call-arg]
    """A person after their latest attempt."""

    history: Annotated[tuple[Standing, ...], doc("The person after each of their latest attempts, the earliest first.")]
    earlier: Annotated[str | None, doc("The address of the history before this, or null if there is none.")]
    groups: Annotated[tuple[str, ...], doc("The groups that have the person on their rosters.")]
    calibration: CalibrationNumber


class PersonPage(Record):
    """A page of persons."""

    profiles: Annotated[tuple[Standing, ...], doc("Each person after their latest attempt, in the order of the ids.")]
    calibration: CalibrationNumber
    next: shapes.NextPage


class GroupList(Record):
    """A page of groups."""

    groups: Annotated[tuple[rosters.RosterSummary, ...], doc("The groups, in the order of their names.")]
    next: shapes.NextPage


def chosen(test: AssessmentState, query: Json) -> Iterable[Sequence[str]]:
    """The ids of all the persons that a `WhoQuery` asks for, some at a time."""
    if "person" not in query:
        return persons.everybody(test, query.get("group"))
    persons.check_known(test, query["person"])
    return [[query["person"]]]


def _test(name: str) -> AssessmentState:
    return state.current(access.tenant(), name)


def _turn(size: int) -> AbstractContextManager[object]:
    return slots.heavy_work(access.tenant()) if size > _CLASS_SIZE else nullcontext()


def _next_page(name: str, query: Json, found: Sequence[str], listed: int) -> str | None:
    """`found` has more than were listed, unless the page is the last."""
    if len(found) <= listed:
        return None
    place: Json = {**query, "name": name, "after": found[listed - 1]}
    return url_for(str(request.endpoint), **place)


@blueprint.route("/persons")
@blueprint.arguments(PersonsQuery, location="query")
@blueprint.response(200, shapes.schema_of(PersonPage))
@blueprint.alt_response(200, schema=shapes.TEXT, content_type="text/csv", success=True)
def list_persons(query: Json, name: str) -> Response:
    """List what everybody knows now, or a group"""
    persons.live_calibration(test := _test(name))
    if replies.wants_csv(query):
        return replies.download("persons.csv", persons.write(test, chosen(test, query)))
    if "person" in query:
        (ids,) = chosen(test, query)
    else:
        ids = persons.page(test, query.get("group"), query.get("after", ""), query["limit"] + 1)
    listed = ids[: persons.most_per_reply(test, ids[: query["limit"]])]
    with _turn(len(listed)):
        profiles = tuple(each for part in persons.now(test, listed) for each in part.records())
        return replies.json(PersonPage(profiles, test.live or 0, _next_page(name, query, ids, len(listed))))


@blueprint.route("/persons.csv")
@blueprint.arguments(WhoQuery, location="query")
@blueprint.response(200, shapes.TEXT, content_type="text/csv")
def download_persons(query: Json, name: str) -> Response:
    """Download what everybody knows now, or a group, as CSV"""
    persons.live_calibration(test := _test(name))
    return replies.download("persons.csv", persons.write(test, chosen(test, query)))


@blueprint.route("/persons/<person:person>")
@blueprint.arguments(HistoryQuery, location="query")
@blueprint.response(200, shapes.schema_of(Person))
def get_person(query: Json, name: str, person: str) -> Response:
    """Read what a person knows now, and what they knew after each attempt"""
    history = persons.history(test := _test(name), person)
    total = len(history.attempts) if history.attempts[-1].answers else 0
    limit = min(query["limit"], shapes.MOST_CELLS // len(history.profiles.attributes))
    rows = np.arange(total)[::-1][query["offset"] :][:limit][::-1]
    more: Json = {
        "history": [history.take(rows).records()],
        "earlier": [replies.next_page(query, len(rows), total)],
        "groups": [rosters.groups_of(test, person)],
        "calibration": [test.live],
    }
    return replies.json(history.take(np.array([-1])).records(**more)[0])


@blueprint.route("/groups")
@blueprint.arguments(GroupsQuery, location="query")
@blueprint.response(200, shapes.schema_of(GroupList))
def list_groups(query: Json, name: str) -> Response:
    """List the groups that have a roster"""
    found = rosters.page(_test(name), query.get("after", ""), query["limit"] + 1)
    following = _next_page(name, query, [each.name for each in found], query["limit"])
    return replies.json(GroupList(tuple(found[: query["limit"]]), following))


@blueprint.route("/groups/<person:group>", methods=["PUT"])
@blueprint.doc(requestBody=bodies.describe(RosterRequestSchema, (), {"persons": ["p1", "p2"]}))
@blueprint.response(200, shapes.schema_of(rosters.RosterSummary), description="It was replaced.")
@blueprint.alt_response(201, schema=shapes.schema_of(rosters.RosterSummary), description="It was made.", success=True)
def put_group(name: str, group: str) -> Response:
    """Set the roster of a class, a school or any other group

    A person may be in many groups, and need not have answered yet. Groups change nobody's profile.
    """
    roster, is_new = rosters.put(_test(name), group, bodies.load(RosterRequestSchema)["persons"])
    if is_new:
        return replies.json(roster, 201, {"Location": url_for(".get_group", name=name, group=group)})
    return replies.json(roster)


@blueprint.route("/groups/<person:group>")
@blueprint.response(200, shapes.schema_of(groups.GroupMastery))
def get_group(name: str, group: str) -> Response:
    """Read how a group stands on each attribute, and who has not yet mastered it"""
    members = rosters.members(test := _test(name), group)
    if test.calibration:
        persons.check_group_size(test, members, "Split it, or read its persons from /persons.csv?group=.")
    with _turn(len(members)):
        return replies.json(groups.summarise(test, group, members))


@blueprint.route("/groups/<person:group>", methods=["DELETE"])
@blueprint.response(204)
def delete_group(name: str, group: str) -> Response:
    """Delete a group's roster. Its persons' answers stay"""
    rosters.remove(_test(name), group)
    return replies.nothing()


@blueprint.route("/scores", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(AssessmentScoringSchema, INPUTS, EXAMPLE))
@blueprint.response(200, shapes.schema_of(AssessmentScores))
@access.allow("full", "score", "append")
def score_by_assessment(name: str) -> Response:
    """Score persons by the live calibration, and store nothing"""
    with live_scoring.batch_limit():
        body = bodies.load(AssessmentScoringSchema, INPUTS)
    sources, test = sources_for(body), state.cached(access.tenant(), name)
    sample = live_scoring.read(test.tenant, test.reader, body, sources)
    persons.live_calibration(test)
    profiles, warnings = live_scoring.score_unstored(test, sample, body)
    return replies.json(AssessmentScores(profiles, test.live, warnings))
