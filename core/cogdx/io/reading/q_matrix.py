"""Q-matrices: a row for each item or step, a list of attributes for each item, or the request's JSON form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cogdx.common import limits
from cogdx.common.errors import InputError, blame
from cogdx.io.reading import cells, names
from cogdx.io.reading.cells import quote
from cogdx.io.reading.files import Upload, parse
from cogdx.io.reading.json_form import table_of_json
from cogdx.io.reading.limits import check, persons_at_most
from cogdx.io.reading.other_rows import without_foot
from cogdx.io.reading.sources import resolve
from cogdx.io.reading.table import Column, Table
from cogdx.io.sources import Sources
from cogdx.model.data import QMatrix

CODE_PAGE_WARNING = (
    "A file was read as Windows-1252. If accents look wrong, save it as CSV UTF-8, or set `read.encoding`."
)
_NOT_RESPONSES = "Check that the file given as the Q-matrix is not the responses."
_STEP_COLUMNS = ("category", "cat", "step")
_ATTRIBUTE_COLUMN = re.compile(r"(attribute|skill|concept|knowledge(component)?|kc|tag)(s|ids?|names?|codes?|list)?\d*")
_NOT_ATTRIBUTES = ("total", "sum", "notes", "note", "comment", "comments", "key", "answer")
_TICKS = dict.fromkeys("xy\u00d7\u2713\u2714", 1) | {"n": 0}


@dataclass(frozen=True)
class StatedQMatrix:
    """A Q-matrix, and what its source said beyond it."""

    q_matrix: QMatrix
    by_category: frozenset[str] = frozenset()
    """The items whose steps were listed, which declares their top score."""
    named: bool = True
    warnings: list[str] = field(default_factory=list)
    labels: Sequence[int] = ()
    """A frame's index of numbers, which are the items' names only if the responses use them too."""


def read_q_matrix(
    q_matrix: Any, sources: Sources | None = None, all_measured: bool = True, encoding: str | None = None
) -> QMatrix:
    """A stored model needs `all_measured` off: its fit may have left out an attribute's only item."""
    return reading_of(q_matrix, sources, all_measured, encoding).q_matrix


def reading_of(
    source: Any, sources: Sources | None, all_measured: bool = True, encoding: str | None = None
) -> StatedQMatrix:
    if isinstance(source, QMatrix):
        return StatedQMatrix(source, frozenset(source.items))
    with blame("q_matrix"), persons_at_most(limits.ITEMS * limits.TOP_SCORE, _NOT_RESPONSES):
        value = resolve(source, sources, {"encoding": encoding}, for_q_matrix=True)
        if isinstance(value, dict) and isinstance(value.get("q_matrix"), dict):
            value = value["q_matrix"]
        if isinstance(value, list | tuple):
            value = table_of_json(
                [{name: _joined(cell) for name, cell in row.items()} if type(row) is dict else row for row in value]
            )
        reading = _of_table(value) if isinstance(value, Table) else _of_form(value)
        _check(reading.q_matrix, all_measured)
        return reading


def _joined(cell: Any) -> Any:
    return str(cell) if isinstance(cell, list) else cell


def read_table(upload: Upload, sheet: str | None = None, encoding: str | None = None) -> Table:
    """Responses or a Q-matrix, in any format, as a table that can be stored as a dataset."""
    parsed = parse(upload.data, {"sheet": sheet, "encoding": encoding})
    if not isinstance(parsed, dict) or not isinstance(parsed.get("items"), dict):
        return parsed if isinstance(parsed, Table) else table_of_json(parsed)
    reading = reading_of(parsed, None)
    written = reading.q_matrix.to_dict()
    rows = [
        (item, step if item in reading.by_category else None, *vector)
        for item, vectors in written["items"].items()
        for step, vector in enumerate(vectors, 1)
    ]
    columns = tuple(Column.of(values) for values in zip(*rows, strict=True))
    return Table(("item", "category", *written["attributes"]), columns, {"format": "json"})


def _check_size(items: int, attributes: int) -> None:
    check(attributes, limits.ATTRIBUTES, "attributes", f"Merge some, or split the test. {_NOT_RESPONSES}")
    check(items, limits.ITEMS, "items in the Q-matrix", "Split the test.")


def _check(q_matrix: QMatrix, all_measured: bool) -> None:
    attributes, items = q_matrix.attributes, q_matrix.items
    if not attributes or not items:
        raise InputError("The Q-matrix is empty. Give it a row for each item and a column for each attribute.")
    _check_size(len(items), len(attributes))
    for what, given in (("attribute", attributes), ("item", list(items))):
        names.check(given, what)
        if not all(given):
            raise InputError(f"An {what} in the Q-matrix has no name. Give it one.")
    if len(set(attributes)) < len(attributes):
        raise InputError(f"The attribute {quote(names.repeated(attributes))} is listed twice. Rename or remove one.")
    measured = 0
    for item, steps in items.items():
        if len(steps) > limits.TOP_SCORE:
            check(len(steps), limits.TOP_SCORE, f"steps in item {quote(item)}", "Merge some scores.")
        for step, vector in enumerate(steps, 1):
            if not vector:
                what = f"Item {quote(item)}" if len(steps) == 1 else f"Step {step} of item {quote(item)}"
                raise InputError(f"{what} has a q-vector of zeros. Mark an attribute that it needs, or remove it.")
            measured |= vector
    if all_measured and (unmeasured := [name for k, name in enumerate(attributes) if not measured >> k & 1]):
        raise InputError(f"No item measures the attribute {names.listed(unmeasured)}. Mark an item, or remove it.")


def _mask(vector: Any, item: str, attributes: Sequence[str]) -> int:
    if not isinstance(vector, list | tuple) or len(vector) != len(attributes):
        raise InputError(f"Item {quote(item)} needs q-vectors of {len(attributes)} zeros and ones, one per attribute.")
    mask = 0
    for k, cell in enumerate(vector):
        entry = _entry(cell)
        if entry is None:
            what = "nothing" if cells.is_blank(cell) and not cells.is_error(cell) else quote(cell)
            raise InputError(f"Item {quote(item)} has {what} for attribute {quote(attributes[k])}. Write 0 or 1.")
        mask |= entry << k
    return mask


def _entry(cell: Any) -> int | None:
    value = cell if type(cell) is int else _TICKS.get(cells.text(cell).lower(), cells.number(cell))
    return int(value == 1) if value in (0, 1) else None


def _of_form(form: Any) -> StatedQMatrix:
    if not isinstance(form, dict) or not isinstance(form.get("items"), dict | list):
        raise InputError('A Q-matrix is written {"attributes": ["add", "carry"], "items": {"i1": [1, 0]}}.')
    if unknown := [name for name in form if name not in ("attributes", "items")]:
        raise InputError(f"Unknown field {names.listed(unknown)}. The fields are 'attributes' and 'items'.")
    given, named = form["items"], isinstance(form["items"], dict)
    attributes = form.get("attributes")
    if attributes is not None and not (
        isinstance(attributes, list | tuple) and all(isinstance(name, str) for name in attributes)
    ):
        raise InputError("`attributes` must be a list of names.")
    _check_size(len(given), len(attributes or ()))
    items, steps, vectors = [], [], []
    for name, value in given.items() if named else zip(names.numbered("item", len(given)), given, strict=True):
        value = value.tolist() if isinstance(value, np.ndarray) else value
        is_graded = isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple)
        for step, vector in enumerate(value, 1) if is_graded else [(None, value)]:
            items += [name]
            steps += [step]
            vectors += [vector]
    if vectors and all(isinstance(each, list | tuple) and each and all(map(_is_name, each)) for each in vectors):
        attributes, vectors = _of_lists(vectors, attributes)
    if attributes is None:
        attributes = names.numbered("a", len(vectors[0]) if vectors and isinstance(vectors[0], list | tuple) else 1)
    return replace(_of_rows(items, steps, list(map(cells.text, attributes)), vectors), named=named)


def _is_name(cell: Any) -> bool:
    return isinstance(cell, str) and cells.is_word(cell) and _entry(cell) is None


def _of_lists(lists: Sequence[Sequence[str]], attributes: Sequence[str] | None = None) -> tuple[list[str], list[Any]]:
    """The attributes and the q-vectors, from the names of those that each row needs."""
    found = list(dict.fromkeys(name for needed in lists for name in needed))
    if attributes is None:
        attributes = sorted(found, key=int) if all(map(str.isdecimal, found)) else found
    if unknown := [name for name in found if name not in attributes]:
        raise InputError(f"An item needs {names.listed(unknown)}, which is not among `attributes`. Add or correct it.")
    _check_size(0, len(attributes))
    return list(attributes), [[int(name in needed) for name in attributes] for needed in lists]


def _of_table(table: Table) -> StatedQMatrix:
    table = without_foot(table)[0]
    check(len(table), limits.ITEMS * limits.TOP_SCORE, "rows in the Q-matrix", _NOT_RESPONSES)
    check(len(table) * len(table.names), 2_000_000, "cells in the Q-matrix", _NOT_RESPONSES)
    if not len(table):
        raise InputError(f"The Q-matrix has no rows below its header, {names.listed(table.names)}. Give each item one.")
    titles, columns = list(table.names), [column.cells() for column in table.columns]
    if "header_row" in table.origin:
        rows = [row for row in zip(*columns, strict=True) if not all(map(cells.is_blank, row)) and list(row) != titles]
        columns = [list(values) for values in zip(*rows, strict=True)] or [[] for _ in titles]
    if _ATTRIBUTE_COLUMN.fullmatch(names.fold(titles[0])) and not names.is_long(titles):
        across = [list(values) for values in zip(*columns[1:], strict=True)]
        titles, columns = ["item", *map(cells.text, columns[0])], [titles[1:], *across]

    def pop(position: int | None) -> list[Any] | None:
        if position is None:
            return None
        del titles[position]
        return columns.pop(position)

    items = pop(_item_column(titles, columns))
    if titles and titles[0] in names.NAMELESS:
        pop(0)
    position = names.find(titles, _STEP_COLUMNS)
    steps = pop(position) if position is not None and not _is_remark(columns[position]) else None
    if items is not None and "header_row" in table.origin:
        items = list(map(cells.name, items))
    if items is not None and (listed := _listed(items, steps, titles, columns)):
        items, steps, lists = listed
        (attributes, vectors), ignored = _of_lists(lists), []
    else:
        ignored = _take_out_remarks(titles, columns) if table.named else []
        if not columns:
            raise InputError(
                f"The Q-matrix has no column of 0s and 1s among {names.listed(table.names)}. Give each attribute one, "
                "or list each item's attributes in a column `attributes`."
            )
        _check_size(0, len(titles))
        attributes, vectors = titles if table.named else names.numbered("a", len(titles)), _vectors(columns)
    reading = _of_rows(items, steps, attributes, vectors)
    is_guessed = (
        table.origin.get("encoding") == "cp1252" and not "".join([*attributes, *map(str, items or ())]).isascii()
    )
    warnings = [CODE_PAGE_WARNING] if is_guessed else []
    if ignored:
        warnings.append(f"The Q-matrix's column {names.listed(ignored)} was not taken for an attribute.")
    if others := table.origin.get("other_sheets"):
        warnings.append(f"The Q-matrix was read from sheet {table.origin['sheet']!r}, not {names.listed(others)}.")
    return replace(reading, warnings=warnings, labels=table.origin.get("labels", ()))


def _item_column(titles: list[str], columns: list[list[Any]]) -> int | None:
    found = names.find(titles, (*names.ITEM_COLUMNS, "id", "name"))
    if found is None and titles and not all(_entry(cell) is not None or cells.is_blank(cell) for cell in columns[0]):
        # A first column that is nearly all 0 and 1 is an attribute with a slip in it.
        return 0 if 2 * sum(_entry(cell) is None for cell in columns[0]) >= len(columns[0]) else None
    return found


def _is_remark(column: list[Any]) -> bool:
    """Whether the column holds words alone."""
    filled = [cell for cell in column if cells.is_error(cell) or not cells.is_blank(cell)]
    return bool(filled) and all(cells.is_word(cell) and _entry(cell) is None for cell in filled)


def _take_out_remarks(titles: list[str], columns: list[list[Any]]) -> list[str]:
    """Remove the columns of item texts, notes, row numbers and row totals, and return their names."""
    ignored: list[str] = []
    for position, column in reversed(list(enumerate(columns))):
        if names.fold(titles[position]) in _NOT_ATTRIBUTES:
            is_attribute = {_entry(cell) if cells.text(cell) else 0 for cell in column} == {0, 1}
        elif len(column) > 2 and all(cells.number(cell) == row for row, cell in enumerate(column, 1)):
            is_attribute = False
        else:
            is_attribute = not _is_remark(column) or all(len(cells.text(cell)) <= 1 for cell in column)
        if not is_attribute:
            ignored.insert(0, titles.pop(position))
            del columns[position]
    return ignored


def _listed(
    items: list[Any], steps: list[Any] | None, titles: list[str], columns: list[list[Any]]
) -> tuple[list[Any], list[Any] | None, list[list[str]]] | None:
    """Items, steps and the attributes that each needs, if the table names these: several in a cell, or one in a row."""
    marked = [column for column in columns if all(_entry(cell) is not None or cells.is_blank(cell) for cell in column)]
    marked = [column for column in marked if not all(map(cells.is_blank, column))]
    listing = [
        column
        for title, column in zip(titles, columns, strict=True)
        if column not in marked and (_ATTRIBUTE_COLUMN.fullmatch(names.fold(title)) or str(column[0]).startswith("["))
    ]
    keys = list(zip(map(cells.text, items), map(cells.text, steps or [""] * len(items)), strict=True))
    is_long = len(set(keys)) < len(keys)
    if not listing or (marked and len(columns) > 2):
        return None
    needs: dict[tuple[str, str], list[str]] = {key: [] for key in keys}
    for row, key in enumerate(keys):
        for written in (cells.text(column[row]) for column in listing if not marked or _entry(marked[0][row])):
            separators = r"[^\d]+" if re.fullmatch(r"[\d\s,;|\[\]]+", written) else r"[,;|]|~~"
            parts = [written] if is_long else re.split(separators, written.strip("[]{}"))
            needs[key] += [name for part in parts if not cells.is_blank(name := part.strip(" '\""))]
    return [item for item, _ in needs], steps and [step for _, step in needs], list(needs.values())


def _vectors(columns: list[list[Any]]) -> list[Any]:
    if any(_entry(cell) == 0 for column in columns for cell in column):
        return list(zip(*columns, strict=True))
    # Only the ones are marked. Beside written zeros, a blank is more likely an oversight.
    rows = zip(*columns, strict=True)
    return [[0 if cells.is_blank(cell) and not cells.is_error(cell) else cell for cell in row] for row in rows]


def _of_rows(items: list[Any] | None, steps: list[Any] | None, attributes: list[str], rows: list[Any]) -> StatedQMatrix:
    _check_size(0, len(attributes))
    if items is None and steps:
        raise InputError("The Q-matrix has steps but no item names. Add a column `item`.")
    labels = names.numbered("item", len(rows)) if items is None else list(map(cells.text, items))
    found: dict[str, dict[float | None, int]] = {}
    for row, vector in enumerate(rows):
        step = None if steps is None or cells.is_blank(steps[row]) else cells.number(steps[row]) or 0
        if not labels[row] and row and step not in (None, 1):
            # A spreadsheet names the item once, in a cell merged over its steps.
            labels[row] = labels[row - 1]
        if not labels[row]:
            raise InputError(f"Row {row + 1} of the Q-matrix names no item. Fill in the name, or remove the row.")
        if step == 0:
            raise InputError(
                f"Item {quote(labels[row])} has the step {quote(steps and steps[row])}. Number steps from 1."
            )
        vectors = found.setdefault(labels[row], {})
        if step in vectors:
            remedy = "Remove one." if steps else "Remove one, or number its steps in a column `category`."
            what = "is listed twice" if step is None else f"has step {step:g} twice"
            raise InputError(f"Item {quote(labels[row])} {what} in the Q-matrix. {remedy}")
        vectors[step] = _mask(vector, labels[row], attributes)
    by_category = frozenset(item for item, vectors in found.items() if list(vectors) != [None])
    masks = {}
    for item, vectors in found.items():
        wanted: Sequence[Any] = range(1, len(vectors) + 1) if item in by_category else [None]
        if vectors.keys() != set(wanted):
            raise InputError(f"The steps of item {quote(item)} must be numbered 1 to {len(vectors)}, with no gaps.")
        masks[item] = tuple(vectors[step] for step in wanted)
    return StatedQMatrix(QMatrix(tuple(attributes), masks), by_category, items is not None)
