"""Calibrations, as model documents. They hold no person's data, never change and never expire."""

from collections.abc import Hashable
from functools import lru_cache

from sqlalchemy import Connection, delete, exists, insert, select
from sqlalchemy.exc import NoResultFound

from cogdx.common.types import Json
from cogdx.io import document
from cogdx.model.calibration import Calibration
from cogdx_service.common.problems import not_found
from cogdx_service.store import database, freshness, reserve
from cogdx_service.store.tables import calibrations, jobs


def save(connection: Connection, tenant: str, id: str, model: Json, job_id: str | None = None) -> None:
    """Store a model document. It is deleted with the job `job_id`, if one is given."""
    values = {"id": id, "tenant": tenant, "job_id": job_id, "created_at": database.now(), "document": model}
    connection.execute(insert(calibrations).values(values))


def save_imported(connection: Connection, tenant: str, id: str, model: Json) -> str:
    """Store it as its own job, so that it is deleted the way that a fit is. Returns the id."""
    save(connection, tenant, id, model, job_id=id)
    return id


@reserve.deletion
def remove(connection: Connection, tenant: str, id: str) -> None:
    """Delete an imported model. A fit's goes with its job, and an assessment's with the assessment."""
    imported = (calibrations.c.job_id == id) & ~exists().where(jobs.c.id == id)
    if not connection.execute(delete(calibrations).filter_by(tenant=tenant, id=id).where(imported)).rowcount:
        raise not_found("imported model", id)


def find(tenant: str, id: str) -> Calibration | None:
    """A tenant's calibration. It is cached, so that most live scores need no query."""
    try:
        return _find(tenant, id, freshness.period())
    except NoResultFound:
        return None


@lru_cache(maxsize=64)
def _find(tenant: str, id: str, _period: Hashable) -> Calibration:
    """It raises for one that is absent, so that absence is never cached."""
    return _load(database.query(select(calibrations.c.id).filter_by(tenant=tenant, id=id)).scalar_one())


@lru_cache(maxsize=64)
def _load(id: str) -> Calibration:
    return document.load(database.query(select(calibrations.c.document).filter_by(id=id)).scalar_one())
