"""An assessment's `responses.csv`: writing its stored answers, and reading the file back unchanged.

Its cells are scores as they are stored, so no key, missing code or lowest score applies to them again.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError
from cogdx.io.export import to_csv
from cogdx.io.reading import Table, Upload, cells, names
from cogdx.io.reading.events import Events
from cogdx.io.reading.table import encode
from cogdx_service.assessments import answers, iso_times, json_events, live_scoring
from cogdx_service.assessments.appending import Append
from cogdx_service.assessments.state import AssessmentState

COLUMNS = ("id", "attempt", "item", "score", "answered_at", "blank", "answer", "dated")
_REQUIRED = COLUMNS[:5]
"""The first release wrote only these."""

_ESCAPED = re.compile(r"'+\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
"""`to_csv` puts an apostrophe before a formula. A name that already looks so gets one more, to be told apart."""


def write(test: AssessmentState, parts: Iterable[Sequence[str]]) -> Iterator[bytes]:
    """The file with the answers of these persons, a part of them at a time."""
    yield to_csv(dict.fromkeys(COLUMNS, np.empty(0)))
    items = _escaped(list(test.top_scores))
    for persons in parts:
        batch = answers.of_persons(test.id, test.corrections, persons)
        # An item may have joined since the download began.
        persons, attempts, is_dated, rows, found, choices = batch.where(batch.answers["item"] < len(items))
        at = np.datetime_as_string((found["at"] * 1000).round().astype("datetime64[ms]"), timezone="UTC")
        labels = _escaped(persons)[rows], _escaped(attempts)[rows], items[found["item"]]
        codes, distinct = encode(choices.tolist())
        rest = found["score"], at, found["blank"], _escaped([each or "" for each in distinct])[codes], is_dated[rows]
        yield to_csv(dict(zip(COLUMNS, (*labels, *rest), strict=True)), header=False)


def _escaped(labels: Sequence[str]) -> NDArray[Any]:
    return np.array([f"'{label}" if _ESCAPED.match(label) else label for label in labels], object)


def unescaped(table: Table, texts: list[str]) -> list[str]:
    """An export's names as they were stored."""
    return [text[1:] if _ESCAPED.match(text) and table.origin["format"] != "json" else text for text in texts]


def starts_as_export(source: object) -> bool:
    """Whether it is a file, gzipped or not, whose first line is an export's. That is known before it is parsed."""
    start = source.data[:1000] if isinstance(source, Upload) else b""
    with suppress(zlib.error):
        start = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, 1000)
    header = start.removeprefix(b"\xef\xbb\xbf").partition(b"\n")[0].strip().decode(errors="replace").split(",")
    return tuple(header) in (COLUMNS, _REQUIRED)


def is_export(table: Table) -> bool:
    """Whether the table has an export's columns."""
    return not table.holds and set(_REQUIRED) <= set(table.names)


def read(table: Table, test: AssessmentState, attempt: str | None, at: float | None) -> Append:
    """The answers of an export. A request's own `attempt` and time stand in for those of every row."""
    persons = _labels(table, "id").tolist()
    attempts = [attempt] * len(table) if attempt else _labels(table, "attempt").tolist()
    json_events.check_labels(persons, attempts)
    codes, written = encode(_labels(table, "item").tolist())
    items = [item for item in written if item in test.top_scores]
    if unknown := [item for item in written if item not in test.top_scores]:
        if not items:
            detail = f"The export has the items {names.listed(unknown)}, which this assessment lacks. Check its name."
            raise InputError(detail)
        names.refuse_near(unknown, test.reader.item_names, unknown if table.origin["format"] == "json" else ())
    columns, scores = answers.positions(written, items)[codes], _numbers(table, "score")
    tops = np.array([test.top_scores[item] for item in items], int)[columns]
    for row in np.flatnonzero((columns >= 0) & ~((scores >= 0) & (scores <= tops) & (scores == scores.round())))[:1]:
        raise InputError(
            f"Person {cells.quote(persons[row])} has, on item {cells.quote(items[columns[row]])}, no score from 0 to "
            "the item's top score. A file with the columns of responses.csv is taken for that export, whose cells are "
            "already marked. If they are to be marked, rename `score` to `answer`."
        )
    stored = np.where(columns >= 0, scores, -1).astype(np.int8)
    read_time = partial(iso_times.of_answer, zone=test.zone)
    times = _numbers(table, "answered_at", lambda cell: read_time(cells.text(cell))) if at is None else at
    blank = (_numbers(table, "blank") == 1) & (scores == 0)
    choices = _labels(table, "answer") if "answer" in table.names else np.full(len(table), None)
    has_options = np.array([item in test.reader.q_matrix.options for item in items], bool)[columns]
    choices[(choices == "") | blank | (tops > 1) & ~has_options] = None
    return Append(
        Events.one_to_a_row(persons, attempts, np.full(len(table), times), items, columns, stored, blank, choices),
        is_dated=(_numbers(table, "dated") != 0) | (at is not None),
        warnings=live_scoring.left_out([*unknown, *(name for name in table.names if name not in COLUMNS)]),
        is_export=True,
    )


def _labels(table: Table, name: str) -> NDArray[Any]:
    """A column of names, as they were stored."""
    codes, levels = table.columns[table.names.index(name)].coded()
    return np.array(unescaped(table, cells.texts(levels)), object)[codes]


def _numbers(table: Table, name: str, parse: Callable[[Any], float | None] = cells.number) -> NDArray[np.float64]:
    """A column of numbers, with NaN where `parse` finds none, and throughout if the table lacks it."""
    if name not in table.names:
        return np.full(len(table), np.nan)
    return table.columns[table.names.index(name)].map(parse, float)
