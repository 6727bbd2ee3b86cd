"""Connections and transactions, alike on SQLite and PostgreSQL."""

import fcntl
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import IO, Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Engine,
    Executable,
    Result,
    Select,
    Table,
    Text,
    false,
    func,
    literal,
    select,
    true,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from cogdx_service.common.problems import PoolTimeout
from cogdx_service.common.settings import settings
from cogdx_service.store import engines
from cogdx_service.store.tables import turns

ID_PATTERN = "[0-9a-f]{32}"

Transaction = Connection
"""What `write` yields, for the modules that only pass it on."""
WAIT_SECONDS = 60
"""How long a thread waits behind others of its tenant for a connection."""

acting_for = ContextVar("acting_for", default="")
"""The tenant whose request this thread is answering, if any."""

_shares: dict[tuple[str, str], threading.Semaphore] = {}


class now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, so that machines need not agree on the time."""

    type = Double()
    inherit_cache = True


@compiles(now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


def time_in(connection: Connection) -> float:
    return connection.execute(select(now())).scalar_one()


def new_id() -> str:
    """An id that cannot be guessed, and that sorts by the time at which it was made."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def file() -> Path:
    """The embedded database's file."""
    return settings().path("cogdx.db")


def is_embedded() -> bool:
    return not settings().database_url


@cache
def engine() -> Engine:
    return engines.for_sqlite(file()) if is_embedded() else engines.for_postgresql(settings().database_url)


def close() -> None:
    """Drop every connection. None may cross a fork."""
    engine().dispose()
    engine.cache_clear()


@contextmanager
def holding(turn: threading.Semaphore, seconds: float) -> Iterator[None]:
    """Wait behind other users of the database. If that takes longer than `seconds`, it counts as away."""
    if not turn.acquire(timeout=seconds):
        raise PoolTimeout(f"Earlier queries have not ended after {seconds} seconds.")
    try:
        yield
    finally:
        turn.release()


def _share(purpose: str, size: int) -> AbstractContextManager[None]:
    """Limits the connections that the acting tenant holds in this process, so that it cannot fill the pool."""
    key = acting_for.get(), purpose
    return holding(_shares.get(key) or _shares.setdefault(key, threading.Semaphore(size)), WAIT_SECONDS)


@contextmanager
def read() -> Iterator[Connection]:
    """A connection on which each statement sees all that is committed. Never open one inside another."""
    with _share("read", 3), engine().connect() as connection:
        yield connection


def query(statement: Executable, parameters: Mapping[str, Any] | None = None) -> Result:
    """Read with one statement. The rows are fetched at once, so no connection is held while they are used."""
    with read() as connection:
        return connection.execute(statement, parameters).freeze()()


@contextmanager
def turn_to_write() -> Iterator[None]:
    """Wait for this thread's turn among the writers. `write` does so itself."""
    with _share("write", 1 if is_embedded() else 3), ExitStack() as stack:
        if is_embedded():
            # SQLite's waiting writers sleep and retry, so one that writes again at once can starve the rest. Here
            # the next writer waits with the first lock in hand, and the last one must queue behind it.
            with file_lock("next-writer"):
                stack.enter_context(file_lock("writer"))
        yield


@contextmanager
def write() -> Iterator[Connection]:
    """A transaction. Never open one inside another, and do slow work before it: SQLite has one writer at a time."""
    callbacks: list[Callable[[], None]] = []
    with turn_to_write(), engine().begin() as connection:
        connection.exec_driver_sql(engines.BEGIN_WRITE[connection.dialect.name])
        connection.info["after_commit"] = callbacks
        yield connection
    for callback in callbacks:
        callback()


def execute(statement: Executable) -> int:
    """Write with one statement, in a transaction of its own. Returns how many rows it changed."""
    with write() as connection:
        return connection.execute(statement).rowcount


def after_commit(connection: Connection, callback: Callable[[], None]) -> None:
    connection.info["after_commit"].append(callback)


def check_available() -> None:
    """Raise if the database is away. A read-only PostgreSQL refuses FOR UPDATE, even of no rows."""
    query(select(turns).where(false()).with_for_update())


def upsert(table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if is_embedded() else postgresql.insert(table)


def for_each(query: Select, column: ColumnElement[str], values: Collection[str]) -> Select:
    """The query's rows in which an indexed column has one of these distinct values, by one search for each value.

    Given a plain IN, PostgreSQL may read all that the index's first column matches, which it takes to be little until
    it has next gathered statistics. OFFSET keeps it from rewriting this form into that one.
    """
    if is_embedded():
        return query.where(column.in_(list(values)))
    value = func.unnest(literal(list(values), postgresql.ARRAY(Text))).table_valued("value").render_derived()
    rows = query.where(column == value.c.value).correlate(value).offset(0).lateral()
    return select(rows).select_from(value.join(rows, true()))


def file_lock(name: str) -> IO[bytes]:
    """Wait for a lock that is shared by all the threads and processes of one home. Closing the file releases it."""
    lock = settings().path(f"{name}.lock").open("ab", buffering=0)
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock
