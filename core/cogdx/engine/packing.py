"""Responses as the E-step reads them: blocks of WIDTH persons, with only the units that somebody in the block met."""

from typing import NamedTuple

import numpy as np

from cogdx.common import limits
from cogdx.common.types import Floats, Ints
from cogdx.engine.jit import kernel
from cogdx.engine.lanes import WIDTH, recode

RUN = 64
"""Units are searched in runs of this many, and a run that a block did not meet is skipped."""


class Blocks(NamedTuple):
    """Packed responses. An entry holds the answers of one block to one unit."""

    entry_start: Ints
    """(blocks + 1,) into `entry_unit` and `codes`."""
    entry_unit: Ints
    codes: Ints
    """(entries, WIDTH) each person's category, or `lanes.ABSENT`."""
    weights: Floats
    """(blocks, WIDTH), 0 in a lane that holds nobody."""
    groups: Ints
    """(blocks,) a block holds one group."""
    rows: Ints
    """(blocks, WIDTH) each lane's row of the answers, or -1."""


@kernel
def pack(
    starts: Ints,
    items: Ints,
    scores: Ints,
    width: int,
    rows: Ints,
    weights: Floats,
    groups: Ints,
    unit_columns: Ints,
    spans: Ints,
) -> tuple[Ints, Ints, Ints, Floats, Ints, Ints]:
    """The fields of `Blocks`, from a sparse matrix in compressed row form. `Answers.pack` describes the rest."""
    # Each column's units, as a linked list.
    first_unit, next_unit = np.full(width, -1, np.int32), np.full(len(unit_columns), -1, np.int32)
    column_units, most_units, answered = np.zeros(width, np.int32), 0, 0
    for unit in range(len(unit_columns)):
        column = unit_columns[unit]
        if column >= 0:
            next_unit[unit] = first_unit[column]
            first_unit[column] = unit
            column_units[column] += 1
            most_units = max(most_units, column_units[column])
    for row in rows:
        answered += starts[row + 1] - starts[row]

    capacity = len(rows) // WIDTH + limits.GROUPS + 1
    start, block_groups = np.zeros(capacity + 1, np.int32), np.zeros(capacity, np.int32)
    block_weights, block_rows = np.zeros((capacity, WIDTH)), np.full((capacity, WIDTH), -1, np.int64)
    # Pages that are never written cost nothing, so booklets take only what they fill.
    entry_unit = np.empty(min(capacity * len(unit_columns), answered * most_units) + 1, np.int32)
    codes, by_item = np.empty((len(entry_unit), WIDTH), np.uint8), np.empty((width, WIDTH), np.int8)
    # The last block that met each column, and each run of units.
    column_met, run_met = np.full(width, -1, np.int32), np.full(len(unit_columns) // RUN + 1, -1, np.int32)
    block = entries = position = 0
    while position < len(rows):
        block_groups[block] = groups[rows[position]]
        lane = 0
        while lane < WIDTH and position < len(rows) and groups[rows[position]] == block_groups[block]:
            row = rows[position]
            block_rows[block, lane], block_weights[block, lane] = row, weights[position]
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                item = np.uint32(items[entry])
                if column_met[item] != block:
                    column_met[item] = block
                    for other in range(WIDTH):
                        by_item[item, other] = -1
                    unit = first_unit[item]
                    while unit >= 0:
                        run_met[unit // RUN] = block
                        unit = next_unit[unit]
                by_item[item, np.uint64(lane)] = scores[entry]
            lane += 1
            position += 1
        for run in range(len(run_met)):
            if run_met[run] != block:
                continue
            for unit in range(run * RUN, min((run + 1) * RUN, len(unit_columns))):
                column = unit_columns[unit]
                if column >= 0 and column_met[column] == block:
                    entry_unit[entries] = unit
                    entries += recode(by_item, column, spans[unit, 0], spans[unit, 1], codes, entries)
        block += 1
        start[block] = entries
    return (
        start[: block + 1],
        entry_unit[:entries],
        codes[:entries],
        block_weights[:block],
        block_groups[:block],
        block_rows[:block],
    )
