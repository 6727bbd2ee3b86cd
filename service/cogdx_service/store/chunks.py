"""Persons' data that belong to a job, a few thousand persons to a row. The caller has checked whose job it is."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, delete, insert, or_, select, update

from cogdx.common.types import Json
from cogdx.scoring.deferred_profiles import pieces
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import not_found
from cogdx_service.store import database, formats, job_files
from cogdx_service.store.formats import Chunk
from cogdx_service.store.tables import chunks

Role = Literal["input", "targets", "profiles", "sample", "predictions"]
"""What a chunk holds. `input` is the responses that were sent, and `sample` those that a job generated."""
REQUEST_ROLES: tuple[Role, ...] = ("input", "targets")
"""The request's responses and a prediction's targets, which are kept only until the job ends."""


class Place(NamedTuple):
    """The key of a chunk."""

    job_id: str
    role: Role
    position: int


def rows_of(role: Role, whole: Chunk) -> list[Json]:
    """The rows to `save`. Encoding them is slow, so it is done before the transaction."""
    return [{"role": role, "position": position, **chunk.to_columns()} for position, chunk in enumerate(whole.split())]


def save(connection: Connection, tenant: str, job_id: str, rows: list[Json]) -> None:
    if rows:
        connection.execute(insert(chunks).values(tenant=tenant, job_id=job_id), rows)


def drop_request(connection: Connection, job_id: str) -> None:
    connection.execute(delete(chunks).where(chunks.c.job_id == job_id, chunks.c.role.in_(REQUEST_ROLES)))


def _of(job_id: str, role: Role) -> ColumnElement[bool]:
    return (chunks.c.job_id == job_id) & (chunks.c.role == role)


def _may_hold(person: str) -> ColumnElement[bool]:
    return chunks.c.persons.contains(encode(person).decode(), autoescape=True)


def sizes(job_id: str, role: Role) -> list[int]:
    return list(database.query(select(chunks.c.size).where(_of(job_id, role)).order_by(chunks.c.position)).scalars())


def load(connection: Connection, place: Place) -> Chunk | None:
    row = connection.execute(select(chunks.c.persons, chunks.c.data).filter_by(**place._asdict())).first()
    return formats.from_columns(*row) if row else None


def _load(job_id: str, role: Role, position: int) -> Chunk:
    with database.read() as connection:
        if chunk := load(connection, Place(job_id, role, position)):
            return chunk
    raise not_found("job", job_id)


def _classified(job_id: str, role: Role, chunk: Chunk) -> Iterator[Chunk]:
    """The chunk itself or, if it holds deferred profiles, those profiles in pieces."""
    if role != "profiles" or chunk.answers is None:
        yield chunk
        return
    for _, profiles in pieces(formats.to_deferred(chunk, job_files.calibration(job_id))):
        yield formats.of_profiles(profiles)


def each(job_id: str, role: Role) -> Iterator[Chunk]:
    """The chunks in order. No connection is held between chunks, so a slow download blocks nothing."""
    for position in range(max(len(sizes(job_id, role)), 1)):
        yield from _classified(job_id, role, _load(job_id, role, position))


def whole(job_id: str, role: Role) -> Chunk:
    return formats.join(list(each(job_id, role)))


def page(job_id: str, role: Role, offset: int, limit: int) -> tuple[list[Chunk], int]:
    """Up to `limit` persons from `offset` on, and how many there are in all."""
    found, start = list[Chunk](), 0
    for position, size in enumerate(sizes(job_id, role)):
        if start < offset + limit and offset < start + size:
            chunk = _load(job_id, role, position)
            rows = np.arange(max(offset - start, 0), min(offset + limit - start, len(chunk.persons)))
            found += _classified(job_id, role, chunk.take(rows))
        start += size
    return found, start


def find(job_id: str, role: Role, *persons: str) -> Chunk | None:
    """A chunk of these persons alone, of whom there is at least one. With occasions, each may have several rows."""
    query = select(chunks.c.position).where(_of(job_id, role), or_(*map(_may_hold, persons)))
    found, wanted = list[Chunk](), set(persons)
    for position in database.query(query.order_by(chunks.c.position)).scalars():
        chunk = _load(job_id, role, position)
        if len(rows := np.flatnonzero([person in wanted for person in chunk.persons])):
            found += _classified(job_id, role, chunk.take(rows))
    return formats.join(found) if found else None


def search(tenant: str, persons: Iterable[str]) -> list[Place]:
    """The tenant's chunks that may hold any of these persons."""
    query = select(chunks.c.job_id, chunks.c.role, chunks.c.position).where(chunks.c.tenant == tenant)
    return [Place(*row) for row in database.query(query.where(or_(*map(_may_hold, persons))))]


def rewrite(connection: Connection, place: Place, chunk: Chunk) -> None:
    connection.execute(update(chunks).filter_by(**place._asdict()).values(chunk.to_columns()))
