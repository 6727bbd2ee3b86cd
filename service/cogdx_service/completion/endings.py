"""The ways in which an attempt or a job ends: with a result, a failure, a cancellation or a lost worker."""

from sqlalchemy import Connection, delete, insert, select, update

from cogdx.common.types import Json
from cogdx.jobs.kind import Fanout
from cogdx_service.common import logs
from cogdx_service.common.problems import Problem, not_found
from cogdx_service.common.settings import settings
from cogdx_service.completion.registry import FINISH_HOOKS
from cogdx_service.queue import leases, lifecycle, tallies
from cogdx_service.queue.lifecycle import NEW, NO_LEASE, Job, make_ready
from cogdx_service.store import chunks, database, reserve
from cogdx_service.store.database import now
from cogdx_service.store.jobs import SUMMARY, UNFINISHED, own
from cogdx_service.store.outputs import Outputs
from cogdx_service.store.tables import calibrations, jobs


def record(connection: Connection, tenant: str, id: str, kind: str, outputs: Outputs, context: Json) -> Job:
    """Store, as finished, a job that was answered in its request."""
    values = {"id": id, "tenant": tenant, "kind": kind, "context": context, "started_at": now()}
    _end(connection, connection.execute(insert(jobs).values(**NEW, **values).returning(*SUMMARY)).one(), outputs)
    return connection.execute(select(*SUMMARY, jobs.c.result).where(jobs.c.id == id)).one()


def finish(job: Job, end: Outputs | Fanout | Problem) -> bool:
    """Record how an attempt ended. Returns False, and changes nothing, if it is no longer the current one."""
    with database.write() as connection:
        lifecycle.lock(connection, job)
        if connection.scalar(select(jobs.c.id).where(leases.current(job))) is None:
            return False
        if isinstance(end, Fanout):
            lifecycle.split(connection, job, end)
        else:
            _end(connection, job, end)
        return True


def requeue(job: Job, lost: bool) -> None:
    """Take a job or part from its worker, unless the worker has renewed the lease since `job` was read.

    `lost` says that the worker died and was not told to stop. Only that counts towards the limit on attempts.
    """
    unchanged = select(jobs.c.id).where(leases.current(job), jobs.c.lease_until == job.lease_until)
    with database.write() as connection:
        lifecycle.lock(connection, job)
        if connection.scalar(unchanged.with_for_update(key_share=True)) is None:
            return
        if lost:
            tallies.add(connection, job.kind, "lost")
        if (losses := job.losses + lost) >= settings().max_attempts:
            detail = (
                f"The worker died each of the {losses} times that it ran this job (COGDX_MAX_ATTEMPTS), perhaps for "
                "want of memory. Send a smaller job, or give the workers more memory."
            )
            _end(connection, job, Problem("worker-lost", detail))
        else:
            # It goes ahead of its tenant's later jobs. A job that was merging its parts is still under way.
            status = "queued" if job.parts is None else "running"
            make_ready(connection, jobs.c.id == job.id, status=status, losses=losses, ready_at=job.created_at)
    logs.event("worker lost" if lost else "job handed back", job_id=job.parent_id or job.id, attempt=job.attempt)


def cancel(tenant: str, id: str) -> None:
    """Make the job final at once. Its worker sees that within a moment, and stops."""
    with database.write() as connection:
        _cancel(connection, tenant, id)


@reserve.deletion
def remove(connection: Connection, tenant: str, id: str) -> None:
    """Delete a job with its parts, data and calibrations. A calibration that outlived its job goes this way too."""
    made = (calibrations.c.tenant == tenant) & ((calibrations.c.id == id) | (calibrations.c.job_id == id))
    _cancel(connection, tenant, id)
    removed = connection.execute(delete(jobs).where(own(tenant, id))).rowcount
    removed += connection.execute(delete(calibrations).where(made, calibrations.c.job_id.is_not(None))).rowcount
    if not removed:
        raise not_found("job", id)


def _cancel(connection: Connection, tenant: str, id: str) -> None:
    job = connection.execute(select(*SUMMARY).where(own(tenant, id)).with_for_update(key_share=True)).first()
    if job and job.status in UNFINISHED:
        _end(connection, job, None)


def _end(connection: Connection, job: Job, end: Outputs | Problem | None) -> None:
    """Make a job or a part final. It has succeeded with outputs, failed with a problem, or else been cancelled."""
    values: Json = {"finished_at": now(), "ready_at": None, "request": None, "state": None, **NO_LEASE}
    if isinstance(end, Outputs):
        values |= {"status": "succeeded", "progress": {}, "result": end.result}
        if not job.parent_id:
            values |= end.save(connection, job)
        elif end.model:
            values |= end.save(connection, job) | {"kind": "fit"}
    else:
        values |= {"status": "failed", "error": end.to_dict()} if end else {"status": "cancelled"}
    ended = connection.execute(update(jobs).where(jobs.c.id == job.id).values(values).returning(*SUMMARY)).one()
    if job.parent_id:
        _count_part(connection, job.parent_id)
        return
    chunks.drop_request(connection, job.id)
    if job.parts:
        _drop_parts(connection, job.id, keep_fits=isinstance(end, Outputs))
    for hook in FINISH_HOOKS:
        hook(connection, ended, end.outcome if isinstance(end, Outputs) else None)
    tallies.add(connection, job.kind, ended.status, ended.finished_at - (ended.started_at or ended.finished_at))


def _drop_parts(connection: Connection, id: str, keep_fits: bool) -> None:
    """Delete a job's parts. A worker whose part is gone stops, so this is also how cancelling reaches them."""
    parts = delete(jobs).where(jobs.c.parent_id == id)
    connection.execute(parts.where(jobs.c.outputs.is_(None)) if keep_fits else parts)
    if not keep_fits:
        connection.execute(delete(calibrations).where(calibrations.c.job_id == id))


def _count_part(connection: Connection, id: str) -> None:
    """Add a finished part to its job's progress, and after the last one queue the job to merge them."""
    query = select(jobs.c.parts_done + 1, jobs.c.parts, now() - jobs.c.split_at).where(jobs.c.id == id)
    done, total, elapsed = connection.execute(query).one()
    left = round(elapsed / done * (total - done), 1)
    values = {"parts_done": done, "progress": {"stage": "parts", "done": done, "total": total, "seconds_left": left}}
    if done == total:
        make_ready(connection, jobs.c.id == id, **values)
    else:
        connection.execute(update(jobs).where(jobs.c.id == id).values(values))
