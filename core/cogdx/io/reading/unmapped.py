"""Responses whose Q-matrix is unknown, or known only in part."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cogdx.common.errors import InputError, blame
from cogdx.common.types import Json
from cogdx.io.reading import cells, layouts, names
from cogdx.io.reading.inputs import as_table
from cogdx.io.reading.q_matrix import read_stated
from cogdx.io.reading.q_rows import StatedQMatrix
from cogdx.io.reading.sample import read_sample
from cogdx.io.reading.table import Column
from cogdx.io.sources import Sources
from cogdx.model.data import Sample

_NOT_ITEMS = ("total", "totalscore", "sum", "score", "grade", "weight", "group", "seconds", "duration", "attempt")


def read_unmapped(
    responses: Any, q_matrix: Any, items: Sequence[str] | None, read: Json, sources: Sources | None
) -> tuple[Sample, StatedQMatrix | None]:
    """A sample whose Q-matrix has one attribute, and the partial Q-matrix, if any, by the sample's names for the items.

    Without `items`, every column that holds answers is an item, and so is every row of the partial Q-matrix.
    """
    given = None if q_matrix is None else read_stated(q_matrix, sources, read.get("encoding"), full=False, partial=True)
    listed = list(given.q_matrix.items) if given and given.named else []
    if items and len(set(items)) < len(items):
        raise InputError(f"`items` lists {cells.quote(names.repeated(items))} twice. Remove one.", "items")
    with blame("responses"):
        table = as_table(responses, sources, read)
        layout = layouts.recognise(table, read, names.ItemNames(items or listed))
        found = list(items or _items_of(layout, read, listed))
    if given and not (given.named and table.named):
        if len(given.q_matrix.items) != len(found):
            fault = f"the Q-matrix has {len(given.q_matrix.items)} rows for {len(found)} items"
            raise InputError(f"Items without names are matched by position, but {fault}. Name them.", "q_matrix")
        listed = list(given.q_matrix.items)
        found = listed if given.named else found
        places: list[int | None] = list(range(len(found)))
    else:
        places = names.match(listed, found)
    if absent := [name for name, place in zip(listed, places, strict=True) if place is None]:
        raise InputError(
            f"The Q-matrix has the item {names.listed(absent)}, which is not among the items, {names.listed(found)}. "
            "Make the names agree, or take it out of the Q-matrix.",
            "q_matrix",
        )
    old_names = {found[place]: name for name, place in zip(listed, places, strict=True) if place is not None}
    one_attribute: Json = {name: [1] for name in found}
    if given:
        steps = {new: len(given.q_matrix.items[old]) for new, old in old_names.items() if old in given.by_category}
        one_attribute |= {name: [[1]] * count for name, count in steps.items()}
        unknown = {new: given.unknown[old] for new, old in old_names.items()}
        given = given._replace(q_matrix=given.q_matrix.renamed(old_names), unknown=unknown)
    try:
        sample = read_sample(table, {"attributes": ["trait"], "items": one_attribute}, read, sources)
    except InputError as error:
        if items or error.field == "q_matrix" or layout.item_column is not None or table.holds:
            raise
        raise type(error)(f"{error.detail} If a column is no item, list the items in `items`.", error.field) from None
    return replace(sample, warnings=(*sample.warnings, *(given.warnings if given else ()))), given


def _items_of(layout: layouts.Layout, read: Json, listed: Sequence[str]) -> list[str]:
    table = layout.table
    if layout.item_column is not None:
        written = map(cells.text, table.columns[layout.item_column].coded()[1])
        return list({names.fold(name): name for name in written if name}.values())
    taken = {*layout.id_columns, *layout.person_columns(read)}
    wanted = set(map(names.fold, [*listed, *read.get("key", ())]))
    found = [
        title
        for j, (title, column) in enumerate(zip(table.names, table.columns, strict=True))
        if j not in taken
        and title in (layout.full_marks or [title])
        and (table.holds or names.fold(title) in wanted or _may_be_item(title, column))
    ]
    if not found:
        raise InputError("No column holds scores. For choices give `read.key`, or list the items in `items`.")
    return found


def _may_be_item(title: str, column: Column) -> bool:
    """False for names, dates and totals. A few words among scores may be slips, which the reader then points out."""
    return names.fold(title) not in _NOT_ITEMS and column.map(cells.is_word, bool).mean() < 0.5
