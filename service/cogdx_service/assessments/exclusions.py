"""Exclusions: an item and a range of time, whose answers an assessment's runs leave out."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row, delete, insert, select

from cogdx_service.assessments import assessments
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.common.problems import not_found
from cogdx_service.store import database, reserve
from cogdx_service.store.assessment_tables import exclusions


def add(
    connection: Connection, assessment: Assessment, id: str, item: str, start: float | None, end: float | None
) -> None:
    """Add one to a locked assessment. An end that is None is open."""
    values = {"id": id, "assessment_id": assessment.id, "item": item, "starts_at": start, "ends_at": end}
    connection.execute(insert(exclusions).values(values))
    assessments.revise(connection, assessment.id)


def get(connection: Connection, id: str) -> Row:
    if row := connection.execute(select(exclusions).filter_by(id=id)).first():
        return row
    raise not_found("exclusion", id)


def of(assessment: Assessment) -> Sequence[Row]:
    """An assessment's exclusions, the oldest first."""
    query = select(exclusions).filter_by(assessment_id=assessment.id).order_by(exclusions.c.id)
    with database.read() as connection:
        return connection.execute(query).all()


@reserve.deletion
def remove(connection: Connection, tenant: str, name: str, id: str) -> None:
    owner = assessments.lock(connection, tenant, name).id
    if not connection.execute(delete(exclusions).filter_by(assessment_id=owner, id=id)).rowcount:
        raise not_found("exclusion", id)
    assessments.revise(connection, owner)
