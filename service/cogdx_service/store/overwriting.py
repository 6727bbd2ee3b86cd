"""Removing the last copies of deleted data from the embedded database's files.

SQLite overwrites a deleted row, but not its copies in the log, nor those left where pages were once split.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from cogdx_service.common.problems import Problem, is_disk_full
from cogdx_service.common.settings import settings
from cogdx_service.store import database

REBUILD_AT_ONCE = 128 * 2**20
"""A file of up to this many bytes is rebuilt in the request, and a larger one within the hour."""


def _marker() -> Path:
    """A file that exists while a rebuild is due."""
    return settings().path("rebuild-due")


def request_rebuild() -> None:
    if database.is_embedded():
        _marker().touch()


@contextmanager
def postponed(connection: Connection) -> Iterator[None]:
    """Leave the pages that this transaction frees to the next rebuild, in place of overwriting them now."""
    request_rebuild()
    connection.exec_driver_sql("PRAGMA secure_delete = FAST")
    try:
        yield
    finally:
        connection.exec_driver_sql("PRAGMA secure_delete = ON")


def overwrite_deleted() -> None:
    """Do as much of a requested rebuild as a client can wait for. On a full disk it stays due."""
    if not (database.is_embedded() and _marker().exists()):
        return
    try:
        if database.file().stat().st_size <= REBUILD_AT_ONCE:
            rebuild_if_due()
        else:
            _empty_log()
    except DBAPIError as error:
        if not is_disk_full(error):
            raise


def rebuild_if_due() -> None:
    if not (database.is_embedded() and _marker().exists()):
        return
    # The marker goes first, so that an erasure during the rebuild asks for another.
    _marker().unlink(missing_ok=True)
    try:
        with database.turn_to_write(), database.read() as connection:
            connection.exec_driver_sql("VACUUM")
        _empty_log()
    except BaseException:
        request_rebuild()
        raise


def trim_log() -> None:
    """Empty the log, unless it is in use. That also gives back the space of failed writes."""
    if database.is_embedded():
        with closing(sqlite3.connect(database.file(), timeout=0)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _empty_log() -> None:
    # SQLite waits for readers and writers, but not for another checkpoint.
    for _ in range(3):
        with database.turn_to_write(), database.read() as connection:
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                return
        time.sleep(0.5)
    detail = "The person is erased from the tables, but the database's log was in use. Send the request again."
    raise Problem("unavailable", detail, headers={"Retry-After": "2"})
