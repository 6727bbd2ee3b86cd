"""`Idempotency-Key`. A key is recorded in the transaction that creates the thing, so the two cannot part.

No reply is stored. A repeat is answered from the thing itself, so erasing a person leaves no copy here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import TypeVar

from flask import Response, after_this_request, request
from sqlalchemy import Connection, delete, select

from cogdx.common.errors import InputError
from cogdx_service.common.encoding import encode
from cogdx_service.http import access, bodies
from cogdx_service.store import database
from cogdx_service.store.assessment_tables import idempotency_keys as keys

T = TypeVar("T")

KEEP_DAYS = 7
LONGEST = 255
HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": f"Makes it safe to send the request again: for {KEEP_DAYS} days, a repeat creates nothing more.",
    "schema": {"type": "string", "maxLength": LONGEST},
}


@dataclass(frozen=True)
class Claim:
    """This request's key, if it has one."""

    digest: str = ""
    fingerprint: str = ""

    def once(self, make: Callable[[Connection, str], T], find: Callable[[str], T]) -> T:
        """Call `make` with a transaction and a new id. For a repeat, call `find` with the id of what was made."""
        id = database.new_id()
        with database.write() as connection:
            if not (earlier := self.check(connection, id)):
                return make(connection, id)
        return find(earlier)

    def earlier(self) -> str | None:
        """As `check`, but before any transaction. That spares a repeat the work, and the limits, of a new request."""
        with database.read() as connection:
            return self.check(connection, None)

    def check(self, connection: Connection, made: str | None) -> str | None:
        """The id of what an earlier request with this key made. If there was none, record that this one has `made` it.

        Raises InputError if the key came with another request.
        """
        if not self.digest:
            return None
        values = {"tenant": access.tenant(), **vars(self), "made": made, "created_at": database.now()}
        adding = database.upsert(keys).values(values).on_conflict_do_nothing().returning(keys.c.made)
        if made and connection.execute(adding).first():
            return None
        query = select(keys).where(keys.c.tenant == access.tenant(), keys.c.digest == self.digest)
        if (row := connection.execute(query).first()) is None:
            return None
        if row.fingerprint != self.fingerprint:
            raise InputError(
                "This Idempotency-Key came before with another address or body. Send the same request, or a new key.",
                "Idempotency-Key",
            )
        after_this_request(_mark_repeat)
        return row.made


def claim() -> Claim:
    """The present request's key. Call this before the body is read."""
    if not (key := request.environ.get("HTTP_IDEMPOTENCY_KEY", "").strip().strip('"')):
        return Claim()
    if len(key) > LONGEST:
        raise InputError(f"An Idempotency-Key has at most {LONGEST} characters. Use a UUID.", "Idempotency-Key")
    if bodies.is_form():
        # A form's boundary differs each time that it is sent.
        parts = [(name, text.encode()) for name, text in request.form.items(multi=True)]
        parts += [(name, file.stream.getvalue()) for name, file in request.files.items(multi=True)]  # type: ignore[attr-defined]
    else:
        parts = [("", request.get_data())]
    sent = [request.path, sorted((name, sha256(data).hexdigest()) for name, data in parts)]
    return Claim(sha256(key.encode()).hexdigest(), sha256(encode(sent)).hexdigest())


def _mark_repeat(response: Response) -> Response:
    response.headers["Idempotent-Replayed"] = "true"
    return response


def expire() -> None:
    database.execute(delete(keys).where(keys.c.created_at < database.now() - KEEP_DAYS * 86_400))
