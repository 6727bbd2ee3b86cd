"""`Prefer: wait=N` (RFC 7240), by which a client has a reply held until its job ends."""

import re
import selectors
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flask import request

from cogdx_service.common.settings import settings
from cogdx_service.common.slots import Slots
from cogdx_service.store import jobs

LONGEST_PAUSE = 0.5


class _Poller:
    """Asks about the jobs of all this process's waiting clients in one query, in a thread that runs while any wait."""

    def __init__(self) -> None:
        self._waiters: dict[threading.Event, str] = {}
        self._lock, self._has_newcomer = threading.Lock(), threading.Event()
        self._is_running, self._joined_at = False, 0.0

    @contextmanager
    def watching(self, id: str) -> Iterator[threading.Event]:
        """Gives an event that is set when the job is final or gone, or the database is away."""
        ended = threading.Event()
        with self._lock:
            self._waiters[ended], self._joined_at = id, time.monotonic()
            self._has_newcomer.set()
            if not self._is_running:
                threading.Thread(target=self._poll, daemon=True).start()
                self._is_running = True
        try:
            yield ended
        finally:
            with self._lock:
                del self._waiters[ended]

    def _poll(self) -> None:
        while True:
            time.sleep(0.005)
            with self._lock:
                self._has_newcomer.clear()
                if not (waiters := dict(self._waiters)):
                    self._is_running = False
                    return
            unfinished: set[str] = set()
            # After a failure every waiter goes on to read its job, and so meets and reports the failure itself.
            with suppress(Exception):
                unfinished = jobs.unfinished(set(waiters.values()))
            for ended, id in waiters.items():
                if id not in unfinished:
                    ended.set()
            # Polling adds about a tenth to the shortest wait, and costs little once all are long.
            self._has_newcomer.wait(min((time.monotonic() - self._joined_at) / 10, LONGEST_PAUSE))


_slots, _poller = Slots(400), _Poller()


def wait_if_asked(tenant: str, id: str) -> bool:
    """Wait for the job as long as the client asks, if its tenant has a slot. Returns whether the client asked."""
    asked = re.search(r'\bwait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', request.headers.get("Prefer", ""), re.IGNORECASE)
    if asked and _slots.take(tenant):
        try:
            _wait(tenant, id, min(float(asked[1]), settings().max_wait_seconds))
        finally:
            _slots.release(tenant)
    return asked is not None


def _wait(tenant: str, id: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    if jobs.get(tenant, id, with_result=False).status in jobs.UNFINISHED:
        with _poller.watching(id) as ended:
            while (left := deadline - time.monotonic()) > 0 and not _has_hung_up():
                if ended.wait(min(left, LONGEST_PAUSE)):
                    return


def _has_hung_up() -> bool:
    """Whether the client has closed its connection, which makes the socket readable with nothing to read."""
    if (client := request.environ.get("gunicorn.socket")) is None:
        return False
    with selectors.PollSelector() as selector:
        selector.register(client, selectors.EVENT_READ)
        return bool(selector.select(0)) and not client.recv(1, socket.MSG_PEEK)
