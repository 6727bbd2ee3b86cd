"""Exclusions: an item and a range of time, whose answers an assessment's runs and scores leave out."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row, delete, insert, select

from cogdx_service.assessments import assessments
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.common.problems import not_found
from cogdx_service.store import database, reserve
from cogdx_service.store.assessment_tables import exclusions

Exclusion = Row


def add(connection: Connection, id: str, tenant: str, name: str, **values: str | float | None) -> Exclusion:
    """Add one with the `item`, `starts_at` and `ends_at`. An end that is None is open."""
    owner = assessments.lock(connection, tenant, name).id
    assessments.redefine(connection, owner)
    return connection.execute(
        insert(exclusions).values(id=id, assessment_id=owner, **values).returning(exclusions)
    ).one()


def get(id: str) -> Exclusion:
    if row := database.query(select(exclusions).filter_by(id=id)).first():
        return row
    raise not_found("exclusion", id)


def of(assessment: Assessment) -> Sequence[Exclusion]:
    """An assessment's exclusions, the oldest first."""
    query = select(exclusions).filter_by(assessment_id=assessment.id).order_by(exclusions.c.id)
    return database.query(query).all()


@reserve.deletion
def remove(connection: Connection, tenant: str, name: str, id: str) -> None:
    owner = assessments.lock(connection, tenant, name).id
    if not connection.execute(delete(exclusions).filter_by(assessment_id=owner, id=id)).rowcount:
        raise not_found("exclusion", id)
    assessments.redefine(connection, owner)
