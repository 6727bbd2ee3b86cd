"""Events for webhooks. One is stored in the transaction that makes it true, and sent until it is taken."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.client import HTTPException

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from cogdx.common.errors import InputError
from cogdx.jobs.kind import Outcome
from cogdx_service.common import logs
from cogdx_service.common.encoding import encode, timestamp
from cogdx_service.common.problems import logged_if_it_fails
from cogdx_service.common.settings import settings
from cogdx_service.queue import tallies
from cogdx_service.store import database
from cogdx_service.store.assessment_tables import assessments
from cogdx_service.store.database import now
from cogdx_service.store.tables import outbox, webhooks
from cogdx_service.webhooks import sending

EVENTS = ("job.finished", "calibration.held", "calibration.promoted")
DELAYS = (2, 5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
"""Seconds before each retry."""
KEEP_DAYS = 30
_LEASE_SECONDS = 6 * sending.TIMEOUT_SECONDS
_SENDERS = 16
_SENDERS_OF_TENANT = 4
"""So that one tenant's dead receivers do not hold up the others'."""

_pool = ThreadPoolExecutor(_SENDERS, "webhook")
_sending: dict[str, str] = {}
"""The webhooks that this process is sending to, with their tenants."""


def publish(connection: Connection, tenant: str, event: str, data: object) -> None:
    """Store an event for each of the tenant's webhooks that takes it."""
    query = select(webhooks.c.id, webhooks.c.events, now().label("now")).filter_by(tenant=tenant, disabled_at=None)
    for webhook in connection.execute(query.with_for_update(read=True, key_share=True)).all():
        if event in webhook.events:
            body = encode({"type": event, "timestamp": timestamp(webhook.now), "data": data}).decode()
            row = {"id": database.new_id(), "webhook_id": webhook.id, "body": body, "attempts": 0}
            connection.execute(insert(outbox).values(**row, created_at=now(), due_at=now()))


def job_finished(connection: Connection, job: Row, _: Outcome | None) -> None:
    # An error's detail may name a person, so only its type leaves the service.
    data = {"id": job.id, "kind": job.kind, "status": job.status, "error": job.error and job.error["type"]}
    if owner := job.context.get("assessment"):
        data["assessment"] = connection.scalar(select(assessments.c.name).filter_by(id=owner))
    publish(connection, job.tenant, "job.finished", data)


def deliver_due() -> None:
    """Start sending to each webhook that has events due, unless its receiver has asked for a pause."""
    has_due = webhooks.c.id.in_(select(outbox.c.webhook_id).where(outbox.c.due_at <= now()))
    due = select(webhooks).where(has_due, func.coalesce(webhooks.c.paused_until, 0) <= now())
    for webhook in database.query(due):
        busy = Counter(_sending.copy().values())
        if webhook.id not in _sending and busy[webhook.tenant] < _SENDERS_OF_TENANT:
            _sending[webhook.id] = webhook.tenant
            _pool.submit(_drain, webhook)


def _drain(webhook: Row) -> None:
    """Send what is due, oldest first, until none is left or one fails."""
    with logged_if_it_fails("Sending to a webhook"):
        while (message := _claim(webhook.id)) and _deliver(webhook, message):
            pass
    del _sending[webhook.id]


def _claim(webhook_id: str) -> Row | None:
    """Lease a webhook's oldest due message. If this process dies, it falls due again when the lease ends."""
    due = outbox.c.due_at <= now()
    oldest = select(outbox.c.id).where(outbox.c.webhook_id == webhook_id, due).order_by(outbox.c.id).limit(1)
    taking = update(outbox).where(outbox.c.id == oldest.scalar_subquery(), due).returning(outbox)
    with database.write() as connection:
        return connection.execute(taking.values(due_at=now() + _LEASE_SECONDS, attempts=outbox.c.attempts + 1)).first()


def _deliver(webhook: Row, message: Row) -> bool:
    """Send a message and record how that went. Returns whether the receiver took it."""
    status, pause = None, 0.0
    try:
        status, pause = sending.send(
            webhook.url, webhook.secret, message.id, message.body.encode(), settings().private_networks
        )
        error = None if 200 <= status < 300 else f"The receiver answered {status}."
    except InputError as refusal:
        error = refusal.detail
    except (OSError, HTTPException) as failure:
        error = f"The receiver gave no answer ({type(failure).__name__})."
    due_at = None
    if error and message.attempts <= len(DELAYS):
        due_at = now() + max(DELAYS[message.attempts - 1], pause)
    with database.write() as connection:
        if status == HTTPStatus.GONE:
            _disable(connection, webhook.id)
            due_at = None
        elif error and pause:
            connection.execute(update(webhooks).filter_by(id=webhook.id).values(paused_until=now() + pause))
        sent = update(outbox).filter_by(id=message.id, attempts=message.attempts)
        connection.execute(sent.values(error=error, due_at=due_at, delivered_at=None if error else now()))
        if error:
            tallies.add(connection, "webhook", "failed")
            if due_at is None:
                tallies.add(connection, "webhook", "abandoned")
    logs.event("webhook sent", tenant=webhook.tenant, webhook=webhook.id, attempt=message.attempts, error=error)
    return not error


def _disable(connection: Connection, id: str) -> None:
    """Send a webhook nothing more, which is what 410 asks for in Standard Webhooks."""
    connection.execute(update(webhooks).filter_by(id=id).values(disabled_at=now()))
    pending = update(outbox).where(outbox.c.webhook_id == id, outbox.c.due_at.is_not(None))
    connection.execute(pending.values(due_at=None, error="The webhook is disabled, since its receiver answered 410."))


def expire() -> None:
    old = outbox.c.due_at.is_(None) & (outbox.c.created_at < now() - KEEP_DAYS * 86_400)
    database.execute(delete(outbox).where(old))
