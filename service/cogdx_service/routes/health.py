"""What operators and their machines ask: health, metrics, and the OpenAPI document."""

from functools import cache
from typing import Annotated

from flask import Response, current_app
from flask_smorest import Blueprint
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from cogdx.common.records import Record, doc
from cogdx_service.common.encoding import encode
from cogdx_service.completion import registry
from cogdx_service.http import access, openapi, replies, shapes
from cogdx_service.queue.metrics import Metrics
from cogdx_service.store import database

blueprint = Blueprint("Operations", __name__, description="Health and metrics.")


class Health(Record):
    """The answer of a health check that passes."""

    status: Annotated[str, doc("This is always `ok`.")]


@blueprint.route("/livez")
@blueprint.response(200, shapes.schema_of(Health))
@access.public
def get_liveness() -> Response:
    """Ask whether the process answers"""
    return replies.json(Health("ok"))


@blueprint.route("/healthz")
@blueprint.response(200, shapes.schema_of(Health))
@access.public
def get_readiness() -> Response:
    """Ask whether the service is ready

    It answers 503 while the database is away or read-only. It does not depend on the broker, without which jobs are
    still accepted and persons scored.
    """
    database.check_available()
    return replies.json(Health("ok"))


@blueprint.route("/metrics")
@blueprint.response(200, shapes.TEXT, content_type="text/plain")
@access.allow("metrics")
def get_metrics() -> Response:
    """Read the whole service's metrics, for Prometheus

    They span tenants, so a key needs the scope `metrics`.
    """
    return Response(generate_latest(Metrics(registry.all_kinds())), content_type=CONTENT_TYPE_LATEST)


@blueprint.route("/openapi.json")
@blueprint.response(200, {"type": "object"})
@access.public
def get_openapi() -> Response:
    """Read this document"""
    return Response(_document(), content_type="application/json")


@cache
def _document() -> bytes:
    return encode(openapi.document(current_app))
