"""From rows of cells, as a text file or a sheet gives them, to a table."""

import re
from collections.abc import Sequence
from itertools import dropwhile, pairwise
from operator import not_
from typing import Any

from cogdx.common.errors import InputError
from cogdx.io.reading import cells, names, size_limits
from cogdx.io.reading.table import Column, Origin, Table, encode

HEAD_ROWS = 60  # among which the header is looked for
ANSWER_STRING = re.compile(r"[-\d.*A-H]{3,}")  # a person's answers with nothing between them, as in 10110


def find_header(head: Sequence[Sequence[Any]]) -> tuple[int, bool]:
    """The table's first row, below any title, and whether that row holds names."""
    size_limits.check_table(1, max(map(len, head), default=0))
    rows = [(index, texts) for index, row in enumerate(head) if (texts := _trimmed(row))]
    if not rows:
        raise InputError("The file is empty. Give one with a header and a row for each person or item.")
    filled = {index: len(texts) - texts.count("") for index, texts in rows}
    fullest = max(filled.values())
    narrow = {index for (index, row), (_, below) in pairwise(rows) if fullest == 2 and _is_half_named(row, below)}
    full = [(index, texts) for index, texts in rows if 2 * filled[index] > fullest or index in narrow]
    index, texts = next((row for row, (_, below) in pairwise(full) if not _is_title(row[1], below)), full[-1])
    if _is_answer_string(texts, rows[-1][1]):
        return index, False
    if _holds_names(texts):
        return index, True
    # With no header, the first rows may be persons who answered little.
    return next((first for first, texts in rows if _has_number(texts) and not _holds_names(texts)), index), False


def _is_answer_string(row: list[str], last: list[str]) -> bool:
    alike = len(row) <= 2 and len(row[-1]) == len(last[-1]) and names.find(row, names.ID_COLUMNS) is None
    return alike and all(ANSWER_STRING.fullmatch(each[-1]) for each in (row, last))


def _is_half_named(row: list[str], below: list[str]) -> bool:
    """A header of two whose first name is empty, as R leaves it, and not a title in the second cell."""
    is_title = not below[0] or names.find(below, (*names.ID_COLUMNS, *names.ITEM_COLUMNS, "name", "email")) is not None
    return len(row) == 2 and not row[0] and not _has_number(row) and not is_title


def _is_title(row: list[str], below: list[str]) -> bool:
    """In a narrow table, a title or a row of group names may fill most of a row. A better header then follows it."""
    if _has_number(below):
        return False
    known = names.ID_COLUMNS + names.ITEM_COLUMNS
    in_groups = "" in row[1:] or len(set(row)) < len(row)
    # A word such as `student` may also be a cell, so below a row that could be the header it proves nothing.
    better = names.find(below, known) if in_groups else names.find(below[:1], ("id", "item"))
    return len(below) > len(row) or (better is not None and names.find(row, known) is None)


def _has_number(texts: list[str]) -> bool:
    return any(cells.number(cell) is not None for cell in texts)


def _trimmed(row: Sequence[Any]) -> list[str]:
    return list(dropwhile(not_, reversed(cells.texts(row))))[::-1]


def _holds_names(row: list[str]) -> bool:
    values = [cells.number(cell) for cell in row if not cells.is_blank(cell)]
    if None in values[1:] or values == [None] or names.find(row[:1], names.ID_COLUMNS + names.ITEM_COLUMNS) == 0:
        return True
    # Items may be named by numbers, which differ from each other as a row of scores does not.
    numbers = [value for value in values if value is not None]
    return len(set(numbers)) == len(numbers) and max(numbers, default=0) > 1


def columns_of(rows: Sequence[Sequence[Any]], width: int) -> list[Column]:
    """Rows of one width, as coded columns."""
    size_limits.check_table(len(rows), width)
    return [Column(*encode([row[j] for row in rows])) for j in range(width)]


def table_of(first: Sequence[Any], header_row: int | None, columns: Sequence[Column], origin: Origin) -> Table:
    """`first` is the header, if there is a `header_row`. Columns that have neither a name nor a value are left out."""
    titles = [cells.name(cell) if header_row else "" for cell in first]
    kept = [j for j, title in enumerate(titles) if title or columns[j].map(cells.text, bool).any()]
    if kept and not header_row:
        kept = list(range(kept[0], kept[-1] + 1))
    named = [titles[j] for j in kept] if header_row else names.numbered("item", len(kept))
    return Table(tuple(named), tuple(columns[j] for j in kept), {**origin, "header_row": header_row}, bool(header_row))
