"""Running counts for the metrics, shared by every machine.

A tally's `kind` is what it is about: a kind of job, "webhook", or a request's method and route.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from cogdx_service.store import database
from cogdx_service.store.tables import tallies

BOUNDS = (0.1, 0.5, 2, 10, 60, 300, 1800, 7200)
"""The upper ends of the buckets of job time, in seconds. Stored rows refer to them by position."""


class Tally(NamedTuple):
    kind: str
    event: str
    bucket: int
    times: int
    seconds: float


def add(connection: Connection, kind: str, event: str, seconds: float = 0) -> None:
    """Count one event, such as a job's final status."""
    add_all(connection, [Tally(kind, event, bisect_left(BOUNDS, seconds), 1, seconds)])


def add_all(connection: Connection, counts: Sequence[Tally]) -> None:
    adding = database.upsert(tallies)
    more = {"times": tallies.c.times + adding.excluded.times, "seconds": tallies.c.seconds + adding.excluded.seconds}
    # Writers that lock the rows in one order cannot deadlock.
    rows = [each._asdict() for each in sorted(counts)]
    connection.execute(adding.on_conflict_do_update(index_elements=tallies.primary_key, set_=more), rows)
