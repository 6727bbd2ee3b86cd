"""A design laid out for the kernels, in an order that the caller sets, so that the user's order changes nothing."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from cogdx.common import limits
from cogdx.common.errors import LimitError
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine import units
from cogdx.engine.response import CELL_ROWS
from cogdx.engine.tables import ItemRoom, Items
from cogdx.engine.tree import Cells, Tree, build_tree
from cogdx.engine.units import Rows, Unit
from cogdx.model.design import Design, Item


class Placed(NamedTuple):
    position: int
    """The item's, in the design."""
    item: Item
    unit: Unit


@dataclass(frozen=True)
class Layout:
    placed: list[Placed]
    """In the order of the tree's units: those with a closed form, each block's, and then the anchors'."""
    closed: int
    """How many have a closed form."""
    tree: Tree
    items: Items
    coordinate_of: Ints
    """(design.size,) each coefficient's coordinate in a point; -1 in an item with a closed form."""
    free: int
    """The items' coordinates that are estimated."""
    size: int
    """The items' coordinates, the anchors' included."""

    @property
    def places(self) -> int:
        _, place, categories, cells = self.tree.units[-1].tolist()
        return place + categories * cells

    def counts_of(self, tables: Mapping[int, Floats]) -> tuple[Floats, Bools]:
        """Some items' (reduced profiles, scores) counts, by position, as counts by place; and those items' places."""
        _, firsts, categories, cells = self.tree.units.T
        given = [position in tables for position, _, _ in self.placed]
        counts = np.zeros(self.places)
        for (position, _, unit), first in compress(zip(self.placed, firsts.tolist(), strict=True), given):
            own = np.bincount(unit.places, tables[position].ravel())[1:]
            counts[first : first + len(own)] = own
        return counts, np.repeat(given, categories * cells)

    def make_room(self) -> ItemRoom:
        sizes = self.items.blocks[:, 1] - self.items.blocks[:, 0]
        n = int(sizes.max(initial=1))
        cell = np.zeros((CELL_ROWS, limits.TOP_SCORE + 1))
        return ItemRoom(np.zeros(sizes @ sizes), cell, np.zeros((n, n)), np.zeros((n, n)), np.zeros((7, n + 1)))


def tree_of(design: Design, placed: Sequence[Placed]) -> Tree:
    cells = [
        Cells(sum([1 << item.attributes[k] for k in unit.attributes]), unit.labels, unit.cells, len(unit.steps) + 1)
        for _, item, unit in placed
    ]
    return build_tree(cells, design.prerequisites)


def lay_out(design: Design, order: Sequence[int], monotone: bool, closed: bool, anchors: Collection[str]) -> Layout:
    """`closed` allows closed forms, which know no constraint and no normal prior."""
    angled: list[Placed] = []
    anchored: list[tuple[Placed, Rows]] = []
    blocks: dict[Hashable, list[tuple[Placed, Rows]]] = {}
    for position in order:
        item = design.items[position]
        shape = item.shape
        if closed and item.name not in anchors and units.is_saturated(shape):
            angled += [Placed(position, item, unit) for unit in units.stepwise(shape)]
            continue
        for unit in units.stepwise(shape) if units.is_stepwise(shape) else (units.whole(shape),):
            entry = Placed(position, item, unit), units.rows_of(shape, unit, monotone)
            (anchored if item.name in anchors else blocks.setdefault(_block_key(item, unit), [])).append(entry)

    angles = sum([unit.cells for _, _, unit in angled])
    held = dict.fromkeys(column for (_, item, _), _ in anchored for column in item.columns)
    coordinates: dict[int, int] = {}
    entries: list[tuple[Placed, Rows]] = []
    table, offset = [], 0
    for members in blocks.values():
        first = len(coordinates)
        for (_, item, _), rows in members:
            for term in rows.used:
                if item.columns[term] not in held:
                    coordinates.setdefault(item.columns[term], angles + len(coordinates))
        size = len(coordinates) - first
        _check_block(size, members[0][0].item)
        table.append((angles + first, angles + first + size, len(entries), len(entries) + len(members), offset))
        entries += members
        offset += size * size
    entries += anchored

    placed = angled + [entry for entry, _ in entries]
    tree = tree_of(design, placed)
    coordinate_of = np.full(design.size, -1, np.int32)
    coordinate_of[list(coordinates)] = list(coordinates.values())
    free = angles + len(coordinates)
    coordinate_of[list(held)] = free + np.arange(len(held))
    items = _tabulate(angles, entries, tree.units[len(angled) :, 1].tolist(), table, coordinate_of)
    return Layout(placed, len(angled), tree, items, coordinate_of, free, free + len(held))


def _tabulate(
    angles: int,
    entries: list[tuple[Placed, Rows]],
    places: list[int],
    blocks: list[tuple[int, int, int, int, int]],
    coordinate_of: Ints,
) -> Items:
    """Units of one shape share their rows."""
    first_row: dict[Rows, int] = {}
    table, columns, rows_so_far = [], list[int](), 0
    for ((_, item, unit), rows), place in zip(entries, places, strict=True):
        if rows not in first_row:
            first_row[rows] = rows_so_far
            rows_so_far += len(rows.lengths)
        first, steps = first_row[rows], len(unit.steps)
        limit_rows = first + unit.cells * steps, first + len(rows.lengths)
        table.append((rows.link, rows.scale, steps, unit.cells, first, *limit_rows, len(columns), place))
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
