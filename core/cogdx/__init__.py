"""Cognitive diagnosis: calibrate a test, classify persons, run studies and design the next test.

Each job kind is a function here, named as its command is: `cogdx.fit(responses, q_matrix, ...)`.
"""

from importlib import import_module
from typing import Any

from cogdx import document
from cogdx.common.errors import InputError, LimitError
from cogdx.jobs import kinds

__all__ = ["InputError", "LimitError", "document"]


def __getattr__(name: str) -> Any:
    # Looked up on first use, so that a command loads only the kind that it runs.
    if name not in kinds.commands():
        raise AttributeError(f"module 'cogdx' has no attribute {name!r}")
    return globals().setdefault(name, import_module("cogdx.jobs.library").function_of(kinds.by_command(name)))


def __dir__() -> list[str]:
    return [*__all__, *kinds.commands()]
