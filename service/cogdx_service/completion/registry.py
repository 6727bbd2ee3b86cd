"""What the service's features add to jobs. Their periodic work is listed in `cogdx_worker.scheduler`."""

from typing import Any

from sqlalchemy import Row

from cogdx.jobs import kinds
from cogdx.jobs.kind import Kind
from cogdx.jobs.kinds.score import ScoreResult
from cogdx.statistics.fit_result import FitResult
from cogdx_service.assessments import runs
from cogdx_service.common.problems import Problem
from cogdx_service.store import jobs, result_items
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


def fit_behind(tenant: str, result: object) -> FitResult | None:
    """The fit by which a score was made, unless its model was imported or that fit has since been deleted."""
    if not isinstance(result, ScoreResult) or not result.calibration:
        return None
    try:
        source = result_of(jobs.succeeded(tenant, result.calibration))[1]
    except Problem:
        return None
    return source if isinstance(source, FitResult) else None
