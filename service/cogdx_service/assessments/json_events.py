"""An append's `events`: answers in JSON, each with its own attempt and time."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Annotated, Any, NoReturn

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from cogdx.common.errors import InputError
from cogdx.common.records import doc
from cogdx.common.types import Json
from cogdx.io.reading import cells, marking, names, size_limits
from cogdx.io.reading.events import Events, default_attempts
from cogdx.io.reading.table import encode
from cogdx_service.assessments import iso_times
from cogdx_service.assessments.state import AssessmentState

Cell = str | int | float | bool | None
MARK = np.dtype([("score", np.int8), ("blank", bool), ("choice", object), ("at", float)])
"""An answer once it is marked. `blank` is a 0 that stands for a skipped question, and `choice` the raw one."""


class Event(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """One answer."""

    person: Annotated[str | int, doc("The person's id.")]
    item: Annotated[str | int, doc("The item's name, exactly as the Q-matrix has it.")]
    score: Annotated[Cell | UnsetType, doc("The score, or null for a skipped question.")] = UNSET
    answer: Annotated[Cell | UnsetType, doc("In place of `score`, a raw choice for the key to mark.")] = UNSET
    attempt: Annotated[str | int | None, doc("Its attempt. By default the request's, or else its day.")] = None
    answered_at: Annotated[str | None, doc("An ISO 8601 time or date. The request's by default.")] = None


def read(test: AssessmentState, sent: Any, own: Json, attempt: str | None, at: float) -> Events:
    """Check and mark the events. `own` is the request's `read`, and `attempt` and `at` are for those that have none."""
    try:
        events = msgspec.convert(sent, list[Event])
    except msgspec.ValidationError as error:
        raise InputError(
            f"{str(error).replace('`$', '`events')}. An event has a person, an item, and a score or an answer, and may "
            "have an attempt and an answered_at."
        ) from None
    persons = cells.texts([event.person for event in events])
    size_limits.check_persons(len(set(persons)))
    columns, items = encode([str(event.item) for event in events])
    check_items(test, items)
    rules = {holds: rules_for(test, items, own, holds) for holds in ("scores", "answers")}

    # `typed`, since a choice of true is not written as one of 1 is.
    @lru_cache(maxsize=None, typed=True)
    def marked(column: int, holds: str, cell: Cell) -> tuple[int, bool, str | None]:
        rule = rules[holds][column]
        if holds == "answers" and not rule.key:
            raise marking.Unscorable("`read.key` has no answer for that item. Add it, or send a `score`.")
        if (score := rule.score(cell)) > (top := test.top_scores[rule.item]):
            raise marking.Unscorable(f"The item's scores go up to {top + rule.lowest}.")
        return score, *rule.raw(cell)

    read_time = cache(partial(iso_times.of_answer, zone=test.zone))
    marks = []
    for row, (event, column) in enumerate(zip(events, columns.tolist(), strict=True)):
        if (event.score is UNSET) == (event.answer is UNSET):
            _refuse(row, event, "Give either a `score`, or a raw choice as `answer`.")
        holds, cell = ("answers", event.answer) if event.score is UNSET else ("scores", event.score)
        try:
            time = at if event.answered_at is None else read_time(event.answered_at)
            marks.append((*marked(column, holds, cell), time))
        except marking.Unscorable as error:
            _refuse(row, event, f"It has {'no answer' if cells.is_blank(cell) else cells.quote(cell)}. {error}")
        except InputError as error:
            _refuse(row, event, error.detail)
    found = np.array(marks, MARK)
    given = zip(events, default_attempts(found["at"], test.zone), strict=True)
    attempts = cells.texts([(attempt or day) if event.attempt is None else event.attempt for event, day in given])
    check_labels(persons, attempts)
    return Events.one_to_a_row(
        persons, attempts, found["at"], items, columns, found["score"], found["blank"], found["choice"]
    )


def _refuse(row: int, event: Event, fault: str) -> NoReturn:
    about = f"person {cells.quote(event.person)} on item {cells.quote(event.item)}"
    raise InputError(f"Event {row}, of {about}, cannot be stored. {fault}", f"events.{row}") from None


def rules_for(test: AssessmentState, items: Sequence[str], own: Json, holds: str) -> list[marking.Rule]:
    """How the items' `scores` or `answers` are marked. The request's `read` is laid over the assessment's."""
    settings = test.reader.cell_settings(items) | own
    # Without a key, an answer is refused with its event.
    holds = holds if settings.get("key") else "scores"
    return marking.rules_for(items, [test.top_scores[item] for item in items], settings, holds)


def check_items(test: AssessmentState, items: Sequence[str]) -> None:
    if unknown := [item for item in items if item not in test.top_scores]:
        names.refuse_near(unknown[:1], test.reader.item_names, unknown)


def check_labels(persons: Sequence[str], attempts: Sequence[str]) -> None:
    names.check(persons, "id")
    if "" in persons or not all(map(is_label, set(attempts))):
        raise InputError(
            f"Each answer needs an id, and an attempt of 1 to {size_limits.NAME_LENGTH} characters on one line."
        )


def is_label(name: str) -> bool:
    """Whether an attempt or a group may have this name."""
    return 0 < len(name) <= size_limits.NAME_LENGTH and name.isprintable()
