"""Who is signed in to the console. A browser holds a random token, and the database only its digest.

So neither a cookie nor a copy of the database gives the key away, and signing out ends every copy of the cookie.
"""

import secrets
from datetime import timedelta

from sqlalchemy import delete, insert, select

from cogdx_service.store import database, keys
from cogdx_service.store.console_tables import cookie_secret, sign_ins
from cogdx_service.store.database import now

LIFETIME = timedelta(days=7)


def secret() -> bytes:
    return database.query(select(cookie_secret.c.secret)).scalar_one()


def begin(key_digest: str) -> str:
    """Sign in the holder of a key. Returns the token for their browser."""
    token = secrets.token_hex(32)
    values = {"digest": keys.digest(token), "key_digest": key_digest, "expires_at": now() + LIFETIME.total_seconds()}
    with database.write() as connection:
        connection.execute(delete(sign_ins).where(sign_ins.c.expires_at < now()))
        connection.execute(insert(sign_ins).values(values))
    return token


def key_digest(token: str) -> str | None:
    """The digest of the key with which the token's holder signed in, unless that sign-in has ended."""
    current = (sign_ins.c.digest == keys.digest(token)) & (sign_ins.c.expires_at > now())
    return database.query(select(sign_ins.c.key_digest).where(current)).scalar()


def end(token: str) -> None:
    database.execute(delete(sign_ins).where(sign_ins.c.digest == keys.digest(token)))
