"""An assessment's stored answers: one row for each attempt of a person, holding the latest answer to each item."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, func, select

from cogdx.common.types import Bools, Floats, Ints
from cogdx.model import answers as sparse
from cogdx.model.data import Responses
from cogdx_service.assessments import assessments, attempt_order
from cogdx_service.assessments.assessments import Assessment
from cogdx_service.assessments.corrections import Corrections
from cogdx_service.assessments.state import AssessmentState
from cogdx_service.store import database
from cogdx_service.store.assessment_tables import attempts

ANSWER = np.dtype([("item", "<u4"), ("score", "i1"), ("blank", "?"), ("at", "<f8"), ("revision", "<i8")])
"""How an answer is stored. A change needs a migration.

`item` is a position in the assessment's `top_scores`. `blank` marks a 0 that stands for a skipped question. `at` is
when the answer was given, and `revision` is the assessment's when it was stored.
"""

Answers = NDArray[Any]

PERSONS_AT_A_TIME = 500

_STORED = select(attempts.c.person, attempts.c.attempt, attempts.c.answers, attempts.c.choices, attempts.c.is_dated)


class Batch(NamedTuple):
    """Some attempts, with their answers."""

    persons: Sequence[str]
    attempts: Sequence[str]
    is_dated: Bools
    """(attempts,) whether the client gave a time."""
    rows: Ints
    """(answers,) the position of each answer's attempt, in rising order."""
    answers: Answers
    choices: NDArray[Any]
    """(answers,) the raw choice that the assessment's key marked, or None."""

    @classmethod
    def unpack(cls, stored: Sequence[Sequence[Any]], corrections: Corrections) -> Self:
        """From rows that have the columns of `_STORED`."""
        persons, names, packed, chosen, is_dated = zip(*stored, strict=True) if stored else [()] * 5
        counts = [len(each) // ANSWER.itemsize for each in packed]
        choices = np.full(sum(counts), None)
        for end, listed in zip(np.cumsum(counts).tolist(), chosen, strict=True):
            if listed:
                choices[end - len(listed) : end] = listed
        answers = corrections.applied(np.frombuffer(b"".join(packed), ANSWER), choices)
        return cls(
            persons, names, np.array(is_dated, bool), np.repeat(np.arange(len(counts)), counts), answers, choices
        )

    def where(self, wanted: Bools) -> Self:
        """The same attempts, with only the wanted answers."""
        return self.take(np.flatnonzero(wanted))

    def take(self, places: Ints) -> Self:
        """The same attempts, with the answers at these places."""
        return self._replace(rows=self.rows[places], answers=self.answers.take(places), choices=self.choices[places])

    @property
    def cells(self) -> Ints:
        """(answers,) a number for each pair of an attempt and an item, which sorts as answers are stored."""
        return self.rows.astype(np.int64) << 32 | self.answers["item"]

    @property
    def occasions(self) -> Ints:
        """(attempts,) how many attempts of the same person come directly before each."""
        persons, places = np.array(self.persons, object), np.arange(len(self.persons))
        return places - np.maximum.accumulate(np.where(persons != np.roll(persons, 1), places, 0))

    def time_spans(self) -> tuple[Floats, Floats]:
        """(attempts,) the times of each one's earliest and latest answers."""
        earliest, latest = np.full(len(self.persons), np.inf), np.full(len(self.persons), -np.inf)
        np.minimum.at(earliest, self.rows, times := self.answers["at"].copy())
        np.maximum.at(latest, self.rows, times)
        return earliest, latest

    def responses(self, items: tuple[str, ...], columns: Ints, are_linked: bool = False) -> Responses:
        """A row for each attempt. `columns` is `positions(top_scores, items)`, and other items are left out."""
        # An item may have joined since `top_scores` was read.
        known = self.where(self.answers["item"] < len(columns))
        found = columns[known.answers["item"]]
        triples = known.rows[found >= 0], found[found >= 0], known.answers["score"][found >= 0]
        answers = sparse.Answers.from_triples(*triples, (len(self.persons), len(items)))
        return Responses(items, self.persons, answers, occasions=self.occasions if are_linked else None)


def positions(items: Iterable[str], among: Iterable[str]) -> Ints:
    """The position of each item among the others, or -1."""
    position = {item: j for j, item in enumerate(among)}
    return np.array([position.get(item, -1) for item in items], np.int64)


def load(connection: Connection, test: AssessmentState, persons: Sequence[str], names: Sequence[str]) -> Batch:
    """What is stored of each person's attempt of the given name."""
    # As an expression, the name is not looked up in the index, which would be searched for every pair.
    query = _STORED.filter_by(assessment_id=test.id).where(attempts.c.attempt.concat("").in_(set(names)))
    stored = {row[:2]: row for row in connection.execute(database.for_each(query, attempts.c.person, set(persons)))}
    found = [stored.get(key) or _empty(*key) for key in zip(persons, names, strict=True)]
    return Batch.unpack(found, test.corrections)


def save(connection: Connection, id: str, batch: Batch, changed: Ints) -> None:
    """Rewrite the attempts at the rows `changed`. One that has no answers left is deleted."""
    starts, ends = (np.searchsorted(batch.rows, changed, side).tolist() for side in ("left", "right"))
    data, choices, width = batch.answers.tobytes(), batch.choices.tolist(), ANSWER.itemsize
    latest, is_dated = batch.time_spans()[1].tolist(), batch.is_dated.tolist()
    values = [
        {
            "person": batch.persons[row],
            "attempt": batch.attempts[row],
            "answered_at": latest[row],
            "answers": data[start * width : end * width],
            "choices": choices[start:end] if any(choices[start:end]) else None,
            "is_dated": is_dated[row],
        }
        for row, start, end in zip(changed.tolist(), starts, ends, strict=True)
    ]
    if kept := [each for each in values if each["answers"]]:
        adding = database.upsert(attempts).values(assessment_id=id)
        new = {name: adding.excluded[name] for name in ("answered_at", "answers", "choices", "is_dated")}
        connection.execute(adding.on_conflict_do_update(index_elements=attempts.primary_key, set_=new), kept)
    if emptied := [each for each in values if not each["answers"]]:
        deleting = delete(attempts).filter_by(
            assessment_id=id, person=bindparam("person"), attempt=bindparam("attempt")
        )
        connection.execute(deleting, emptied)
    if values:
        assessments.revise(connection, id)


def of_persons(
    id: str, corrections: Corrections, persons: Sequence[str], since: float = -np.inf, with_absent: bool = False
) -> Batch:
    """The persons' attempts that have an answer from `since` on: person by person, each in the order they were made.

    `with_absent` gives an empty attempt to a person who has none.
    """
    own: dict[str, list[Any]] = {person: [] for person in persons}
    for row in database.query(database.for_each(_STORED.where(_within(id, since)), attempts.c.person, own.keys())):
        own[row[0]].append(row)
    ordered = (_in_order(rows) or [_empty(person, "")] * with_absent for person, rows in own.items())
    return Batch.unpack(list(chain.from_iterable(ordered)), corrections)


def _empty(person: str, attempt: str) -> tuple[Any, ...]:
    return person, attempt, b"", None, False


def _in_order(own: list[Row]) -> Sequence[Sequence[Any]]:
    """One person's attempts, by their earliest answers and then by name.

    A time of arrival says less than a number does. So numbered attempts go by number, unless they were all dated.
    """
    if len(own) < 2:
        return own
    if not all(row.is_dated for row in own) and all(row.attempt.isdecimal() for row in own):
        return sorted(own, key=lambda row: (int(row.attempt), row.attempt))
    by_start: dict[float, dict[str, Row]] = {}
    for row in own:
        by_start.setdefault(min(np.frombuffer(row.answers, ANSWER)["at"].tolist()), {})[row.attempt] = row
    return [tied[name] for _, tied in sorted(by_start.items()) for name in attempt_order.by_name(frozenset(tied))]


def has_any(id: str, person: str) -> bool:
    query = select(attempts.c.attempt).filter_by(assessment_id=id, person=person).limit(1)
    return database.query(query).first() is not None


def attempts_by_person(id: str, persons: Sequence[str]) -> Counter[str]:
    query = database.for_each(select(attempts.c.person).filter_by(assessment_id=id), attempts.c.person, persons)
    return Counter(database.query(query).scalars())


def persons_after(id: str, after: str, limit: int) -> Sequence[str]:
    """The next ids of those who have an attempt, in the database's order."""
    query = select(attempts.c.person).distinct().filter_by(assessment_id=id).where(attempts.c.person > after)
    return database.query(query.order_by(attempts.c.person).limit(limit)).scalars().all()


def everybody(id: str) -> Iterator[Sequence[str]]:
    """All who have an attempt, some at a time. No connection is held in between."""
    last = ""
    while persons := persons_after(id, last, PERSONS_AT_A_TIME):
        yield persons
        last = persons[-1]


def batches(assessment: Assessment, since: float = -np.inf) -> Iterator[Batch]:
    """Every attempt that has an answer from `since` on. A person's attempts are in one batch, in their order."""
    corrections = Corrections.of(assessment)
    found = (of_persons(assessment.id, corrections, persons, since) for persons in everybody(assessment.id))
    return (batch for batch in found if batch.persons)


def count(assessment: Assessment, since: float = -np.inf) -> int:
    """How many attempts have an answer from `since` on."""
    return database.query(select(func.count()).where(_within(assessment.id, since))).scalar_one()


def _within(id: str, since: float) -> ColumnElement[bool]:
    return (attempts.c.assessment_id == id) & (attempts.c.answered_at >= since)
