"""The answers that an assessment's runs leave out."""

from functools import partial
from typing import Annotated

import msgspec
from flask import Response
from flask_smorest import Blueprint
from marshmallow import fields

from cogdx.common.errors import InputError
from cogdx.common.records import Record, doc
from cogdx.io.request_fields import Strict, about
from cogdx_service.assessments import assessments, exclusions, iso_times, state
from cogdx_service.common.encoding import Moment, timestamp
from cogdx_service.http import access, bodies, idempotency, replies, shapes

blueprint = Blueprint(
    "Exclusions", __name__, url_prefix="/v1/assessments/<name>", description="Keep faulty answers from counting."
)


class ExclusionRequestSchema(Strict):
    item = fields.String(required=True, metadata=about("The name of the item whose answers are left out."))
    start = fields.String(
        data_key="from", allow_none=True, metadata=about("The range's start, in ISO 8601. It is open by default.")
    )
    end = fields.String(
        data_key="to",
        allow_none=True,
        metadata=about("The range's end, which is open by default. A date counts in full."),
    )


class Exclusion(Record):
    """An item and a range of time, whose answers runs leave out."""

    id: Annotated[str, doc("The id by which the exclusion is deleted.")]
    item: Annotated[str, doc("The item's name.")]
    start: Annotated[Moment | None, doc("Answers from this time on are left out.")] = msgspec.field(name="from")
    end: Annotated[Moment | None, doc("Answers from this time on are used again.")] = msgspec.field(name="to")


class ExclusionList(Record):
    """An assessment's exclusions."""

    exclusions: Annotated[tuple[Exclusion, ...], doc("The exclusions, the oldest first.")]


def _show(row: exclusions.Exclusion) -> Exclusion:
    return Exclusion(row.id, row.item, timestamp(row.starts_at), timestamp(row.ends_at))


@blueprint.route("/exclusions", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(ExclusionRequestSchema, (), {"item": "i1", "from": "2026-03-02"}))
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.response(201, shapes.schema_of(Exclusion))
def create_exclusion(name: str) -> Response:
    """Leave an item's answers in a range of time out of scores and later runs

    The answers stay stored. A time with no offset is in the schedule's time zone.
    """
    tenant, claim = access.tenant(), idempotency.claim()
    test, body = state.current(tenant, name), bodies.load(ExclusionRequestSchema)
    if body["item"] not in test.top_scores:
        raise InputError(f"The assessment has no item {body['item']!r:.80}. Correct the name.", "item")
    start = None if body.get("start") is None else iso_times.parse(body["start"], test.zone, "from")
    end = None if body.get("end") is None else iso_times.parse(body["end"], test.zone, "to", end_of_day=True)
    if start is not None and end is not None and end <= start:
        raise InputError("`to` must come after `from`. Correct one of them.", "to")
    add = partial(exclusions.add, tenant=tenant, name=name, item=body["item"], starts_at=start, ends_at=end)
    return replies.json(_show(claim.once(add, exclusions.get)), 201)


@blueprint.route("/exclusions")
@blueprint.response(200, shapes.schema_of(ExclusionList))
def list_exclusions(name: str) -> Response:
    """List exclusions"""
    return replies.json(ExclusionList(tuple(map(_show, exclusions.of(assessments.get(access.tenant(), name))))))


@blueprint.route("/exclusions/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_exclusion(name: str, id: str) -> Response:
    """Delete an exclusion, so that those answers count again"""
    exclusions.remove(access.tenant(), name, id)
    return replies.nothing()
