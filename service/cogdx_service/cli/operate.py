"""The operator's commands. Each imports what it needs when it runs, so that other commands start quickly."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click


def _setting(name: str, help: str, **more: Any) -> Any:
    """An option that overrides the setting of the same name."""
    variable = f"COGDX_{name.upper()}"

    def export(_: click.Context, __: click.Parameter, value: object) -> None:
        if value is not None:
            os.environ[variable] = str(value)

    return click.option(f"--{name}", callback=export, expose_value=False, help=f"{help} [{variable}]", **more)


_home = _setting("home", "The directory that holds all state.", type=click.Path(file_okay=False))


@click.command()
@_setting("host", "The address to listen on: 127.0.0.1 by default. Any but loopback needs a key.")
@_setting("port", "The port to listen on: 8000 by default. 0 takes a free one.", type=click.IntRange(0, 65_535))
@_home
@_setting("workers", "How many jobs run at once: one for each core by default.", type=click.IntRange(1))
@click.option(
    "--only",
    type=click.Choice(["api", "workers", "scheduler"]),
    multiple=True,
    help="Run only this part of the service. May be repeated.",
)
def serve(only: tuple[str, ...]) -> None:
    """Run the API, the workers and the scheduler."""
    # The worker package imports this one, and not the other way round, so it takes over the process.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "cogdx_worker", *only])


@contextmanager
def _database(may_create: bool = False) -> Iterator[None]:
    """Open the service's database. A missing one is an error, so that a mistyped home is noticed."""
    from cogdx_service.common.problems import DATABASE_AWAY, reason
    from cogdx_service.common.settings import SetupError, settings
    from cogdx_service.store.migrate import migrate

    try:
        home = settings().home
        if not (settings().database_url or Path(home, "cogdx.db").expanduser().exists()):
            if not may_create:
                raise click.ClickException(f"There is no database in {home}. Give the service's --home.")
            click.echo(
                f"Making a new database in {home}. Only a service with that --home will know this key.", err=True
            )
        migrate()
        yield
    except (SetupError, OSError) as error:
        raise click.ClickException(str(error)) from None
    except DATABASE_AWAY as error:
        raise click.ClickException(f"The database cannot be used: {reason(error)}") from None


@click.group()
def keys() -> None:
    """Make, list and revoke API keys."""


@keys.command()
@_home
@click.option("--tenant", default="default", show_default=True, help="Keys of one tenant share its jobs and data.")
@click.option(
    "--scope",
    type=click.Choice(["full", "append", "score", "metrics"]),
    default="full",
    show_default=True,
    help="`append` can only append and score, `score` can only score, and `metrics` can only read /metrics.",
)
@click.option("--name", default="", help="A note of whose key it is.")
def create(tenant: str, scope: str, name: str) -> None:
    """Make a key and print it. It is never shown again, and from now on every request needs a key."""
    from cogdx_service.store import keys as stored

    if not re.fullmatch(r"[\w.@-]{1,64}", tenant):
        raise click.BadParameter("Use up to 64 letters, digits and . @ - _", param_hint="--tenant")
    with _database(may_create=True):
        key = stored.create(tenant, scope, name)
    # So that a running service knows the key by the time that anyone has it.
    time.sleep(stored.STALE_SECONDS)
    click.echo(key)


@keys.command("list")
@_home
def list_keys() -> None:
    """List keys: id, tenant, scope, date made, state and name."""
    from cogdx_service.store import keys as stored

    with _database():
        for key in stored.every():
            made, state = datetime.fromtimestamp(key.created_at, UTC).date(), "revoked" if key.revoked_at else "valid"
            click.echo("\t".join((key.id, key.tenant, key.scope, str(made), state, key.name)))


@keys.command()
@_home
@click.argument("id")
def revoke(id: str) -> None:
    """Revoke a key, given its id or the key itself. It is refused from the moment this returns."""
    from cogdx_service.store import keys as stored

    id = id.removeprefix("cogdx_").partition("_")[0]
    with _database():
        if not stored.revoke(id):
            raise click.ClickException(f"There is no key {id}. `cogdx keys list` gives the ids.")
    time.sleep(stored.STALE_SECONDS)
    click.echo(f"Revoked {id}.")


@click.command()
@_home
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy the embedded database to a new FILE, even while the service runs.

    To restore, put FILE in an empty home as cogdx.db.
    """
    from cogdx_service.store import database

    if os.environ.get("COGDX_DATABASE_URL"):
        raise click.ClickException("The database is PostgreSQL. Back it up with pg_dump.")
    with _database(), database.read() as connection:
        file.touch(0o600, exist_ok=False)
        try:
            connection.exec_driver_sql("VACUUM INTO ?", (str(file.resolve()),))
        except BaseException:
            file.unlink()
            raise
    click.echo(f"Wrote {file}.")


COMMANDS: list[click.Command] = [serve, keys, backup]
