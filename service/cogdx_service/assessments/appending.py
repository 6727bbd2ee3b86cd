"""Merging new answers into the stored attempts, in transactions so short that other writers hardly wait."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from cogdx.common.display import count
from cogdx.common.types import Bools, Floats, Ints
from cogdx.io.reading.events import Events
from cogdx.io.reading.table import encode
from cogdx_service.assessments import answers, attempt_order, state
from cogdx_service.assessments.answers import ANSWER, Batch
from cogdx_service.assessments.state import AssessmentState
from cogdx_service.common.problems import problem_of
from cogdx_service.store import database, tombstones
from cogdx_service.store.stored_sources import StoredSources

MOST_ATTEMPTS, MOST_ANSWERS = 1000, 100_000
"""What one transaction takes on. It then lasts some tens of milliseconds."""
SAME_TIME = 0.00051
"""Times that differ by less are the same, since an export rounds them to milliseconds."""

CheckKey = Callable[[Connection, str | None], object]
"""`Claim.check`, which says whether the same request was completed before."""

_UNANSWERED = np.array((0, -1, True, -np.inf, 0), ANSWER)


@dataclass(frozen=True)
class Append:
    """Checked events that are about to be stored. Each has its attempt, and one with no time is the latest."""

    events: Events
    is_dated: Bools
    """(rows,) whether the time is the client's own. An export also holds the times at which answers arrived."""
    warnings: Sequence[str] = ()
    is_export: bool = False
    at: float = np.nan
    """The request's own time, if it has one."""
    order: Sequence[object] = ()
    """The names of the attempts from first to last, if the request gives them."""

    @cached_property
    def _coded(self) -> tuple[Ints, list[tuple[str, str]]]:
        return encode(list(zip(self.events.persons, self.events.attempts, strict=True)))

    @property
    def attempts(self) -> list[tuple[str, str]]:
        """Each distinct pair of a person and the name of an attempt."""
        return self._coded[1]

    def lags(self) -> Floats:
        """(attempts,) how many seconds earlier to date those that have no time of their own, to keep their order."""
        has_own = ~(np.isnan(self.events.times) | (self.events.times == self.at))
        shared, found = np.flatnonzero(np.bincount(self._coded[0], has_own) == 0), np.zeros(len(self.attempts))
        found[shared] = attempt_order.lags([self.attempts[j] for j in shared], self.order)
        return found

    def batches(self, test: AssessmentState) -> Iterator[Batch]:
        """Whole attempts, as many at a time as suit a transaction. All at once could take gigabytes."""
        owners, counts = self._coded[0].astype(int), self.events.answers.counts()
        order = np.argsort(owners, kind="stable")
        first_rows = np.append(0, np.cumsum(np.bincount(owners)))
        answers_before = np.append(0, np.cumsum(np.bincount(owners, counts)))
        is_dated, start = np.bincount(owners, self.is_dated) > 0, 0
        while start < len(self.attempts):
            fitting = int(answers_before.searchsorted(answers_before[start] + MOST_ANSWERS, "right")) - 1
            stop = min(max(fitting, start + 1), start + MOST_ATTEMPTS)
            rows = order[first_rows[start] : first_rows[stop]]
            found, places = stored_form(test, self.events, rows)
            persons, names = zip(*self.attempts[start:stop], strict=True)
            owner = np.repeat(owners[rows] - start, counts[rows])
            yield Batch(persons, names, is_dated[start:stop], owner, found, self.events.choices[places])
            start = stop


def stored_form(test: AssessmentState, events: Events, rows: Ints) -> tuple[answers.Answers, Ints]:
    """The answers in these rows of the events, and their places among the events' entries."""
    part = events.answers.take(rows)
    places = part.by_entry(events.answers.starts[rows] - part.starts[:-1]) + np.arange(len(part.items))
    columns, inverse = np.unique(part.items, return_inverse=True)
    found = np.zeros(len(places), ANSWER)
    found["item"] = np.array([test.positions[events.items[column]] for column in columns.tolist()], int)[inverse]
    found["score"], found["blank"], found["at"] = part.scores, events.blank[places], part.by_entry(events.times[rows])
    return found, places


def store(
    test: AssessmentState, append: Append, sources: StoredSources | None, check_key: CheckKey
) -> tuple[int, list[str]]:
    """Merge the answers into their attempts, and return how many of those changed, and any warnings.

    Each attempt is stored whole or not at all. Only the last transaction records the request's key, so an append that
    broke off can be sent again.
    """
    done, changed, withheld, started = 0, 0, 0, None
    lags = append.lags()
    for sent in append.batches(test):
        lag = lags[done : done + len(sent.persons)]
        try:
            with database.write() as connection:
                if check_key(connection, test.id if done + len(sent.persons) == len(append.attempts) else None):
                    break
                if sources and not done:
                    sources.check_unchanged(connection)
                revision, now = state.lock(connection, test)
                # One time serves all batches, so that an erasure between two of them holds for the later ones.
                started = started or now
                sent.answers["revision"] = revision + 1
                erased_at = tombstones.times(connection, test.tenant, sent.persons)
                is_erased = np.nan_to_num(sent.answers["at"], nan=started) < erased_at[sent.rows]
                withheld += int(is_erased.sum())
                held = answers.load(connection, test, sent.persons, sent.attempts)
                sent.answers["at"] -= lag[sent.rows]
                merged, rows = merge(held, sent.where(~is_erased), started - lag)
                answers.save(connection, test.id, merged, rows)
        except Exception as error:
            if not done:
                raise
            problem = problem_of(error)
            problem.detail = f"The append broke off after its first {done:,} attempts, which stay. {problem.detail}"
            raise problem from None
        done, changed = done + len(sent.persons), changed + len(rows)
    return changed, erased_warning(withheld)


def erased_warning(withheld: int) -> list[str]:
    return [f"Left out, as dated before their person was erased: {count(withheld, 'answer')}."] if withheld else []


def merge(old: Batch, sent: Batch, now: float | Floats) -> tuple[Batch, Ints]:
    """The winning answer to each item of each attempt, and the rows of the attempts that have changed.

    A real answer beats a blank whatever their times. Otherwise the later one wins, and of two with one time, the one
    that was sent last. One whose time is NaN is the latest, and is dated `now`, which may be by attempt. A repeat
    changes nothing: that is the same answer with no time, or with the same time.
    """
    sent = latest_answers(sent)
    new, held, held_choices = sent.answers, np.repeat(_UNANSWERED, len(sent.rows)), np.full(len(sent.rows), None)
    _, in_old, in_new = np.intersect1d(old.cells, sent.cells, assume_unique=True, return_indices=True)
    held[in_new], held_choices[in_new] = old.answers.take(in_old), old.choices[in_old]
    is_undated = np.isnan(new["at"])
    is_same = np.where(sent.choices.astype(bool), sent.choices == held_choices, new["score"] == held["score"])
    is_repeat = is_same & (is_undated | (np.abs(new["at"] - held["at"]) < SAME_TIME))
    is_later = (is_undated | (new["at"] > held["at"] - SAME_TIME)) & ~is_repeat
    winners = sent.where(np.where(new["blank"] == held["blank"], is_later, held["blank"]))
    undated = np.isnan(winners.answers["at"])
    winners.answers["at"][undated] = np.broadcast_to(now, len(sent.persons))[winners.rows[undated]]
    both = winners._replace(
        is_dated=old.is_dated | sent.is_dated,
        rows=np.concatenate([winners.rows, old.rows]),
        answers=np.concatenate([winners.answers, old.answers]),
        choices=np.concatenate([winners.choices, old.choices]),
    )
    # Of two answers in one cell, np.unique keeps the first.
    return both.take(np.unique(both.cells, return_index=True)[1]), np.unique(winners.rows)


def latest_answers(sent: Batch) -> Batch:
    """One answer for each item of each attempt. The sort is stable, and puts NaN last."""
    order = np.lexsort((sent.answers["at"], ~sent.answers["blank"], sent.cells))
    return sent.take(order[np.diff(sent.cells[order], append=-1) != 0])
