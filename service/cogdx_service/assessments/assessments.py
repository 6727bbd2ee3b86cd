"""An assessment's row: finding, locking, changing and deleting it.

Every change first locks the row. Its `revision` counts the changes to what a run reads, and so rises in the order of
their commits. Its `edition` counts the changes to how persons are scored.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Result, Row, Select, bindparam, delete, select, tuple_, update

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx_service.assessments.definition import Definition
from cogdx_service.common.problems import not_found
from cogdx_service.store import database, reserve, tables
from cogdx_service.store.assessment_tables import assessments, attempts, members, numbered, statements

Assessment = Row
LONGEST_NAME = 200
_ROWS_AT_A_TIME = 500

_NAMED = (assessments.c.tenant == bindparam("tenant")) & (assessments.c.name == bindparam("name"))
_LIVE = (numbered.c.assessment_id == assessments.c.id) & (numbered.c.number == assessments.c.live)
_VERSION = (
    select(assessments.c.id, assessments.c.edition, assessments.c.live, numbered.c.id)
    .outerjoin(numbered, _LIVE)
    .where(_NAMED)
)


def _named(tenant: str, name: str) -> Json:
    """The parameters of `_NAMED`."""
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(f"An assessment's name is text of at most {LONGEST_NAME} characters. Choose another.", "name")
    return {"tenant": tenant, "name": name}


def _found(result: Result, name: str) -> Row:
    if row := result.first():
        return row
    raise not_found("assessment", name)


def version(tenant: str, name: str) -> Row:
    """Its id and edition, and the number and id of its live calibration."""
    return _found(database.query(_VERSION, _named(tenant, name)), name)


def find(tenant: str, name: str) -> Assessment | None:
    return database.query(select(assessments).where(_NAMED), _named(tenant, name)).first()


def get(tenant: str, name: str) -> Assessment:
    return _found(database.query(select(assessments).where(_NAMED), _named(tenant, name)), name)


def lock(connection: Connection, tenant: str, name: str) -> Assessment:
    query = select(assessments).where(_NAMED).with_for_update(key_share=True)
    return _found(connection.execute(query, _named(tenant, name)), name)


def lock_or_create(connection: Connection, tenant: str, name: str, definition: Definition) -> Assessment:
    """One that is created has the edition 0."""
    counts = {"edition": 0, "revision": 0, "calibrated_revision": 0}
    row = {"id": database.new_id(), "created_at": database.now(), "definition": definition, "top_scores": {}, **counts}
    connection.execute(database.upsert(assessments).values(row | _named(tenant, name)).on_conflict_do_nothing())
    return lock(connection, tenant, name)


def of_tenant(tenant: str) -> Select:
    return select(assessments).filter_by(tenant=tenant)


def outlines(tenant: str) -> Sequence[Row]:
    """The tenant's assessments without their definitions, which may be large."""
    columns = assessments.c.name, assessments.c.live, assessments.c.created_at
    return database.query(select(*columns).filter_by(tenant=tenant)).all()


def change(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(update(assessments).where(assessments.c.id == id).values(values))


def revise(connection: Connection, id: str) -> None:
    """Note that the next run has something new."""
    change(connection, id, revision=assessments.c.revision + 1)


def redefine(connection: Connection, id: str) -> None:
    """Note that scores have changed too, so that every process reads the assessment's state again."""
    change(connection, id, revision=assessments.c.revision + 1, edition=assessments.c.edition + 1)


def remove(tenant: str, name: str) -> None:
    """Delete an assessment with all that it holds. What it holds of persons goes first, a batch at a time."""
    while not _remove_batch(tenant, name):
        pass


@reserve.deletion
def _remove_batch(connection: Connection, tenant: str, name: str) -> bool:
    """Returns whether the assessment is gone."""
    assessment = lock(connection, tenant, name)
    for table in (attempts, statements, members):
        own, key = table.c.assessment_id == assessment.id, table.primary_key.columns.values()[1:]
        first = select(*key).where(own).order_by(*key).limit(_ROWS_AT_A_TIME).correlate(None)
        if connection.execute(delete(table).where(own, tuple_(*key).in_(first))).rowcount == _ROWS_AT_A_TIME:
            return False
    models = select(numbered.c.id).where(numbered.c.assessment_id == assessment.id)
    connection.execute(delete(tables.calibrations).where(tables.calibrations.c.id.in_(models)))
    connection.execute(delete(assessments).where(assessments.c.id == assessment.id))
    return True
