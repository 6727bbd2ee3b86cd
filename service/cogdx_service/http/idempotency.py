"""`Idempotency-Key`. A key is recorded in the transaction that creates the thing, so the two cannot part.

No reply is stored. A repeat is answered from the thing itself, so erasing a person leaves no copy here.
"""

from dataclasses import dataclass
from hashlib import sha256

from flask import Response, after_this_request, request
from sqlalchemy import Connection, delete, select

from cogdx.common.errors import InputError
from cogdx_service.common.encoding import encode
from cogdx_service.http import access, bodies
from cogdx_service.store import database
from cogdx_service.store.assessment_tables import idempotency_keys as keys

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

    def earlier(self) -> str | None:
        """As `made`, but before any transaction. That spares a repeat the work, and the limits, of a new request."""
        if not self.digest:
            return None
        with database.read() as connection:
            return self.made(connection)

    def take(self, connection: Connection, made: str) -> str | None:
        """Record that this transaction makes `made`, or else return what an earlier request made."""
        if not self.digest:
            return None
        row = {"tenant": access.tenant(), **vars(self), "made": made, "created_at": database.now()}
        adding = database.upsert(keys).values(row).on_conflict_do_nothing().returning(keys.c.made)
        return None if connection.execute(adding).first() else self.made(connection)

    def made(self, connection: Connection) -> str | None:
        """The id of what an earlier request with this key made. Raises InputError if that request was another."""
        if not self.digest:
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
    with database.write() as connection:
        connection.execute(delete(keys).where(keys.c.created_at < database.now() - KEEP_DAYS * 86_400))
