"""Parsed files, stored for reuse. A job copies what it needs when it is made, so it never depends on one."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, delete, insert, select, update

from cogdx.common.types import Json
from cogdx.io.reading import Table
from cogdx.model.data import Sample
from cogdx_service.common.settings import settings
from cogdx_service.store import database
from cogdx_service.store.assessment_tables import datasets
from cogdx_service.store.database import now

_SUMMARY = (datasets.c.id, datasets.c.name, datasets.c.created_at)

Use = dict[str, str]
"""`{"as": "responses", "id": column}`, or one of the two below."""
AS_ITEMS: Use = {"as": "items"}
AS_OVERRULED: Use = {"as": "overruled"}
"""An erasure has had to be told where its ids are."""


def as_responses(id_column: str) -> Use:
    return {"as": "responses", "id": id_column}


def _own(tenant: str, id: str) -> ColumnElement[bool]:
    return (datasets.c.id == id) & (datasets.c.tenant == tenant)


def create(connection: Connection, tenant: str, id: str, name: str, data: bytes, uses: list[Use]) -> Row:
    """`data` is a table's bytes."""
    name = "".join(filter(str.isprintable, name))[:200]
    values = {"id": id, "tenant": tenant, "name": name, "created_at": now(), "used_at": now(), "data": data}
    return connection.execute(insert(datasets).values(values | {"uses": uses}).returning(*_SUMMARY)).one()


def use(tenant: str, id: str) -> tuple[Row, Table] | None:
    """Read a dataset, and put off its expiry."""
    query = select(*_SUMMARY, (now() - datasets.c.used_at).label("idle"), datasets.c.data).where(_own(tenant, id))
    with database.read() as connection:
        row = connection.execute(query).first()
    if row is None:
        return None
    # SQLite rewrites the whole row, so a use is noted only once a hundredth of the time to expiry has passed.
    if row.idle > (settings().keep_days or 100) * 86_400 / 100:
        with database.write() as connection:
            connection.execute(update(datasets).where(_own(tenant, id)).values(used_at=now()))
    return row, Table.from_bytes(row.data)


def note_uses(tenant: str, request: Json, sample: Sample | None = None) -> None:
    """Remember how a request has read its datasets."""
    if sample is not None and (column := sample.reading.get("id")) is not None:
        _note(tenant, request.get("responses"), as_responses(column))
    for field in ("q_matrix", "candidates", "ratings"):
        _note(tenant, request.get(field), AS_ITEMS)


def _note(tenant: str, source: Any, use: Use) -> None:
    if not isinstance(source, dict) or not isinstance(id := source.get("dataset"), str):
        return
    query = select(datasets.c.uses).where(_own(tenant, id))
    # Most uses are known already, and need not wait for the writers.
    with database.read() as connection:
        if use in (connection.scalar(query) or ()):
            return
    with database.write() as connection:
        uses = connection.scalar(query.with_for_update())
        if uses is not None and use not in uses:
            connection.execute(update(datasets).where(_own(tenant, id)).values(uses=[*uses, use]))


def of_tenant(tenant: str) -> Select:
    return select(*_SUMMARY).filter_by(tenant=tenant)


def remove(tenant: str, id: str) -> bool:
    with database.write() as connection:
        return connection.execute(delete(datasets).where(_own(tenant, id))).rowcount > 0
