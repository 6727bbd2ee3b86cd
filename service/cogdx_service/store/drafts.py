"""Uploads that await a fit. A draft holds the fit's request so far, with its files stored as datasets."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, Row, Text, cast, delete, insert, select, union_all, update

from cogdx.common.types import Json
from cogdx_service.common.problems import Problem, not_found
from cogdx_service.store import database, datasets
from cogdx_service.store.console_tables import drafts, job_labels

Draft = Row


def _own(tenant: str, id: str) -> ColumnElement[bool]:
    return (drafts.c.id == id) & (drafts.c.tenant == tenant)


def _columns(request: Json) -> Json:
    return {"request": request, "dataset_id": request["responses"]["dataset"]}


def create(tenant: str, name: str, held_on: str | None, request: Json) -> str:
    id = database.new_id()
    values = {"id": id, "tenant": tenant, "name": name, "held_on": held_on, "created_at": database.now()}
    database.execute(insert(drafts).values(**values, **_columns(request)))
    return id


def get(tenant: str, id: str) -> Draft:
    if draft := database.query(select(drafts).where(_own(tenant, id))).first():
        return draft
    raise not_found("upload", id)


def newest(tenant: str, limit: int) -> Sequence[Draft]:
    query = select(drafts.c.id, drafts.c.name, drafts.c.created_at).filter_by(tenant=tenant)
    return database.query(query.order_by(drafts.c.id.desc()).limit(limit)).all()


def revise(draft: Draft, request: Json, **values: str | None) -> None:
    """Give the draft a new request, and any new `name` or `held_on`. A file that it no longer uses is released."""
    database.execute(update(drafts).where(drafts.c.id == draft.id).values(**values, **_columns(request)))
    release_datasets(draft.tenant, draft.request)


def use_up(connection: Connection, draft: Draft) -> None:
    """Delete the draft, whose files pass to a job. So a button that is pressed twice makes only one job."""
    if not connection.execute(delete(drafts).where(drafts.c.id == draft.id)).rowcount:
        raise Problem("conflict", "This upload has already been started. You will find it under Earlier work.")


def discard(draft: Draft) -> None:
    database.execute(delete(drafts).where(drafts.c.id == draft.id))
    release_datasets(draft.tenant, draft.request)


def release_datasets(tenant: str, request: Json) -> None:
    """Delete those of the request's datasets to which no draft or job refers any longer."""
    for id in (source["dataset"] for source in request.values() if isinstance(source, dict) and "dataset" in source):
        uses = [
            select(table.c.tenant).where(table.c.tenant == tenant, cast(table.c.request, Text).contains(id))
            for table in (drafts, job_labels)
        ]
        if database.query(union_all(*uses)).first() is None:
            with suppress(Problem):  # It may have expired.
                datasets.remove(tenant, id)
