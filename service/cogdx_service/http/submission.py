"""Makes a job of a caller's request, for the API and the console alike."""

from collections.abc import Callable
from functools import partial

from flask import g

from cogdx.common.progress import no_progress
from cogdx.common.types import Json
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx_service.common import logs, slots
from cogdx_service.completion import endings
from cogdx_service.http import access, idempotency
from cogdx_service.queue import lifecycle
from cogdx_service.store import database, datasets, jobs
from cogdx_service.store.outputs import Outputs
from cogdx_service.store.stored_sources import StoredSources


def create(
    kind: Kind,
    claim: idempotency.Claim,
    load: Callable[[], Json],
    then: Callable[[database.Transaction, str], None] | None = None,
) -> lifecycle.Job:
    """Make a job of the request that `load` gives, unless it repeats an earlier one.

    `then` is called with the job's id, in the transaction that stores it.
    """
    tenant, context = access.tenant(), {"request_id": g.request_id}
    if earlier := claim.earlier():
        return jobs.get(tenant, earlier)
    if not kind.immediate:
        jobs.check_queue_limit(tenant)
    body, sources = load(), StoredSources(tenant)
    with slots.heavy_work(tenant):
        request = kind.prepare(body, sources)
        datasets.note_uses(tenant, body, request.sample)
        work = _run_at_once(kind, request) if kind.immediate else lifecycle.Submission.of(request)

    def store(connection: database.Transaction, id: str) -> lifecycle.Job:
        sources.check_unchanged(connection)
        logs.note(job_id=id)
        if isinstance(work, Outputs):
            job = endings.record(connection, tenant, id, kind.name, work, context)
        else:
            job = lifecycle.create(connection, tenant, id, kind.name, work, context)
        if then:
            then(connection, id)
        return job

    return claim.once(store, partial(jobs.get, tenant))


def _run_at_once(kind: Kind, request: Request) -> Outputs:
    lifecycle.check_memory(request)
    outcome = kind.run(request, no_progress)
    assert isinstance(outcome, Outcome), "An immediate kind cannot fan out."
    return Outputs.of(outcome)
