"""What the service's features add to jobs. Their periodic work is listed in `cogdx_worker.scheduler`."""

from typing import Any

from sqlalchemy import Row

from cogdx.jobs import kinds
from cogdx.jobs.kind import Kind
from cogdx_service.assessments import runs
from cogdx_service.store import result_items
from cogdx_service.webhooks import outbox

FINISH_HOOKS = (outbox.job_finished, runs.record)
"""Called once for each job, in the transaction that makes it final, with its outcome if it succeeded."""

INTERNAL_KINDS = (runs.KIND,)
"""Kinds that workers run, and that have no route of their own."""


def all_kinds() -> dict[str, Kind]:
    """Every kind of job that the service can hold, by name."""
    return kinds.by_name() | {kind.name: kind for kind in INTERNAL_KINDS}


def result_of(job: Row) -> tuple[Kind[Any], Any]:
    """The kind and the typed result of a job that has succeeded."""
    kind = all_kinds()[job.kind]
    return kind, kind.load_result(result_items.whole_result(job))
