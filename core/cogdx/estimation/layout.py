"""A design laid out as the engine's arrays. The caller orders the items, so that the user's order changes nothing.

Items of one shape are laid out together, so the work in Python follows the number of shapes and not of items.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdx.common import limits
from cogdx.common.errors import LimitError
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.isotonic import Orders
from cogdx.engine.item_arrays import Items, ItemScratch
from cogdx.engine.response import CELL_ROWS
from cogdx.engine.tree import PLACE, place_count
from cogdx.estimation import units
from cogdx.estimation.units import Rows, Unit
from cogdx.model.design import Design
from cogdx.model.shape import Shape
from cogdx.model.specification import Estimation

CLOSED_FORM, ESTIMATED, ANCHORED, CONDITIONAL = range(4)
"""The sections of the probability table, in order."""


class ConditionalTables(NamedTuple):
    """Probabilities that describe the population, such as that of mastery given an ability.

    Each table is a logistic regression, which the M-step fits as it does a right/wrong item. Neighbouring tables may
    share coefficients if the last is among them.
    """

    matrix: Floats
    """(cells, terms) the design matrix that they all have."""
    columns: Ints
    """(tables, terms) indices among the tables' coefficients."""


class UnitBatch(NamedTuple):
    """One unit of each of several items of one shape."""

    shape: Shape
    unit: Unit
    positions: Ints
    """The items' positions in the design."""
    numbers: Ints
    """The units' rows of `Layout.table`."""


@dataclass(frozen=True)
class Layout:
    """Where each unit lies in the probability table, and each coefficient in a point."""

    batches: list[UnitBatch]
    table: Ints
    """The `unit_table` of the items' units. Those with a closed form come first."""
    places: int
    """The size of the probability table, in which the conditional tables follow the items in the order given."""
    items: Items
    coordinate_of: Ints
    """(design.size,) each coefficient's coordinate in a point; -1 in an item with a closed form."""
    table_coordinates: Ints
    """The same for the coefficients of the conditional tables."""
    free: int
    """The number of these coordinates, and of angles, that are estimated."""
    size: int
    """The same with those that are held still, such as the anchors'."""
    orders: Orders
    """Of the units that have a closed form and must be monotone."""

    @cached_property
    def item_places(self) -> int:
        """The number of the items' places, and so the first place of the conditional tables."""
        return place_count(self.table)

    @cached_property
    def item_units(self) -> list[tuple[int, Unit]]:
        """For each row of `table`, its item's position and its unit."""
        found: dict[int, tuple[int, Unit]] = {}
        for _, unit, positions, numbers in self.batches:
            found.update(zip(numbers.tolist(), [(position, unit) for position in positions.tolist()], strict=True))
        return [found[number] for number in range(len(found))]

    def counts_of(self, tables: Mapping[int, Floats]) -> tuple[Floats, Bools]:
        """Turn some items' (reduced profiles, scores) counts, keyed by position, into counts by place.

        The second array marks the places of those items.
        """
        counts, given = np.zeros(self.places), np.zeros(self.places, bool)
        for _, unit, positions, numbers in self.batches if tables else ():
            known = [position in tables for position in positions.tolist()]
            own = np.array([tables[position] for position in positions[known].tolist()]).reshape(-1, len(unit.places))
            places = self.table[numbers[known], PLACE, None] + unit.places[unit.places > 0] - 1
            np.add.at(counts, places, own[:, unit.places > 0])
            given[places] = True
        return counts, given

    def make_scratch(self) -> ItemScratch:
        sizes = self.items.blocks[:, 1] - self.items.blocks[:, 0]
        n = int(sizes.max(initial=1))
        cell = np.zeros((CELL_ROWS, limits.TOP_SCORE + 1))
        found = np.zeros(sizes @ sizes), np.zeros(self.size)
        return ItemScratch(*found, cell, np.zeros((n, n)), np.zeros((n, n)), np.zeros((7, n + 1)))


class _Part(NamedTuple):
    """Units of one section that differ only in their coefficients."""

    section: int
    cells: int
    steps: int
    rows: Rows
    columns: Ints
    """(units, terms) among the design's coefficients, which those of the conditional tables follow."""
    blocks: Ints
    """(units,) equal for those that share coefficients. Within a section, blocks are laid out in this order."""
    ranks: Ints
    """(units,) the order within a block."""


def lay_out(
    design: Design, order: Sequence[int] | Ints, estimation: Estimation, tables: Sequence[ConditionalTables] = ()
) -> Layout:
    described = list(_item_parts(design, order, estimation))
    parts = [part for *_, part in described] + list(_table_parts(tables, design.size))
    counts = [len(part.ranks) for part in parts]
    sections, blocks = np.repeat([part.section for part in parts], counts), np.concatenate([p.blocks for p in parts])
    in_order = np.lexsort((np.concatenate([part.ranks for part in parts]), blocks, sections))
    sections, blocks = sections[in_order], blocks[in_order]
    numbers = np.split(in_order.argsort(), np.cumsum(counts[:-1]))

    matrix, descriptions = _stack_rows(parts)
    # The columns so far are those of `Items.units` up to REACH, and the number of terms.
    unit_rows = np.repeat(descriptions, counts, axis=0)[in_order]
    sizes, terms = (unit_rows[:, 2] + 1) * unit_rows[:, 3], unit_rows[:, -1].copy()
    places, unit_rows[:, -1] = sizes.cumsum() - sizes, terms.cumsum() - terms
    columns, used = np.zeros(terms.sum(), np.int64), np.zeros(terms.sum(), bool)
    for part, own in zip(parts, numbers, strict=True):
        entries = unit_rows[own, -1, None] + np.arange(part.columns.shape[1])
        columns[entries], used[entries[:, part.rows.used]] = part.columns, True

    closed, item_count = sections.searchsorted([ESTIMATED, CONDITIONAL]).tolist()
    angles = int(unit_rows[:closed, 3].sum())
    coordinate_of, block_rows, free = _assign_coordinates(sections, blocks, terms, columns, used, angles)
    _check_blocks(design, block_rows, coordinate_of)
    unit_rows = np.column_stack([unit_rows, places]).astype(np.int32)
    batches = [UnitBatch(*each[:3], own) for each, own in zip(described, numbers, strict=False)]
    return Layout(
        batches=batches,
        table=np.column_stack([places, unit_rows[:, 2] + 1, unit_rows[:, 3]])[:item_count].astype(np.int32),
        places=int(sizes.sum()),
        items=Items(angles, unit_rows[closed:], block_rows, coordinate_of[columns], *matrix),
        coordinate_of=coordinate_of[: design.size],
        table_coordinates=coordinate_of[design.size :],
        free=free,
        size=max(int(coordinate_of.max()) + 1, angles),
        orders=[
            (slice(first, first + unit.cells), units.order_of(shape, unit))
            for shape, unit, _, own in (batches if closed and estimation.is_monotone else ())
            for first in (places[own[own < closed]] // 2).tolist()
        ],
    )


def _item_parts(
    design: Design, order: Sequence[int] | Ints, estimation: Estimation
) -> Iterator[tuple[Shape, Unit, Ints, _Part]]:
    """The items' units: for each part, its shape, its unit and the positions of its items."""
    monotone, has_prior, anchors = estimation.is_monotone, estimation.method == "map", set(estimation.anchors)
    rank = np.argsort(order) * limits.TOP_SCORE
    leader = _block_leaders(design, order, rank)
    is_anchor = np.array([name in anchors for name in design.item_names]) if anchors else None
    for shape, listed, all_columns in design.batches:
        # Angles can take no normal prior, and no constraint but an order.
        is_closed = not has_prior and units.is_saturated(shape) and (not monotone or units.can_be_ordered(shape))
        section = CLOSED_FORM if is_closed else ESTIMATED
        splits = [(section, np.array(listed), all_columns)]
        if is_anchor is not None:
            marks = (section, ~is_anchor[listed]), (ANCHORED, is_anchor[listed])
            splits = [(own, np.array(listed)[marked], all_columns[marked]) for own, marked in marks if marked.any()]
        for section, positions, columns in splits:
            is_split = section == CLOSED_FORM or units.is_stepwise(shape)
            for unit in units.stepwise(shape) if is_split else (units.whole(shape),):
                ranks = rank[positions] + unit.steps[0]
                blocks = ranks if shape.model.effects == "free" and not shape.rule.shares else leader[positions]
                rows = units.NO_ROWS
                if section != CLOSED_FORM:
                    rows = units.rows_of(shape, unit, monotone, has_prior and section == ESTIMATED)
                yield shape, unit, positions, _Part(section, unit.cells, len(unit.steps), rows, columns, blocks, ranks)


def _block_leaders(design: Design, order: Sequence[int] | Ints, rank: Ints) -> Ints:
    """(items,) the rank of the first item with which each may share coefficients, itself included."""
    leader = rank.copy()
    if any(shape.rule.shares for shape, _, _ in design.batches):
        firsts: dict[Hashable, int] = {}
        for position in order:
            item = design.items[position]
            if shares := item.shape.rule.shares:
                key = item.attributes if shares == "steps" else shares
                leader[position] = firsts.setdefault(key, rank[position])
    return leader


def _table_parts(tables: Sequence[ConditionalTables], first_column: int) -> Iterator[_Part]:
    laid_out = 0
    for matrix, columns in tables:
        ranks = laid_out + np.arange(len(columns))
        is_first = np.diff(columns[:, -1], prepend=-1) != 0
        blocks = np.maximum.accumulate(ranks * is_first)
        yield _Part(CONDITIONAL, len(matrix), 1, units.regression_rows(matrix), first_column + columns, blocks, ranks)
        laid_out += len(columns)


def _stack_rows(parts: list[_Part]) -> tuple[tuple[Ints, Ints, Floats, Floats], Ints]:
    """The sparse matrix of `Items`, and for each part the columns of `Items.units` up to REACH and its terms."""
    first_row: dict[Rows, int] = {}
    descriptions, rows_so_far = [], 0
    for _, cells, steps, rows, columns, _, _ in parts:
        if rows not in first_row:
            first_row[rows] = rows_so_far
            rows_so_far += len(rows.lengths)
        first = first_row[rows]
        constraints = first + cells * steps, first + len(rows.lengths)
        reach = steps * rows.largest
        descriptions.append((rows.link, rows.scale, steps, cells, first, *constraints, reach, columns.shape[1]))
    matrix = (
        np.concatenate([[0], *(rows.lengths for rows in first_row)]).cumsum(dtype=np.int32),
        np.concatenate([rows.terms for rows in first_row]),
        np.concatenate([rows.values for rows in first_row]),
        np.concatenate([rows.bounds for rows in first_row]),
    )
    return matrix, np.array(descriptions)


def _assign_coordinates(
    sections: Ints, blocks: Ints, terms: Ints, columns: Ints, used: Bools, angles: int
) -> tuple[Ints, Ints, int]:
    """Number the coefficients block by block, as they first occur, and last those that are held still.

    The first three arrays have an entry for each unit, and the next two for each of the units' `terms`. Returns each
    coefficient's coordinate, `Items.blocks`, and the first coordinate that is not estimated.
    """
    coordinate_of = np.full(columns.max() + 1, -1, np.int32)
    section_of, is_free = np.repeat(sections, terms), np.zeros(len(coordinate_of), bool)
    is_free[columns[used]] = True
    is_free[columns[section_of == ANCHORED]] = False
    fixed = _distinct(columns[(section_of != CLOSED_FORM) & ~is_free[columns]])[0]
    entries = np.flatnonzero(used & is_free[columns])
    estimated, firsts = _distinct(columns[entries])
    coordinate_of[np.concatenate([estimated, fixed])] = angles + np.arange(len(estimated) + len(fixed))

    bounds = np.flatnonzero(
        np.concatenate([[True], (blocks[1:] != blocks[:-1]) | (sections[1:] != sections[:-1]), [True]])
    )
    coordinates = angles + entries[firsts].searchsorted(np.concatenate([[0], terms.cumsum()])[bounds])
    units_before, squares = bounds - sections.searchsorted(ESTIMATED), np.diff(coordinates) ** 2
    table = np.column_stack(
        [coordinates[:-1], coordinates[1:], units_before[:-1], units_before[1:], squares.cumsum() - squares]
    )
    own = sections[bounds[:-1]]
    return coordinate_of, table[(own == ESTIMATED) | (own == CONDITIONAL)], angles + len(estimated)


def _distinct(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values in the order in which they first occur, and where each does."""
    firsts = np.sort(np.unique(values, return_index=True)[1])
    return values[firsts], firsts


def _check_blocks(design: Design, blocks: Ints, coordinate_of: Ints) -> None:
    for first, end in blocks[blocks[:, 1] - blocks[:, 0] > limits.ITEM_PARAMETERS, :2].tolist():
        name = next(item.name for item in design.items if first in coordinate_of[list(item.columns)])
        raise LimitError(
            f"Item {name!r} and those that share coefficients with it have {end - first:,} in all, and the limit is "
            f"{limits.ITEM_PARAMETERS:,}. Use a rule whose items share nothing, such as 'lcdm'.",
            "model.rule",
        )
