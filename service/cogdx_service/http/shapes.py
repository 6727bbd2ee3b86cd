"""The queries and the replies that many routes share, as OpenAPI describes them."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

from marshmallow import Schema, fields, validate
from msgspec import UNSET, Meta, Struct, UnsetType, defstruct

from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io.request_fields import Strict, about
from cogdx.jobs.kind import Kind
from cogdx_service.common.encoding import Moment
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
MOST_CELLS = 160_000
"""The most profiles x attributes on one page, which keeps it to a few megabytes."""

NextPage = Annotated[str | None, doc("The address of the next page, or null on the last.")]


def schema_of(record: type[Struct]) -> Json:
    """A reply's schema, for `blueprint.response`. `openapi.document` turns the class into a component."""
    return {"$ref": record}


def in_query(least: int, most: int, default: int, description: str) -> fields.Integer:
    """A whole number in the query string."""
    return fields.Integer(load_default=default, validate=validate.Range(least, most), metadata=about(description))


class ListQuery(Strict):
    limit = in_query(1, 1000, 100, "The most entries to list.")
    before = fields.String(
        validate=validate.Regexp(f"^{ID_PATTERN}$"),
        metadata=about("List only the entries that are older than this id."),
    )


def page_query(what: str) -> type[Schema]:
    """The query of a list that is read by position."""
    query: Json = {
        "offset": in_query(0, 2**31, 0, f"How many {what} to pass over."),
        "limit": in_query(1, 10_000, 1000, f"The most {what} to list."),
    }
    return Strict.from_dict(query, name=f"{what.title()}Query")


class Problem(Record):
    """An error, as RFC 9457 describes it."""

    type: Annotated[str, doc("The type of the error, such as `urn:cogdx:invalid-input`. It is stable.")]
    title: Annotated[str, doc("A summary, which is the same for every error of the type.")]
    status: Annotated[int, doc("The HTTP status code.")]
    detail: Annotated[str, doc("The item, person or field at fault, and the remedy.")]
    field: Annotated[str | UnsetType, doc("The dotted path of the field at fault, if there is one.")] = UNSET


class Progress(Record):
    """How far a running job has got. A stage may report further figures of its own."""

    stage: Annotated[str | UnsetType, doc("What the job is doing, such as `classifying`.")] = UNSET
    done: Annotated[float | UnsetType | None, doc("How many steps of this stage are done.")] = UNSET
    total: Annotated[float | UnsetType | None, doc("How many steps this stage has, if that is known.")] = UNSET
    seconds_left: Annotated[float | UnsetType | None, doc("The estimated time left, for a job in parts.")] = UNSET


class JobSummary(Record):
    """A job, without its result."""

    id: Annotated[str, doc("The job's id. A fit is referred to by the id of its job.")]
    kind: Annotated[str, doc("The kind of job, such as `fit`.")]
    status: Annotated[
        str,
        doc("Where the job stands. It ends as `succeeded`, `failed` or `cancelled`."),
        Meta(extra_json_schema={"enum": list(STATUSES)}),
    ]
    progress: Progress
    error: Annotated[Problem | None, doc("Why the job failed, or null if it has not.")]
    created_at: Annotated[Moment, doc("When the job was accepted.")]
    started_at: Annotated[Moment | None, doc("When a worker first took the job.")]
    finished_at: Annotated[Moment | None, doc("When the job ended.")]
    downloads: Annotated[Mapping[str, str], doc("The address of each file that the job made, by the file's name.")]


class MoreItems(Record):
    """Where the rest of a result's `items` are."""

    total: Annotated[int, doc("How many items the result has in all.")]
    next: Annotated[str, doc("The address of the page that follows those in the result.")]


class _WithItems(JobSummary, kw_only=True):
    more_items: Annotated[
        MoreItems | UnsetType, doc("Present if the result has over 5,000 items. Its `items` are then the first 1,000.")
    ] = UNSET


class Job(_WithItems):
    """A job of any kind, with its result."""

    result: Annotated[
        Mapping[str, Any] | None, doc("The result, or null until the job succeeds. The kind's POST gives its schema.")
    ]


def job_schema(kind: Kind[Any]) -> Json:
    """The schema of a job with that kind's result."""
    result: Any = kind.result | None
    return schema_of(_job_of(f"{kind.name.title()}Job", result))


@cache
def _job_of(name: str, result: Any) -> type[Struct]:
    """Cached, since two classes of one name would be two components."""
    field = Annotated[result, doc("The result, or null until the job succeeds.")]
    return defstruct(name, [("result", field)], bases=(_WithItems,))


class Profile(Record):
    """One person's classification."""

    person: Annotated[str, doc("The person's id, as it was sent.")]
    mastery: Annotated[Mapping[str, float], doc("The probability that the person is at each attribute's top level.")]
    profile: Annotated[
        str,
        doc("The call on each attribute, in order: its level (of two, `1` is a master), or `?` if it had no answer."),
    ]
    map_profile: Annotated[str | None, doc("The most probable whole profile. Null under approximate inference.")]
    map_probability: Annotated[float | None, doc("The probability of `map_profile`.")]
    mle_profile: Annotated[str | None, doc("The profile under which the person's answers are most likely.")]
    answered: Annotated[Mapping[str, int], doc("How many of the items that measure each attribute were answered.")]
    undetermined: Annotated[tuple[str, ...], doc("The attributes whose calls the answers cannot settle.")]
    no_answers: Annotated[bool, doc("Whether the person answered nothing. `mastery` is then the population's.")]
    person_fit: Annotated[
        float | UnsetType | None,
        doc("The chance of answers as unlikely as these. Null with none, and absent if approximate."),
    ] = UNSET
    misfit: Annotated[bool | UnsetType, doc("Whether `person_fit` is under 0.01.")] = UNSET
    level: Annotated[
        Mapping[str, str | None] | UnsetType, doc("With levels, the name of each call. Null if it had no answer.")
    ] = UNSET
    level_probabilities: Annotated[
        Mapping[str, tuple[float, ...]] | UnsetType, doc("With levels, the probability of each, from the lowest up.")
    ] = UNSET
    occasion: Annotated[str | UnsetType, doc("With occasions, this row's. A person has a row for each.")] = UNSET
