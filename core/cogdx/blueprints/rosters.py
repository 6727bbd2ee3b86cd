"""The experts' ratings and the list of students, from JSON or from files."""

from typing import Any

from cogdx.blueprints.form_orders import BLOCKS
from cogdx.common import limits
from cogdx.common.errors import InputError, blame
from cogdx.io.reading import Table, cells, names
from cogdx.io.reading.inputs import resolve
from cogdx.io.reading.size_limits import check
from cogdx.io.sources import Sources

STUDENTS = 200_000
RATERS = 100
_LONG_COLUMNS = ("rating", "difficulty"), ("rater", "expert")


def read_ratings(source: Any, sources: Sources) -> dict[str, dict[str, int]]:
    """By item and then by rater, each rating as a position in BLOCKS."""
    with blame("ratings"):
        value = resolve(source, sources, for_q_matrix=True)
        if not isinstance(value, Table | dict):
            raise InputError('Give the ratings by item, such as {"i1": ["easy", "medium"]}, or as a file.')
        check(len(value), limits.CANDIDATES * RATERS, "rows of ratings", "Give fewer.")
        given = _of_table(value) if isinstance(value, Table) else value.items()
        ratings: dict[str, dict[str, int]] = {}
        for name, own in given:
            item = cells.text(name)
            if not item or item in ratings:
                raise InputError(f"Item {item!r} is listed twice. Remove one." if item else "An item has no name.")
            ratings[item] = _of_item(item, own)
            check(len(ratings), limits.CANDIDATES, "items", "Give fewer.")
        if not ratings:
            raise InputError("The ratings list no item. Give a row for each item, and a column for each rater.")
        names.check(list(ratings), "item")
        return ratings


def read_students(source: Any, sources: Sources) -> list[str]:
    """The students' ids, from a list or a file."""
    with blame("students"):
        value = source.tolist() if getattr(source, "ndim", 0) == 1 else resolve(source, sources)
        if isinstance(value, Table):
            check(len(value), STUDENTS, "students", "Split them into several lists.")
            value = cells.texts(_ids(value))
        if not isinstance(value, list | tuple) or any(isinstance(id, list | dict) for id in value):
            raise InputError("Give the students as a list of ids, or as a file with a column `id`.")
        check(len(value), STUDENTS, "students", "Split them into several lists.")
        students = list(map(cells.text, value))
        if not all(students):
            raise InputError(f"Student {students.index('') + 1} of the list has no id. Give one, or remove the row.")
        if len(set(students)) < len(students):
            raise InputError(f"The student {names.repeated(students)!r} is listed twice. Remove one.")
        names.check(students, "student")
        return students


def _ids(table: Table) -> list[Any]:
    if (column := names.find(table.names, names.ID_COLUMNS)) is not None:
        return table.columns[column].cells()
    if len(table.names) != 1:
        raise InputError("None of the students' columns is named `id`. Give that name to the one with their ids.")
    (title,), ids = table.names, table.columns[0].cells()
    if table.named and not table.is_bare_list():
        raise InputError(f"The students' file begins with {title!r}, an id or a heading. Head the column `id`.")
    # With no heading, the reader has taken the first id for one.
    return [title, *ids] if table.named else ids


def _of_table(table: Table) -> list[tuple[Any, dict[str, Any]]]:
    """Each item's cells by rater, from a table with a column for each rater or with a row for each rating."""
    titles = table.names
    position = names.find(titles, (*names.ITEM_COLUMNS, "id", "name", ""))
    if position is None:
        raise InputError("The ratings have no column of item names. Head it `item`, and the others by rater.")
    rating, rater = (names.find(titles, each) for each in _LONG_COLUMNS)
    if rating is None or rater is None:
        if len(set(titles)) < len(titles):
            raise InputError(f"Two columns of the ratings are headed {names.repeated(titles)!r}. Rename one.")
        check(len(table), limits.CANDIDATES, "items", "Give fewer.")
        check(len(titles) - 1, RATERS, "raters", "Give fewer.")
        raters = {title: column.cells() for title, column in zip(titles, table.columns, strict=True)}
        rated = raters.pop(titles[position])
        return [(item, {name: column[row] for name, column in raters.items()}) for row, item in enumerate(rated)]
    items: dict[str, dict[str, Any]] = {}
    columns = (map(cells.text, table.columns[n].cells()) for n in (position, rater, rating))
    for item, who, cell in zip(*columns, strict=True):
        if who in items.setdefault(item, {}):
            raise InputError(f"{who!r} rated item {item!r} twice. Remove one rating.")
        items[item][who] = cell
    return list(items.items())


def _of_item(item: str, given: Any) -> dict[str, int]:
    if not isinstance(given, dict):
        given = {f"rater {n}": cell for n, cell in enumerate(given if isinstance(given, list | tuple) else [given], 1)}
    check(len(given), RATERS, "raters", "Give fewer.")
    ratings = {}
    for rater, cell in given.items():
        if isinstance(cell, list | dict) or not cells.is_blank(cell):
            word = cells.text(cell).lower()
            number = BLOCKS.index(word) + 1 if word in BLOCKS else cells.number(word)
            if isinstance(cell, bool) or number not in (1, 2, 3):
                raise InputError(
                    f"Item {cells.quote(item)} has {cells.quote(cell)} from {cells.quote(rater)}. Write easy, medium "
                    "or hard, or 1, 2 or 3."
                )
            ratings[cells.text(rater)] = int(number) - 1
    if not ratings:
        raise InputError(f"Item {cells.quote(item)} has no rating. Rate it easy, medium or hard, or remove it.")
    return ratings
