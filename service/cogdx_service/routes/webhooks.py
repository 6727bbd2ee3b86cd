"""Addresses that are told of finished jobs and held calibrations."""

import msgspec
from flask import Response, url_for
from flask_smorest import Blueprint
from marshmallow import RAISE, Schema, fields, validate
from sqlalchemy import Connection, Row, delete, func, insert, select

from cogdx.common.errors import LimitError
from cogdx.common.types import Json
from cogdx.io.result_fields import integer, many, text
from cogdx.io.schemas import Strict, about, choice
from cogdx_service.common.encoding import timestamp
from cogdx_service.common.problems import not_found
from cogdx_service.common.settings import settings
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.store import database
from cogdx_service.store.tables import outbox, webhooks
from cogdx_service.webhooks import sending
from cogdx_service.webhooks.outbox import EVENTS

blueprint = Blueprint("Webhooks", __name__, url_prefix="/v1/webhooks", description="Be told, in place of polling.")

MOST = 20
"""Of one tenant."""


class WebhookRequestSchema(Strict):
    url = fields.String(required=True, validate=validate.Length(max=2000), metadata=about("A public address."))
    events = fields.List(
        choice(EVENTS, "An event."), validate=validate.Length(min=1), metadata=about("All by default.")
    )


class WebhookSchema(Schema):
    id = text("By which it is read or deleted.")
    url = text("Where events are sent.")
    events = many(fields.String(), "Those that it is sent.")
    created_at = shapes.moment("When it was made.")


class NewWebhookSchema(WebhookSchema):
    secret = text("The key of the signatures. It is shown only now.")


class WebhookListSchema(Schema):
    webhooks = many(WebhookSchema, "The oldest first.")


class DeliverySchema(Schema):
    id = text("Its `webhook-id`, the same in every attempt.")
    status = choice(("pending", "delivered", "failed"), "It has failed once the retries are used up.", required=True)
    attempts = integer("So far.")
    error = text("Of the last attempt.", null=True)
    next_attempt_at = shapes.moment("While it is pending.", allow_none=True)
    event = fields.Dict(required=True, metadata=about("The body that is sent."))


class DeliveryListSchema(Schema):
    deliveries = many(DeliverySchema, "The newest first.")
    next = shapes.next_page()


def _show(row: Row) -> Json:
    return {"id": row.id, "url": row.url, "events": row.events, "created_at": timestamp(row.created_at)}


def _get(connection: Connection, id: str) -> Row:
    if row := connection.execute(select(webhooks).filter_by(tenant=access.tenant(), id=id)).first():
        return row
    raise not_found("webhook", id)


@blueprint.route("", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(WebhookRequestSchema), parameters=[idempotency.HEADER])
@blueprint.response(201, NewWebhookSchema, headers=shapes.LOCATION)
def create_webhook() -> Response:
    """Have events sent to an address, signed as Standard Webhooks"""
    tenant, id, claim = access.tenant(), database.new_id(), idempotency.claim()
    body = bodies.load(WebhookRequestSchema)
    sending.check_url(body["url"], settings().private_networks)
    values = {"id": id, "tenant": tenant, "url": body["url"], "events": sorted(set(body.get("events", EVENTS)))}
    with database.write() as connection:
        if not (earlier := claim.take(connection, id)):
            if connection.execute(select(func.count()).where(webhooks.c.tenant == tenant)).scalar_one() >= MOST:
                raise LimitError(f"There are {MOST} webhooks, which is the limit. Delete one.")
            connection.execute(
                insert(webhooks).values(**values, secret=sending.new_secret(), created_at=database.now())
            )
        row = _get(connection, earlier or id)
    return replies.json({**_show(row), "secret": row.secret}, 201, {"Location": url_for(".get_webhook", id=row.id)})


@blueprint.route("")
@blueprint.response(200, WebhookListSchema)
def list_webhooks() -> Response:
    """List webhooks"""
    query = select(webhooks).filter_by(tenant=access.tenant()).order_by(webhooks.c.id)
    with database.read() as connection:
        return replies.json({"webhooks": list(map(_show, connection.execute(query)))})


@blueprint.route("/<id:id>")
@blueprint.response(200, WebhookSchema)
def get_webhook(id: str) -> Response:
    """Read a webhook"""
    with database.read() as connection:
        return replies.json(_show(_get(connection, id)))


@blueprint.route("/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_webhook(id: str) -> Response:
    """Delete a webhook, with the events that it has not yet taken"""
    with database.write() as connection:
        connection.execute(delete(webhooks).filter_by(id=_get(connection, id).id))
    return replies.nothing()


def _delivery(row: Row) -> Json:
    return {
        "id": row.id,
        "status": "delivered" if row.delivered_at else "pending" if row.due_at else "failed",
        "attempts": row.attempts,
        "error": row.error,
        "next_attempt_at": timestamp(row.due_at),
        "event": msgspec.Raw(row.body),
    }


@blueprint.route("/<id:id>/deliveries")
@blueprint.arguments(shapes.ListQuery, location="query", unknown=RAISE)
@blueprint.response(200, DeliveryListSchema)
def list_deliveries(query: Json, id: str) -> Response:
    """List a webhook's events, and how their delivery went"""
    with database.read() as connection:
        _get(connection, id)
    return replies.listing("deliveries", select(outbox).filter_by(webhook_id=id), _delivery, query)
