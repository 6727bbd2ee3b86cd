"""How SQLite and PostgreSQL are opened, and what each needs to be safe."""

import re
import sqlite3
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import IdleInTransactionSessionTimeout, ReadOnlySqlTransaction
from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

from cogdx_service.common.settings import SetupError

BEGIN_WRITE = {
    "sqlite": "BEGIN IMMEDIATE",
    # So that a machine that has vanished cannot keep its locks. Behind PgBouncer, only SET LOCAL is reliable.
    "postgresql": "SET LOCAL idle_in_transaction_session_timeout = '2min'",
}
"""The first statement of a transaction that writes."""

_POOL = {"pool_size": 8, "max_overflow": 0, "pool_use_lifo": True, "hide_parameters": True}


def for_sqlite(file: Path) -> Engine:
    if sqlite3.sqlite_version_info < (3, 35):
        raise SetupError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and cogdx needs 3.35 or later. Use a Python that is "
            "built with a newer one, or set COGDX_DATABASE_URL to use PostgreSQL."
        )
    options = {"timeout": 60, "isolation_level": None}
    engine = create_engine(URL.create("sqlite", database=str(file)), connect_args=options, **_POOL)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # What is acknowledged survives a power cut, and what is deleted is overwritten.
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")

    return engine


def for_postgresql(url: str) -> Engine:
    given = libpq_parameters(url)
    options = {
        # PgBouncer may run each transaction on another session, which lacks the statements prepared in the last.
        "prepare_threshold": None,
        # Do not wait long for a server that has vanished.
        "connect_timeout": 3,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
        **({"target_session_attrs": "read-write"} if "," in given.get("host", "") else {}),
    }
    engine = create_engine("postgresql+psycopg://", connect_args=options | given, pool_pre_ping=True, **_POOL)

    @event.listens_for(engine, "handle_error")
    def count_as_outage(context: ExceptionContext) -> None:
        # psycopg classes these with faults of the program. They pass, and new connections may find the new primary.
        if isinstance(cause := context.original_exception, ReadOnlySqlTransaction | IdleInTransactionSessionTimeout):
            context.is_disconnect = True
            raise OperationalError(None, None, cause)

    return engine


def libpq_parameters(url: str) -> dict[str, Any]:
    """Read a URL as libpq does, several hosts included. It may also name a driver, and have a / in its password."""
    try:
        if parts := re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://(?:([^:/]*):([^@]*)@)?(.*)", url):
            user, password, rest = parts.groups()
            login = "" if user is None else f"{quote(unquote(user))}:{quote(unquote(password), safe='')}@"
            return conninfo_to_dict(f"postgresql://{login}{rest}")
    except psycopg.ProgrammingError:
        pass  # Its message may quote the password.
    raise SetupError("COGDX_DATABASE_URL must be like postgresql://user:password@host/name. Unset it for SQLite.")
