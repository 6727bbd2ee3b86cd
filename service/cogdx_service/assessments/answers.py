"""An assessment's responses: one row for each attempt of a person, holding the latest answer to each item."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, func, select, tuple_

from cogdx.common.errors import LimitError
from cogdx.common.progress import Progress
from cogdx.common.types import Bools, Ints
from cogdx.io.reading import limits
from cogdx.model.data import MISSING, Responses
from cogdx_service.assessments import assessments
from cogdx_service.assessments.assessments import Assessment, Serving
from cogdx_service.assessments.receiving import Received
from cogdx_service.common.problems import Problem
from cogdx_service.store import assessment_tables as tables
from cogdx_service.store import database
from cogdx_service.store.assessment_tables import attempts, exclusions

ANSWER = np.dtype([("item", "<u4"), ("score", "i1"), ("blank", "?"), ("at", "<f8"), ("revision", "<i8")])
"""How an answer is stored. A change needs a migration."""
COLUMNS = ("id", "attempt", "item", "score", "answered_at")
_ROWS = 4096
"""Attempts read at a time."""

Answers = NDArray[Any]


def append(connection: Connection, test: Serving, received: Received, attempt: str, at: float | None) -> int:
    """Merge the responses into their attempts, and return how many of those changed."""
    responses = received.responses
    table = tables.assessments
    locking = select(table.c.revision, table.c.top_scores, database.now().label("now")).where(table.c.id == test.id)
    state, items = connection.execute(locking.with_for_update(key_share=True)).first(), list(test.top_scores.items())
    if state is None or list(state.top_scores.items())[: len(items)] != items:
        detail = "The assessment was changed during this request, and nothing was stored. Send it again."
        raise Problem("conflict", detail, headers={"Retry-After": "0"})
    rows, columns = np.nonzero(responses.scores >= 0)
    sent = np.empty(len(rows), ANSWER)
    sent["item"], sent["score"] = _positions(responses.items, test.top_scores)[columns], responses.scores[rows, columns]
    sent["at"], sent["revision"] = state.now if at is None else at, state.revision + 1
    sent["blank"] = received.blank[rows, columns]
    ends = np.searchsorted(rows, np.arange(len(responses.persons) + 1)).tolist()
    stored, changed = _stored(connection, test.id, responses.persons, attempt), []
    for person, start, end in zip(responses.persons, ends, ends[1:], strict=False):
        own: Answers | None = sent[start:end]
        if person in stored:
            own = _merged(np.frombuffer(stored[person], ANSWER), sent[start:end], at is not None)
        if own is not None and len(own):
            changed.append({"person": person, "answered_at": float(own["at"].max()), "answers": own.tobytes()})
    if changed:
        adding = database.upsert(attempts).values(assessment_id=test.id, attempt=attempt)
        latest = {"answered_at": adding.excluded.answered_at, "answers": adding.excluded.answers}
        connection.execute(adding.on_conflict_do_update(index_elements=attempts.primary_key, set_=latest), changed)
        assessments.revise(connection, test.id)
    return len(changed)


def _merged(old: Answers, sent: Answers, timed: bool) -> Answers | None:
    """None if nothing is new. A real answer beats a blank whatever their times, and otherwise the later one wins.

    An answer with no time of its own is the latest, even if a stored one is dated in the future, and its repeat can be
    told only by its score.
    """
    held = {answer[0]: answer for answer in old.tolist()}
    later, is_news = {}, False
    for answer in sent.tolist():
        item, score, blank, at, _ = answer
        _, old_score, old_blank, old_at, _ = held.get(item, (item, None, True, -np.inf, 0))
        differs = (score, blank) != (old_score, old_blank)
        is_later = not timed or at > old_at or (at == old_at and differs)
        if is_later if blank == old_blank else old_blank:
            later[item] = answer
            is_news |= timed or differs
    return np.array(list((held | later).values()), ANSWER) if is_news else None


def _stored(connection: Connection, id: str, persons: Sequence[str], attempt: str) -> dict[str, bytes]:
    query = select(attempts.c.person, attempts.c.answers).filter_by(assessment_id=id, attempt=attempt)
    batches = (persons[start : start + _ROWS] for start in range(0, len(persons), _ROWS))
    return {
        person: answers
        for batch in batches
        for person, answers in connection.execute(query.where(attempts.c.person.in_(batch)))
    }


def so_far(test: Serving, responses: Responses, attempt: str) -> Responses:
    """The same persons, with all that their attempt holds."""
    with database.read() as connection:
        stored = _stored(connection, test.id, responses.persons, attempt)
    rows, answers = _unpack([stored.get(person, b"") for person in responses.persons])
    # An item may have joined since `test` was read.
    known = answers["item"] < len(test.top_scores)
    columns = _positions(test.top_scores, responses.items)
    return replace(responses, scores=_spread(responses.scores.shape, rows[known], answers[known], columns))


def _positions(items: Iterable[str], among: Iterable[str]) -> Ints:
    """-1 for one that is not there."""
    position = {item: j for j, item in enumerate(among)}
    return np.array([position.get(item, -1) for item in items])


def _unpack(stored: Sequence[bytes]) -> tuple[Ints, Answers]:
    """Each answer's row, and the answers."""
    rows = np.repeat(np.arange(len(stored)), [len(each) // ANSWER.itemsize for each in stored])
    return rows, np.frombuffer(b"".join(stored), ANSWER)


def _spread(shape: tuple[int, ...], rows: Ints, answers: Answers, columns: Ints) -> NDArray[np.int8]:
    # An item that has left the Q-matrix lands in a spare last column.
    scores = np.full((shape[0], shape[1] + 1), MISSING, np.int8)
    scores[rows, columns[answers["item"]]] = answers["score"]
    return np.ascontiguousarray(scores[:, :-1])


def _pages(assessment: Assessment, since: float) -> Iterator[tuple[Sequence[Row], Ints, Answers]]:
    """Runs of attempts, with each answer's row and the answers. No connection is held between them."""
    place = attempts.c.person, attempts.c.attempt
    query = select(*place, attempts.c.answers).filter_by(assessment_id=assessment.id).order_by(*place).limit(_ROWS)
    query, last = query.where(attempts.c.answered_at >= since), ("", "")
    while True:
        with database.read() as connection:
            page = connection.execute(query.where(tuple_(*place) > last)).all()
        if not page:
            return
        rows, answers = _unpack([row.answers for row in page])
        known = answers["item"] < len(assessment.top_scores)
        yield page, rows[known], answers[known]
        last = page[-1].person, page[-1].attempt


def count(assessment: Assessment, since: float = -np.inf) -> int:
    query = select(func.count()).where(attempts.c.assessment_id == assessment.id, attempts.c.answered_at >= since)
    with database.read() as connection:
        return connection.execute(query).scalar_one()


def for_run(assessment: Assessment, seen: int, progress: Progress) -> tuple[Responses, Bools]:
    """The window's answers less the exclusions, and which of them came after the revision `seen`. No ids are kept."""
    items, ever = tuple(assessment.definition["q_matrix"]["items"]), list(assessment.top_scores)
    with database.read() as connection:
        excluded = connection.execute(select(exclusions).filter_by(assessment_id=assessment.id)).all()
        days = assessment.definition["window_days"]
        since = database.time_in(connection) - days * 86_400 if days else -np.inf
    total, columns = count(assessment, since), _positions(ever, items)
    try:
        limits.check_sample(total, len(items))
    except LimitError as error:
        raise LimitError(f"{error.detail.partition('. ')[0]}. Set a shorter window_days.") from None
    spans = [(ever.index(each.item), each) for each in excluded if each.item in ever]
    scores, is_new = [np.empty((0, len(items)), np.int8)], [np.empty((0, len(items)), bool)]
    for page, rows, answers in _pages(assessment, since):
        progress({"stage": "reading", "done": _ROWS * (len(scores) - 1), "total": total})
        at = answers["at"]
        used = at >= since
        for item, span in spans:
            starts, ends = span.starts_at or -np.inf, np.inf if span.ends_at is None else span.ends_at
            used &= (answers["item"] != item) | (at < starts) | (at >= ends)
        shape, new = (len(page), len(items)), used & (answers["revision"] > seen)
        block = _spread(shape, rows[used], answers[used], columns)
        answered = (block >= 0).any(axis=1)
        scores.append(block[answered])
        is_new.append(_spread(shape, rows[new], answers[new], columns)[answered] >= 0)
    return Responses(items, (), np.concatenate(scores)), np.concatenate(is_new)


def listed(assessment: Assessment) -> Iterator[tuple[NDArray[Any], ...]]:
    """Every stored answer, as COLUMNS, a few thousand attempts at a time."""
    items = np.array(list(assessment.top_scores), object)
    for page, rows, answers in _pages(assessment, -np.inf):
        persons, names = (np.array(column, object)[rows] for column in list(zip(*page, strict=True))[:2])
        at = np.datetime_as_string((answers["at"] * 1000).round().astype("datetime64[ms]"), timezone="UTC")
        yield persons, names, items[answers["item"]], answers["score"], at
