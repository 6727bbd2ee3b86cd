"""One POST for each job kind, such as /v1/fits. A kind's `route` gives its path.

The way of an uploaded response matrix:

1. `http.bodies.load` reads the JSON or the form, and checks it against the kind's schema.
2. The kind's `prepare` has `cogdx.io.reading` turn the files into a `Sample`, so bad input is refused at once.
3. `queue.lifecycle.create` stores the job with its sample, and the client is given the job's id.
4. A worker claims the job in `cogdx_worker.tasks`, and calls the kind's `run`.
5. For a fit, that is `cogdx.jobs.kinds.fit.run`. It calls `cogdx.estimation.fitting.estimate`, which leads to the EM
   loop in `cogdx.engine.em` and the E-step in `cogdx.engine.estep`.
"""

from collections.abc import Callable
from functools import partial

from flask import Response, g
from flask_smorest import Blueprint

from cogdx.common.progress import no_progress
from cogdx.common.types import Json
from cogdx.jobs import kinds
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx_service.common import logs, slots
from cogdx_service.completion import endings
from cogdx_service.http import access, bodies, idempotency, replies, shapes
from cogdx_service.queue import lifecycle
from cogdx_service.store import database, datasets, jobs
from cogdx_service.store.outputs import Outputs
from cogdx_service.store.stored_sources import StoredSources

blueprint = Blueprint("Submit", __name__, url_prefix="/v1", description="Make a job of any kind.")


def create(kind: Kind, claim: idempotency.Claim, load: Callable[[], Json]) -> lifecycle.Job:
    """Make a job of the request that `load` gives, unless it repeats an earlier one."""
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
            return endings.record(connection, tenant, id, kind.name, work, context)
        return lifecycle.create(connection, tenant, id, kind.name, work, context)

    return claim.once(store, partial(jobs.get, tenant))


def _run_at_once(kind: Kind, request: Request) -> Outputs:
    lifecycle.check_memory(request)
    outcome = kind.run(request, no_progress)
    assert isinstance(outcome, Outcome), "An immediate kind cannot fan out."
    return Outputs.of(outcome)


def _add_route(kind: Kind) -> None:
    def view() -> Response:
        job = create(kind, idempotency.claim(), partial(bodies.load, kind.request, kind.inputs))
        return replies.new_job(job, 200) if kind.immediate else replies.accepted(access.tenant(), job)

    reply = partial(blueprint.response, schema=shapes.job_schema(kind), headers=shapes.LOCATION)
    if kind.immediate:
        view = reply(200, description="The job was run at once, and is kept as finished.")(view)
    else:
        view = reply(202, description="The job is queued.")(
            reply(200, description="The job ended within the wait.")(view)
        )
    headers = [idempotency.HEADER] if kind.immediate else [shapes.PREFER, idempotency.HEADER]
    body = bodies.describe(kind.request, kind.inputs, kind.example)
    view = blueprint.doc(summary=kind.summary, requestBody=body, parameters=headers)(view)
    blueprint.add_url_rule(f"/{kind.route}", f"create_{kind.name}", view, methods=["POST"])


for _kind in kinds.KINDS.values():
    _add_route(_kind)
