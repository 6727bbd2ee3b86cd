"""Running counts of what has happened to jobs, shared by every machine."""

from bisect import bisect_left

from sqlalchemy import Connection

from cogdx_service.store import database
from cogdx_service.store.tables import tallies

BOUNDS = (0.1, 0.5, 2, 10, 60, 300, 1800, 7200)
"""The upper ends of the buckets of job time, in seconds. Stored rows refer to them by position."""


def add(connection: Connection, kind: str, event: str, seconds: float = 0) -> None:
    """`event` is a final status, or "lost"."""
    row = {"kind": kind, "event": event, "bucket": bisect_left(BOUNDS, seconds), "times": 1, "seconds": seconds}
    more = {"times": tallies.c.times + 1, "seconds": tallies.c.seconds + seconds}
    connection.execute(
        database.upsert(tallies).on_conflict_do_update(index_elements=tallies.primary_key, set_=more), row
    )
