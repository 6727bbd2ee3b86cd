"""Connections and transactions, alike on SQLite and PostgreSQL."""

import fcntl
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Double, Engine, Table, create_engine, event, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from cogdx.common.types import Json
from cogdx_service.common.settings import SetupError, settings

ID_PATTERN = "[0-9a-f]{32}"

_one_writer = threading.Lock()
"""SQLite makes waiting writers sleep and retry, which can starve one. Threads queue here instead."""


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
    """Unguessable, and ordered by time."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def file() -> Path:
    """Of the embedded database."""
    return settings().path("cogdx.db")


def _url() -> URL:
    if is_embedded():
        return URL.create("sqlite", database=str(file()))
    try:
        given = make_url(settings().database_url)
    except (ArgumentError, ValueError):
        given = None
    if given is None or given.get_backend_name() not in ("postgres", "postgresql"):
        raise SetupError("COGDX_DATABASE_URL must be like postgresql://user:password@host/name. Unset it for SQLite.")
    return given.set(drivername="postgresql+psycopg")


def is_embedded() -> bool:
    return not settings().database_url


@cache
def engine() -> Engine:
    if is_embedded():
        options: Json = {"timeout": 60, "isolation_level": None}
        # What is acknowledged survives a power cut, and what is deleted is overwritten.
        setup = ["PRAGMA foreign_keys = ON", "PRAGMA synchronous = FULL", "PRAGMA secure_delete = ON"]
    else:
        # Neither side may wait long for another machine that has vanished, perhaps holding a lock.
        options = {"connect_timeout": 3, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
        setup = ["SET idle_in_transaction_session_timeout = '2min'"]
    pool: Json = {"pool_size": 8, "max_overflow": 0, "pool_use_lifo": True, "pool_pre_ping": not is_embedded()}
    made = create_engine(_url(), connect_args=options, hide_parameters=True, **pool)

    @event.listens_for(made, "connect")
    def configure(connection: Any, _: Any) -> None:
        for statement in setup:
            connection.execute(statement)
        connection.commit()

    return made


def close() -> None:
    """Drop every connection. None may cross a fork."""
    engine().dispose()
    engine.cache_clear()


def read() -> Connection:
    """A connection for a `with` block, in which each statement sees all that is committed."""
    return engine().connect()


@contextmanager
def write() -> Iterator[Connection]:
    """A transaction. Never open one inside another, and do slow work before it: SQLite has one writer at a time."""
    callbacks: list[Callable[[], None]] = []
    with _one_writer if is_embedded() else nullcontext(), engine().begin() as connection:
        if is_embedded():
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        connection.info["after_commit"] = callbacks
        yield connection
    for callback in callbacks:
        callback()


def after_commit(connection: Connection, callback: Callable[[], None]) -> None:
    connection.info["after_commit"].append(callback)


def upsert(table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if is_embedded() else postgresql.insert(table)


@contextmanager
def setup_lock() -> Iterator[None]:
    """Held by one process at a time, among those that share a home."""
    with settings().path("setup.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
