"""Which work a worker gets next, and the lease by which it shows that it is still alive."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select, func, select, update

from cogdx.common.types import Json
from cogdx_service.common.settings import settings
from cogdx_service.queue import lifecycle
from cogdx_service.queue.lifecycle import Job
from cogdx_service.store import database
from cogdx_service.store.database import now
from cogdx_service.store.jobs import SUMMARY
from cogdx_service.store.tables import jobs, turns

# Comparisons, and not IS NOT NULL, so that SQLite uses the indexes.
_READY = jobs.c.ready_at > 0
_LEASED = jobs.c.lease_until > 0


def _next_in_turn() -> Select:
    """The oldest ready work of the tenant that holds the fewest workers and, among equals, was served longest ago."""
    leased = select(jobs.c.tenant).where(_LEASED).order_by(jobs.c.lease_until).subquery()
    held = select(leased.c.tenant, func.count().label("workers")).group_by(leased.c.tenant).subquery()
    return (
        select(jobs.c.id, jobs.c.parent_id)
        .outerjoin(held, held.c.tenant == jobs.c.tenant)
        .outerjoin(turns, turns.c.tenant == jobs.c.tenant)
        .where(_READY)
        .order_by(held.c.workers.nulls_first(), turns.c.served_at.nulls_first(), jobs.c.ready_at)
        .limit(1)
    )


def claim(worker: str) -> Job | None:
    """Lease the next job or part to a worker, or return None if none is ready.

    Tenants take turns, and so do a tenant's jobs: a job's parts become ready one at a time, each as the one before
    is claimed, so a study of any length is only ever one part ahead of a short fit.
    """
    lease = {
        "status": "running",
        "ready_at": None,
        "worker": worker,
        "attempt": jobs.c.attempt + 1,
        "lease_until": now() + settings().lease_seconds,
        "started_at": func.coalesce(jobs.c.started_at, now()),
    }
    served = database.upsert(turns).on_conflict_do_update(index_elements=["tenant"], set_={"served_at": now()})
    while True:
        with database.write() as connection:
            if not (candidate := connection.execute(_next_in_turn()).first()):
                return None
            lifecycle.lock(connection, candidate)
            taking = update(jobs).where(jobs.c.id == candidate.id, _READY).values(lease)
            if job := connection.execute(taking.returning(*SUMMARY, jobs.c.state)).first():
                connection.execute(served.values(tenant=job.tenant, served_at=now()))
                if job.parent_id:
                    lifecycle.offer_part(connection, job.parent_id, job.position + 1)
                return job


def current(job: Job) -> ColumnElement[bool]:
    """Matches the job's row while this attempt still holds the lease."""
    return (jobs.c.id == job.id) & (jobs.c.attempt == job.attempt) & jobs.c.lease_until.is_not(None)


def is_current(job: Job) -> bool:
    return database.query(select(jobs.c.id).where(current(job))).scalar() is not None


def renew(job: Job, progress: Json) -> bool:
    """Extend the lease and store the progress. Returns whether this attempt is still wanted."""
    values = {"lease_until": now() + settings().lease_seconds, "progress": progress}
    return database.execute(update(jobs).where(current(job)).values(values)) > 0


def held_by(worker: str) -> Sequence[Job]:
    return database.query(select(*SUMMARY).where(_LEASED, jobs.c.worker == worker)).all()


def overdue() -> list[Job]:
    """The work whose lease is more than half spent, though its worker could renew it at this moment.

    It takes the locks that a renewal takes, and so waits or fails whenever a renewal would.
    """
    late = select(*SUMMARY).where(jobs.c.lease_until < now() + settings().lease_seconds / 2)
    found: list[Job] = []
    for id in database.query(late.with_only_columns(jobs.c.id)).scalars():
        with database.write() as connection:
            found += connection.execute(late.where(jobs.c.id == id).with_for_update(key_share=True))
    return found


def count_busy(prefix: str) -> int:
    """How many of the workers whose names start with the prefix are at work."""
    query = select(func.count()).where(_LEASED, jobs.c.worker.startswith(prefix, autoescape=True))
    return database.query(query).scalar_one()


def count_waiting(seconds: float) -> int:
    """How many jobs and parts have been ready for this long."""
    return database.query(select(func.count()).where(jobs.c.ready_at < now() - seconds)).scalar_one()
