"""Every change of a job's state.

A change first locks the job's row, a part's change its parent's, so changes to one job happen in turn. A worker's
change holds only while its attempt is the current one, and nothing changes a final state.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from cogdx.common.errors import LimitError
from cogdx.common.types import Json
from cogdx.jobs.kind import Fanout, Request
from cogdx_service.common import logs
from cogdx_service.common.problems import Problem, not_found
from cogdx_service.common.settings import settings
from cogdx_service.queue import broker, hooks, tallies
from cogdx_service.store import chunks, database, formats
from cogdx_service.store.database import now
from cogdx_service.store.jobs import SUMMARY, UNFINISHED, own
from cogdx_service.store.outputs import Outputs
from cogdx_service.store.tables import calibrations, jobs

Job = Row

_NEW = {"status": "queued", "created_at": now(), "attempt": 0, "losses": 0, "parts_done": 0, "progress": {}}
_UNHELD = {"lease_until": None, "worker": None}


@dataclass(frozen=True)
class Submission:
    """A request, checked against the memory limit and encoded before the transaction that stores it."""

    request: Json
    chunk_rows: list[Json]

    @classmethod
    def of(cls, request: Request) -> "Submission":
        check_memory(request)
        rows = chunks.rows_of("input", formats.of_sample(request.sample)) if request.sample else []
        stored = {"version": formats.VERSION, "spec": request.spec, "memory": request.memory, "has_sample": bool(rows)}
        return cls(stored, rows)


def check_memory(request: Request) -> None:
    if (needed := request.memory / 2**20) > (most := settings().max_memory_mb):
        raise LimitError(
            f"This job would need about {needed:,.0f} MB of memory, and the limit is {most:,g} MB "
            "(COGDX_MAX_MEMORY_MB). Use fewer attributes, items or persons."
        )


def create(connection: Connection, tenant: str, id: str, kind: str, work: Submission, context: Json) -> Job:
    """Queue a job. `context` is for the logs and the hooks."""
    values = {"id": id, "tenant": tenant, "kind": kind, "request": work.request, "context": context}
    adding = insert(jobs).values(**_NEW, **values, ready_at=now()).returning(*SUMMARY, jobs.c.result)
    job = connection.execute(adding).one()
    chunks.save(connection, tenant, id, work.chunk_rows)
    database.after_commit(connection, broker.announce)
    return job


def record(connection: Connection, tenant: str, id: str, kind: str, outputs: Outputs, context: Json) -> None:
    """Keep a job that was answered in its request."""
    values = {"id": id, "tenant": tenant, "kind": kind, "context": context, "started_at": now()}
    _end(connection, connection.execute(insert(jobs).values(**_NEW, **values).returning(*SUMMARY)).one(), outputs)


def claim(worker: str) -> Job | None:
    """Take the job or part that has been ready longest.

    A job's parts become ready one at a time, each as the one before is claimed. So jobs take turns, and a study of
    any length is only ever one part ahead of a short fit.
    """
    ready = jobs.c.ready_at > 0
    oldest = select(jobs.c.id, jobs.c.parent_id).where(ready).order_by(jobs.c.ready_at).limit(1)
    held = {
        "status": "running",
        "ready_at": None,
        "worker": worker,
        "attempt": jobs.c.attempt + 1,
        "lease_until": now() + settings().lease_seconds,
        "started_at": func.coalesce(jobs.c.started_at, now()),
    }
    while True:
        with database.write() as connection:
            if not (candidate := connection.execute(oldest).first()):
                return None
            _lock(connection, candidate)
            taking = update(jobs).where(jobs.c.id == candidate.id, ready).values(held)
            if job := connection.execute(taking.returning(*SUMMARY, jobs.c.state)).first():
                if job.parent_id:
                    _offer_part(connection, job.parent_id, job.position + 1)
                return job


def is_held(job: Job) -> bool:
    """Whether this attempt is still wanted."""
    with database.read() as connection:
        return connection.scalar(select(jobs.c.id).where(_held(job))) is not None


def busy(prefix: str) -> int:
    """How many of the workers whose names start so are at work."""
    query = select(func.count()).where(jobs.c.lease_until > 0, jobs.c.worker.startswith(prefix, autoescape=True))
    with database.read() as connection:
        return connection.execute(query).scalar_one()


def waiting(seconds: float) -> int:
    """How many jobs and parts have been ready for this long."""
    with database.read() as connection:
        return connection.execute(select(func.count()).where(jobs.c.ready_at < now() - seconds)).scalar_one()


def renew(job: Job, progress: Json) -> bool:
    values = {"lease_until": now() + settings().lease_seconds, "progress": progress}
    with database.write() as connection:
        return connection.execute(update(jobs).where(_held(job)).values(values)).rowcount > 0


def finish(job: Job, end: Outputs | Fanout | Problem) -> bool:
    """Record how an attempt ended, unless it is no longer the current one."""
    with database.write() as connection:
        _lock(connection, job)
        if connection.scalar(select(jobs.c.id).where(_held(job))) is None:
            return False
        if isinstance(end, Fanout):
            _split(connection, job, end)
        else:
            _end(connection, job, end)
        return True


def hand_back(worker: str, lost: bool) -> None:
    """Requeue what a worker held when it ended. Only a loss counts towards the limit on attempts."""
    _take_back((jobs.c.lease_until > 0) & (jobs.c.worker == worker), lost)


def requeue_lapsed() -> None:
    _take_back(jobs.c.lease_until < now(), lost=True)


def restart(connection: Connection, id: str) -> None:
    """Run an unfinished job again from its start, as when its input has changed."""
    job = connection.execute(select(jobs.c.status).where(jobs.c.id == id).with_for_update(key_share=True)).first()
    if job and job.status == "running":
        connection.execute(delete(jobs).where(jobs.c.parent_id == id))
        connection.execute(delete(calibrations).where(calibrations.c.job_id == id))
        _make_ready(connection, jobs.c.id == id, status="queued", parts=None, parts_done=0, state=None, progress={})


def cancel(tenant: str, id: str) -> None:
    """The job is final at once. Its worker sees that within a moment, and stops."""
    with database.write() as connection:
        _cancel(connection, tenant, id)


def remove(tenant: str, id: str) -> None:
    """Delete a job with its parts, data and calibrations. A calibration that outlived its job goes this way too."""
    made = (calibrations.c.tenant == tenant) & ((calibrations.c.id == id) | (calibrations.c.job_id == id))
    with database.write() as connection:
        _cancel(connection, tenant, id)
        removed = connection.execute(delete(jobs).where(own(tenant, id))).rowcount
        removed += connection.execute(delete(calibrations).where(made, calibrations.c.job_id.is_not(None))).rowcount
        if not removed:
            raise not_found("job", id)


def _cancel(connection: Connection, tenant: str, id: str) -> None:
    job = connection.execute(select(*SUMMARY).where(own(tenant, id)).with_for_update(key_share=True)).first()
    if job and job.status in UNFINISHED:
        _end(connection, job, None)


def _held(job: Job) -> ColumnElement[bool]:
    return (jobs.c.id == job.id) & (jobs.c.attempt == job.attempt) & jobs.c.lease_until.is_not(None)


def _lock(connection: Connection, job: Job) -> None:
    if not database.is_embedded():
        root = job.parent_id or job.id
        connection.execute(select(jobs.c.id).where(jobs.c.id == root).with_for_update(key_share=True))


def _make_ready(connection: Connection, which: ColumnElement[bool], **values: Any) -> None:
    if connection.execute(update(jobs).where(which).values({"ready_at": now(), **_UNHELD, **values})).rowcount:
        database.after_commit(connection, broker.announce)


def _offer_part(connection: Connection, parent_id: str, position: int) -> None:
    unoffered = (jobs.c.attempt == 0) & jobs.c.ready_at.is_(None)
    _make_ready(connection, (jobs.c.parent_id == parent_id) & (jobs.c.position == position) & unoffered)


def _take_back(which: ColumnElement[bool], lost: bool) -> None:
    with database.read() as connection:
        abandoned = connection.execute(select(*SUMMARY).where(which)).all()
    for job in abandoned:
        with database.write() as connection:
            _lock(connection, job)
            if connection.scalar(select(jobs.c.id).where(_held(job), which).with_for_update(key_share=True)) is None:
                continue
            if lost:
                tallies.add(connection, job.kind, "lost")
            if (losses := job.losses + lost) >= settings().max_attempts:
                _end(connection, job, _worker_lost(losses))
            else:
                # Back at the head of the queue. A job that was merging its parts is still under way.
                status = "queued" if job.parts is None else "running"
                _make_ready(connection, jobs.c.id == job.id, status=status, losses=losses, ready_at=job.created_at)
        logs.event("worker lost" if lost else "job handed back", job_id=job.parent_id or job.id, attempt=job.attempt)


def _worker_lost(times: int) -> Problem:
    return Problem(
        "worker-lost",
        f"The worker died each of the {times} times that it ran this job (COGDX_MAX_ATTEMPTS), perhaps for want of "
        "memory. Send a smaller job, or give the workers more memory.",
    )


def _split(connection: Connection, job: Job, fanout: Fanout) -> None:
    total = len(fanout.parts)
    progress = {"stage": "parts", "done": 0, "total": total, "seconds_left": None}
    values = {"parts": total, "split_at": now(), "state": fanout.state, "progress": progress, "losses": 0}
    connection.execute(update(jobs).where(jobs.c.id == job.id).values(**_UNHELD, **values))
    if not total:
        _make_ready(connection, jobs.c.id == job.id)
        return
    rows = [{"id": database.new_id(), "position": index, "state": part} for index, part in enumerate(fanout.parts)]
    # A part notes the attempt that made it, so that a worker can tell when its copy of the request is stale.
    shared = {"tenant": job.tenant, "kind": job.kind, "context": {**job.context, "split": job.attempt}}
    connection.execute(insert(jobs).values(**_NEW, **shared, parent_id=job.id), rows)
    _offer_part(connection, job.id, 0)


def _end(connection: Connection, job: Job, end: Outputs | Problem | None) -> None:
    """Make a job or a part final: succeeded, failed or, with no end, cancelled."""
    values: Json = {"finished_at": now(), "ready_at": None, "request": None, "state": None, **_UNHELD}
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
    chunks.drop(connection, job.id, "input")
    if job.parts:
        _drop_parts(connection, job.id, keep_fits=isinstance(end, Outputs))
    for hook in hooks.ON_FINISH:
        hook(connection, ended, end.outcome if isinstance(end, Outputs) else None)
    tallies.add(connection, job.kind, ended.status, ended.finished_at - (ended.started_at or ended.finished_at))


def _drop_parts(connection: Connection, id: str, keep_fits: bool) -> None:
    """A worker whose part is gone stops, so this is also how cancelling reaches parts."""
    parts = delete(jobs).where(jobs.c.parent_id == id)
    connection.execute(parts.where(jobs.c.outputs.is_(None)) if keep_fits else parts)
    if not keep_fits:
        connection.execute(delete(calibrations).where(calibrations.c.job_id == id))


def _count_part(connection: Connection, id: str) -> None:
    query = select(jobs.c.parts_done + 1, jobs.c.parts, now() - jobs.c.split_at).where(jobs.c.id == id)
    done, total, elapsed = connection.execute(query).one()
    left = round(elapsed / done * (total - done), 1)
    values = {"parts_done": done, "progress": {"stage": "parts", "done": done, "total": total, "seconds_left": left}}
    if done == total:
        _make_ready(connection, jobs.c.id == id, **values)
    else:
        connection.execute(update(jobs).where(jobs.c.id == id).values(values))
