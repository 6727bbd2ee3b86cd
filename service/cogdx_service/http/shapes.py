"""Schemas of the service's own queries and replies. The kinds bring theirs."""

from functools import cache
from typing import Any

from marshmallow import Schema, fields, validate

from cogdx.common.records import Record
from cogdx.common.types import Json
from cogdx.io.result_fields import by_name, flag, many, number, text
from cogdx.io.schemas import Strict, about, choice
from cogdx.jobs.kind import Kind
from cogdx_service.store.database import ID_PATTERN
from cogdx_service.store.jobs import STATUSES

PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`wait=N` holds the reply until the job ends, or for N seconds.",
    "schema": {"type": "string", "pattern": "^wait=[0-9]+$"},
    "example": "wait=10",
}
LOCATION = {"Location": {"description": "Where to read it.", "schema": {"type": "string"}}}
TEXT = {"type": "string"}


def schema_of(record: type[Record]) -> Json:
    """A reply's schema, for `blueprint.response`. `openapi.document` turns the class into a component."""
    return {"$ref": record}


def moment(description: str, **settings: Any) -> fields.DateTime:
    return fields.DateTime(required=True, metadata=about(description), **settings)


def next_page() -> fields.String:
    return text("The address of the next page, or null on the last.", null=True)


def in_query(least: int, most: int, default: int, description: str) -> fields.Integer:
    """A whole number."""
    return fields.Integer(load_default=default, validate=validate.Range(least, most), metadata=about(description))


class ListQuery(Strict):
    limit = in_query(1, 1000, 100, "The most to list.")
    before = fields.String(
        validate=validate.Regexp(f"^{ID_PATTERN}$"), metadata=about("Only those older than this id.")
    )


class ProblemSchema(Schema):
    type = text("Stable, such as `urn:cogdx:invalid-input`.")
    title = text("The same for every problem of the type.")
    status = fields.Integer(required=True)
    detail = text("Names the item, person or field, and the remedy.")
    field = fields.String(metadata=about("The dotted path of the field at fault."))


class ProgressSchema(Schema):
    stage = fields.String()
    done = fields.Float(allow_none=True)
    total = fields.Float(allow_none=True)
    seconds_left = fields.Float(allow_none=True, metadata=about("An estimate, for a job that runs in parts."))


class JobSummarySchema(Schema):
    id = text("A fit's id is its job's id.")
    kind = text("Such as `fit`.")
    status = choice(STATUSES, "The last three are final.", required=True)
    progress = fields.Nested(ProgressSchema, required=True)
    error = fields.Nested(ProblemSchema, required=True, allow_none=True)
    created_at = moment("When it was accepted.")
    started_at = moment("When a worker first took it.", allow_none=True)
    finished_at = moment("When it became final.", allow_none=True)
    downloads = by_name(fields.String(), "Addresses, by file name.")


class JobSchema(JobSummarySchema):
    result = fields.Dict(
        required=True, allow_none=True, metadata=about("Null until it succeeds. The kind's POST gives its schema.")
    )


def job_schema(kind: Kind) -> type[Schema]:
    """A job with that kind's result."""
    return _job_of(kind.result, f"{kind.name.title().replace('_', '')}Job")


@cache
def _job_of(result: Any, name: str) -> type[Schema]:
    if issubclass(result, Record):
        field = fields.Raw(required=True, metadata={"anyOf": [schema_of(result), {"type": "null"}]})
        return JobSummarySchema.from_dict({"result": field}, name=name)
    return JobSummarySchema.from_dict({"result": fields.Nested(result, required=True, allow_none=True)}, name=name)


class ProfileSchema(Schema):
    person = text("As it was sent.")
    mastery = by_name(fields.Float(), "Probability, by attribute.")
    profile = text("The calls at the thresholds: one digit for each attribute, in order.")
    map_profile = text("The most probable whole profile.")
    map_probability = number("Its probability.", null=False)
    mle_profile = text("The profile under which the answers are most likely.")
    answered = by_name(fields.Integer(), "Items, by attribute.")
    undetermined = many(fields.String(), "Calls that the answers cannot settle.")
    no_answers = flag("If so, `mastery` is the population's.")
    person_fit = number("The chance of answers as unlikely as these. Null with none.")
    misfit = flag("Whether `person_fit` is under 0.01.")
