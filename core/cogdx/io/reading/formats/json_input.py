"""From JSON to its value, and from that to a table: for files, requests and live scores alike."""

import io
import json
import re
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.limits import TOP_SCORE
from cogdx.common.types import Json
from cogdx.io.reading import cells, grid, names, size_limits
from cogdx.io.reading.formats import counting
from cogdx.io.reading.table import Column, Table

# A plain score as the byte of its int8. 1.0 and true are equal to 1, so they are found too.
_SCORE_BYTES: dict[Any, int] = {None: 255} | {score: score for score in range(TOP_SCORE + 1)}
_FORM = ("items", "persons", "scores", "answers")


def decode_json(data: bytes, is_counted: bool = False) -> Any:
    """Raises InputError for what is not JSON or has a key twice, and LimitError for what is too large or too deep."""
    if not is_counted and (len(data) > 2**12 or data.count(b"[") + data.count(b"{") > size_limits.JSON_DEPTH):
        counting.check_text(io.BytesIO(data), is_json=True)
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        value = _decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"This is not valid JSON: {error}. Correct it; a missing value is written null.") from None
    # msgspec keeps the last of equal keys. Each key has a colon, so none was lost if all colons are accounted for.
    if b"\\u003" in data or data.count(b":") != msgspec.json.encode(value).count(b":"):
        json.loads(data, object_pairs_hook=_refuse_repeats)
    return value


def _decode(text: Any) -> Any:
    """A large text is decoded part by part, because one long call would hold up every other thread."""
    if len(text) < 2**22 or not re.match(rb"\s*(\{|\[\s*[\[{])", text):
        return msgspec.json.decode(text)
    parts = msgspec.json.decode(text, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    return {key: _decode(parts[key]) for key in parts} if isinstance(parts, dict) else list(map(_decode, parts))


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        twice = names.repeated(key for key, _ in pairs)
        raise InputError(f"The key {cells.quote(twice)} is given twice in one object. Remove or rename one.")


def table_of_json(value: Any) -> Table:
    """The request's form, a list of records, a list of rows, or columns by name."""
    if isinstance(value, list | tuple):
        return _of_records(value) if value and isinstance(value[0], dict) else _of_rows(value, None)
    if not isinstance(value, dict):
        raise InputError('Expected a table, such as `items`, `persons` and `scores`, or `{"dataset": id}`.')
    if isinstance(value.get("responses"), dict):
        return _of_form(value["responses"])
    if not value or value.keys() & _FORM or not all(isinstance(column, list) for column in value.values()):
        return _of_form(value)
    if len(set(map(len, value.values()))) > 1:
        raise InputError(f"The columns {names.listed(list(value))} differ in length. Write null for a missing value.")
    return _of_rows(list(zip(*value.values(), strict=True)), list(value))


def _of_form(form: Json) -> Table:
    if unknown := [field for field in form if field not in _FORM]:
        raise InputError(f"Unknown field {names.listed(unknown)}. The fields are {names.listed(_FORM)}.")
    if ("scores" in form) == ("answers" in form):
        raise InputError("Give either `scores`, or raw choices as `answers`: a list with a row for each person.")
    holds: Any = "scores" if "scores" in form else "answers"
    items, persons = form.get("items"), form.get("persons")
    for field, given in (("items", items), ("persons", persons)):
        if not (isinstance(given, list | tuple | None) and set(map(type, given or ())) <= {str, int, np.str_}):
            raise InputError(f"`{field}` must be a list of names.")
    rows = form[holds].tolist() if isinstance(form[holds], np.ndarray) else form[holds]
    if not isinstance(rows, list | tuple):
        raise InputError(f"`{holds}` must be a list with a row for each person.")
    if persons is not None and len(persons) != len(rows):
        raise InputError(f"There are {len(persons)} `persons` and {len(rows)} rows of `{holds}`. Give each one row.")
    table = _of_rows(rows, items, persons)
    if persons is None:
        return replace(table, holds=holds)
    title = "persons" if "id" in table.names else "id"
    columns = (Column.of(persons), *table.columns)
    return Table((title, *table.names), columns, {"format": "json", "id": title}, table.named, holds)


def _of_records(records: Any) -> Table:
    if not all(isinstance(record, dict) for record in records):
        raise InputError("Some rows are objects and some are not. Write them all alike.")
    if dict in set(map(type, records[0].values())):
        records = list(map(_flattened, records))
    header = list(dict.fromkeys(chain.from_iterable(records)))
    count = len(records) * len(header)
    size_limits.check(count, size_limits.SHEET_CELLS, "cells in the records", "Send `scores`, or CSV.")
    return _of_rows([list(map(record.get, header)) for record in records], header)


def _flattened(record: Json) -> Json:
    """A record such as {"id": "p1", "responses": {"i1": 1}}, with the inner fields among its own."""
    parts = [value if type(value) is dict else {name: value} for name, value in record.items()]
    flat = {name: value for part in parts for name, value in part.items()}
    if len(flat) < sum(map(len, parts)):
        raise InputError(f"A record has {cells.quote(names.repeated(chain(*parts)))} twice. Keep only the scores.")
    return flat


def _of_rows(rows: Any, header: Any, persons: Any = None) -> Table:
    if not set(map(type, rows)) <= {list, tuple}:
        raise InputError("Each row must be a list, with a value for each column: one person's is [[1, 0]].")
    width = len(header) if header is not None else len(rows[0]) if rows else 0
    size_limits.check_table(len(rows), width)
    if set(map(len, rows)) - {width}:
        row = next(row for row in range(len(rows)) if len(rows[row]) != width)
        whose = f"Row {row + 1}" if persons is None else f"The row of person {cells.quote(persons[row])}"
        raise InputError(f"{whose} has {len(rows[row])} values, and needs {width}. Write null for a missing one.")
    titles = names.numbered("item", width) if header is None else map(cells.text, header)
    return Table(tuple(titles), _columns(rows, width), {"format": "json"}, header is not None)


def _columns(rows: Any, width: int) -> tuple[Column, ...]:
    try:
        plain = np.frombuffer(b"".join([bytes(map(_SCORE_BYTES.__getitem__, row)) for row in rows]), np.int8)
    except (KeyError, TypeError):
        return tuple(grid.columns_of(rows, width))
    scores = np.where(plain < 0, np.float32("nan"), plain).reshape(len(rows), width)
    return tuple(map(Column, scores.T))
