"""What xAPI statements say of who answered which item, and how."""

import re
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import numpy as np
from msgspec import UNSET, structs

from cogdx.common.display import count
from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import cells, marking, names, size_limits
from cogdx.io.reading.events import Events, default_attempts
from cogdx.io.reading.table import encode
from cogdx.model.answers import MISSING
from cogdx_service.assessments import iso_times, json_events
from cogdx_service.assessments.appending import Append
from cogdx_service.assessments.state import AssessmentState
from cogdx_service.assessments.xapi import data_model

ANSWERED = "http://adlnet.gov/expapi/verbs/answered"
MOST_STATEMENTS = 5000
"""They are stored in one transaction."""


@dataclass(frozen=True, kw_only=True)
class Statements(Append):
    """A checked batch of statements. Its events have a row for each one that answers an item."""

    ids: Sequence[str]
    """Those of all that were sent. One that came with none is given one."""
    event_ids: Sequence[str]
    voided: Sequence[str]
    """The ids of the statements that these void."""


def read(test: AssessmentState, sent: Any, own: Json, attempt: str | None, at: float) -> Statements:
    """Read one statement or a list. `attempt` and `at` are for those that have no registration and no time."""
    sent = sent if isinstance(sent, list) else [sent]
    size_limits.check(len(sent), MOST_STATEMENTS, "statements", "Send them in parts.")
    statements = data_model.checked(sent)
    ids = [each.id.lower() or str(uuid.uuid4()) for each in statements]
    if len(set(ids)) < len(ids):
        raise InputError(f"Two statements have the id {names.repeated(ids)}. Send each once.", "statements")
    rows = [row for row, each in enumerate(statements) if _is_answer(test, each)]
    columns, items = encode([_item(test, statements[row].object.id) for row in rows])
    json_events.check_items(test, items)
    by_score, by_key = (json_events.rules_for(test, items, own, holds) for holds in ("scores", "answers"))
    persons, found = [], np.empty(len(rows), json_events.MARK)
    for place, (row, column) in enumerate(zip(rows, columns.tolist(), strict=True)):
        statement = statements[row]
        try:
            persons.append(_person(statement.actor))
            written = statement.timestamp or statement.stored
            marked = _marked(statement, by_score[column], by_key[column], test.top_scores[items[column]])
            found[place] = *marked, iso_times.of_answer(written, test.zone, "timestamp") if written else at
        except (marking.Unscorable, InputError) as error:
            fault = f"Statement {row}, on item {cells.quote(items[column])}, cannot be stored."
            raise InputError(f"{fault} {error}", f"statements.{row}") from None
    days = default_attempts(np.nan_to_num(found["at"], nan=time.time()), test.zone)
    attempts = [statements[row].context.registration.lower() or attempt or days[j] for j, row in enumerate(rows)]
    json_events.check_labels(persons, attempts)
    events = Events.one_to_a_row(
        persons, attempts, found["at"], items, columns, found["score"], found["blank"], found["choice"]
    )
    voided = [each.object.id.lower() for each in statements if each.verb.id == data_model.VOIDED]
    others = len(statements) - len(voided) - len(events.answers.scores)
    warnings = [f"Left out, as holding no answer to an item: {count(others, 'statement')}."] if others else []
    event_ids = [ids[row] for row in rows]
    return Statements(events, np.ones(len(rows), bool), warnings, ids=ids, event_ids=event_ids, voided=voided)


def _is_answer(test: AssessmentState, statement: data_model.Statement) -> bool:
    """Whether its verb is `answered`, or it gives a mark for one of the items, as one with `passed` may."""
    if not isinstance(statement.object, data_model.Activity):
        return False
    is_marked = statement.result.success is not UNSET or statement.result.score != data_model.Score()
    return statement.verb.id == ANSWERED or (is_marked and _item(test, statement.object.id) in test.top_scores)


def _item(test: AssessmentState, iri: str) -> str:
    """The item that has an activity's id as its name, or else the id's last part."""
    return iri if iri in test.top_scores else unquote(re.split("[/#=:]", iri.rstrip("/"))[-1])


def _person(actor: data_model.Actor) -> str:
    if actor.object_type == "Group":
        raise InputError("Its actor is a Group, and an answer is one person's. Send it for an Agent.")
    if actor.mbox:
        name, _, domain = actor.mbox.removeprefix("mailto:").partition("@")
        return f"{name}@{domain.lower()}"
    return actor.account.name.strip() if actor.account else actor.openid or actor.mbox_sha1sum.lower()


def _marked(
    statement: data_model.Statement, by_score: marking.Rule, by_key: marking.Rule, top: int
) -> tuple[int, bool, str | None]:
    """The score, whether it stands for a skipped question, and the raw choice."""
    result, score = statement.result, statement.result.score
    if by_key.key and result.response is not UNSET:
        is_set = statement.object.definition.interaction_type in ("choice", "matching")
        choice = "[,]".join(sorted(result.response.split("[,]"))) if is_set else result.response
        return by_key.score(choice), *by_key.raw(choice)
    if by_key.options:
        raise marking.Unscorable("The item has options, so give its result the `response`.")
    # A statement's marks are on its own scale, so the assessment's codes and full marks do not apply.
    out_of = marking.Rule(by_score.item, steps=top, partial=by_score.partial)
    if top == 1 and result.success is not UNSET:
        found = int(result.success)
    elif score.raw is not UNSET and score.max is not UNSET:
        found = structs.replace(out_of, marks=score.max - (score.min or 0)).score(score.raw - (score.min or 0))
    elif score.scaled is not UNSET:
        found = structs.replace(out_of, marks=1.0).score(score.scaled)
    elif score.raw is not UNSET:
        found = by_score.score(score.raw)
    elif result.response is UNSET and result.success is UNSET:
        found = MISSING
    else:
        wanted = "`success` or a `score`, or the item a `read.key`" if top == 1 else "a `score`, as the item is graded"
        raise marking.Unscorable(f"Give its result {wanted}.")
    if found > top:
        raise marking.Unscorable(f"Its raw score is past the item's top score of {top}. Give its `max` too.")
    return found, False, None
