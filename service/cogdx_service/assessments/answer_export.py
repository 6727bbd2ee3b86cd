"""An assessment's `responses.csv`: writing every stored answer, and reading the file back unchanged.

Its cells are scores as they are stored, so no key, missing code or lowest score applies to them again.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogdx.common.errors import InputError
from cogdx.common.types import Ints
from cogdx.io.export import to_csv
from cogdx.io.reading import Table, Upload, cells, names, size_limits
from cogdx_service.assessments import answers, iso_times, live_scoring
from cogdx_service.assessments.answers import ANSWER, Answers
from cogdx_service.assessments.appending import Append
from cogdx_service.assessments.assessments import Assessment, AssessmentState

COLUMNS = ("id", "attempt", "item", "score", "answered_at", "blank")
_REQUIRED = COLUMNS[:-1]
"""The first release wrote no `blank`."""

_ESCAPED = re.compile(r"'+\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
"""`to_csv` puts an apostrophe before a formula. A name that already looks so gets one more, to be told apart."""


def write(assessment: Assessment) -> Iterator[bytes]:
    """The file, a batch of attempts at a time."""
    yield to_csv(dict.fromkeys(COLUMNS, np.empty(0)))
    items = _escaped(list(assessment.top_scores))
    for batch in answers.batches(assessment):
        # An item may have joined since the download began.
        persons, attempts, rows, found = batch.where(batch.answers["item"] < len(items))
        at = np.datetime_as_string((found["at"] * 1000).round().astype("datetime64[ms]"), timezone="UTC")
        labels = _escaped(persons)[rows], _escaped(attempts)[rows], items[found["item"]]
        yield to_csv(dict(zip(COLUMNS, (*labels, found["score"], at, found["blank"]), strict=True)), header=False)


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
    return re.match(b"(\xef\xbb\xbf)?%b(,blank)?\r?\n" % ",".join(_REQUIRED).encode(), start) is not None


def is_export(table: Table) -> bool:
    """Whether the table has an export's columns."""
    return not table.holds and set(_REQUIRED) <= set(table.names)


def read(table: Table, test: AssessmentState, attempt: str | None, at: float | None) -> Append:
    """The answers of an export. A request's own `attempt` and time stand in for those of every row."""
    person_codes, persons = _labels(table, "id")
    names.check(persons, "id")
    attempt_codes, attempts = (np.zeros(len(table), int), [attempt]) if attempt else _labels(table, "attempt")
    if "" in persons or not all(map(is_attempt, attempts)):
        raise InputError(
            f"Each row needs an id, and an attempt of 1 to {size_limits.NAME_LENGTH} characters on one line."
        )
    item_codes, items = _labels(table, "item")
    unknown = [item for item in items if item not in test.top_scores]
    if unknown and unknown == items:
        raise InputError(
            f"The export has the items {names.listed(items)}, which this assessment lacks. Check its name."
        )
    names.refuse_near(items, list(test.top_scores), unknown if table.origin["format"] == "json" else ())

    def refuse(rows: Ints, fault: str) -> None:
        for row in rows[:1]:
            who, item = persons[person_codes[row]], items[item_codes[row]]
            raise InputError(f"Person {cells.quote(who)} has, on item {cells.quote(item)}, {fault}")

    scores = _column(table, "score", cells.number)
    known = np.flatnonzero((positions := answers.positions(items, test.top_scores)[item_codes]) >= 0)
    tops = np.array(list(test.top_scores.values()))[positions]
    refuse(
        known[~((scores >= 0) & (scores <= tops) & (scores == scores.round()))[known]],
        "no score from 0 to the item's top score. A file with the columns of responses.csv is taken for that export, "
        "whose cells are already marked. If they are to be marked, rename `score` to `answer`.",
    )
    keys, rows = np.unique(person_codes * len(attempts) + attempt_codes, return_inverse=True)
    order = known[np.lexsort((positions[known], rows[known]))]
    rows = rows[order]
    is_twice = (np.diff(rows) == 0) & (np.diff(positions[order]) == 0)
    refuse(order[1:][is_twice], "two rows in one attempt. Remove one, or leave `attempt` out of the request.")

    found = np.zeros(len(order), ANSWER)
    found["item"], found["score"] = positions[order], scores[order]
    read_time = partial(iso_times.of_answer, zone=test.zone)
    found["at"] = _column(table, "answered_at", lambda cell: read_time(cells.text(cell)))[order] if at is None else at
    if "blank" in table.names:
        found["blank"] = (_column(table, "blank", cells.number)[order] == 1) & (found["score"] == 0)

    def answers_of(part: slice) -> tuple[Ints, Answers]:
        first, last = np.searchsorted(rows, (part.start, part.stop))
        return rows[first:last] - part.start, found[first:last]

    return Append(
        [persons[code] for code in (keys // len(attempts)).tolist()],
        [attempts[code] for code in (keys % len(attempts)).tolist()],
        answers_of,
        is_dated=True,
        warnings=live_scoring.left_out([*unknown, *(name for name in table.names if name not in COLUMNS)]),
        is_export=True,
    )


def is_attempt(name: str) -> bool:
    """Whether an attempt may have this name."""
    return 0 < len(name) <= size_limits.NAME_LENGTH and name.isprintable()


def _labels(table: Table, name: str) -> tuple[Ints, list[str]]:
    """A column of names: each row's position among the distinct ones, and those."""
    codes, levels = table.columns[table.names.index(name)].coded()
    texts = unescaped(table, cells.texts(levels))
    distinct = list(dict.fromkeys(texts))
    return answers.positions(texts, distinct)[codes], distinct


def _column(table: Table, name: str, parse: Callable[[Any], float | None]) -> NDArray[np.float64]:
    """A column of numbers, with NaN where `parse` finds none."""
    return table.columns[table.names.index(name)].map(parse, float)
