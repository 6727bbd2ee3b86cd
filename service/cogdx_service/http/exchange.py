"""What is done at the start and the end of every request."""

import logging
import re
import secrets
import time

from cogdx.common.types import Json
from cogdx_service.common import logs

SILENCE_SECONDS = 60
"""A client that neither sends nor reads for this long is dropped, so that it cannot hold a thread."""

_REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


class Exchange:
    def __init__(self, environ: Json) -> None:
        given = environ.get("HTTP_X_REQUEST_ID", "")
        self.id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        if connection := environ.get("gunicorn.socket"):
            connection.settimeout(SILENCE_SECONDS)
        self._environ, self._started = environ, time.perf_counter()
        logs.context.set({"request_id": self.id})

    def end(self, rule: str | None, id: str | None, status: int) -> dict[str, str]:
        """Log it, and give the headers of every reply. The rule stands for the path, which may hold a person's id."""
        logs.event(
            "request",
            logging.INFO if self._environ["PATH_INFO"].startswith("/v1/") else logging.DEBUG,
            method=self._environ["REQUEST_METHOD"],
            route=rule,
            id=id,
            status=status,
            seconds=round(time.perf_counter() - self._started, 4),
        )
        return {"X-Request-Id": self.id, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
