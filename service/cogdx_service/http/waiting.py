"""`Prefer: wait=N` (RFC 7240), by which a client has a reply held until its job ends."""

import re
import selectors
import socket
import time

from flask import request

from cogdx_service.common.settings import settings
from cogdx_service.common.slots import Slots
from cogdx_service.store import jobs

_slots = Slots(400)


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
    start = time.monotonic()
    while (waited := time.monotonic() - start) < seconds and jobs.is_unfinished(tenant, id) and not _has_hung_up():
        # Polling adds at most about a tenth to the wait, and costs little once the wait is long.
        time.sleep(min(max(waited / 10, 0.005), 0.5, seconds - waited))


def _has_hung_up() -> bool:
    """Whether the client has closed its connection, which makes the socket readable with nothing to read."""
    if (client := request.environ.get("gunicorn.socket")) is None:
        return False
    with selectors.PollSelector() as selector:
        selector.register(client, selectors.EVENT_READ)
        return bool(selector.select(0)) and not client.recv(1, socket.MSG_PEEK)
