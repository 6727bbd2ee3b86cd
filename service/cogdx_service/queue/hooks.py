"""Replaced by the lists in `completion.registry` and `cogdx_worker.scheduler`."""

from typing import Any

from cogdx.jobs import kinds
from cogdx.jobs.kind import Kind

INTERNAL_KINDS: dict[str, Kind] = {}


def duty(every: float) -> Any:
    return on_finish


def on_finish(function: Any) -> Any:
    return function


def all_kinds() -> dict[str, Kind]:
    from cogdx_service.completion import registry

    return kinds.by_name() | registry.all_kinds()
