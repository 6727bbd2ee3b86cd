"""Brings the database to the present schema. Any number of processes may do so at once."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import func, select

from cogdx_service.common.settings import SetupError
from cogdx_service.store import database

_LOCK = int.from_bytes(b"cogdx")


def migrate() -> None:
    if not database.is_embedded():
        _upgrade()
        return
    with database.file_lock("setup"):
        # SQLite gives its journal files the permissions of this one.
        database.file().touch(0o600)
        with database.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        _upgrade()


def _upgrade() -> None:
    with database.write() as connection:
        if not database.is_embedded():
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise SetupError(f"The database is from a later release of cogdx ({error}). Upgrade cogdx.") from None
