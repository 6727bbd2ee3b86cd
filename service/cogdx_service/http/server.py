"""The API under gunicorn."""

import socket
import time
from contextlib import suppress
from typing import Any

from flask import Flask
from gunicorn import glogging
from gunicorn.app.base import BaseApplication

from cogdx_service.common.settings import settings
from cogdx_service.http.replies import THREADS

DRAIN_SECONDS = 10
STOP_SECONDS = 5
"""How long requests that are under way may take once the service is told to stop."""


class Logger(glogging.Logger):
    """Sends gunicorn's warnings to the service's own log."""

    def setup(self, cfg: object) -> None:
        self.error_log.propagate = True

    def warning(self, message: str, *values: object, **_: object) -> None:
        # It would go on to quote the malformed line, which may hold a key.
        self.error_log.warning("Invalid HTTP request" if message.startswith("Invalid request") else message, *values)

    def exception(self, message: str, *_: object, **__: object) -> None:
        # Its argument is the request's path, which may hold a person's id.
        self.error_log.exception(message.replace("%s", "").strip())


def _drain(_: object, request: Any, __: object, response: Any) -> None:
    """Read what is left of a refused body. Most clients read no reply before they have sent it all."""
    if response and response.status_code >= 400:
        deadline = time.monotonic() + DRAIN_SECONDS
        with suppress(OSError):
            response.sock.settimeout(DRAIN_SECONDS)
            while request.body.read(2**16) and time.monotonic() < deadline:
                pass


class Server(BaseApplication):
    def __init__(self, app: Flask, listener: socket.socket) -> None:
        self._app, self._descriptor = app, listener.detach()
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._descriptor}",
            "workers": settings().api_processes,
            "worker_class": "gthread",
            "threads": THREADS,
            "worker_connections": 2000,
            "keepalive": 75,
            "timeout": 120,
            "graceful_timeout": STOP_SECONDS,
            "control_socket_disable": True,
            "post_request": _drain,
            "logger_class": f"{__name__}.Logger",
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app
