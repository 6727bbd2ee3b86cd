"""API keys. A key is 256 random bits, so a plain SHA-256 of it is safe to store and quick to check."""

import hashlib
import secrets
from collections.abc import Sequence

from sqlalchemy import Row, func, insert, select, update

from cogdx_service.store import database
from cogdx_service.store.tables import keys

STALE_SECONDS = 1.0
"""How long an API process may go on using the keys as it last read them."""


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def create(tenant: str, scope: str = "full", name: str = "") -> str:
    """Returns the key, which is cogdx_<id>_<secret> and is stored nowhere."""
    id = secrets.token_hex(6)
    key = f"cogdx_{id}_{secrets.token_hex(32)}"
    values = {"id": id, "tenant": tenant, "scope": scope, "name": name, "digest": digest(key)}
    database.execute(insert(keys).values(**values, created_at=database.now()))
    return key


def revoke(id: str) -> bool:
    revoked = {"revoked_at": func.coalesce(keys.c.revoked_at, database.now())}
    return database.execute(update(keys).where(keys.c.id == id).values(revoked)) > 0


def every() -> Sequence[Row]:
    """All keys, revoked or not, oldest first."""
    return database.query(select(keys).order_by(keys.c.created_at)).all()
