"""The id of a request, its line in the log, and the headers that every reply has."""

import logging
import re
import secrets
import time
from wsgiref.types import WSGIEnvironment

from cogdx_service.common import logs

_REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


class Exchange:
    """One request and its reply."""

    def __init__(self, environ: WSGIEnvironment) -> None:
        given = environ.get("HTTP_X_REQUEST_ID", "")
        self.id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        self.headers = {"X-Request-Id": self.id, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
        self._environ, self._started = environ, time.perf_counter()
        logs.context.set({"request_id": self.id})

    def end(self, rule: str | None, id: str | None, status: int) -> dict[str, str]:
        """Log it, and return the reply's headers. The route's rule is logged, as the path may hold a person's id."""
        logs.event(
            "request",
            logging.INFO if self._environ["PATH_INFO"].startswith("/v1/") else logging.DEBUG,
            method=self._environ["REQUEST_METHOD"],
            route=rule,
            id=id,
            status=status,
            seconds=round(time.perf_counter() - self._started, 4),
        )
        return self.headers
