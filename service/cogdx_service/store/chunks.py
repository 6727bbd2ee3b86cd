"""Persons' data that belong to a job, a few thousand persons to a row. The caller has checked whose job it is."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from cogdx.common.types import Json
from cogdx_service.common.encoding import encode
from cogdx_service.common.problems import not_found
from cogdx_service.store import database, formats
from cogdx_service.store.formats import Chunk
from cogdx_service.store.tables import chunks

Role = Literal["input", "profiles", "sample"]
"""The request's responses, kept until the job ends; the classifications; generated responses."""


def rows_of(role: Role, whole: Chunk) -> list[Json]:
    """Encode, which is slow enough to do before the transaction."""
    return [{"role": role, "position": position, **chunk.to_columns()} for position, chunk in enumerate(whole.split())]


def save(connection: Connection, tenant: str, job_id: str, rows: list[Json]) -> None:
    if rows:
        connection.execute(insert(chunks).values(tenant=tenant, job_id=job_id), rows)


def drop(connection: Connection, job_id: str, role: Role) -> None:
    connection.execute(delete(chunks).where(_of(job_id, role)))


def _of(job_id: str, role: Role) -> ColumnElement[bool]:
    return (chunks.c.job_id == job_id) & (chunks.c.role == role)


def _may_hold(person: str) -> ColumnElement[bool]:
    return chunks.c.persons.contains(encode(person).decode(), autoescape=True)


def _sizes(job_id: str, role: Role) -> list[int]:
    with database.read() as connection:
        return list(connection.scalars(select(chunks.c.size).where(_of(job_id, role)).order_by(chunks.c.position)))


def _load(job_id: str, role: Role, position: int) -> Chunk:
    query = select(chunks.c.persons, chunks.c.data).where(_of(job_id, role), chunks.c.position == position)
    with database.read() as connection:
        row = connection.execute(query).first()
    if row is None:
        raise not_found("job", job_id)
    return formats.from_columns(*row)


def each(job_id: str, role: Role) -> Iterator[Chunk]:
    """In order. No connection is held between chunks, so a slow download blocks nothing."""
    for position in range(max(len(_sizes(job_id, role)), 1)):
        yield _load(job_id, role, position)


def whole(job_id: str, role: Role) -> Chunk:
    return formats.join(list(each(job_id, role)))


def page(job_id: str, role: Role, offset: int, limit: int) -> tuple[list[Chunk], int]:
    """The chunks' persons from `offset`, and how many there are in all."""
    found, start = [], 0
    for position, size in enumerate(_sizes(job_id, role)):
        if start < offset + limit and offset < start + size:
            chunk = _load(job_id, role, position)
            found.append(chunk.take(np.arange(max(offset - start, 0), min(offset + limit - start, len(chunk.persons)))))
        start += size
    return found, start


def find(job_id: str, role: Role, person: str) -> Chunk | None:
    """One person's rows."""
    with database.read() as connection:
        positions = connection.scalars(select(chunks.c.position).where(_of(job_id, role), _may_hold(person))).all()
    for position in positions:
        chunk = _load(job_id, role, position)
        if person in chunk.persons:
            return chunk.take(np.array([chunk.persons.index(person)]))
    return None


def erase(connection: Connection, tenant: str, person: str) -> set[tuple[str, Role]]:
    """Rewrite a tenant's chunks without one person. Returns the job and role of those that held them."""
    changed = set()
    places = select(chunks.c.job_id, chunks.c.role, chunks.c.position).where(chunks.c.tenant == tenant)
    for job_id, role, position in connection.execute(places.where(_may_hold(person))).all():
        this = _of(job_id, role) & (chunks.c.position == position)
        for row in connection.execute(select(chunks.c.persons, chunks.c.data).where(this).with_for_update()).all():
            chunk = formats.from_columns(*row)
            if person in chunk.persons:
                others = chunk.take(np.flatnonzero([each != person for each in chunk.persons]))
                connection.execute(update(chunks).where(this).values(others.to_columns()))
                changed.add((job_id, role))
    return changed
