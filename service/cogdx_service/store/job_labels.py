"""What the console knows of a job beyond the API: its name, the test's date, and what it was made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, Row, Select, select

from cogdx.common.types import Json
from cogdx_service.common.searching import fold
from cogdx_service.store import database
from cogdx_service.store.console_tables import job_labels
from cogdx_service.store.jobs import of_tenant
from cogdx_service.store.tables import jobs


@dataclass(frozen=True)
class Label:
    name: str
    held_on: str | None = None
    """The day of the test, as in 2026-03-02."""
    origin_id: str | None = None
    """The job that this one follows up."""
    request: Json = field(default_factory=dict)
    """A fit's request, which refers to its responses as a dataset. It is empty for a job that has none stored."""


def save(connection: Connection, job_id: str, tenant: str, label: Label) -> None:
    values = {**vars(label), "folded_name": fold(label.name)}
    adding = database.upsert(job_labels).values(job_id=job_id, tenant=tenant, **values)
    connection.execute(adding.on_conflict_do_update(index_elements=["job_id"], set_=values))


def find(tenant: str, job_id: str) -> Label | None:
    row = database.query(select(job_labels).filter_by(tenant=tenant, job_id=job_id)).first()
    return Label(row.name, row.held_on, row.origin_id, row.request) if row else None


def _labelled_jobs(tenant: str) -> Select:
    named = of_tenant(tenant).add_columns(job_labels.c.name, job_labels.c.held_on).outerjoin(job_labels)
    return named.order_by(jobs.c.id.desc())


def search(tenant: str, limit: int, words: str = "", before: str = "", kinds: Sequence[str] = ()) -> Sequence[Row]:
    """The tenant's jobs, newest first, each with its `name` and `held_on`. A name must hold every one of the words."""
    wanted = [job_labels.c.folded_name.contains(word, autoescape=True) for word in fold(words).split()]
    if before:
        wanted.append(jobs.c.id < before)
    if kinds:
        wanted.append(jobs.c.kind.in_(kinds))
    return database.query(_labelled_jobs(tenant).where(*wanted).limit(limit)).all()


def made_from(tenant: str, job_id: str) -> Sequence[Row]:
    """The jobs that follow this one up, as `search` gives them."""
    return database.query(_labelled_jobs(tenant).where(job_labels.c.origin_id == job_id)).all()
