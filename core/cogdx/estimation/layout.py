"""A design laid out as the engine's arrays. The caller orders the items, so that the user's order changes nothing."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from cogdx.common import limits
from cogdx.common.errors import LimitError
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.item_arrays import Items, ItemScratch
from cogdx.engine.response import CELL_ROWS
from cogdx.engine.tree import PLACE, UnitCells, place_count, unit_table
from cogdx.estimation import units
from cogdx.estimation.units import Rows, Unit
from cogdx.model.design import Design, Item


class ItemUnit(NamedTuple):
    """A unit, with the item that it belongs to."""

    position: int
    """The item's position in the design."""
    item: Item
    unit: Unit


@dataclass(frozen=True)
class Layout:
    """Where each unit lies in the probability table, and each coefficient in a point."""

    item_units: list[ItemUnit]
    """In the order of the probability table: those with a closed form, each block's, and then the anchors'."""
    closed_forms: int
    """How many units have a closed form."""
    cells: list[UnitCells]
    table: Ints
    """The `unit_table` of `cells`."""
    items: Items
    coordinate_of: Ints
    """(design.size,) each coefficient's coordinate in a point; -1 in an item with a closed form."""
    free: int
    """The number of the items' coordinates that are estimated."""
    size: int
    """The number of the items' coordinates, the anchors' included."""

    @property
    def places(self) -> int:
        return place_count(self.table)

    def counts_of(self, tables: Mapping[int, Floats]) -> tuple[Floats, Bools]:
        """Turn some items' (reduced profiles, scores) counts, keyed by position, into counts by place.

        The second array marks the places of those items.
        """
        firsts, categories, cells = self.table.T
        given = [position in tables for position, _, _ in self.item_units]
        counts = np.zeros(self.places)
        for (position, _, unit), first in compress(zip(self.item_units, firsts.tolist(), strict=True), given):
            own = np.bincount(unit.places, tables[position].ravel())[1:]
            counts[first : first + len(own)] = own
        return counts, np.repeat(given, categories * cells)

    def make_scratch(self) -> ItemScratch:
        sizes = self.items.blocks[:, 1] - self.items.blocks[:, 0]
        n = int(sizes.max(initial=1))
        cell = np.zeros((CELL_ROWS, limits.TOP_SCORE + 1))
        return ItemScratch(np.zeros(sizes @ sizes), cell, np.zeros((n, n)), np.zeros((n, n)), np.zeros((7, n + 1)))


def lay_out(
    design: Design, order: Sequence[int], monotone: bool, closed_form: bool, anchors: Collection[str]
) -> Layout:
    """With `closed_form`, saturated items are fitted as angles, which can take no constraint and no normal prior."""
    closed_units: list[ItemUnit] = []
    anchored: list[tuple[ItemUnit, Rows]] = []
    blocks: dict[Hashable, list[tuple[ItemUnit, Rows]]] = {}
    for position in order:
        item = design.items[position]
        shape = item.shape
        if closed_form and item.name not in anchors and units.is_saturated(shape):
            closed_units += [ItemUnit(position, item, unit) for unit in units.stepwise(shape)]
            continue
        for unit in units.stepwise(shape) if units.is_stepwise(shape) else (units.whole(shape),):
            entry = ItemUnit(position, item, unit), units.rows_of(shape, unit, monotone)
            (anchored if item.name in anchors else blocks.setdefault(_block_key(item, unit), [])).append(entry)

    angles = sum([unit.cells for _, _, unit in closed_units])
    fixed = dict.fromkeys(column for (_, item, _), _ in anchored for column in item.columns)
    coordinates: dict[int, int] = {}
    entries: list[tuple[ItemUnit, Rows]] = []
    table, offset = [], 0
    for members in blocks.values():
        first = len(coordinates)
        for (_, item, _), rows in members:
            for term in rows.used:
                if item.columns[term] not in fixed:
                    coordinates.setdefault(item.columns[term], angles + len(coordinates))
        size = len(coordinates) - first
        _check_block(size, members[0][0].item)
        table.append((angles + first, angles + first + size, len(entries), len(entries) + len(members), offset))
        entries += members
        offset += size * size
    entries += anchored

    item_units = closed_units + [entry for entry, _ in entries]
    cells = [units.cells_of(item, unit) for _, item, unit in item_units]
    places = unit_table(cells)
    coordinate_of = np.full(design.size, -1, np.int32)
    coordinate_of[list(coordinates)] = list(coordinates.values())
    free = angles + len(coordinates)
    coordinate_of[list(fixed)] = free + np.arange(len(fixed))
    items = _tabulate(angles, entries, places[len(closed_units) :, PLACE].tolist(), table, coordinate_of)
    return Layout(item_units, len(closed_units), cells, places, items, coordinate_of, free, free + len(fixed))


def _tabulate(
    angles: int,
    entries: list[tuple[ItemUnit, Rows]],
    places: list[int],
    blocks: list[tuple[int, int, int, int, int]],
    coordinate_of: Ints,
) -> Items:
    """Build the M-step's arrays. Units of one shape share their rows of the sparse matrix."""
    first_row: dict[Rows, int] = {}
    table, columns, rows_so_far = [], list[int](), 0
    for ((_, item, unit), rows), place in zip(entries, places, strict=True):
        if rows not in first_row:
            first_row[rows] = rows_so_far
            rows_so_far += len(rows.lengths)
        first, steps = first_row[rows], len(unit.steps)
        constraint_rows = first + unit.cells * steps, first + len(rows.lengths)
        table.append((rows.link, rows.scale, steps, unit.cells, first, *constraint_rows, len(columns), place))
        columns += item.columns
    return Items(
        angles,
        np.array(table, np.int32).reshape(-1, 9),
        np.array(blocks, np.int64).reshape(-1, 5),
        coordinate_of[columns],
        np.concatenate([[0], *(rows.lengths for rows in first_row)]).cumsum(dtype=np.int32),
        np.concatenate([np.zeros(0, np.int32), *(rows.terms for rows in first_row)]),
        np.concatenate([np.zeros(0), *(rows.signs for rows in first_row)]),
        np.concatenate([np.zeros((0, 2)), *(rows.bounds for rows in first_row)]),
    )


def _block_key(item: Item, unit: Unit) -> Hashable:
    """Units with the same key may share coefficients."""
    shares = item.shape.rule.shares
    if shares:
        return shares, item.attributes if shares == "steps" else None
    return item.name, unit.steps if item.shape.model.effects == "free" else None


def _check_block(size: int, item: Item) -> None:
    if size > limits.ITEM_PARAMETERS:
        raise LimitError(
            f"Item {item.name!r} and those that share coefficients with it have {size:,} in all, and the limit is "
            f"{limits.ITEM_PARAMETERS:,}. Use a rule whose items share nothing, such as 'lcdm'.",
            "model.rule",
        )
