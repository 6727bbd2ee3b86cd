"""SQLite overwrites a deleted row, but not its copies in the log, nor those left where pages were once split."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from cogdx_service.common.problems import Problem
from cogdx_service.common.settings import settings
from cogdx_service.store import database

REBUILD_AT_ONCE = 128 * 2**20
"""A file of up to this many bytes is rebuilt in the request, and a larger one within the hour."""


def overwrite_deleted() -> None:
    if not database.is_embedded():
        return
    _rebuild_is_due().touch()
    if database.file().stat().st_size <= REBUILD_AT_ONCE:
        _rebuild()
    else:
        _empty_log()


def rebuild_if_due() -> None:
    if database.is_embedded() and _rebuild_is_due().exists():
        _rebuild()


def trim_log() -> None:
    """Empty the log, unless it is in use. That also gives back the space of failed writes."""
    if database.is_embedded():
        with closing(sqlite3.connect(database.file(), timeout=0)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _rebuild_is_due() -> Path:
    return settings().path("rebuild-due")


def _rebuild() -> None:
    # Taken down first, so that an erasure during the rebuild asks for another.
    _rebuild_is_due().unlink(missing_ok=True)
    try:
        with database.read() as connection:
            connection.exec_driver_sql("VACUUM")
        _empty_log()
    except BaseException:
        _rebuild_is_due().touch()
        raise


def _empty_log() -> None:
    # SQLite waits for readers and writers, but not for another checkpoint.
    for _ in range(3):
        with database.read() as connection:
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                return
        time.sleep(0.5)
    detail = "The person is erased from the tables, but the database's log was in use. Send the request again."
    raise Problem("unavailable", detail, headers={"Retry-After": "2"})
