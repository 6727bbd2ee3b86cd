"""Q-matrices as tables: a column or a row for each attribute, lists of attributes, or a row for each pair."""

import re
from collections.abc import Sequence
from itertools import chain, repeat
from operator import add
from typing import Any

import numpy as np

from cogdx.common.errors import InputError
from cogdx.io.reading import cells, names, other_rows, size_limits
from cogdx.io.reading.q_options import Place, assemble
from cogdx.io.reading.q_rows import (
    NOT_RESPONSES,
    Listed,
    StatedQMatrix,
    attributes_of,
    entry,
    is_empty,
    is_remark,
    is_unknown,
)
from cogdx.io.reading.table import Table

LEVEL_COLUMN = "needed_level"
_STEP_COLUMNS = ("category", "cat", "step")
_ATTRIBUTE_COLUMN = re.compile(r"(attribute|skill|concept|knowledge(component)?|kc|tag)(s|ids?|names?|codes?|list)?\d*")
_NOT_ATTRIBUTES = ("total", "sum", "notes", "note", "comment", "comments", "key", "answer")
_LIKE_OPTION = ("categ", "choice", "choices", "options", "alternative", "distractor")
_Cells = Sequence[Any]


def of_table(table: Table, partial: bool) -> StatedQMatrix:
    table = _without_other_rows(table)
    remedy = f"Give a row to each item and attribute that it needs, in columns `item` and `attribute`. {NOT_RESPONSES}"
    size_limits.check(len(table) * len(table.names), size_limits.Q_CELLS, "cells in the Q-matrix", remedy)
    titles, columns = list(table.names), [column.cells() for column in table.columns]
    if partial:
        columns = [[None if is_unknown(cell) else cell for cell in column] for column in columns]
    if not len(table):
        raise InputError(f"The Q-matrix has no rows below its header, {names.listed(titles)}. Give each item one.")
    if _ATTRIBUTE_COLUMN.fullmatch(names.fold(titles[0])) and not names.is_long(titles):
        titles, columns = ["item", *cells.texts(columns[0])], [titles[1:], *map(list, zip(*columns[1:], strict=True))]

    def pop(position: int) -> _Cells:
        del titles[position]
        return columns.pop(position)

    position, count = names.find(titles, (*names.ITEM_COLUMNS, "id", "name")), len(columns[0])
    # A first column that is nearly all 0 and 1 is an attribute with a slip in it.
    if position is None and 2 * sum(entry(cell) is None and not is_empty(cell) for cell in columns[0]) >= count:
        position = 0
    is_named = position is not None
    items = cells.texts(names.numbered("item", count) if position is None else pop(position))
    if "header_row" in table.origin and re.search(r"[\s']", "".join(items)):
        items = list(map(cells.name, items))
    if titles and titles[0] in names.NAMELESS:
        pop(0)
    position = names.find(titles, _STEP_COLUMNS)
    steps = [""] * count if position is None or is_remark(columns[position]) else cells.texts(pop(position))
    if any(steps) and not is_named:
        raise InputError("The Q-matrix has steps but no item names. Add a column `item`.")
    places: list[Place] = list(map({step: Place(step) for step in set(steps)}.__getitem__, steps))
    # Where no item has a second row, a column of that name is an attribute or a note.
    position = names.find(titles, ("option",))
    if position is not None and len(set(zip(items, steps, strict=True)) - {("", "")}) < count:
        options, position = cells.texts(pop(position)), names.find(titles, ("key", "correct", "iscorrect"))
        places = list(map(Place, steps, options, repeat("") if position is None else cells.texts(pop(position))))
    hint = _option_hint(titles, columns) if len(set(zip(items, places, strict=True))) < count else ""
    try:
        stated = _of_columns(table, items, places, titles, columns, partial)
    except InputError as error:
        raise type(error)(f"{error.detail} {hint}".strip(), error.field) from None
    warnings = [*stated.warnings, *table.warnings("The Q-matrix", chain(stated.q_matrix.attributes, items))]
    if hint and not any(steps):
        # Where the attributes are listed, the rows of an item's options would pass for one list.
        warnings.append(hint)
    return stated._replace(named=is_named, warnings=warnings, labels=table.origin.get("labels", ()))


def _option_hint(titles: list[str], columns: Sequence[_Cells]) -> str:
    """For a table in which an item has several rows, a remedy if one of its columns may have been meant as `option`."""
    position = names.find(titles, _LIKE_OPTION)
    if position is None or len(set(columns[position])) < 2:
        return ""
    return f"If the Q-matrix's column {cells.quote(titles[position])} names an item's options, call it `option`."


def _of_columns(
    table: Table, items: list[str], places: list[Place], titles: list[str], columns: Sequence[_Cells], partial: bool
) -> StatedQMatrix:
    """From the columns that are left once the items, steps and options have been taken out of the table."""
    has_names = table.named
    if len(columns) == 1 and (vectors := _packed_vectors(columns[0])):
        columns = list(map(list, zip(*vectors, strict=True)))
        titles, has_names = names.numbered("a", len(columns)), False
    if listed := _listed(list(zip(items, places, strict=True)), titles, columns, "attributes" in table.origin):
        ignored, rows = [title for title in titles if names.fold(title) in ("level", "levels")], list(listed.values())
        attributes = table.origin.get("attributes") or attributes_of(list(dict.fromkeys(rows)))
        stated = assemble([item for item, _ in listed], [place for _, place in listed], rows, attributes, partial)
        ending = f"was not used. If it holds the level that an item needs, call it `{LEVEL_COLUMN}`."
    else:
        kept = [j for j, title in enumerate(titles) if not has_names or _is_attribute(title, columns[j])]
        ignored, columns = [titles[j] for j in sorted(set(range(len(titles))) - set(kept))], [columns[j] for j in kept]
        if not columns:
            remedy = "Give each attribute one, or list each item's attributes in a column `attributes`."
            raise InputError(f"The Q-matrix has no column of 0s and 1s among {names.listed(table.names)}. {remedy}")
        if not partial and not any(entry(cell) == 0 for column in columns for cell in set(column)):
            # Only the ones are marked. Beside written zeros, a blank is more likely an oversight.
            zeros = dict.fromkeys(filter(is_empty, set().union(*columns)), 0)
            columns = [list(map(zeros.get, column, column)) for column in columns]
        attributes = [titles[j] for j in kept] if has_names else names.numbered("a", len(columns))
        stated = assemble(items, places, list(zip(*columns, strict=True)), attributes, partial)
        ending = "was not taken for an attribute."
    unused = [f"The Q-matrix's column {names.listed(ignored)} {ending}"] if ignored else []
    return stated._replace(warnings=[*stated.warnings, *unused])


def _without_other_rows(table: Table) -> Table:
    """A file's table, less its foot, its empty rows and repeats of its header."""
    table = other_rows.without_foot(table)[0]
    if "header_row" not in table.origin:
        return table
    empty, header = np.ones((2, len(table)), bool)
    # The last column has the fewest distinct cells as a rule, and leaves few rows to look at.
    for title, column in zip(table.names[::-1], table.columns[::-1], strict=True):
        if not (empty.any() or header.any()):
            return table
        empty[empty] = column.take(empty).map(cells.is_blank, bool)
        header[header] = column.take(header).map(cells.text, object) == title
    return table.take(~(empty | header))


def _packed_vectors(column: _Cells) -> list[str]:
    """Whole q-vectors in single cells, such as 0110 or [0, 1, 1, 0]; or nothing, if the cells are anything else."""
    vectors = {cell: re.sub(r"[\s,;()\[\]]", "", cells.text(cell)) for cell in set(column)}
    widths, digits = set(map(len, vectors.values())), set("".join(vectors.values()))
    return [vectors[cell] for cell in column] if len(widths) == 1 < min(widths) and digits <= {"0", "1"} else []


def _is_attribute(title: str, column: _Cells) -> bool:
    """False for item texts, notes, row numbers and row totals."""
    distinct = list(set(column))
    if names.fold(title) in _NOT_ATTRIBUTES:
        return {entry(cell) if cells.text(cell) else 0 for cell in distinct} == {0, 1}
    is_numbering = len(column) > 2 and all(cells.number(cell) == row for row, cell in enumerate(column, 1))
    return not is_numbering and (not is_remark(distinct) or all(len(cells.text(cell)) <= 1 for cell in distinct))


def _listed(
    keys: list[tuple[str, Place]], titles: list[str], columns: Sequence[_Cells], is_exact: bool
) -> dict[tuple[str, Place], Listed]:
    """The attributes of each item and step in `keys`, if the table names them: several in a cell, or one in a row.

    With `is_exact`, each cell is one name as it stands.
    """
    listing, levels = _listing_columns(titles, columns)
    needs: dict[tuple[str, Place], tuple[Any, ...]] = dict.fromkeys(keys if listing else (), ())
    written = dict.fromkeys(chain.from_iterable(zip(*listing, strict=True)))
    if is_exact:
        named = {cell: (cell,) for cell in written}
    else:
        split = {cell: _split(cells.text(cell), len(needs) == len(keys)) for cell in written}
        spellings = {names.fold(name): name for own in reversed(split.values()) for name in own}
        named = {cell: tuple(part for name in own for part in _parts(name, spellings)) for cell, own in split.items()}
    by_row: Any = repeat(())
    for column in listing:
        by_row = map(add, by_row, map(named.__getitem__, column))
    if levels:
        # A row with a level of 0, or with no tick, names an attribute that the item does not need.
        pairs = zip(by_row, levels, strict=False)
        by_row = (tuple((name, level) for name in own if entry(level) != 0) for own, level in pairs)
    for key, own in zip(keys if listing else (), by_row, strict=False):
        needs[key] += own
    rows = {own: Listed(*zip(*own, strict=True)) if levels and own else Listed(own) for own in set(needs.values())}
    return dict(zip(needs, map(rows.__getitem__, needs.values()), strict=True))


def _listing_columns(titles: list[str], columns: Sequence[_Cells]) -> tuple[list[_Cells], _Cells]:
    """The columns that name attributes, and any that has the level needed or a tick in each row."""
    folded = list(map(names.fold, titles))
    firsts = {j: next((cell for cell in each if not is_empty(cell)), None) for j, each in enumerate(columns)}
    firsts = {j: cell for j, cell in firsts.items() if cell is not None}
    named = [j for j, cell in firsts.items() if _ATTRIBUTE_COLUMN.fullmatch(folded[j]) or str(cell)[0] == "["]
    if not named:
        return [], ()
    ticked = [j for j in firsts if all(entry(cell) is not None or is_empty(cell) for cell in set(columns[j]))]
    if (position := names.find(titles, [names.fold(LEVEL_COLUMN)])) is not None:
        levels = columns[position]
    else:
        named = [j for j in named if j not in ticked and (not ticked or len(columns) == 2)]
        levels = [entry(cell) or 0 for cell in columns[ticked[0]]] if ticked and named else ()
    if len(named) == 2 and {folded[j].endswith("name") for j in named} == {True, False}:
        # A skill's id and its name are one attribute. The names are used if they tell the ids apart.
        ids, labels = sorted(named, key=lambda j: folded[j].endswith("name"))
        pairs = {(id, label) for id, label in zip(columns[ids], columns[labels], strict=True) if not is_empty(id)}
        is_named = len({label for _, label in pairs if not is_empty(label)}) == len(pairs)
        named = [labels if is_named else ids]
    return [columns[j] for j in named], levels


def _split(written: str, may_be_list: bool) -> list[str]:
    separators = r"\D+" if re.fullmatch(r"[\d\s,;|\[\]]+", written) else r"[,;|\n]|~~"
    parts = re.split(separators, written.strip("[]{}")) if may_be_list else [written]
    return [name for part in parts if not cells.is_blank(name := part.strip(" '\""))]


def _parts(name: str, spellings: dict[str, str]) -> list[str]:
    """`add + carry` or `A1 A2` is two attributes if each also stands alone or is a code. Each is spelled one way."""
    for separator in (r"\s*[+/&]\s*|\s+and\s+", r"[\s+/&]+"):
        parts = re.split(separator, name)
        known = [names.fold(part) in spellings or re.fullmatch(r"[A-Za-z]{1,2}\d+", part) for part in parts]
        if len(parts) > 1 and all(known):
            return [spellings.get(names.fold(part), part) for part in parts]
    return [spellings[names.fold(name)]]
