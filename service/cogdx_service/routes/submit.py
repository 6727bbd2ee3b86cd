"""One POST for each job kind, such as /v1/fits. A kind's `route` gives its path."""

from functools import partial

from flask import Response
from flask_smorest import Blueprint

from cogdx.jobs import kinds
from cogdx.jobs.kind import Kind
from cogdx_service.http import access, bodies, idempotency, replies, shapes, submission

blueprint = Blueprint("Submit", __name__, url_prefix="/v1", description="Make a job of any kind.")


def _add_route(kind: Kind) -> None:
    def view() -> Response:
        job = submission.create(kind, idempotency.claim(), partial(bodies.load, kind.request, kind.inputs))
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
