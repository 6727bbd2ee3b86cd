"""Q-matrices: a row for each item or step, a row for each item and attribute, or the request's JSON form."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cogdx.common import limits
from cogdx.common.errors import InputError, blame
from cogdx.common.types import Json
from cogdx.io.reading import cells, names
from cogdx.io.reading.cells import quote
from cogdx.io.reading.json_form import table_of_json
from cogdx.io.reading.layouts import without_foot
from cogdx.io.reading.limits import check
from cogdx.io.reading.sources import resolve
from cogdx.io.reading.table import Column, Table
from cogdx.io.sources import Sources
from cogdx.model.data import QMatrix

_STEP_COLUMNS = ("category", "cat", "step")
_ATTRIBUTE_COLUMNS = ("attribute", "attributes", "skill", "skills")
_NOT_ATTRIBUTES = ("total", "sum", "notes", "note", "comment", "comments", "key", "answer")
_TICKS = dict.fromkeys("xy\u00d7\u2713\u2714", 1) | {"n": 0}
_ENTRIES: dict[Any, int] = {0: 0, 1: 1, "0": 0, "1": 1}


@dataclass(frozen=True)
class Reading:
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


def reading_of(source: Any, sources: Sources | None, all_measured: bool = True, encoding: str | None = None) -> Reading:
    if isinstance(source, QMatrix):
        return Reading(source, frozenset(source.items))
    with blame("q_matrix"):
        value = resolve(source, sources, for_q_matrix=True, encoding=encoding)
        if isinstance(value, dict) and isinstance(value.get("q_matrix"), dict):
            value = value["q_matrix"]
        if isinstance(value, Table):
            reading = _of_table(value, encoding)
        elif isinstance(value, list | tuple):
            reading = _of_table(table_of_json(value))
        else:
            reading = _of_form(value)
        _check(reading.q_matrix, all_measured)
        return reading


def table_of_form(form: Json) -> Table:
    """The JSON form as a table, so that it can be stored as a dataset."""
    reading = reading_of(form, None)
    written = reading.q_matrix.to_dict()
    rows = [
        (item, step if item in reading.by_category else None, *vector)
        for item, vectors in written["items"].items()
        for step, vector in enumerate(vectors, 1)
    ]
    columns = tuple(Column.of(values) for values in zip(*rows, strict=True))
    return Table(("item", "category", *written["attributes"]), columns, {"format": "json"})


def _check_size(items: int, attributes: int) -> None:
    check(
        attributes,
        limits.ATTRIBUTES,
        "attributes",
        "Each one doubles the memory needed: merge some, or split the test.",
    )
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
    if type(cell) in (int, str, float) and cell in _ENTRIES:
        return _ENTRIES[cell]
    value = _TICKS.get(cells.text(cell).lower(), cells.number(cell))
    return int(value == 1) if value in (0, 1) else None


def _of_form(form: Any) -> Reading:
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
    items: dict[str, tuple[int, ...]] = {}
    by_category = set()
    for name, value in given.items() if named else zip(names.numbered("item", len(given)), given, strict=True):
        item, value = cells.text(name), value.tolist() if isinstance(value, np.ndarray) else value
        if item in items:
            raise InputError(f"Item {quote(item)} is listed twice in the Q-matrix. Remove one.")
        if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple):
            by_category.add(item)
        else:
            value = [value]
        if attributes is None:
            attributes = names.numbered("a", len(value[0]) if isinstance(value[0], list | tuple) else 1)
            _check_size(0, len(attributes))
        items[item] = tuple(_mask(vector, item, attributes) for vector in value)
    return Reading(QMatrix(tuple(map(cells.text, attributes or ())), items), frozenset(by_category), named)


def _of_table(table: Table, encoding: str | None = None) -> Reading:
    table = without_foot(table)[0]
    check(len(table), limits.ITEMS * limits.TOP_SCORE, "rows in the Q-matrix", "Check that it is not the responses.")
    check(len(table) * len(table.names), 2_000_000, "cells in the Q-matrix", "Check that it is not the responses.")
    if not len(table):
        return Reading(QMatrix((), {}))
    titles, columns = list(table.names), [column.cells() for column in table.columns]
    if "header_row" in table.origin:
        rows = [row for row in zip(*columns, strict=True) if not all(map(cells.is_blank, row)) and list(row) != titles]
        columns = [list(values) for values in zip(*rows, strict=True)] or [[] for _ in titles]
    if names.find(titles[:1], _ATTRIBUTE_COLUMNS) == 0 and names.find(titles, names.ITEM_COLUMNS) is None:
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
    if items is not None and (position := names.find(titles, _ATTRIBUTE_COLUMNS)) is not None:
        listing = columns[position]
        if _is_remark(listing) and len(titles) <= 2:
            pop(position)
            items, steps, titles, columns = _spread(items, steps, listing, pop(0 if titles else None))
    ignored = _take_out_remarks(titles, columns) if table.named else []
    _check_size(0, len(titles))
    attributes = titles if table.named else names.numbered("a", len(titles))
    if items is not None and "header_row" in table.origin:
        items = list(map(cells.name, items))
    reading = _of_rows(items, steps, attributes, columns)
    warnings = names.check_legible([*attributes, *reading.q_matrix.items], table.origin, encoding)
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
    words = (cell for cell in column if not cells.is_blank(cell))
    return all(
        cells.number(cell) is None and _entry(cell) is None and not cells.is_error(cell) for cell in words
    ) and not all(map(cells.is_blank, column))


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


def _spread(
    items: list[Any], steps: list[Any] | None, listing: list[Any], values: list[Any] | None
) -> tuple[list[Any], list[Any] | None, list[str], list[list[Any]]]:
    """A long Q-matrix, with a row for each attribute that an item needs, as a wide one."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for row, attribute in enumerate(map(cells.text, listing)):
        entries = rows.setdefault((cells.text(items[row]), cells.text(steps[row]) if steps else ""), {})
        if attribute in entries:
            raise InputError(f"Item {quote(items[row])} has two rows for attribute {quote(attribute)}. Remove one.")
        entries[attribute] = values[row] if values else 1
    attributes = list(dict.fromkeys(map(cells.text, listing)))
    if joined := [name for name in attributes if "," in name or ";" in name]:
        raise InputError(f"{quote(joined[0])} may be one attribute or several. Give each attribute a row or a column.")
    _check_size(0, len(attributes))
    columns = [[entries.get(name, 0) for entries in rows.values()] for name in attributes]
    return [item for item, _ in rows], steps and [step for _, step in rows], attributes, columns


def _of_rows(
    items: list[Any] | None, steps: list[Any] | None, attributes: list[str], columns: list[list[Any]]
) -> Reading:
    if not columns:
        return Reading(QMatrix((), {}))
    if not any(_entry(cell) == 0 for column in columns for cell in column):
        # Only the ones are marked. Beside written zeros, a blank is more likely an oversight.
        columns = [
            [0 if cells.is_blank(cell) and not cells.is_error(cell) else cell for cell in column] for column in columns
        ]
    if items is None and steps:
        raise InputError("The Q-matrix has steps but no item names. Add a column `item`.")
    labels = names.numbered("item", len(columns[0])) if items is None else list(map(cells.text, items))
    found: dict[str, dict[float | None, int]] = {}
    for row, vector in enumerate(zip(*columns, strict=True)):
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
    return Reading(QMatrix(tuple(attributes), masks), by_category, items is not None)
