"""Where a feature attaches itself to the life of jobs. Every process imports `routes`, and so sees the same hooks."""

from collections.abc import Callable

from sqlalchemy import Connection, Row

from cogdx.jobs import kinds
from cogdx.jobs.kind import Kind, Outcome

Duty = Callable[[], object]
OnFinish = Callable[[Connection, Row, Outcome | None], None]

DUTIES: list[tuple[Duty, float]] = []
ON_FINISH: list[OnFinish] = []
INTERNAL_KINDS: dict[str, Kind] = {}
"""Kinds that workers run, and that have no route of their own."""


def duty(every: float) -> Callable[[Duty], Duty]:
    """Have each scheduler call a function every so many seconds, in a thread of its own. Several may run at once."""

    def register(function: Duty) -> Duty:
        DUTIES.append((function, every))
        return function

    return register


def on_finish(function: OnFinish) -> OnFinish:
    """Call a function once for each job, in the transaction that makes it final. Only a success has an outcome."""
    ON_FINISH.append(function)
    return function


def all_kinds() -> dict[str, Kind]:
    return {**kinds.by_name(), **INTERNAL_KINDS}
