"""How a job reports its progress, and is stopped."""

from collections.abc import Callable

from cogdx.common.types import Json

Progress = Callable[[Json], None]
"""Called often with `stage` and, where known, `done` and `total`. It stops the job by raising."""


def no_progress(_: Json) -> None:
    """Report to nobody."""
