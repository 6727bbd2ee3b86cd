"""Addresses that are told of finished jobs and held calibrations."""

import msgspec
from flask import Response, url_for
from flask_smorest import Blueprint
from marshmallow import RAISE, Schema, fields, validate
from sqlalchemy import Row

from cogdx.common.types import Json
from cogdx.io.result_fields import integer, many, text
from cogdx.io.schemas import Strict, about, choice
from cogdx_service.common.encoding import timestamp
from cogdx_service.common.settings import settings
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.store import database
from cogdx_service.webhooks import endpoints, sending
from cogdx_service.webhooks.outbox import EVENTS

blueprint = Blueprint("Webhooks", __name__, url_prefix="/v1/webhooks", description="Have events sent to an address.")


class WebhookRequestSchema(Strict):
    url = fields.String(
        required=True,
        validate=validate.Length(max=2000),
        metadata=about("The public address to which events are sent."),
    )
    events = fields.List(
        choice(EVENTS, "A type of event."),
        validate=validate.Length(min=1),
        metadata=about("The events to send. The default is all."),
    )


class WebhookSchema(Schema):
    id = text("The webhook's id.")
    url = text("The address to which events are sent.")
    events = many(fields.String(), "The types of event that are sent.")
    created_at = shapes.moment("When the webhook was made.")
    disabled_at = shapes.moment("When the receiver answered 410, after which nothing is sent.", allow_none=True)


class NewWebhookSchema(WebhookSchema):
    secret = text("The key of the signatures. It is shown only now.")


class WebhookListSchema(Schema):
    webhooks = many(WebhookSchema, "The webhooks, oldest first.")


class DeliverySchema(Schema):
    id = text("The event's `webhook-id` header, which is the same in every attempt.")
    status = choice(("pending", "delivered", "failed"), "`failed` means that no retry is left.", required=True)
    attempts = integer("How many times it has been sent so far.")
    error = text("Why the last attempt failed.", null=True)
    next_attempt_at = shapes.moment("When it will next be sent, while it is pending.", allow_none=True)
    event = fields.Dict(required=True, metadata=about("The body that is sent."))


class DeliveryListSchema(Schema):
    deliveries = many(DeliverySchema, "The events, newest first.")
    next = shapes.next_page()


def _show(row: Row) -> Json:
    times = {"created_at": timestamp(row.created_at), "disabled_at": timestamp(row.disabled_at)}
    return {"id": row.id, "url": row.url, "events": row.events, **times}


@blueprint.route("", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(WebhookRequestSchema), parameters=[idempotency.HEADER])
@blueprint.response(201, NewWebhookSchema, headers=shapes.LOCATION)
def create_webhook() -> Response:
    """Have events sent to an address, signed as Standard Webhooks"""
    tenant, id, claim = access.tenant(), database.new_id(), idempotency.claim()
    body = bodies.load(WebhookRequestSchema)
    sending.check_url(body["url"], settings().private_networks)
    with database.write() as connection:
        if not (earlier := claim.take(connection, id)):
            endpoints.create(connection, tenant, id, body["url"], body.get("events", EVENTS))
    row = endpoints.get(tenant, earlier or id)
    return replies.json({**_show(row), "secret": row.secret}, 201, {"Location": url_for(".get_webhook", id=row.id)})


@blueprint.route("")
@blueprint.response(200, WebhookListSchema)
def list_webhooks() -> Response:
    """List webhooks"""
    return replies.json({"webhooks": list(map(_show, endpoints.of_tenant(access.tenant())))})


@blueprint.route("/<id:id>")
@blueprint.response(200, WebhookSchema)
def get_webhook(id: str) -> Response:
    """Read a webhook"""
    return replies.json(_show(endpoints.get(access.tenant(), id)))


@blueprint.route("/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_webhook(id: str) -> Response:
    """Delete a webhook, with the events that it has not yet taken"""
    endpoints.remove(access.tenant(), id)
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
    return replies.listing("deliveries", endpoints.deliveries(access.tenant(), id), _delivery, query)
