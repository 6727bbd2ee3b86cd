"""The id of a request, its line in the log, its count, and the headers that every reply has."""

import logging
import re
import secrets
import time

from flask import Response, g, request

from cogdx_service.common import logs
from cogdx_service.queue import request_tallies

_REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


def identify(given: str = "") -> str:
    """Choose a request's id, which is the client's own if that is well formed, and put it in the log's lines."""
    id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
    logs.context.set({"request_id": id})
    return id


def common_headers(request_id: str) -> dict[str, str]:
    return {"X-Request-Id": request_id, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


def begin() -> None:
    g.request_id, g.started = identify(request.headers.get("X-Request-Id", "")), time.perf_counter()


def end(response: Response) -> Response:
    # The rule, and not the path, which may hold a person's id.
    route = request.url_rule.rule if request.url_rule else None
    seconds = time.perf_counter() - g.started
    request_tallies.count(request.method, route, response.status_code, seconds)
    logs.event(
        "request",
        logging.INFO if request.path.startswith("/v1/") else logging.DEBUG,
        method=request.method,
        route=route,
        id=(request.view_args or {}).get("id"),
        status=response.status_code,
        seconds=round(seconds, 4),
    )
    for name, value in common_headers(g.request_id).items():
        response.headers.setdefault(name, value)
    return response
