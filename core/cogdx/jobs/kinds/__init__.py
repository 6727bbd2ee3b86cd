"""The table of job kinds. Each module here is one kind, named as its command, and holds it as `KIND`."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cogdx.jobs.kind import Kind


@cache
def commands() -> tuple[str, ...]:
    """Every kind's command, found without loading any."""
    return tuple(module.name for module in pkgutil.iter_modules(__path__))


def by_command(command: str) -> "Kind":
    return import_module(f"{__name__}.{command}").KIND


@cache
def by_name() -> "dict[str, Kind]":
    return {kind.name: kind for kind in map(by_command, commands())}
