"""Rosters: who belongs to each of an assessment's groups, such as a class or a school."""

from collections.abc import Sequence
from typing import Annotated

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select

from cogdx.common.errors import InputError
from cogdx.common.records import Record, doc
from cogdx.io.reading import cells, names, size_limits
from cogdx_service.assessments import json_events, state
from cogdx_service.assessments.state import AssessmentState
from cogdx_service.common.encoding import Moment, timestamp
from cogdx_service.common.problems import Problem
from cogdx_service.store import database, reserve
from cogdx_service.store.assessment_tables import members as members_table
from cogdx_service.store.assessment_tables import rosters

MOST_MEMBERS = 20_000


class RosterSummary(Record):
    """A group, without its members."""

    name: Annotated[str, doc("The name in its address.")]
    size: Annotated[int, doc("How many persons are on its roster.")]
    updated_at: Annotated[Moment, doc("When its roster was last set.")]


def put(test: AssessmentState, name: str, persons: Sequence[str | int]) -> tuple[RosterSummary, bool]:
    """Set a group's roster, and say whether the group is new. Its persons need not have answered yet."""
    _check_name(name)
    ids = sorted(set(cells.texts(persons)))
    size_limits.check(len(ids), MOST_MEMBERS, "persons on the roster", "Split the group.")
    names.check(ids, "id")
    if "" in ids:
        raise InputError("An id on the roster is blank. Fill it in, or remove it.", "persons")
    with database.write() as connection:
        _, now = state.lock(connection, test)
        is_new = not connection.execute(delete(rosters).where(_named(test, name))).rowcount
        connection.execute(insert(rosters).values(assessment_id=test.id, name=name, updated_at=now))
        if ids:
            adding = insert(members_table).values(assessment_id=test.id, roster=name)
            connection.execute(adding, [{"person": person} for person in ids])
    return RosterSummary(name, len(ids), timestamp(now)), is_new


@reserve.deletion
def remove(connection: Connection, test: AssessmentState, name: str) -> None:
    """Delete a group. Its persons' answers stay."""
    _check_name(name)
    state.lock(connection, test)
    if not connection.execute(delete(rosters).where(_named(test, name))).rowcount:
        raise _no_group(name)


def members(test: AssessmentState, name: str, after: str = "", limit: int | None = None) -> Sequence[str]:
    """The ids on a group's roster, in the database's order."""
    _check_name(name)
    person = members_table.c.person
    query = select(person).filter_by(assessment_id=test.id, roster=name).where(person > after)
    found = database.query(query.order_by(person).limit(limit)).scalars().all()
    if not found and not database.query(select(exists().where(_named(test, name)))).scalar():
        raise _no_group(name)
    return found


def groups_of(test: AssessmentState, person: str) -> list[str]:
    """The names of the groups that have the person on their rosters."""
    query = select(members_table.c.roster).filter_by(assessment_id=test.id, person=person)
    return sorted(database.query(query).scalars())


def page(test: AssessmentState, after: str, limit: int) -> list[RosterSummary]:
    """The next groups, by name."""
    own = (members_table.c.assessment_id == test.id) & (members_table.c.roster == rosters.c.name)
    query = select(rosters.c.name, select(func.count()).where(own).scalar_subquery(), rosters.c.updated_at)
    query = query.where(rosters.c.assessment_id == test.id, rosters.c.name > after).order_by(rosters.c.name)
    return [RosterSummary(name, size, timestamp(at)) for name, size, at in database.query(query.limit(limit))]


def _named(test: AssessmentState, name: str) -> ColumnElement[bool]:
    return (rosters.c.assessment_id == test.id) & (rosters.c.name == name)


def _check_name(name: str) -> None:
    if not json_events.is_label(name):
        raise InputError(f"A group's name is text of 1 to {size_limits.NAME_LENGTH} characters on one line.", "group")


def _no_group(name: str) -> Problem:
    return Problem("not-found", f"The assessment has no group {name!r}. Check the name, or set its roster first.")
