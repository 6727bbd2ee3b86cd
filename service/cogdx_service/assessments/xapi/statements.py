"""Storing xAPI statements, so that one which comes again changes nothing, and one that is voided does not count."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, Select, insert, select

from cogdx.io.reading.table import encode
from cogdx_service.assessments import answers, appending, state
from cogdx_service.assessments.answers import ANSWER, Batch
from cogdx_service.assessments.appending import CheckKey
from cogdx_service.assessments.state import AssessmentState
from cogdx_service.assessments.xapi.statement_reading import Statements
from cogdx_service.store import database, tombstones
from cogdx_service.store.assessment_tables import statements

_ANSWER = statements.c.person, statements.c.attempt, statements.c.answer, statements.c.choice


def store(test: AssessmentState, sent: Statements, check_key: CheckKey) -> tuple[int, list[str]]:
    """Store the new statements, all or none. Returns how many attempts changed, and any warnings."""
    events = sent.events
    rows = events.answers.rows().tolist()
    found, _ = appending.stored_form(test, events, np.arange(len(events.persons)))
    with database.write() as connection:
        if check_key(connection, test.id):
            return 0, []
        revision, now = state.lock(connection, test)
        found["at"], found["revision"] = np.nan_to_num(found["at"], nan=now), revision + 1
        is_erased = found["at"] < tombstones.times(connection, test.tenant, events.persons)[rows]
        undone = _void(connection, test, sent.voided)
        own = select(statements.c.id).filter_by(assessment_id=test.id)
        known = set(connection.scalars(database.for_each(own, statements.c.id, sent.event_ids)))
        new = {
            sent.event_ids[row]: (events.persons[row], events.attempts[row], answer.tobytes(), choice)
            for row, answer, choice, erased in zip(rows, found, events.choices, is_erased, strict=True)
            if not (erased or sent.event_ids[row] in known)
        }
        changed = _merge(connection, test, [*_survivors(connection, test, undone), *new.values()], undone, now)
        if new:
            columns = [column.name for column in _ANSWER]
            values = [{"id": id, **dict(zip(columns, answer, strict=True))} for id, answer in new.items()]
            connection.execute(insert(statements).values(assessment_id=test.id), values)
    return changed, appending.erased_warning(int(is_erased.sum()))


def _answers(test: AssessmentState) -> Select:
    return select(*_ANSWER).filter_by(assessment_id=test.id)


def _void(connection: Connection, test: AssessmentState, ids: Sequence[str]) -> Sequence[Row]:
    """Keep only the ids of these statements, which may be still to come. Returns the answers that they held."""
    if not ids:
        return []
    held = _answers(test).where(statements.c.answer.is_not(None))
    undone = connection.execute(database.for_each(held, statements.c.id, set(ids))).all()
    adding = database.upsert(statements).values(assessment_id=test.id)
    nothing = {column.name: adding.excluded[column.name] for column in _ANSWER}
    voiding = adding.on_conflict_do_update(index_elements=statements.primary_key, set_=nothing)
    connection.execute(voiding, [{"id": id} for id in set(ids)])
    return undone


def _survivors(connection: Connection, test: AssessmentState, undone: Sequence[Row]) -> list[Row]:
    """The other statements on the items of the voided ones, in the order of their arrival. One of them counts again."""

    def answer(row: Row) -> np.void:
        return np.frombuffer(row.answer, ANSWER)[0]

    wanted = {(row.person, row.attempt, answer(row)["item"]) for row in undone}
    query = database.for_each(_answers(test), statements.c.person, {row.person for row in undone})
    found = [row for row in connection.execute(query) if (row.person, row.attempt, answer(row)["item"]) in wanted]
    return sorted(found, key=lambda row: answer(row)["revision"])


def _merge(
    connection: Connection, test: AssessmentState, added: Sequence[Sequence[Any]], undone: Sequence[Row], now: float
) -> int:
    """Take the undone answers out of their attempts, and merge the added ones in. Returns how many attempts changed."""
    if not (both := [*added, *undone]):
        return 0
    rows, keys = encode([(person, attempt) for person, attempt, *_ in both])
    persons, names = zip(*keys, strict=True)
    found = np.frombuffer(b"".join(each[2] for each in both), ANSWER)
    choices = np.array([each[3] for each in both], object)
    sent = Batch(persons, names, np.ones(len(keys), bool), rows.astype(int), found, choices)
    held, is_added = answers.load(connection, test, persons, names), np.arange(len(both)) < len(added)
    is_undone, held_cells, voided = np.zeros(len(held.rows), bool), held.cells, sent.where(~is_added)
    for cell, at in zip(voided.cells, voided.answers["at"], strict=True):
        place = slice(*held_cells.searchsorted([cell, cell + 1]))
        is_undone[place] |= np.abs(held.answers["at"][place] - at) < appending.SAME_TIME
    merged, changed = appending.merge(held.where(~is_undone), sent.where(is_added), now)
    changed = np.union1d(changed, held.rows[is_undone])
    answers.save(connection, test.id, merged, changed)
    return len(changed)
