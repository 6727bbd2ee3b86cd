"""gunicorn's threaded worker, with the time limits on clients that it lacks, and with errors as problem JSON."""

import errno
import math
import socket
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from gunicorn.http.errors import LimitRequestHeaders, LimitRequestLine, ParseException
from gunicorn.workers.gthread import ThreadWorker

from cogdx_service.common import logs
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import Problem, problem_of
from cogdx_service.http import exchange

STALL_SECONDS = 8
"""The time that a client has for its headers, and for each pause in its body."""
SEND_SECONDS = 60
"""The time that a client has to take each 64 kB of a reply."""


class ClientSocket(socket.socket):
    """A connection on which a client that is too slow, or has failed, reads as one that has hung up."""

    deadline = math.inf
    is_dropped = False

    def allow(self, seconds: float) -> None:
        """Limit the time of all further reading."""
        self.deadline = time.monotonic() + seconds

    def recv(self, size: int, flags: int = 0) -> bytes:
        if not self.is_dropped and (left := self.deadline - time.monotonic()) > 0:
            with suppress(OSError):
                self.settimeout(min(left, STALL_SECONDS))
                return super().recv(size, flags)
        self.is_dropped = True
        return b""

    def sendall(self, data: Any, flags: int = 0) -> None:
        # A socket's timeout is for the whole of a `sendall`, which would cut off a large reply to a slow client.
        self.settimeout(SEND_SECONDS)
        try:
            for start in range(0, len(data), 2**16):
                super().sendall(data[start : start + 2**16], flags)
        except TimeoutError:
            raise BrokenPipeError(errno.EPIPE, "The client has stopped reading") from None


class Worker(ThreadWorker):
    def handle(self, conn: Any) -> bool:
        """Serve a connection's next request, in a thread of the pool. Returns whether to keep the connection."""
        if not isinstance(conn.sock, ClientSocket):
            conn.sock = ClientSocket(fileno=conn.sock.detach())
            # Or else a client that sends nothing at all is kept as long as an idle one.
            conn.init()
        conn.sock.allow(STALL_SECONDS)
        if super().handle(conn) and not conn.sock.is_dropped:
            return True
        # gunicorn waits for the client to close, so that no reset destroys the reply, but in its main thread, where
        # that holds up every other client. So the waiting is done here.
        with suppress(OSError):
            conn.sock.shutdown(socket.SHUT_WR)
            conn.sock.allow(1)
            while conn.sock.recv(2**16):
                pass
        return False

    def handle_request(self, req: Any, conn: Any) -> bool:
        """Call the application, once the headers have come. A body that it reads may take any time in all."""
        conn.sock.allow(math.inf)
        keep = super().handle_request(req, conn)
        # Discard what is left of a refused body, since most clients read no reply before they have sent it all.
        conn.sock.allow(STALL_SECONDS)
        try:
            while req.body.read(2**16):
                pass
        except (OSError, ParseException):
            return False
        return keep

    def handle_error(self, req: Any, client: socket.socket, addr: object, exc: Exception) -> None:
        """Answer a request that never reached the application. gunicorn's own message may quote a key."""
        headers = exchange.common_headers(exchange.identify())
        if isinstance(exc, LimitRequestLine):
            detail = f"An address may have about {self.cfg.limit_request_line:,} bytes. Shorten it."
            problem = Problem("address-too-long", detail)
        elif isinstance(exc, LimitRequestHeaders):
            most, size = self.cfg.limit_request_fields, self.cfg.limit_request_field_size
            problem = Problem("headers-too-large", f"Send at most {most} headers, of up to {size:,} bytes each.")
        elif isinstance(exc, ParseException):
            problem = Problem("bad-request", f"The request is not valid HTTP ({type(exc).__name__}). Correct it.")
        else:
            problem = problem_of(exc)
        logs.event("request", status=problem.status)
        body = encode(problem.to_dict())
        headers |= {"Content-Type": "application/problem+json", "Content-Length": str(len(body)), "Connection": "close"}
        lines = [f"HTTP/1.1 {problem.status} {HTTPStatus(problem.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        with suppress(OSError):
            client.sendall("\r\n".join(lines).encode() + b"\r\n\r\n" + body)
