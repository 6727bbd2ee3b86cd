"""Jobs as their tenant sees them. The packages `queue` and `completion` change their state."""

from collections.abc import Collection

from sqlalchemy import BindParameter, ColumnElement, Row, Select, bindparam, func, select

from cogdx.common.types import Json
from cogdx.jobs.kind import Part, Request
from cogdx_service.common.problems import Problem, not_found
from cogdx_service.common.settings import settings
from cogdx_service.store import chunks, database, formats
from cogdx_service.store.tables import jobs

UNFINISHED = ("queued", "running")
FINAL = ("succeeded", "failed", "cancelled")
STATUSES = (*UNFINISHED, *FINAL)
SUMMARY = [column for column in jobs.c if column.name not in ("result", "request", "state")]
"""The columns of a job that are always small."""
_ABSENCES = {
    "profiles": "classified no persons",
    "sample": "generated no responses",
    "predictions": "predicted nothing",
}


def own(tenant: str | BindParameter[str], id: str | BindParameter[str]) -> ColumnElement[bool]:
    """Matches a tenant's job, or a part that has become a fit."""
    return (jobs.c.id == id) & (jobs.c.tenant == tenant) & (jobs.c.parent_id.is_(None) | jobs.c.outputs.is_not(None))


# Built once, since clients poll, and building this takes longer than running it.
_GET = select(*SUMMARY).where(own(bindparam("tenant"), bindparam("id")))
_GET_WITH_RESULT = _GET.add_columns(jobs.c.result)


def get(tenant: str, id: str, with_result: bool = True) -> Row:
    job = database.query(_GET_WITH_RESULT if with_result else _GET, {"tenant": tenant, "id": id}).first()
    if job is None:
        raise not_found("job", id)
    return job


def succeeded(tenant: str, id: str, with_result: bool = True) -> Row:
    job = get(tenant, id, with_result)
    if job.status != "succeeded":
        remedy = "Wait until it has succeeded." if job.status in UNFINISHED else "Send the request again."
        raise Problem("conflict", f"Job {id} has the status {job.status!r}, so it has no results. {remedy}")
    return job


def holding(role: chunks.Role, tenant: str, id: str, with_result: bool = False) -> Row:
    """A job that has succeeded and left profiles, predictions or a generated sample."""
    job = succeeded(tenant, id, with_result)
    if not job.outputs.get(role):
        missing = _ABSENCES[role]
        raise Problem("not-found", f"Job {id} is a {job.kind}, and {missing}. Its `downloads` list what it made.")
    return job


def unfinished(ids: Collection[str]) -> set[str]:
    """Those of the jobs, whoever owns them, that exist and have not ended."""
    rows = database.query(select(jobs.c.id, jobs.c.status).where(jobs.c.id.in_(ids)))
    return {id for id, status in rows if status in UNFINISHED}


def of_tenant(tenant: str, **equal: str) -> Select:
    return select(*SUMMARY).filter_by(tenant=tenant, parent_id=None, **equal)


def check_queue_limit(tenant: str) -> None:
    """Refuse a new job if the tenant has too many unfinished ones."""
    query = select(func.count()).where(jobs.c.status.in_(UNFINISHED), jobs.c.parent_id.is_(None))
    unfinished = database.query(query.where(jobs.c.tenant == tenant)).scalar_one()
    if unfinished >= (most := settings().max_queued_jobs):
        detail = (
            f"{unfinished} jobs are unfinished, and the limit is {most} (COGDX_MAX_QUEUED_JOBS). Wait, or cancel some."
        )
        raise Problem("queue-full", detail, headers={"Retry-After": "5"})


def stored_request(id: str) -> tuple[Request, Json]:
    """An unfinished job's request, and the state of its fanout."""
    row = database.query(select(jobs.c.request, jobs.c.state).where(jobs.c.id == id)).first()
    if row is None or row.request is None:
        raise not_found("job", id)
    stored = formats.check_version(row.request)
    sample = formats.to_sample(chunks.whole(id, "input")) if stored["has_sample"] else None
    targets = formats.to_targets(chunks.whole(id, "targets")) if stored.get("has_targets") else None
    return Request(stored["spec"], sample, stored["memory"], targets=targets), row.state


def finished_parts(id: str) -> list[Part]:
    result = jobs.c.result.cast(jobs.c.request.type)
    query = select(jobs.c.id, result, jobs.c.error).where(jobs.c.parent_id == id).order_by(jobs.c.position)
    return [Part(id, result, error and error["detail"]) for id, result, error in database.query(query)]
