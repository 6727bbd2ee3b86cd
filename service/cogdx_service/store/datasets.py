"""Parsed files, stored for reuse. A job copies what it needs when it is made, so it never depends on one."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, Select, delete, func, insert, select, update

from cogdx.common.types import Json
from cogdx.io.reading import Table
from cogdx.model.data import Sample
from cogdx.model.reading_summary import ReadingSummary
from cogdx_service.common.problems import not_found
from cogdx_service.common.settings import settings
from cogdx_service.store import database, id_columns, overwriting, reserve
from cogdx_service.store.assessment_tables import datasets
from cogdx_service.store.database import now
from cogdx_service.store.id_columns import HEADER, IdColumns

Dataset = Row

_SUMMARY = (datasets.c.id, datasets.c.name, datasets.c.created_at)
_ITEM_TABLES = ("q_matrix", "candidates", "ratings")
"""The fields of requests whose rows are items, so that they hold no persons."""


def _own(tenant: str, id: str) -> ColumnElement[bool]:
    return (datasets.c.id == id) & (datasets.c.tenant == tenant)


def create(connection: Connection, id: str, tenant: str, name: str, data: bytes, ids: IdColumns) -> Dataset:
    """Store a table, given as its bytes."""
    name = "".join(filter(str.isprintable, name))[:200]
    values = {"id": id, "tenant": tenant, "name": name, "created_at": now(), "used_at": now(), "data": data}
    adding = insert(datasets).values(**values, id_columns=ids)
    return connection.execute(adding.returning(*_SUMMARY, datasets.c.id_columns)).one()


def find(tenant: str, id: str) -> Dataset | None:
    """A dataset's row, with the seconds for which it has been `idle`."""
    query = select(datasets, (now() - datasets.c.used_at).label("idle")).where(_own(tenant, id))
    return database.query(query).first()


def use(tenant: str, id: str) -> tuple[Dataset, Table] | None:
    """Read a dataset, and put off its expiry."""
    if (row := find(tenant, id)) is None:
        return None
    # SQLite rewrites the whole row, so a use is noted only once a hundredth of the time to expiry has passed.
    if row.idle > (settings().keep_days or 100) * 86_400 / 100:
        database.execute(update(datasets).where(_own(tenant, id)).values(used_at=now()))
    return row, Table.from_bytes(row.data)


def locked_size(connection: Connection, id: str) -> int | None:
    """A dataset's bytes. No erasure can change it until the transaction ends."""
    return connection.scalar(select(func.length(datasets.c.data)).where(datasets.c.id == id).with_for_update(read=True))


def id_columns_of(row: Dataset) -> IdColumns:
    return msgspec.convert(row.id_columns, IdColumns)


def note_uses(tenant: str, request: Json, sample: Sample | None = None) -> None:
    """Remember where a request found the ids in its datasets, so that erasure goes by the same columns."""
    for field in _ITEM_TABLES:
        note_reading(tenant, request.get(field), None)
    reading = ReadingSummary.from_dict(sample.reading) if sample else ReadingSummary()
    if reading.layout == "items_in_rows":
        note_reading(tenant, request.get("responses"), HEADER)
    # Where no ids were found, a column that was passed over may hold them.
    elif reading.layout and (not reading.ignored_columns if reading.id is None else id_columns.is_named(reading.id)):
        note_reading(tenant, request.get("responses"), reading.id)


def note_reading(tenant: str, source: Any, by: str | int | None) -> None:
    """If the source is a dataset, add to its `IdColumns.read_by`."""
    if not isinstance(source, dict) or not isinstance(id := source.get("dataset"), str):
        return
    query = select(datasets.c.id_columns).where(_own(tenant, id))
    # Most readings are known already, and need not wait for the writers.
    if (row := database.query(query).first()) is None or by in id_columns_of(row).read_by:
        return
    with database.write() as connection:
        if row := connection.execute(query.with_for_update()).first():
            old = id_columns_of(row)
            new = msgspec.structs.replace(old, read_by=tuple(dict.fromkeys((*old.read_by, by))))
            connection.execute(update(datasets).where(_own(tenant, id)).values(id_columns=new))


@reserve.deletion
def rewrite(connection: Connection, row: Dataset, ids: IdColumns, data: bytes | None, name: str) -> bool:
    """Store what an erasure has learnt, and any new table. Returns False if the dataset has changed since `row`."""
    unchanged = (datasets.c.id == row.id) & (datasets.c.data == row.data)
    if connection.scalar(select(datasets.c.id_columns).where(unchanged).with_for_update()) != row.id_columns:
        return False
    values: Json = {"id_columns": ids}
    if data is not None:
        values |= {"data": data, "name": name}
        overwriting.request_rebuild()
    connection.execute(update(datasets).where(datasets.c.id == row.id).values(values))
    return True


def of_tenant(tenant: str) -> Select:
    return select(*_SUMMARY).filter_by(tenant=tenant)


def ids_of(tenant: str) -> Sequence[str]:
    return database.query(of_tenant(tenant).order_by(datasets.c.id)).scalars().all()


@reserve.deletion
def remove(connection: Connection, tenant: str, id: str) -> None:
    if not connection.execute(delete(datasets).where(_own(tenant, id))).rowcount:
        raise not_found("dataset", id)
