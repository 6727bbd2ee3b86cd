"""Q-matrices: a row for each item or step, a list of attributes for each item, or the request's JSON form."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from cogdx.common import bits, limits
from cogdx.common.errors import InputError, blame
from cogdx.io.reading import cells, files, json_input, names, other_rows
from cogdx.io.reading.cells import quote
from cogdx.io.reading.inputs import resolve
from cogdx.io.reading.size_limits import check, persons_at_most
from cogdx.io.reading.table import Column, Table
from cogdx.io.sources import Sources
from cogdx.model.data import QMatrix

_NOT_RESPONSES = "Check that the file given as the Q-matrix is not the responses."
_STEP_COLUMNS = ("category", "cat", "step")
_ATTRIBUTE_COLUMN = re.compile(r"(attribute|skill|concept|knowledge(component)?|kc|tag)(s|ids?|names?|codes?|list)?\d*")
_NOT_ATTRIBUTES = ("total", "sum", "notes", "note", "comment", "comments", "key", "answer")
_TICKS = dict.fromkeys("xy\u00d7\u2713\u2714", 1) | {"n": 0}
_Row = tuple[Any, Any, Any]  # an item, its step or None, and its q-vector or the names of its attributes


class StatedQMatrix(NamedTuple):
    """A Q-matrix, and what its source said beyond it."""

    q_matrix: QMatrix
    by_category: frozenset[str] = frozenset()  # the items whose steps were listed, which declares their top score
    named: bool = True
    warnings: Sequence[str] = ()
    labels: Sequence[int] = ()  # a frame's index of numbers, which name the items only if the responses use them too
    unknown: Mapping[str, tuple[int, ...]] = {}  # in a partial one, by item and step, the cells that stand as 0 for now


def read_q_matrix(
    q_matrix: Any, sources: Sources | None = None, all_measured: bool = True, encoding: str | None = None
) -> QMatrix:
    """A stored model needs `all_measured` off: its fit may have left out an attribute's only item."""
    return read_stated(q_matrix, sources, encoding, all_measured).q_matrix


def read_stated(
    source: Any, sources: Sources | None, encoding: str | None = None, full: bool = True, partial: bool = False
) -> StatedQMatrix:
    """With `full`, some item must measure each attribute. With `partial`, a blank or `?` is a cell that is unknown."""
    if isinstance(source, QMatrix):
        return StatedQMatrix(source, frozenset(source.items))
    with blame("q_matrix"), persons_at_most(limits.ITEMS * limits.TOP_SCORE, _NOT_RESPONSES):
        value = resolve(source, sources, {"encoding": encoding}, for_q_matrix=True)
        if isinstance(value, dict) and isinstance(value.get("q_matrix"), dict):
            value = value["q_matrix"]
        if isinstance(value, list | tuple):
            # A record's list of attributes is read as the same list in a file's cell would be.
            rows = [{key: cells.text(row[key]) for key in row} if type(row) is dict else row for row in value]
            value = json_input.table_of_json(rows)
        stated = _of_table(value, partial) if isinstance(value, Table) else _of_form(value, partial)
        masks, attributes = set().union(*stated.q_matrix.items.values()), stated.q_matrix.attributes
        if full and (unmeasured := [name for k, name in enumerate(attributes) if not any(q >> k & 1 for q in masks)]):
            raise InputError(f"No item measures the attribute {names.listed(unmeasured)}. Mark an item, or remove it.")
        return stated


def read_table(upload: files.Upload, sheet: str | None = None, encoding: str | None = None) -> Table:
    """Responses or a Q-matrix, in any format, as a table that can be stored as a dataset."""
    parsed = files.parse(upload.data, {"sheet": sheet, "encoding": encoding})
    if not isinstance(parsed, dict) or not isinstance(parsed.get("items"), dict):
        return parsed if isinstance(parsed, Table) else json_input.table_of_json(parsed)
    q_matrix, by_category, *_ = read_stated(parsed, None)
    rows = [
        (item, step if item in by_category else None, *vector)
        for item, vectors in q_matrix.to_dict()["items"].items()
        for step, vector in enumerate(vectors, 1)
    ]
    columns = tuple(map(Column.of, zip(*rows, strict=True)))
    return Table(("item", "category", *q_matrix.attributes), columns, {"format": "json"})


def _check_attributes(attributes: Sequence[str]) -> None:
    check(len(attributes), limits.ATTRIBUTES, "attributes", f"Merge some, or split the test. {_NOT_RESPONSES}")
    names.check(attributes, "attribute")
    if not all(attributes):
        raise InputError("An attribute in the Q-matrix has no name. Give it one.")
    if len(set(attributes)) < len(attributes):
        raise InputError(f"The attribute {quote(names.repeated(attributes))} is listed twice. Rename or remove one.")


def _levels(vector: Any, what: str, attributes: Sequence[str]) -> list[int]:
    if not isinstance(vector, list | tuple) or len(vector) != len(attributes):
        raise InputError(f"{what} needs q-vectors of {len(attributes)} zeros and ones, one per attribute.")
    entries = [level for cell in vector if (level := _level(cell)) is not None]
    if len(entries) < len(vector):
        k = list(map(_level, vector)).index(None)
        found = "nothing" if _is_empty(vector[k]) else quote(vector[k])
        remedy = f"Write 0 or 1, or the level that it needs, up to {limits.LEVELS - 1}."
        raise InputError(f"{what} has {found} for attribute {quote(attributes[k])}. {remedy}")
    return entries


def _is_empty(cell: Any) -> bool:
    return type(cell) is not int and cells.is_blank(cell) and not cells.is_error(cell)


def _blanked(vector: Any) -> Any:
    """A row of cells, with each question mark made a blank."""
    is_row = isinstance(vector, list | tuple)
    return [None if isinstance(cell, str) and cell.strip() == "?" else cell for cell in vector] if is_row else vector


def _level(cell: Any) -> int | None:
    value = cell if type(cell) is int else _TICKS.get(cells.text(cell).lower(), cells.number(cell))
    return int(value) if value is not None and value in range(limits.LEVELS) else None


def _entry(cell: Any) -> int | None:
    return level if (level := _level(cell)) in (0, 1) else None


def _of_form(form: Any, partial: bool) -> StatedQMatrix:
    if not isinstance(form, dict) or not isinstance(form.get("items"), dict | list):
        raise InputError('A Q-matrix is written {"attributes": ["add", "carry"], "items": {"i1": [1, 0]}}.')
    if unknown := [name for name in form if name not in ("attributes", "items")]:
        raise InputError(f"Unknown field {names.listed(unknown)}. The fields are 'attributes' and 'items'.")
    given, named, attributes = form["items"], isinstance(form["items"], dict), form.get("attributes")
    if not (isinstance(attributes, list | tuple | None) and all(isinstance(name, str) for name in attributes or ())):
        raise InputError("`attributes` must be a list of names.")
    check(len(given), limits.ITEMS, "items in the Q-matrix", "Split the test.")
    rows: list[_Row] = []
    for name, value in given.items() if named else zip(names.numbered("item", len(given)), given, strict=True):
        value = value.tolist() if isinstance(value, np.ndarray) else value
        is_graded = isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple)
        rows += [(name, step, vector) for step, vector in (enumerate(value, 1) if is_graded else [(None, value)])]
    given_rows = [(name, step, vector) for name, step, vector in rows if vector or not partial]
    lists = [_blanked(vector) if partial else vector for *_, vector in given_rows]
    if lists and all(type(each) is list and set(map(type, each)) == {str} and _is_remark(each) for each in lists):
        return _of_lists(given_rows, attributes, partial)._replace(named=named)
    if attributes is None:
        attributes = names.numbered("a", len(lists[0]) if lists and isinstance(lists[0], list | tuple) else 1)
    return _of_rows(rows, list(map(cells.text, attributes)), partial)._replace(named=named)


def _of_lists(rows: list[_Row], attributes: Sequence[str] | None, partial: bool) -> StatedQMatrix:
    found = list(dict.fromkeys(name for *_, needed in rows for name in needed))
    if attributes is None:
        attributes = sorted(found, key=int) if all(map(str.isdecimal, found)) else found
    _check_attributes(attributes)
    if unknown := [name for name in found if name not in attributes]:
        raise InputError(f"An item needs {names.listed(unknown)}, which is not among `attributes`. Add or correct it.")
    vectors = [(item, step, [int(name in needs) for name in attributes]) for item, step, needs in rows]
    return _of_rows(vectors, attributes, partial)


def _of_table(table: Table, partial: bool) -> StatedQMatrix:
    table = other_rows.without_foot(table)[0]
    check(len(table) * len(table.names), 2_000_000, "cells in the Q-matrix", _NOT_RESPONSES)
    titles, rows = list(table.names), list(zip(*(column.cells() for column in table.columns), strict=True))
    if "header_row" in table.origin:
        rows = [row for row in rows if not all(map(cells.is_blank, row)) and list(row) != titles]
    if partial:
        rows = list(map(_blanked, rows))
    if not rows:
        raise InputError(f"The Q-matrix has no rows below its header, {names.listed(titles)}. Give each item one.")
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
    if _ATTRIBUTE_COLUMN.fullmatch(names.fold(titles[0])) and not names.is_long(titles):
        titles, columns = ["item", *map(cells.text, columns[0])], [titles[1:], *(row[1:] for row in rows)]

    def pop(position: int) -> Sequence[Any]:
        del titles[position]
        return columns.pop(position)

    position = names.find(titles, (*names.ITEM_COLUMNS, "id", "name"))
    # A first column that is nearly all 0 and 1 is an attribute with a slip in it.
    others = sum(_entry(cell) is None and not _is_empty(cell) for cell in columns[0])
    if position is None and 2 * others >= len(columns[0]):
        position = 0
    is_named, count = position is not None, len(columns[0])
    items = names.numbered("item", count) if position is None else pop(position)
    items = list(map(cells.name if "header_row" in table.origin else cells.text, items))
    if titles and titles[0] in names.NAMELESS:
        pop(0)
    position = names.find(titles, _STEP_COLUMNS)
    steps = [None] * count if position is None or _is_remark(columns[position]) else pop(position)
    if any(steps) and not is_named:
        raise InputError("The Q-matrix has steps but no item names. Add a column `item`.")
    ignored, has_names = [], table.named
    if len(columns) == 1 and (vectors := _packed_vectors(columns[0])):
        columns = list(zip(*vectors, strict=True))
        titles, has_names = names.numbered("a", len(columns)), False
    if listed := _listed(list(zip(items, map(cells.text, steps), strict=True)), titles, columns):
        stated = _of_lists(listed, None, partial)
    else:
        remarks = [j for j, title in enumerate(titles) if has_names and not _is_attribute(title, columns[j])]
        ignored, columns = [titles[j] for j in remarks], [each for j, each in enumerate(columns) if j not in remarks]
        if not columns:
            remedy = "Give each attribute one, or list each item's attributes in a column `attributes`."
            raise InputError(f"The Q-matrix has no column of 0s and 1s among {names.listed(table.names)}. {remedy}")
        if not partial and not any(_entry(cell) == 0 for column in columns for cell in column):
            # Only the ones are marked. Beside written zeros, a blank is more likely an oversight.
            columns = [[0 if _is_empty(cell) else cell for cell in column] for column in columns]
        attributes = [title for j, title in enumerate(titles) if j not in remarks]
        rows = list(zip(items, steps, zip(*columns, strict=True), strict=True))
        stated = _of_rows(rows, attributes if has_names else names.numbered("a", len(columns)), partial)
    warnings = [*stated.warnings, *table.doubts("The Q-matrix", [*stated.q_matrix.attributes, *items])]
    if ignored:
        warnings.append(f"The Q-matrix's column {names.listed(ignored)} was not taken for an attribute.")
    return stated._replace(named=is_named, warnings=warnings, labels=table.origin.get("labels", ()))


def _packed_vectors(column: Sequence[Any]) -> list[str]:
    """Whole q-vectors in single cells, such as 0110 or [0, 1, 1, 0]; or nothing, if the cells are anything else."""
    vectors = [re.sub(r"[\s,;()\[\]]", "", cells.text(cell)) for cell in column]
    is_packed = len(set(map(len, vectors))) == 1 and len(vectors[0]) > 1 and set("".join(vectors)) <= {"0", "1"}
    return vectors if is_packed else []


def _is_remark(column: Sequence[Any]) -> bool:
    """Whether the column holds words alone."""
    filled = (cell for cell in column if not _is_empty(cell))
    return all(cells.is_word(cell) and _entry(cell) is None for cell in filled) and not all(map(_is_empty, column))


def _is_attribute(title: str, column: Sequence[Any]) -> bool:
    """False for item texts, notes, row numbers and row totals."""
    if names.fold(title) in _NOT_ATTRIBUTES:
        return {_entry(cell) if cells.text(cell) else 0 for cell in column} == {0, 1}
    is_numbering = len(column) > 2 and all(cells.number(cell) == row for row, cell in enumerate(column, 1))
    return not is_numbering and (not _is_remark(column) or all(len(cells.text(cell)) <= 1 for cell in column))


def _listed(keys: list[tuple[str, str]], titles: list[str], columns: list[Sequence[Any]]) -> list[_Row]:
    """The attributes of each item and step in `keys`, if the table names them: several in a cell, or one in a row."""
    filled = {j: found for j, each in enumerate(columns) if (found := [cell for cell in each if not _is_empty(cell)])}
    named = [j for j in filled if _ATTRIBUTE_COLUMN.fullmatch(names.fold(titles[j])) or str(filled[j][0])[0] == "["]
    if not named:
        return []
    ticked = [j for j in filled if None not in map(_entry, filled[j])]
    listing = [columns[j] for j in named if j not in ticked and (not ticked or len(columns) == 2)]
    needs: dict[tuple[str, str], list[str]] = {key: [] for key in keys if listing}
    for row, key in enumerate(keys):
        for written in (cells.text(each[row]) for each in listing if not ticked or _entry(columns[ticked[0]][row])):
            separators = r"\D+" if re.fullmatch(r"[\d\s,;|\[\]]+", written) else r"[,;|\n]|~~"
            parts = [written] if len(needs) < len(keys) else re.split(separators, written.strip("[]{}"))
            needs[key] += [name for part in parts if not cells.is_blank(name := part.strip(" '\""))]
    spellings = {names.fold(name): name for needed in reversed(needs.values()) for name in needed}
    return [(*key, [part for name in needed for part in _parts(name, spellings)]) for key, needed in needs.items()]


def _parts(name: str, spellings: dict[str, str]) -> list[str]:
    """`add + carry` or `A1 A2` is two attributes if each also stands alone or is a code. Each is spelled one way."""
    for separator in (r"\s*[+/&]\s*|\s+and\s+", r"[\s+/&]+"):
        parts = re.split(separator, name)
        known = [names.fold(part) in spellings or re.fullmatch(r"[A-Za-z]{1,2}\d+", part) for part in parts]
        if len(parts) > 1 and all(known):
            return [spellings.get(names.fold(part), part) for part in parts]
    return [spellings[names.fold(name)]]


def _of_rows(rows: list[_Row], attributes: Sequence[str], partial: bool) -> StatedQMatrix:
    if not rows or not attributes:
        raise InputError("The Q-matrix is empty. Give it a row for each item and a column for each attribute.")
    _check_attributes(attributes)
    found: dict[str, dict[float | None, list[int]]] = {}
    unknown: dict[tuple[str, float | None], int] = {}
    item = ""
    for number, (name, written, vector) in enumerate(rows, 1):
        step = None if cells.is_blank(written) else cells.number(written) or 0
        # A spreadsheet names the item once, in a cell merged over its steps.
        if not (item := cells.text(name) or ("" if step in (None, 1) else item)):
            raise InputError(f"Row {number} of the Q-matrix names no item. Fill in the name, or remove the row.")
        what = f"Item {quote(item)}" if step is None else f"Step {cells.text(written)} of item {quote(item)}"
        if step in found.setdefault(item, {}):
            raise InputError(f"{what} is listed twice. Remove one, or number the steps in a column `category`.")
        if partial:
            vector = _blanked(vector or [None] * len(attributes))
            if isinstance(vector, list):
                unknown[item, step] = bits.mask_of(map(_is_empty, vector))
                vector = [0 if _is_empty(cell) else cell for cell in vector]
        found[item][step] = _levels(vector, what, attributes)
        if not (partial or any(found[item][step])):
            raise InputError(f"{what} has a q-vector of zeros. Mark an attribute that it needs, or remove it.")
    check(len(found), limits.ITEMS, "items in the Q-matrix", f"Split the test. {_NOT_RESPONSES}")
    names.check(list(found), "item")
    by_category = frozenset(item for item, vectors in found.items() if list(vectors) != [None])
    for item in sorted(by_category):
        check(len(found[item]), limits.TOP_SCORE, f"steps in item {quote(item)}", "Merge some scores.")
        if found[item].keys() != set(range(1, len(found[item]) + 1)):
            raise InputError(f"The steps of item {quote(item)} must be numbered 1 to {len(found[item])}, with no gaps.")
    steps = {item: [vector for _, vector in sorted(vectors.items())] for item, vectors in found.items()}
    masks = {item: tuple(map(bits.mask_of, vectors)) for item, vectors in steps.items()}
    needed = {
        item: tuple(tuple(filter(None, vector)) for vector in vectors)
        for item, vectors in steps.items()
        if max(map(max, vectors)) > 1
    }
    q_matrix = QMatrix(tuple(attributes), masks, needed)
    gaps = {item: tuple(unknown[item, step] for step in sorted(found[item])) for item in found if partial}
    return StatedQMatrix(q_matrix, by_category, warnings=_doubt_levels(q_matrix), unknown=gaps)


def _doubt_levels(q_matrix: QMatrix) -> list[str]:
    """An entry above 1 may be a slip of the finger, or stand in a column of marks that is no attribute."""
    needing: dict[int, set[str]] = {}
    for item, steps in q_matrix.needed_levels.items():
        for mask, needed in zip(q_matrix.items[item], steps, strict=True):
            for k in compress(bits.members(mask), [level > 1 for level in needed]):
                needing.setdefault(k, set()).add(item)
    warnings = []
    for k, items in sorted(needing.items()):
        name = quote(q_matrix.attributes[k])
        others_suffice = all(mask & ~(1 << k) for steps in q_matrix.items.values() for mask in steps)
        if others_suffice and all(mask >> k & 1 for steps in q_matrix.items.values() for mask in steps):
            warnings.append(
                f"The Q-matrix's column {name} has no 0, so it was read as an attribute that every item needs, at the "
                "level written. If it holds marks or difficulties, remove it."
            )
        elif len(items) == 1:
            warnings.append(
                f"Only item {quote(min(items))} has an entry above 1 for {name}, which gives that attribute more than "
                "two levels. If it is a slip, write 1."
            )
    return warnings
