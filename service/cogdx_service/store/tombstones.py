"""When each person was erased, kept so that an event which is delivered again does not bring them back.

Only an HMAC of the tenant and the id is stored, under a random key that the database was given by its migration.
"""

import hmac
import unicodedata
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, delete, exists, select

from cogdx.common.types import Floats
from cogdx_service.common.encoding import encode
from cogdx_service.store import database, reserve
from cogdx_service.store.assessment_tables import tombstone_key, tombstones

KEEP_DAYS = 30


def _digest(key: bytes, tenant: str, person: str) -> str:
    return hmac.digest(key, encode([tenant, unicodedata.normalize("NFC", person.strip())]), "sha256").hex()


def add(connection: Connection, tenant: str, person: str) -> None:
    digest = _digest(connection.execute(select(tombstone_key.c.key)).scalar_one(), tenant, person)
    now = {"erased_at": database.now()}
    adding = database.upsert(tombstones).values(tenant=tenant, digest=digest, **now)
    connection.execute(adding.on_conflict_do_update(index_elements=tombstones.primary_key, set_=now))


def times(connection: Connection, tenant: str, persons: Sequence[str]) -> Floats:
    """(persons,) when each was last erased, or minus infinity."""
    own = tombstones.c.tenant == tenant
    if (key := connection.scalar(select(tombstone_key.c.key).where(exists().where(own)))) is None:
        return np.full(len(persons), -np.inf)
    digests = [_digest(key, tenant, person) for person in persons]
    query = select(tombstones.c.digest, tombstones.c.erased_at).where(own, tombstones.c.digest.in_(digests))
    found = dict(connection.execute(query).tuples().all())
    return np.array([found.get(digest, -np.inf) for digest in digests])


@reserve.deletion
def expire(connection: Connection) -> None:
    connection.execute(delete(tombstones).where(tombstones.c.erased_at < database.now() - KEEP_DAYS * 86_400))
