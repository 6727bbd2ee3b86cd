"""What persons know now, from all of their stored attempts and the live calibration.

Nothing of it is stored. So a late answer, an exclusion, a corrected key or a new calibration shows at once, and the
cost of reading a person does not depend on how many others there are.
"""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from cogdx.common.errors import LimitError
from cogdx.common.records import Record, doc
from cogdx.common.types import Ints, Json
from cogdx.io.export import to_csv
from cogdx.jobs.live_scores import cost_per_person
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.histories import last_rows
from cogdx.scoring.classify import classify
from cogdx.scoring.profiles import Profiles
from cogdx_service.assessments import answers, live_scoring, rosters
from cogdx_service.assessments.answers import Batch
from cogdx_service.assessments.appending import Append, latest_answers
from cogdx_service.assessments.state import AssessmentState
from cogdx_service.common.encoding import Moment, timestamp
from cogdx_service.common.problems import Problem

MOST_COST = 20 * live_scoring.MOST_COST
"""The most that one reply may cost, in the units of `cost_per_person`. It takes about 20 seconds."""
_COST_TO_LOAD = 10_000
"""That of fetching an attempt."""


class Attempt(Record):
    """One of a person's attempts. The fields are null, and `answers` is 0, for a person who has made none."""

    attempt: Annotated[str | None, doc("The attempt's name.")]
    started_at: Annotated[Moment | None, doc("The time of its earliest answer.")]
    answered_at: Annotated[Moment | None, doc("The time of its latest answer.")]
    answers: Annotated[int, doc("How many answers it holds, whether or not they count.")]


@dataclass(frozen=True)
class Standings:
    """Persons as they stood after some of their attempts. The profiles have a row for each attempt."""

    profiles: Profiles
    attempts: Sequence[Attempt]

    def columns(self) -> dict[str, list[Any]]:
        """The attempts, field by field."""
        return {name: [getattr(each, name) for each in self.attempts] for name in Attempt.__struct_fields__}

    def records(self, **more: list[Any]) -> list[Any]:
        """As the API lists them: a profile as a score gives it, with its attempt's fields."""
        return self.profiles.records(**self.columns(), **more)

    def take(self, rows: Ints) -> "Standings":
        return Standings(self.profiles.take(rows), [self.attempts[row] for row in rows.tolist()])


def history(test: AssessmentState, person: str) -> Standings:
    """A person after each of their attempts, the last of which is the person now."""
    check_known(test, person)
    batch, responses = _load(test, [person])
    return Standings(_classify(test, responses, {}), _attempts(batch, np.arange(len(batch.persons))))


def now(test: AssessmentState, persons: Sequence[str]) -> Iterator[Standings]:
    """The persons after their latest attempts, some at a time."""
    for part in _parts(test, persons):
        batch, responses = _load(test, part)
        latest = last_rows(batch.persons, np.arange(len(batch.persons)))
        yield Standings(_classify(test, responses, {}).take(latest), _attempts(batch, latest))


def nobody(test: AssessmentState) -> Standings:
    """Standings with no rows, which still name the attributes for a table's header."""
    (blank,) = now(test, [""])
    return blank.take(np.arange(0))


def after_attempts(test: AssessmentState, sent: Collection[tuple[str, str]], body: Json) -> Iterator[Any]:
    """Each person's profile after the latest of these attempts, with any next items that the request asks for."""
    persons, wanted = list(dict.fromkeys(person for person, _ in sent)), set(sent)
    for part in _parts(test, persons):
        batch, responses = _load(test, part)
        # A person's latest attempt stands in if none of their attempts was stored, as when it held no answer.
        is_sent = [key in wanted for key in zip(batch.persons, batch.attempts, strict=True)]
        rows = last_rows(batch.persons, np.argsort(is_sent, kind="stable"))
        chosen = live_scoring.next_items(test, responses, body, rows)
        yield from _classify(test, responses, body).take(rows).records(**chosen)


def by_answers_sent(test: AssessmentState, append: Append, body: Json) -> Iterator[Any]:
    """As `after_attempts`, but from the request's own answers alone, for a caller who may not read the record."""
    last = dict(append.attempts)
    for batch in map(latest_answers, append.batches(test)):
        batch.answers["at"][np.isnan(batch.answers["at"])] = time.time()
        responses = batch.where(test.excluded.counted(batch.answers)).responses(*test.calibrated_items)
        rows = np.flatnonzero([last[p] == attempt for p, attempt in zip(batch.persons, batch.attempts, strict=True)])
        chosen = live_scoring.next_items(test, responses, body, rows)
        yield from _classify(test, responses, body).take(rows).records(**chosen)


def most_per_reply(test: AssessmentState, persons: Sequence[str]) -> int:
    """How many of the persons, from the first on, one reply can follow through their attempts. One it always can."""
    if len(persons) < 2:
        return len(persons)
    calibration = live_calibration(test)
    cost = cost_per_person(calibration, 0) + _COST_TO_LOAD
    if calibration.is_exact:
        cost += calibration.design.profile_count * sum(calibration.design.levels)
    reached, left = 0, MOST_COST // cost
    for part in _parts(test, persons):
        made = answers.attempts_by_person(test.id, part)
        for person in part:
            if (left := left - max(made[person], 1)) < 0:
                return max(reached, 1)
            reached += 1
    return reached


def check_group_size(test: AssessmentState, persons: Sequence[str], remedy: str) -> None:
    if (most := most_per_reply(test, persons)) < len(persons):
        fault = f"The group's {len(persons):,} persons have too many attempts to follow more than {most:,} at once."
        raise LimitError(f"{fault} {remedy}", "group")


def page(test: AssessmentState, group: str | None, after: str, limit: int) -> Sequence[str]:
    """The next ids of a group's roster, or else of all who have answered."""
    if group is None:
        return answers.persons_after(test.id, after, limit)
    return rosters.members(test, group, after, limit)


def everybody(test: AssessmentState, group: str | None) -> Iterable[Sequence[str]]:
    """The ids of a group's roster, or else of all who have answered, some at a time."""
    return answers.everybody(test.id) if group is None else _parts(test, rosters.members(test, group))


def write(test: AssessmentState, parts: Iterable[Sequence[str]]) -> Iterator[bytes]:
    """The persons now, as CSV."""
    yield to_csv(_table(nobody(test)))
    for persons in parts:
        for standings in now(test, persons):
            yield to_csv(_table(standings), header=False)


def check_known(test: AssessmentState, person: str) -> None:
    """Raise unless the person has an attempt or is on a roster."""
    # PostgreSQL refuses a NUL as a parameter, and no id has one.
    if "\0" in person or not (answers.has_any(test.id, person) or rosters.groups_of(test, person)):
        detail = f"The assessment has no person {person!r:.80}. Ids must match exactly, letter case included."
        raise Problem("not-found", detail)


def live_calibration(test: AssessmentState) -> Calibration:
    if test.calibration is None:
        detail = "The assessment has no live calibration yet. Append responses and run one, or put a fit live."
        raise Problem("conflict", detail)
    return test.calibration


def _parts(test: AssessmentState, persons: Sequence[str]) -> Iterator[Sequence[str]]:
    """Fewer at a time where there are many attributes, since each attempt has figures for all of them."""
    size = min(max(20_000 // len(test.reader.q_matrix.attributes), 30), answers.PERSONS_AT_A_TIME)
    return (persons[start : start + size] for start in range(0, len(persons), size))


def _load(test: AssessmentState, persons: Sequence[str]) -> tuple[Batch, Responses]:
    """The persons' attempts, and those of their answers that count. A person with no attempt has an empty one."""
    live_calibration(test)
    batch = answers.of_persons(test.id, test.corrections, persons, with_absent=True)
    counted = batch.where(test.excluded.counted(batch.answers))
    return batch, counted.responses(*test.calibrated_items, test.links_attempts)


def _classify(test: AssessmentState, responses: Responses, body: Json) -> Profiles:
    found = classify(live_calibration(test), responses, live_scoring.thresholds(test, body), filtered=True)
    # An occasion is only an attempt's rank, which its name says better.
    return replace(found, occasions=None, occasion_names=())


def _attempts(batch: Batch, rows: Ints) -> list[Attempt]:
    counts = np.bincount(batch.rows, minlength=len(batch.persons))
    earliest, latest = batch.time_spans()
    return [
        Attempt(batch.attempts[row], timestamp(earliest[row]), timestamp(latest[row]), int(counts[row]))
        if counts[row]
        else Attempt(None, None, None, 0)
        for row in rows.tolist()
    ]


def _table(standings: Standings) -> dict[str, Any]:
    attempts = {name: np.array(values, object) for name, values in standings.columns().items()}
    return standings.profiles.columns() | attempts
