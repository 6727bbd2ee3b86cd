"""Disk space that is held in reserve, because even a deletion must write before it frees anything.

The reserve is a file beside the embedded database, or a table in PostgreSQL, where dropping one needs no space.
"""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from cogdx_service.common.problems import is_disk_full
from cogdx_service.common.settings import settings
from cogdx_service.store import database, overwriting

BYTES = 8 * 2**20

P = ParamSpec("P")
T = TypeVar("T")


def deletion(delete: Callable[Concatenate[Connection, P], T]) -> Callable[P, T]:
    """Run a function that deletes in a transaction of its own, which may use the reserve if the disk is full."""

    @wraps(delete)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        def attempt(overwrite: bool = True) -> T:
            with database.write() as connection:
                if overwrite or not database.is_embedded():
                    return delete(connection, *args, **kwargs)
                with overwriting.postponed(connection):
                    return delete(connection, *args, **kwargs)

        try:
            return attempt()
        except DBAPIError as error:
            if not is_disk_full(error):
                raise
        with _lock():
            _release()
            try:
                return attempt()
            except DBAPIError as error:
                if not is_disk_full(error):
                    raise
                # SQLite overwrites what it deletes by way of its log, which takes as much space as was deleted.
                return attempt(overwrite=False)
            finally:
                _fill()

    return run


def _lock() -> AbstractContextManager[object]:
    """Keeps the reserve from being restored while a deletion needs it. With PostgreSQL there may be no home."""
    return database.file_lock("reserve") if database.is_embedded() else nullcontext()


def _release() -> None:
    if database.is_embedded():
        settings().path("reserve").unlink(missing_ok=True)
        return
    with database.write() as connection:
        connection.exec_driver_sql("DROP TABLE IF EXISTS disk_reserve")


def restore() -> None:
    """Set the reserve aside, or as much of it as there is room for."""
    with _lock():
        _fill()


def _fill() -> None:
    with suppress(OSError, sqlite3.OperationalError):
        if database.is_embedded():
            overwriting.trim_log()
            with settings().path("reserve").open("ab", buffering=0) as file:
                file.write(bytes(max(BYTES - file.tell(), 0)))
            return
        # Each try is half the last, and the first that fits leaves the others nothing to do.
        for kilobytes in (BYTES // 1024 >> halvings for halvings in range(5)):
            with suppress(DBAPIError), database.write() as connection:
                rows = f"SELECT repeat('.', 970) AS filler FROM generate_series(1, {kilobytes})"
                connection.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS disk_reserve AS {rows}")
