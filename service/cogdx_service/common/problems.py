"""Every error that a client can see, as RFC 9457 problem JSON."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx_service.common.logs import log

TYPES = {
    "bad-request": (400, "The request is malformed"),
    "unauthorized": (401, "A valid key is needed"),
    "forbidden": (403, "Not allowed"),
    "not-found": (404, "Not found"),
    "method-not-allowed": (405, "Method not allowed"),
    "conflict": (409, "Not possible in the present state"),
    "body-too-large": (413, "The body is too large"),
    "address-too-long": (414, "The address is too long"),
    "unsupported-media-type": (415, "Unsupported content type"),
    "invalid-input": (422, "The input is wrong"),
    "limit-exceeded": (422, "The request is past a limit"),
    "too-many-requests": (429, "Too many requests"),
    "queue-full": (429, "Too many unfinished jobs"),
    "headers-too-large": (431, "The headers are too large"),
    "internal-error": (500, "Unexpected error"),
    "worker-lost": (500, "The job's workers died"),
    "unavailable": (503, "The service is unavailable"),
    "storage-full": (507, "The disk is full"),
}

DATABASE_AWAY = (OperationalError, sqlite3.OperationalError, InterfaceError, PoolTimeout)
"""What the database raises when trying again later may work."""


class Problem(Exception):
    """An error for the client. `type` is a key of TYPES, and `detail` names the cause and the remedy."""

    def __init__(self, type: str, detail: str, field: str | None = None, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.type, self.detail, self.field, self.headers = type, detail, field, headers or {}
        self.status, self.title = TYPES[type]

    def to_dict(self) -> Json:
        document = {"type": f"urn:cogdx:{self.type}", "title": self.title, "status": self.status, "detail": self.detail}
        return {**document, "field": self.field} if self.field else document


def not_found(thing: str, id: str) -> Problem:
    """The same answer for what never existed, is gone, or is another tenant's."""
    return Problem("not-found", f"There is no {thing} {id!r}. Check the id; it may have been deleted, or have expired.")


def is_disk_full(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    # SQLite reports a write-ahead index that cannot grow as an I/O error.
    return code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "53100")


def problem_of(error: Exception) -> Problem:
    """What to tell the client. Whatever the operator must look into is logged."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, InputError):
        return Problem(error.type, error.detail, error.field)
    if is_disk_full(error):
        log.error("The database's disk is full")
        return Problem("storage-full", "The database's disk is full, so this was not stored. Free space and resend.")
    if isinstance(error, DATABASE_AWAY):
        log.error("The database is away: %s", reason(error))
        return Problem("unavailable", "The database is not answering. Try again soon.", headers={"Retry-After": "2"})
    log.error("Unexpected error", exc_info=error)
    if isinstance(error, MemoryError):
        return Problem("limit-exceeded", "The machine ran out of memory. Use fewer attributes, items or persons.")
    return Problem("internal-error", f"An unexpected {type(error).__name__} occurred. The service's log has its place.")


@contextmanager
def logged_if_it_fails(work: str) -> Iterator[None]:
    """For work that is tried again later, and whose thread must outlive any failure."""
    try:
        yield
    except DATABASE_AWAY as error:
        log.warning("The database is away: %s", reason(error))
    except Exception:
        log.exception("%s failed", work)


def reason(error: Exception) -> str:
    """The driver's own first line, without the statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
