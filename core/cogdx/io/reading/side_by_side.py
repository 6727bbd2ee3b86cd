"""Wide tables with a column for each item at each occasion, such as `Q1_pre` and `Q1_post`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import cells, names, occasions, size_limits
from cogdx.io.reading.table import Column, Table

_SEPARATOR = re.compile(r"[-_. ]+")


def stacked(table: Table, read: Json, items: names.ItemNames) -> Table:
    """If `read.occasion` names no column, the table with that column, and a row for each person at each occasion."""
    if "occasion" not in read or names.match([read["occasion"]], table.names)[0] is not None:
        return table
    found = _by_occasion(table, items)
    if "occasions" in read:
        listed = set(map(cells.label_code, cells.texts(read["occasions"])))
        found = {label: own for label, own in found.items() if cells.label_code(label) in listed}
    if len(found) < 2:
        return table
    present, rows = sorted(set(chain(*found.values()))), np.arange(len(table))
    size_limits.check_sample(len(found) * len(table), len(present))
    rest = table.without({j for own in found.values() for j in own.values()}).take(np.tile(rows, len(found)))
    blank = Column(np.full(len(table), np.nan))
    scores = [
        _joined([table.columns[own[item]] if item in own else blank for own in found.values()]) for item in present
    ]
    return replace(
        rest,
        names=(*rest.names, read["occasion"], *(items.names[item] for item in present)),
        columns=(*rest.columns, Column(np.arange(len(found)).repeat(len(table)), list(found)), *scores),
    )


def check_not_needed(table: Table, items: names.ItemNames) -> None:
    """Of a table that has no item under its own name, ask whether its columns are the items at several occasions."""
    found = _by_occasion(table, items)
    if len(found) > 1 and len(set(chain(*found.values()))) == len(items.names) and occasions.plain_order(list(found)):
        fault = f"The responses have each item at the occasions {names.listed(list(found))}, side by side."
        remedy = "To follow change, set `read.occasion` to a new name, such as `occasion`, or give each its own rows."
        raise InputError(f"{fault} {remedy}", "read.occasion")


def _by_occasion(table: Table, items: names.ItemNames) -> dict[str, dict[int, int]]:
    """For each word that stands before or after items' names, the column of each of those items."""
    found: dict[str, dict[int, int]] = {}
    spellings, exact = dict[str, str](), set(items.names)
    for j, title in enumerate(table.names):
        if title in exact:
            return {}
        splits = [(title[: gap.start()], title[gap.end() :]) for gap in _SEPARATOR.finditer(title)]
        pairs = [*splits, *(split[::-1] for split in splits)]
        if matching := [(name, label) for name, label in pairs if label and items.position(name) >= 0]:
            name, label = max(matching, key=lambda pair: len(pair[0]))
            own = found.setdefault(spellings.setdefault(names.fold(label), label), {})
            if (other := own.setdefault(items.position(name), j)) != j:
                raise InputError(f"The columns {table.names[other]!r} and {title!r} name one item. Remove one.")
    return found


def _joined(columns: Sequence[Column]) -> Column:
    if all(column.is_numeric for column in columns):
        return Column(np.concatenate([column.values for column in columns]))
    return Column.of([cell for column in columns for cell in column.cells()])
