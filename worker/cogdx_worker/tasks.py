"""The one Celery task: claim the next work, run it, and record how it ended."""

import os
import time
from dataclasses import replace
from functools import lru_cache

from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.jobs.kind import Fanout, Outcome, Request
from cogdx_service.common import logs
from cogdx_service.common.problems import DATABASE_AWAY, Problem, is_disk_full, logged_if_it_fails, problem_of, reason
from cogdx_service.common.settings import settings
from cogdx_service.completion import endings, registry
from cogdx_service.queue import broker, leases, lifecycle
from cogdx_service.queue.lifecycle import Job
from cogdx_service.store import jobs
from cogdx_service.store.outputs import Outputs
from cogdx_worker.heartbeat import Heartbeat, Stopped
from cogdx_worker.supervisor import worker_name


def work() -> None:
    """Be a Celery worker that runs one task at a time, in this process."""
    app = broker.celery()
    app.task(name=broker.TASK)(run_next)
    name = f"cogdx@{worker_name(os.getpid())}"
    # The event loop would hold back each acknowledgement, and so the next message, until its next turn.
    options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "use_eventloop": False}
    worker = app.WorkController(hostname=name, pool_cls="solo", concurrency=1, **options)
    worker.start()


def run_next() -> None:
    logs.context.set({})
    with logged_if_it_fails("Taking work from the queue"):
        if job := leases.claim(worker_name(os.getpid())):
            _run_leased(job)


def _run_leased(job: Job) -> None:
    logs.note(job_id=job.parent_id or job.id, part=job.position, request_id=job.context.get("request_id"))
    logs.event("job started", kind=job.kind, tenant=job.tenant, attempt=job.attempt)
    with Heartbeat(job) as heartbeat:
        try:
            end = _attempt(job, heartbeat.report)
        except Stopped:
            logs.event("job stopped")
            return
        heartbeat.computed.set()
        _record(job, end)


def _attempt(job: Job, progress: Progress) -> Outputs | Fanout | Problem:
    """Run a job or part, and start it again if the database goes away meanwhile."""
    while True:
        try:
            outcome = _run(job, progress)
            return Outputs.of(outcome) if isinstance(outcome, Outcome) else outcome
        except DATABASE_AWAY as error:
            if is_disk_full(error):
                return problem_of(error)
            logs.log.warning("Waiting for the database: %s", reason(error))
            time.sleep(1)
            progress({})
        except Exception as error:
            return problem_of(error)


def _run(job: Job, progress: Progress) -> Outcome | Fanout:
    kind = registry.all_kinds()[job.kind]
    if job.parent_id:
        assert kind.run_part
        return kind.run_part(*_request_of_parts(job.parent_id, job.context["split"]), job.state, progress)
    _request_of_parts.cache_clear()
    request, state = jobs.stored_request(job.id)
    if job.parts is None:
        if kind.memory:
            lifecycle.check_memory(replace(request, memory=kind.memory(request)))
        return kind.run(request, progress)
    assert kind.merge
    return kind.merge(request, state, jobs.finished_parts(job.id), progress)


@lru_cache(maxsize=1)
def _request_of_parts(id: str, _split: int) -> tuple[Request, Json]:
    """A job's parts share its request, so a run of them reads it once."""
    return jobs.stored_request(id)


def _record(job: Job, end: Outputs | Fanout | Problem) -> None:
    """Store how the attempt ended, waiting out any outage. If a result cannot be stored at all, store why."""
    while True:
        try:
            kept = endings.finish(job, end)
            break
        except Exception as error:
            problem = problem_of(error)
            if isinstance(end, Problem) and not isinstance(error, DATABASE_AWAY):
                return
            if problem.type != "unavailable":
                end = problem
            time.sleep(min(1, settings().lease_seconds / 4))
    ending = "failed" if isinstance(end, Problem) else "split" if isinstance(end, Fanout) else "succeeded"
    logs.event(f"job {ending}" if kept else "job stopped", error=end.type if isinstance(end, Problem) else None)
