"""The addresses that tenants register for events."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, Row, Select, delete, func, insert, select

from cogdx.common.errors import LimitError
from cogdx_service.common.problems import not_found
from cogdx_service.store import database, reserve
from cogdx_service.store.tables import outbox, webhooks
from cogdx_service.webhooks import sending

MOST_PER_TENANT = 20

StoredWebhook = Row
StoredEvent = Row


def create(connection: Connection, tenant: str, id: str, url: str, events: Iterable[str]) -> StoredWebhook:
    if connection.execute(select(func.count()).where(webhooks.c.tenant == tenant)).scalar_one() >= MOST_PER_TENANT:
        raise LimitError(f"There are {MOST_PER_TENANT} webhooks, which is the limit. Delete one.")
    values = {"id": id, "tenant": tenant, "url": url, "events": sorted(set(events)), "secret": sending.new_secret()}
    return connection.execute(insert(webhooks).values(**values, created_at=database.now()).returning(webhooks)).one()


def get(tenant: str, id: str) -> StoredWebhook:
    if row := database.query(select(webhooks).filter_by(tenant=tenant, id=id)).first():
        return row
    raise not_found("webhook", id)


def of_tenant(tenant: str) -> Sequence[StoredWebhook]:
    return database.query(select(webhooks).filter_by(tenant=tenant).order_by(webhooks.c.id)).all()


@reserve.deletion
def remove(connection: Connection, tenant: str, id: str) -> None:
    if not connection.execute(delete(webhooks).filter_by(tenant=tenant, id=id)).rowcount:
        raise not_found("webhook", id)


def deliveries(tenant: str, id: str) -> Select:
    """The query for a webhook's events, to be read a page at a time."""
    return select(outbox).filter_by(webhook_id=get(tenant, id).id)
