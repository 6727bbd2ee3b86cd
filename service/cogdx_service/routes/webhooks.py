"""Addresses that are told of finished jobs, and of calibrations that are held or promoted."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from flask import Response, url_for
from flask_smorest import Blueprint
from marshmallow import fields, validate

from cogdx.common.records import Record, doc
from cogdx.common.types import Json
from cogdx.io.request_fields import Strict, about, choice
from cogdx_service.common.encoding import Moment, timestamp
from cogdx_service.common.settings import settings
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.webhooks import endpoints, sending
from cogdx_service.webhooks.outbox import EVENTS

blueprint = Blueprint("Webhooks", __name__, url_prefix="/v1/webhooks", description="Have events sent to an address.")

_EXAMPLE = {"url": "https://platform.example/hooks/cogdx", "events": ["calibration.held", "calibration.promoted"]}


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


class Webhook(Record):
    """An address that is sent events."""

    id: Annotated[str, doc("The webhook's id.")]
    url: Annotated[str, doc("The address to which events are sent.")]
    events: Annotated[tuple[str, ...], doc("The types of event that are sent.")]
    created_at: Annotated[Moment, doc("When the webhook was made.")]
    disabled_at: Annotated[Moment | None, doc("When the receiver answered 410. Nothing is sent after that.")]


class NewWebhook(Webhook):
    """A webhook that has just been made."""

    secret: Annotated[str, doc("The key with which events are signed. It is shown only now.")]


class WebhookList(Record):
    """A tenant's webhooks."""

    webhooks: Annotated[tuple[Webhook, ...], doc("The webhooks, oldest first.")]


class Delivery(Record):
    """An event, and how sending it has gone."""

    id: Annotated[str, doc("The event's `webhook-id` header, which is the same in every attempt.")]
    status: Annotated[Literal["pending", "delivered", "failed"], doc("It has `failed` once no retry is left.")]
    attempts: Annotated[int, doc("How many times the event has been sent so far.")]
    error: Annotated[str | None, doc("Why the last attempt failed, or null if it did not.")]
    next_attempt_at: Annotated[Moment | None, doc("The earliest time at which a pending event is next sent.")]
    event: Annotated[Mapping[str, Any], doc("The body that is sent.")]


class DeliveryList(Record):
    """A page of a webhook's events."""

    deliveries: Annotated[tuple[Delivery, ...], doc("The events, newest first.")]
    next: shapes.NextPage


def _show(row: endpoints.StoredWebhook) -> Webhook:
    return Webhook(row.id, row.url, row.events, timestamp(row.created_at), timestamp(row.disabled_at))


@blueprint.route("", methods=["POST"])
@blueprint.doc(requestBody=bodies.describe(WebhookRequestSchema, (), _EXAMPLE), parameters=[idempotency.HEADER])
@blueprint.response(201, shapes.schema_of(NewWebhook), headers=shapes.LOCATION)
def create_webhook() -> Response:
    """Have events sent to an address, signed as Standard Webhooks"""
    tenant, claim = access.tenant(), idempotency.claim()
    body = bodies.load(WebhookRequestSchema)
    sending.check_url(body["url"], settings().private_networks)
    row = claim.once(
        lambda connection, id: endpoints.create(connection, tenant, id, body["url"], body.get("events", EVENTS)),
        lambda id: endpoints.get(tenant, id),
    )
    created = NewWebhook(**_show(row).to_dict(), secret=row.secret)
    return replies.json(created, 201, {"Location": url_for(".get_webhook", id=row.id)})


@blueprint.route("")
@blueprint.response(200, shapes.schema_of(WebhookList))
def list_webhooks() -> Response:
    """List webhooks"""
    return replies.json(WebhookList(tuple(map(_show, endpoints.of_tenant(access.tenant())))))


@blueprint.route("/<id:id>")
@blueprint.response(200, shapes.schema_of(Webhook))
def get_webhook(id: str) -> Response:
    """Read a webhook"""
    return replies.json(_show(endpoints.get(access.tenant(), id)))


@blueprint.route("/<id:id>", methods=["DELETE"])
@blueprint.response(204)
def delete_webhook(id: str) -> Response:
    """Delete a webhook, with the events that it has not yet taken"""
    endpoints.remove(access.tenant(), id)
    return replies.nothing()


def _delivery(row: endpoints.StoredEvent) -> Delivery:
    return Delivery(
        id=row.id,
        status="delivered" if row.delivered_at else "pending" if row.due_at else "failed",
        attempts=row.attempts,
        error=row.error,
        next_attempt_at=timestamp(row.due_at),
        event=msgspec.json.decode(row.body),
    )


@blueprint.route("/<id:id>/deliveries")
@blueprint.arguments(shapes.ListQuery, location="query")
@blueprint.response(200, shapes.schema_of(DeliveryList))
def list_deliveries(query: Json, id: str) -> Response:
    """List a webhook's events, and how their delivery went"""
    return replies.listing("deliveries", endpoints.deliveries(access.tenant(), id), _delivery, query)
