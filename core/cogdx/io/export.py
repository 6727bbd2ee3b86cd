"""Tables as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cogdx.common.limits import EXACT_ATTRIBUTES, TOP_SCORE
from cogdx.common.types import Json
from cogdx.model.data import Sample

_BLOCK = 16_384
"""The number of rows that are turned into Python objects at a time."""
_WIDEST = 5_000
"""The most items that are written as columns."""
_SCORES = np.array([*range(TOP_SCORE + 1), None], object)
"""Each score's cell. MISSING, being -1, takes the last."""
# Spreadsheets in East Asian locales also take the full-width signs.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NUMBER = re.compile(r"-(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SEPARATOR = re.compile(r'[",;\t\r\n]')
_PLAIN = re.compile(r"[\w.]*")


def to_csv(table: Sequence[Json] | Mapping[str, NDArray[Any]], header: bool = True) -> bytes:
    """Rows, or columns by name, as UTF-8 CSV. None and NaN are empty cells, and numbers keep every digit.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. No other text is changed, so ids such
    as 007 and profiles such as 010 still match the user's own records; a spreadsheet must import them as text.
    """
    if isinstance(table, Sequence):
        columns = [(name, np.fromiter((row.get(name) for row in table), object)) for name in columns_of(table)]
    else:
        columns = [(name, np.asarray(column)) for name, column in table.items()]
    return _write(columns, header) if columns else b""


def sample_columns(sample: Sample) -> tuple[dict[str, NDArray[Any]], list[tuple[str, NDArray[Any]]]]:
    """A sample as a table that the reader takes: the columns of labels, and those of scores, which may be MISSING.

    A row is a person, unless the test is a whole curriculum. Then it is an answer. Choices are text or None.
    """
    responses, answers = sample.responses, sample.responses.answers
    labels: dict[str, NDArray[Any]] = {"person": np.array(responses.persons, object)}
    if responses.occasions is not None:
        labels["occasion"] = np.array(responses.occasion_names, object)[responses.occasions]
    if responses.groups is not None:
        labels["group"] = np.array(responses.group_names, object)[responses.groups]
    if responses.weights is not None:
        labels["weight"] = responses.weights
    choices = {item: np.array([*own.labels, None], object) for item, own in sample.q_matrix.options.items()}
    if sample.q_matrix.is_written_as_vectors and answers.width <= _WIDEST:
        columns = dict(zip(responses.items, answers.dense().T, strict=True))
        return labels, list((columns | {item: own[columns[item]] for item, own in choices.items()}).items())
    labels = {name: answers.by_entry(column) for name, column in labels.items()}
    labels["item"], cells = np.array(responses.items, object)[answers.items], answers.scores
    if choices:
        pairs = zip(labels["item"].tolist(), cells.tolist(), strict=True)
        return labels, [("answer", np.array([choices.get(item, _SCORES)[score] for item, score in pairs], object))]
    return labels, [("score", cells)]


def sample_to_csv(sample: Sample, header: bool = True) -> bytes:
    labels, scores = sample_columns(sample)
    return _write([*labels.items(), *scores], header, len(labels))


def q_matrix_rows(q_matrix: Json) -> list[Json]:
    """A Q-matrix's JSON form as the rows of a Q-matrix file: one for each item, or for each step."""
    if any(map(_has_options, q_matrix["items"].values())):
        return _option_rows(q_matrix)
    if len(q_matrix["attributes"]) > EXACT_ATTRIBUTES:
        return _long_rows(q_matrix["items"])
    graded = any(isinstance(vectors[0], list) for vectors in q_matrix["items"].values())
    columns = [f"{name} (attribute)" if name in ("item", "category") else name for name in q_matrix["attributes"]]
    return [
        {"item": item, **({"category": step} if graded else {}), **dict(zip(columns, vector, strict=True))}
        for item, vectors in q_matrix["items"].items()
        for step, vector in enumerate(vectors if isinstance(vectors[0], list) else [vectors], 1)
    ]


def _has_options(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("options"), dict)


def _option_rows(q_matrix: Json) -> list[Json]:
    rows = []
    for item, own in q_matrix["items"].items():
        for option, needs in own["options"].items() if _has_options(own) else [(None, own)]:
            named = {"item": item, "option": option, "key": option and int(option in own["key"])}
            # An option to which nothing leads has a row all the same.
            rows += [named | row for row in (q_matrix_rows(q_matrix | {"items": {item: needs}}) if needs else [{}])]
    return rows


def _long_rows(items: Json) -> list[Json]:
    """A row for each step and attribute that it needs, from steps that name their attributes."""
    listed = {
        item: own if isinstance(own, list) and not isinstance(own[0], str) else [own] for item, own in items.items()
    }
    graded = any(listed[item] is own for item, own in items.items())
    return [
        {"item": item, **({"category": step} if graded else {}), "attribute": name, "needed_level": level}
        for item, steps in listed.items()
        for step, needs in enumerate(steps, 1)
        for name, level in (needs if isinstance(needs, dict) else dict.fromkeys(needs, 1)).items()
    ]


def rows_of(columns: Mapping[str, NDArray[Any]]) -> list[Json]:
    """Columns by name as rows."""
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in values]


def columns_of(rows: Sequence[Json]) -> list[str]:
    """Every key of the rows, in the order first seen."""
    return list(dict.fromkeys(name for row in rows for name in row))


def _write(columns: list[tuple[str, NDArray[Any]]], header: bool, first_score: int | None = None) -> bytes:
    """Write named columns. Those from `first_score` on hold scores, among which MISSING is an empty cell.

    The `csv` module would not quote a semicolon or a tab, at which spreadsheets in other locales split a cell.
    """
    pieces = [_lines([[_cell(name)] for name, _ in columns])] if header else []
    for start in range(0, len(columns[0][1]), _BLOCK):
        block = [column[start : start + _BLOCK] for _, column in columns]
        if first_score is not None:
            block[first_score:] = [own if own.dtype.hasobject else _SCORES[own] for own in block[first_score:]]
        pieces.append(_lines([_cells(column.tolist()) for column in block]))
    return b"".join(pieces)


def _lines(columns: list[list[bytes]]) -> bytes:
    if len(columns) == 1:
        # Readers skip a blank line, which would lose the row.
        columns = [[cell or b'""' for cell in columns[0]]]
    return b"\n".join(map(b",".join, zip(*columns, strict=True))) + b"\n"


def _cells(values: list[Any]) -> list[bytes]:
    types = set(map(type, values))
    if types <= {int, float, bool, type(None)}:
        # JSON writes numbers as CSV does, and msgspec does so ten times faster than `repr`.
        return msgspec.json.encode(values)[1:-1].replace(b"null", b"").split(b",")
    if types == {str}:
        if _PLAIN.fullmatch("".join(values)):
            return ",".join(values).encode().split(b",")
        return list(map(cache(_cell), values))
    return list(map(_cell, values))


def _cell(value: Any) -> bytes:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float):
        return msgspec.json.encode(value).replace(b"null", b"")
    text = "; ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    if _SEPARATOR.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")
