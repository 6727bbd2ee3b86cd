"""The API under gunicorn."""

import resource
import socket
import sys
from contextlib import suppress

from flask import Flask
from gunicorn import glogging
from gunicorn.app.base import BaseApplication

from cogdx_service.common.settings import settings
from cogdx_service.http.connections import Worker
from cogdx_service.queue import request_tallies

THREADS = 2000
"""The most in one API process. They start as they are needed, so a slow client takes nothing that others lack."""
STOP_SECONDS = 5
"""How long requests that are under way may take once the service is told to stop."""


class Logger(glogging.Logger):
    """Sends gunicorn's warnings to the service's own log."""

    def setup(self, cfg: object) -> None:
        self.error_log.propagate = True


class Server(BaseApplication):
    def __init__(self, app: Flask, listener: socket.socket) -> None:
        self._app, self._descriptor = app, listener.detach()
        super().__init__()

    def load_config(self) -> None:
        # gunicorn dies if it runs out of files, of which a process often has only 1,024 until it asks for more.
        connections = min(2 * THREADS, _raise_file_limit(2 * THREADS + 1000) * 4 // 5)
        options = {
            "bind": f"fd://{self._descriptor}",
            "workers": settings().api_processes,
            "worker_class": Worker,
            "threads": connections // 2,
            "worker_connections": connections,
            "keepalive": 75,
            # So that every reply goes through `ClientSocket.sendall`.
            "sendfile": False,
            "timeout": 120,
            "graceful_timeout": STOP_SECONDS,
            "control_socket_disable": True,
            "logger_class": Logger,
            "post_worker_init": lambda worker: request_tallies.start_saving(),
            "worker_exit": lambda arbiter, worker: request_tallies.save_now(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        # A short request gives up the interpreter dozens of times, and beside a long one waits this long each time.
        sys.setswitchinterval(0.001)
        return self._app


def _raise_file_limit(wanted: int) -> int:
    """Allow this process that many open files, if the system lets it. Returns how many it may have."""
    soft, hard = (sys.maxsize if n == resource.RLIM_INFINITY else n for n in resource.getrlimit(resource.RLIMIT_NOFILE))
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(wanted, hard)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
