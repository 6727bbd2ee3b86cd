"""Who is calling, and whether they may. A route needs a full key unless it says otherwise."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from flask import Response, after_this_request, current_app, g, request

from cogdx_service.common import logs
from cogdx_service.common.problems import Problem
from cogdx_service.common.settings import is_loopback, settings
from cogdx_service.common.slots import Slots
from cogdx_service.http import rate
from cogdx_service.store import database, keys

View = TypeVar("View", bound=Callable[..., Any])

KEYLESS_TENANT = "default"
KEYS_WAIT_SECONDS = 5
"""How long a request waits for another to read the keys. It has no slot yet, so nothing else limits how many wait."""

_under_way = Slots(1600)
"""Requests of known callers. There are fewer slots than threads, so that health checks always find a thread."""


class Caller(NamedTuple):
    tenant: str
    scope: str | None
    """None while the service has no keys, when everything is allowed."""
    key_id: str | None
    tenant_number: int = 0
    """Tenants are numbered in the order of their first keys, which is the same in every process."""


def allow(*scopes: str) -> Callable[[View], View]:
    """Name the scopes of key that may call a view: "full", "append", "score" or "metrics". It goes below `route`."""

    def mark(view: View) -> View:
        view.scopes = scopes  # type: ignore[attr-defined]
        return view

    return mark


public = allow()
"""For a view that needs no key, and no database to admit its caller."""


def scopes_of(view: Callable[..., Any]) -> Sequence[str]:
    return getattr(view, "scopes", ("full",))


def tenant() -> str:
    return g.tenant


class _Keyring:
    """The keys, read again when they may have changed, so that a request costs no query."""

    def __init__(self) -> None:
        self._read_at, self._reading = -keys.STALE_SECONDS, threading.Semaphore()
        self._callers: dict[str, Caller] | None = None

    def callers(self) -> dict[str, Caller] | None:
        """The valid keys' holders by digest, or None if no key was ever made. Revoking all does not open it."""
        asked_at = time.monotonic()
        # One thread reads for all that ask meanwhile, or a burst of requests would queue as many queries.
        if asked_at - self._read_at >= keys.STALE_SECONDS:
            with database.holding(self._reading, KEYS_WAIT_SECONDS):
                if asked_at - self._read_at >= keys.STALE_SECONDS:
                    self._read()
        return self._callers

    def _read(self) -> None:
        started, rows = time.monotonic(), keys.every()
        numbers = {name: n for n, name in enumerate(dict.fromkeys(row.tenant for row in rows))}
        valid = {
            row.digest: Caller(row.tenant, row.scope, row.id, numbers[row.tenant]) for row in rows if not row.revoked_at
        }
        self._callers, self._read_at = valid if rows else None, started


_keyring = _Keyring()


def admit() -> None:
    """Before every request, find its caller, and refuse one who lacks the scope or is past a limit."""
    database.acting_for.set("")
    view = current_app.view_functions.get(request.endpoint or "")
    scopes = scopes_of(view) if view and request.blueprint != "swagger_ui" else ()
    if not scopes:
        if _on_loopback() and _foreign_header():
            keyless_caller()
        return
    enter(keyless_caller() or _bearer(), scopes)


def enter(caller: Caller, scopes: Sequence[str]) -> None:
    """Act for the caller in the rest of this request, unless they lack the scope or are past a limit."""
    logs.note(tenant=caller.tenant, key_id=caller.key_id)
    g.tenant, g.scope = caller.tenant, caller.scope
    require(*scopes)
    rate.spend(caller.tenant_number)
    _hold_slots(caller.tenant)
    database.acting_for.set(caller.tenant)


def _hold_slots(tenant: str) -> None:
    """Count the request as under way until its client has taken the whole reply, or has been dropped."""
    # A body is held in memory, so it takes a further slot for each 2 MB. With the cap, any one body can be admitted.
    slots = 1 + min((request.content_length or 0) // 2**21, 128)
    if not _under_way.take(tenant, slots):
        detail = "This tenant has too many requests, or too many large ones, under way. Wait for some of them to end."
        raise Problem("too-many-requests", detail, headers={"Retry-After": "1"})

    @after_this_request
    def release_when_sent(response: Response) -> Response:
        response.call_on_close(lambda: _under_way.release(tenant, slots))
        return response


@cache
def _on_loopback() -> bool:
    return is_loopback(settings().host)


def may_read() -> bool:
    """Whether the caller may see what the tenant has stored."""
    return not g.scope or g.scope == "full"


def require(*scopes: str) -> None:
    """Refuse a caller whose key has none of these scopes."""
    if g.scope and g.scope not in scopes:
        needed = " or ".join(map(repr, scopes))
        raise Problem("forbidden", f"This key's scope is {g.scope!r}. Use a key whose scope is {needed}.")


def key_holder(digest: str) -> Caller | None:
    """The holder of the key with this digest, unless it is unknown or revoked."""
    return (_keyring.callers() or {}).get(digest)


def _bearer() -> Caller:
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and (caller := key_holder(keys.digest(key.strip()))):
        return caller
    detail = "Send a valid key as `Authorization: Bearer KEY`. The operator makes one with `cogdx keys create`."
    raise Problem("unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})


def keyless_caller() -> Caller | None:
    """Whoever calls a service on loopback that has no keys. It is None where a key is needed."""
    if not _on_loopback() or _keyring.callers() is not None:
        return None
    if header := _foreign_header():
        raise Problem(
            "forbidden",
            f"The {header} header is foreign. With no keys, the service answers only its own machine, and no other "
            "site's pages. Use 127.0.0.1, or make a key with `cogdx keys create`.",
        )
    return Caller(KEYLESS_TENANT, None, None)


def _foreign_header() -> str | None:
    """The header, if any, which shows that a web page made a browser call loopback, directly or by DNS rebinding."""
    if not _is_local(host := request.headers.get("Host", "")):
        return "Host"
    return None if request.headers.get("Origin") in (None, f"http://{host}") else "Origin"


@lru_cache(maxsize=16)
def _is_local(host: str) -> bool:
    try:
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
