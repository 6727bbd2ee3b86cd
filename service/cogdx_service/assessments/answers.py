"""An assessment's stored answers: one row for each attempt of a person, holding the latest answer to each item."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select, tuple_

from cogdx.common.errors import LimitError
from cogdx.common.progress import Progress
from cogdx.common.types import Bools, Ints
from cogdx.io.reading import size_limits
from cogdx.model.data import MISSING, Responses
from cogdx_service.assessments import exclusions
from cogdx_service.assessments.assessments import Assessment, AssessmentState, batch_size
from cogdx_service.store import database
from cogdx_service.store.assessment_tables import attempts

ANSWER = np.dtype([("item", "<u4"), ("score", "i1"), ("blank", "?"), ("at", "<f8"), ("revision", "<i8")])
"""How an answer is stored. A change needs a migration.

`item` is a position in the assessment's `top_scores`. `blank` marks a 0 that stands for a skipped question. `at` is
when the answer was given, and `revision` is the assessment's when it was stored.
"""

Answers = NDArray[Any]


class Batch(NamedTuple):
    """Some attempts, with their answers."""

    persons: Sequence[str]
    attempts: Sequence[str]
    rows: Ints
    """(answers,) the position of each answer's attempt, in rising order."""
    answers: Answers

    @classmethod
    def unpack(cls, persons: Sequence[str], attempts: Sequence[str], stored: Sequence[bytes]) -> "Batch":
        rows = np.repeat(np.arange(len(stored)), [len(each) // ANSWER.itemsize for each in stored])
        return cls(persons, attempts, rows, np.frombuffer(b"".join(stored), ANSWER))

    def where(self, wanted: Bools) -> "Batch":
        """The same attempts, with only the wanted answers."""
        return self._replace(rows=self.rows[wanted], answers=self.answers.compress(wanted))

    def scores(self, top_scores: Mapping[str, int], items: Sequence[str]) -> NDArray[np.int8]:
        """(attempts, items). Answers to other items are left out."""
        # They land in a spare last column, as do answers to an item that joined after `top_scores` was read.
        columns = np.append(positions(top_scores, items), -1).take(self.answers["item"], mode="clip")
        scores = np.full((len(self.persons), len(items) + 1), MISSING, np.int8)
        scores[self.rows, columns] = self.answers["score"]
        return scores[:, :-1]


def positions(items: Iterable[str], among: Iterable[str]) -> Ints:
    """The position of each item among the others, or -1."""
    position = {item: j for j, item in enumerate(among)}
    return np.array([position.get(item, -1) for item in items], np.int64)


def load(connection: Connection, id: str, persons: Sequence[str], names: Sequence[str]) -> Batch:
    """What is stored of each person's attempt of the given name."""
    query = select(attempts.c.person, attempts.c.attempt, attempts.c.answers).where(
        attempts.c.assessment_id == id, attempts.c.person.in_(persons), attempts.c.attempt.in_(set(names))
    )
    stored = {(person, attempt): answers for person, attempt, answers in connection.execute(query)}
    return Batch.unpack(persons, names, [stored.get(key, b"") for key in zip(persons, names, strict=True)])


def so_far(test: AssessmentState, persons: Sequence[str], names: Sequence[str]) -> Responses:
    """All the answers that each person's attempt of the given name now holds."""
    items, size = tuple(test.reader.q_matrix.items), batch_size(test.top_scores)
    scores = np.empty((len(persons), len(items)), np.int8)
    for start in range(0, len(persons), size):
        rows = slice(start, start + size)
        with database.read() as connection:
            scores[rows] = load(connection, test.id, persons[rows], names[rows]).scores(test.top_scores, items)
    return Responses(items, persons, scores)


def batches(assessment: Assessment, since: float = -np.inf) -> Iterator[Batch]:
    """Every attempt that has an answer from `since` on. No connection is held between batches."""
    key = attempts.c.person, attempts.c.attempt
    query = select(*key, attempts.c.answers).filter_by(assessment_id=assessment.id).order_by(*key)
    query, last = query.where(attempts.c.answered_at >= since).limit(batch_size(assessment.top_scores)), ("", "")
    while True:
        page = database.query(query.where(tuple_(*key) > last)).all()
        if not page:
            return
        yield Batch.unpack(*zip(*page, strict=True))
        last = page[-1].person, page[-1].attempt


def count(assessment: Assessment, since: float = -np.inf) -> int:
    """How many attempts have an answer from `since` on."""
    query = select(func.count()).where(attempts.c.assessment_id == assessment.id, attempts.c.answered_at >= since)
    return database.query(query).scalar_one()


def for_run(assessment: Assessment, seen: int, progress: Progress) -> tuple[Responses, Bools]:
    """The window's answers less the exclusions, and which of them came after the revision `seen`. No ids are kept."""
    items, ever = tuple(assessment.definition["q_matrix"]["items"]), list(assessment.top_scores)
    days = assessment.definition["window_days"]
    since = database.query(select(database.now())).scalar_one() - days * 86_400 if days else -np.inf
    total = count(assessment, since)
    try:
        size_limits.check_sample(total, len(items))
    except LimitError as error:
        raise LimitError(f"{error.detail.partition('. ')[0]}. Set a shorter window_days.") from None
    spans = [(ever.index(each.item), each) for each in exclusions.of(assessment) if each.item in ever]
    scores, is_new, done = [np.empty((0, len(items)), np.int8)], [np.empty((0, len(items)), bool)], 0
    for batch in batches(assessment, since):
        progress({"stage": "reading", "done": done, "total": total})
        done += len(batch.persons)
        at = batch.answers["at"]
        used = at >= since
        for item, span in spans:
            starts, ends = span.starts_at or -np.inf, np.inf if span.ends_at is None else span.ends_at
            used &= (batch.answers["item"] != item) | (at < starts) | (at >= ends)
        block = batch.where(used).scores(assessment.top_scores, items)
        new = batch.where(used & (batch.answers["revision"] > seen)).scores(assessment.top_scores, items)
        answered = (block >= 0).any(axis=1)
        scores.append(block[answered])
        is_new.append(new[answered] >= 0)
    return Responses(items, (), np.concatenate(scores)), np.concatenate(is_new)
