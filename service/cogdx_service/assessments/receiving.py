"""Reading the body of an append, so that nothing in it is lost or changed without the client being told."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Json
from cogdx.io.reading import Table, logs, marking, names
from cogdx.io.reading.events import Events
from cogdx_service.assessments import answer_export, definition, iso_times, json_events, live_scoring
from cogdx_service.assessments.appending import Append
from cogdx_service.assessments.state import AssessmentState
from cogdx_service.assessments.xapi import statement_reading
from cogdx_service.common import slots
from cogdx_service.common.encoding import timestamp
from cogdx_service.store import datasets
from cogdx_service.store.stored_sources import StoredSources

_FEW_EVENTS = 5000
"""So many are read without waiting for a turn."""


def receive(test: AssessmentState, body: Json, sources: StoredSources | None) -> Append:
    """Read and check the whole request. Nothing is stored yet."""
    own = body.get("read", {})
    definition.check_read({setting: value for setting, value in own.items() if setting != "occasions"})
    at = iso_times.of_answer(body["answered_at"], test.zone) if "answered_at" in body else None
    defaults = body.get("attempt"), np.nan if at is None else at
    append: Append
    if "events" in body:
        is_large = isinstance(body["events"], list) and len(body["events"]) > _FEW_EVENTS
        with slots.heavy_work(test.tenant) if is_large else nullcontext(), blame("events"), live_scoring.batch_limit():
            append = _of(json_events.read(test, body["events"], own, *defaults))
    elif "statements" in body:
        with blame("statements"):
            append = statement_reading.read(test, body["statements"], own, *defaults)
    else:
        append = _read_table(test, body, sources, at)
    append = replace(append, at=defaults[1], order=own.get("occasions", ()))
    return replace(append, events=_with_own_choices(test, append.events, own["key"])) if "key" in own else append


def _of(events: Events, warnings: tuple[str, ...] = ()) -> Append:
    return Append(events, ~np.isnan(events.times), warnings)


def _read_table(test: AssessmentState, body: Json, sources: StoredSources | None, at: float | None) -> Append:
    with live_scoring.turn_to_read(test.tenant, body, sources):
        # An export has as many persons as its assessment, which may be more than one request could send.
        with nullcontext() if answer_export.starts_as_export(body["responses"]) else live_scoring.batch_limit():
            table = test.reader.table(body, sources)
            if not answer_export.is_export(table):
                return _read_log(test, table, body, at)
        with blame("responses"):
            append = answer_export.read(table, test, body.get("attempt"), at)
    datasets.note_reading(test.tenant, body["responses"], "id")
    return append


def _read_log(test: AssessmentState, table: Table, body: Json, at: float | None) -> Append:
    reader, dating = test.reader, logs.Dating(body.get("attempt"), at, body.get("time_column"), test.zone)
    events, sample = logs.read_log(table, reader.q_matrix, reader.settings(table, body), reader.item_names, dating)
    if sample.reading.id is None:
        raise InputError("Stored responses need ids. Give `persons`, or name their column in read.id.", "responses")
    json_events.check_labels((), events.attempts)
    if (latest := events.times.max()) > 0:
        iso_times.check_not_ahead(latest, f"An answer is dated {timestamp(latest)}", "responses")
    datasets.note_uses(test.tenant, body, sample)
    return _of(events, live_scoring.warnings(sample))


def _with_own_choices(test: AssessmentState, events: Events, key: Json) -> Events:
    """Keep only the choices that the assessment's own key would mark alike. Another form may order them otherwise."""
    own, used = (names.by_item(each, events.items) for each in (test.reader.read.get("key"), key))
    is_alike = np.array([marking.right_choices(a) == marking.right_choices(b) for a, b in zip(own, used, strict=True)])
    return replace(events, choices=np.where(is_alike[events.answers.items], events.choices, np.array(None)))
