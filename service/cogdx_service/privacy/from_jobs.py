"""Erasing a person from jobs: from unfinished requests, profiles, predictions, forms and errors."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import ColumnElement, Connection, select, update

from cogdx.io.reading.cells import quote
from cogdx_service.common.encoding import encode
from cogdx_service.privacy import matching
from cogdx_service.queue import lifecycle
from cogdx_service.store import chunks, database, overwriting, reserve
from cogdx_service.store.formats import Chunk
from cogdx_service.store.tables import jobs


def erase(tenant: str, person: str) -> set[str]:
    """Returns the ids of the jobs that held the person. Searching takes no lock."""
    changed = set()
    # A job may finish during the first pass, and move the person from its input to its profiles.
    for _ in range(2):
        places = chunks.search(tenant, matching.spellings(person) | matching.as_floats(person))
        changed |= {place.job_id for place in places if _from_chunk(place, person)}
    for spelling in matching.spellings(person):
        assigned = (jobs.c.kind == "forms") & jobs.c.result.contains(encode(spelling).decode(), autoescape=True)
        changed |= {id for id in _search(tenant, assigned) if _from_assignments(id, spelling)}
        # An error names a person as "Person 'ann'" or "person 'ann'".
        named = f"erson {quote(spelling)}"
        failed = (jobs.c.status == "failed") & jobs.c.error.cast(jobs.c.result.type).contains(
            encode(named).decode()[1:-1], autoescape=True
        )
        changed |= {id for id in _search(tenant, failed) if _from_error(id, named)}
    return changed


def _search(tenant: str, condition: ColumnElement[bool]) -> list[str]:
    return list(database.query(select(jobs.c.id).where(jobs.c.tenant == tenant, condition)).scalars())


def _locked(connection: Connection, id: str, column: ColumnElement[Any]) -> Any:
    return connection.scalar(select(column).where(jobs.c.id == id).with_for_update(key_share=True))


@reserve.deletion
def _from_chunk(connection: Connection, place: chunks.Place, person: str) -> bool:
    result = _locked(connection, place.job_id, jobs.c.result)
    if (chunk := chunks.load(connection, place)) is None:
        return False
    wanted = matching.spellings(person)
    if matching.as_floats(person).intersection(chunk.persons) and _may_be_numeric(chunk, result):
        if spelled := matching.numeric_spelling(person, chunk.persons):
            wanted |= spelled
        else:
            # With the person's 7 gone, the ids could pass for numeric, and a repeat would take another's 7.0.
            chunk = replace(chunk, header=chunk.header | {"text_ids": True})
    if wanted.isdisjoint(chunk.persons):
        return False
    overwriting.request_rebuild()
    chunks.rewrite(connection, place, chunk.take(np.flatnonzero([each not in wanted for each in chunk.persons])))
    if place.role in chunks.REQUEST_ROLES:
        # A worker holds its input in memory, so the job starts again.
        lifecycle.restart(connection, place.job_id)
    return True


def _may_be_numeric(chunk: Chunk, result: str | None) -> bool:
    """Whether the ids came from a file. In JSON they are text."""
    reading = chunk.header.get("reading") or msgspec.json.decode(result or "{}").get("reading") or {}
    return reading.get("format") not in (None, "json") and "text_ids" not in chunk.header


@reserve.deletion
def _from_assignments(connection: Connection, id: str, person: str) -> bool:
    result = msgspec.json.decode(_locked(connection, id, jobs.c.result) or "{}")
    if form := result.get("assignments", {}).pop(person, None):
        result["forms"][form - 1]["students"] -= 1
        overwriting.request_rebuild()
        connection.execute(update(jobs).where(jobs.c.id == id).values(result=encode(result).decode()))
    return bool(form)


@reserve.deletion
def _from_error(connection: Connection, id: str, named: str) -> bool:
    if (error := _locked(connection, id, jobs.c.error)) is None or named not in error["detail"]:
        return False
    overwriting.request_rebuild()
    detail = error["detail"].replace(named, "erson (erased)")
    connection.execute(update(jobs).where(jobs.c.id == id).values(error={**error, "detail": detail}))
    return True
