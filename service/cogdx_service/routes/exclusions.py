"""The answers that an assessment's runs leave out."""

from flask import Response
from flask_smorest import Blueprint
from marshmallow import Schema, fields
from sqlalchemy import Row, delete, insert, select

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.result_fields import many, text
from cogdx.io.schemas import Strict, about
from cogdx_service.assessments import assessments, times
from cogdx_service.common.encoding import timestamp
from cogdx_service.common.problems import not_found
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.store import database
from cogdx_service.store.assessment_tables import exclusions

blueprint = Blueprint(
    "Exclusions", __name__, url_prefix="/v1/assessments/<name>", description="Keep faulty answers out of later runs."
)


class ExclusionRequestSchema(Strict):
    item = fields.String(required=True)
    start = fields.String(
        data_key="from", allow_none=True, metadata=about("An ISO 8601 time or date. Open by default.")
    )
    end = fields.String(data_key="to", allow_none=True, metadata=about("Likewise. A date counts in full."))


class ExclusionSchema(Schema):
    id = text("By which it is deleted.")
    item = text("Its name.")
    start = shapes.moment("Answers from this time on are left out.", data_key="from", allow_none=True)
    end = shapes.moment("Answers from this time on are not.", data_key="to", allow_none=True)


class ExclusionListSchema(Schema):
    exclusions = many(ExclusionSchema, "The oldest first.")


def _exclusion(row: Row) -> Json:
    return {"id": row.id, "item": row.item, "from": timestamp(row.starts_at), "to": timestamp(row.ends_at)}


@blueprint.route("/exclusions", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(ExclusionRequestSchema, (), {"item": "i1", "from": "2026-03-02"}))
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.response(201, ExclusionSchema)
def create_exclusion(name: str) -> Response:
    """Leave an item's answers in a range of time out of later runs

    The answers stay stored. A time with no offset is in the schedule's time zone.
    """
    tenant, id, claim = access.tenant(), database.new_id(), idempotency.claim()
    test, body = assessments.serving(tenant, name), bodies.load(ExclusionRequestSchema)
    if body["item"] not in test.top_scores:
        raise InputError(f"The assessment has no item {body['item']!r:.80}. Correct the name.", "item")
    start = None if body.get("start") is None else times.parse(body["start"], test.zone, "from")
    end = None if body.get("end") is None else times.parse(body["end"], test.zone, "to", end_of_day=True)
    if start is not None and end is not None and end <= start:
        raise InputError("`to` must come after `from`. Correct one of them.", "to")
    with database.write() as connection:
        if not (earlier := claim.take(connection, id)):
            owner = assessments.lock(connection, tenant, name).id
            assessments.revise(connection, owner)
            values = {"id": id, "assessment_id": owner, "item": body["item"], "starts_at": start, "ends_at": end}
            connection.execute(insert(exclusions).values(values))
        row = connection.execute(select(exclusions).filter_by(id=earlier or id)).first()
    if row is None:
        raise not_found("exclusion", earlier or id)
    return replies.json(_exclusion(row), 201)


@blueprint.route("/exclusions")
@blueprint.response(200, ExclusionListSchema)
def list_exclusions(name: str) -> Response:
    """List exclusions"""
    query = select(exclusions).filter_by(assessment_id=assessments.get(access.tenant(), name).id)
    with database.read() as connection:
        return replies.json({"exclusions": list(map(_exclusion, connection.execute(query.order_by(exclusions.c.id))))})


@blueprint.route("/exclusions/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_exclusion(name: str, id: str) -> Response:
    """Delete an exclusion, so that later runs use those answers again"""
    with database.write() as connection:
        owner = assessments.lock(connection, access.tenant(), name).id
        if not connection.execute(delete(exclusions).filter_by(assessment_id=owner, id=id)).rowcount:
            raise not_found("exclusion", id)
        assessments.revise(connection, owner)
    return replies.nothing()
