"""Merging new answers into the stored attempts, in transactions so short that other writers hardly wait."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, select

from cogdx.common.display import count
from cogdx.common.types import Ints
from cogdx_service.assessments import answers, assessments
from cogdx_service.assessments.answers import ANSWER, Answers, Batch
from cogdx_service.assessments.assessments import AssessmentState
from cogdx_service.common.problems import Problem, problem_of
from cogdx_service.store import assessment_tables as tables
from cogdx_service.store import database, tombstones
from cogdx_service.store.assessment_tables import attempts
from cogdx_service.store.stored_sources import StoredSources

_UNANSWERED = np.array((0, -1, True, -np.inf, 0), ANSWER)


@dataclass(frozen=True)
class Append:
    """Checked answers that are about to be stored. No person has two attempts of one name in it."""

    persons: Sequence[str]
    attempts: Sequence[str]
    """The name of each person's attempt."""
    answers_of: Callable[[slice], tuple[Ints, Answers]]
    """For a slice of the attempts, their `Batch.rows` and `Batch.answers`. All at once could take gigabytes."""
    is_dated: bool
    """If not, the answers are dated as they are stored, and are the latest whatever the stored ones' times."""
    warnings: Sequence[str]
    is_export: bool = False


def store(
    test: AssessmentState,
    append: Append,
    sources: StoredSources | None,
    check_key: Callable[[Connection, str | None], object],
) -> tuple[int, list[str]]:
    """Merge the answers into their attempts, and return how many of those changed, and any warnings.

    Each attempt is stored whole or not at all. `check_key` is `Claim.check`, which says whether the same request was
    completed before. Only the last transaction records the key, so an append that broke off can be sent again.
    """
    size, changed, withheld, started = assessments.batch_size(test.top_scores), 0, 0, None
    for start in range(0, max(len(append.persons), 1), size):
        rows = slice(start, start + size)
        sent = Batch(append.persons[rows], append.attempts[rows], *append.answers_of(rows))
        try:
            with database.write() as connection:
                if check_key(connection, test.id if rows.stop >= len(append.persons) else None):
                    break
                if sources and not start:
                    sources.check_unchanged(connection)
                revision, now = _lock(connection, test)
                # One time serves all batches, so that an erasure between two of them holds for the later ones.
                started = started or now
                sent.answers["revision"] = revision + 1
                if not append.is_dated:
                    sent.answers["at"] = started
                erased = sent.answers["at"] < tombstones.times(connection, test.tenant, sent.persons)[sent.rows]
                withheld += int(erased.sum())
                changed += _merge(connection, test.id, sent.where(~erased), append.is_dated)
        except Exception as error:
            if not start:
                raise
            problem = problem_of(error)
            problem.detail = f"The append broke off after its first {start:,} attempts, which stay. {problem.detail}"
            raise problem from None
    warning = f"Left out, as dated before their person was erased: {count(withheld, 'answer')}."
    return changed, [warning] if withheld else []


def _lock(connection: Connection, test: AssessmentState) -> tuple[int, float]:
    """Lock the assessment, and return its revision and the time."""
    table, items = tables.assessments, list(test.top_scores.items())
    query = select(table.c.revision, table.c.top_scores, database.now().label("now")).where(table.c.id == test.id)
    state = connection.execute(query.with_for_update(key_share=True)).first()
    if state is None or list(state.top_scores.items())[: len(items)] != items:
        detail = "The assessment was changed during this request. Send it again."
        raise Problem("conflict", detail, headers={"Retry-After": "0"})
    return state.revision, state.now


def _merge(connection: Connection, id: str, sent: Batch, is_dated: bool) -> int:
    """Rewrite the attempts that gain or change an answer, and return how many they are."""
    merged, changed = merge(answers.load(connection, id, sent.persons, sent.attempts), sent, is_dated)
    if not len(changed):
        return 0
    starts, ends = (np.searchsorted(merged.rows, changed, side).tolist() for side in ("left", "right"))
    data, at, width = merged.answers.tobytes(), merged.answers["at"], ANSWER.itemsize
    values = [
        {
            "person": sent.persons[row],
            "attempt": sent.attempts[row],
            "answered_at": float(at[start:end].max()),
            "answers": data[start * width : end * width],
        }
        for row, start, end in zip(changed.tolist(), starts, ends, strict=True)
    ]
    adding = database.upsert(attempts).values(assessment_id=id)
    latest = {"answered_at": adding.excluded.answered_at, "answers": adding.excluded.answers}
    connection.execute(adding.on_conflict_do_update(index_elements=attempts.primary_key, set_=latest), values)
    assessments.revise(connection, id)
    return len(values)


def merge(old: Batch, sent: Batch, is_dated: bool) -> tuple[Batch, Ints]:
    """The winning answer to each item of each attempt, and the rows of the attempts that have changed.

    A real answer beats a blank whatever their times. Otherwise the later one wins, and of two with one time, the one
    that was sent last. A repeat changes nothing: that is the same answer with no time, or with the same time to the
    millisecond, which is as much of it as an export holds.
    """
    old_keys, new_keys = (each.rows.astype(np.int64) << 32 | each.answers["item"] for each in (old, sent))
    _, in_old, in_new = np.intersect1d(old_keys, new_keys, assume_unique=True, return_indices=True)
    new, held = sent.answers, np.repeat(_UNANSWERED, len(sent.answers))
    held.put(in_new, old.answers.take(in_old))
    is_repeat = (new["score"] == held["score"]) & (new["blank"] == held["blank"])
    is_later = True
    if is_dated:
        is_repeat &= np.abs(new["at"] - held["at"]) < 0.001
        is_later = (new["at"] >= held["at"]) & ~is_repeat
    wins = np.where(new["blank"] == held["blank"], is_later, held["blank"])
    # Of two answers with one key, np.unique keeps the first.
    keys, kept = np.unique(np.concatenate([new_keys[wins], old_keys]), return_index=True)
    merged = np.concatenate([new.compress(wins), old.answers]).take(kept)
    return sent._replace(rows=keys >> 32, answers=merged), np.unique(sent.rows[wins & ~is_repeat])
