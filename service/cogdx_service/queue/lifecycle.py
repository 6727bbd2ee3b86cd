"""How jobs and their parts enter the queue. `leases` lends them to workers, and `completion.endings` ends them.

A change first locks the job's row, or for a part its parent's, so that the changes to one job happen in turn. A
worker's change holds only while its attempt is the current one, and nothing changes a final state.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select, update

from cogdx.common.errors import LimitError
from cogdx.common.types import Json
from cogdx.jobs.kind import Fanout, Request
from cogdx_service.common.settings import settings
from cogdx_service.queue import broker
from cogdx_service.store import chunks, database, formats
from cogdx_service.store.database import now
from cogdx_service.store.jobs import SUMMARY
from cogdx_service.store.tables import calibrations, jobs

Job = Row

NEW = {"status": "queued", "created_at": now(), "attempt": 0, "losses": 0, "parts_done": 0, "progress": {}}
"""The columns of a job or part that has just been made."""
NO_LEASE = {"lease_until": None, "worker": None}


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
        if request.targets:
            rows += chunks.rows_of("targets", formats.of_targets(request.targets))
            stored["has_targets"] = True
        return cls(stored, rows)


def check_memory(request: Request) -> None:
    if (needed := request.memory / 2**20) > (most := settings().max_memory_mb):
        raise LimitError(
            f"This job would need about {needed:,.0f} MB of memory, and the limit is {most:,g} MB "
            "(COGDX_MAX_MEMORY_MB). Use fewer attributes, items or persons."
        )


def create(connection: Connection, tenant: str, id: str, kind: str, work: Submission, context: Json) -> Job:
    """Queue a job. `context` is kept with it, for the logs and the finish hooks."""
    values = {"id": id, "tenant": tenant, "kind": kind, "request": work.request, "context": context}
    adding = insert(jobs).values(**NEW, **values, ready_at=now()).returning(*SUMMARY, jobs.c.result)
    job = connection.execute(adding).one()
    chunks.save(connection, tenant, id, work.chunk_rows)
    database.after_commit(connection, broker.announce)
    return job


def restart(connection: Connection, id: str) -> None:
    """Run an unfinished job again from its start, as when its input has changed."""
    if connection.scalar(select(jobs.c.status).where(jobs.c.id == id).with_for_update(key_share=True)) == "running":
        connection.execute(delete(jobs).where(jobs.c.parent_id == id))
        connection.execute(delete(calibrations).where(calibrations.c.job_id == id))
        make_ready(connection, jobs.c.id == id, status="queued", parts=None, parts_done=0, state=None, progress={})


def split(connection: Connection, job: Job, fanout: Fanout) -> None:
    """Queue a job's parts. The job itself becomes ready again, to merge them, when the last has ended."""
    total = len(fanout.parts)
    progress = {"stage": "parts", "done": 0, "total": total, "seconds_left": None}
    values = {"parts": total, "split_at": now(), "state": fanout.state, "progress": progress, "losses": 0}
    connection.execute(update(jobs).where(jobs.c.id == job.id).values(**NO_LEASE, **values))
    if not total:
        make_ready(connection, jobs.c.id == job.id)
        return
    rows = [{"id": database.new_id(), "position": index, "state": part} for index, part in enumerate(fanout.parts)]
    # A part notes the attempt that made it, so that a worker can tell when its copy of the request is stale.
    shared = {"tenant": job.tenant, "kind": job.kind, "context": {**job.context, "split": job.attempt}}
    connection.execute(insert(jobs).values(**NEW, **shared, parent_id=job.id), rows)
    offer_part(connection, job.id, 0)


def offer_part(connection: Connection, parent_id: str, position: int) -> None:
    """Make a part ready, unless it has been before."""
    is_new = (jobs.c.attempt == 0) & jobs.c.ready_at.is_(None)
    make_ready(connection, (jobs.c.parent_id == parent_id) & (jobs.c.position == position) & is_new)


def make_ready(connection: Connection, which: ColumnElement[bool], **values: Any) -> None:
    """Let a worker claim a job or part, and set these columns of it."""
    if connection.execute(update(jobs).where(which).values({"ready_at": now(), **NO_LEASE, **values})).rowcount:
        database.after_commit(connection, broker.announce)


def lock(connection: Connection, job: Job) -> None:
    """Lock a job, or a part's parent, until the transaction ends. SQLite's one writer needs no more."""
    if not database.is_embedded():
        root = job.parent_id or job.id
        connection.execute(select(jobs.c.id).where(jobs.c.id == root).with_for_update(key_share=True))
