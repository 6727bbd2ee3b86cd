"""Old jobs and unused datasets go after COGDX_KEEP_DAYS. Calibrations and unfinished jobs never do."""

from sqlalchemy import ColumnElement, Connection, Table, delete, select

from cogdx_service.common import logs
from cogdx_service.common.settings import settings
from cogdx_service.store import database, reserve
from cogdx_service.store.assessment_tables import datasets
from cogdx_service.store.database import now
from cogdx_service.store.tables import jobs


def expire() -> None:
    if seconds := settings().keep_days * 86_400:
        _delete(jobs, jobs.c.parent_id.is_(None) & (jobs.c.finished_at < now() - seconds))
        # The last use is known only to within a hundredth of the period.
        _delete(datasets, datasets.c.used_at < now() - seconds * 1.01)


def _delete(table: Table, old: ColumnElement[bool]) -> None:
    ids = database.query(select(table.c.id).where(old)).scalars().all()
    # One at a time, since each may be large and others wait for the write lock.
    for id in ids:
        _delete_one(table, old & (table.c.id == id))
    if ids:
        logs.event("expired", table=table.name, count=len(ids))


@reserve.deletion
def _delete_one(connection: Connection, table: Table, which: ColumnElement[bool]) -> None:
    connection.execute(delete(table).where(which))
