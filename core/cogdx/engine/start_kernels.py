"""Synthetic counts, to which starting values are fitted."""

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import response
from cogdx.engine.jit import kernel
from cogdx.engine.lanes import load, splat, total, where_code
from cogdx.engine.packing import Blocks
from cogdx.engine.response import CELL_ROWS, CONTINUATION, LOGIT, PREDICTOR, SCORE
from cogdx.engine.tree import CATEGORIES, CELLS, PLACE


@kernel
def category_totals(blocks: Blocks, units: int, categories: int) -> Floats:
    """(units, categories) the weight of the persons who gave each answer."""
    totals = np.zeros((units, categories))
    for block in range(len(blocks.groups)):
        for entry in range(blocks.entry_start[block], blocks.entry_start[block + 1]):
            for category in range(categories):
                totals[blocks.entry_unit[entry], category] += total(
                    where_code(blocks.codes, entry, category, load(blocks.weights, block), splat(0.0))
                )
    return totals


@kernel
def synthetic_counts(
    table: Ints, totals: Floats, levels: Floats, spreads: Floats, exponents: Floats, noise: Floats
) -> Floats:
    """(places,) counts of one person in each cell, for the units of a `tree.unit_table`.

    The logit of passing a step, once it is reached, is that of the whole sample plus
    spread * (level^exponent - 1/2) + noise. A cell's level, from 0 to 1, is its share of the step's attributes.
    """
    counts = np.zeros(table[-1, PLACE] + table[-1, CATEGORIES] * table[-1, CELLS])
    cell, row = np.zeros((CELL_ROWS, totals.shape[1])), 0
    for unit in range(len(table)):
        place, steps = table[unit, PLACE], table[unit, CATEGORIES] - 1
        for _ in range(table[unit, CELLS]):
            passed = 0.0
            for t in range(steps - 1, -1, -1):
                passed += totals[unit, t + 1]
                rise = spreads[unit] * (levels[row + t] ** exponents[unit] - 0.5) + noise[row + t]
                cell[PREDICTOR, t] = np.log((passed + 1) / (totals[unit, t] + 1)) + rise
            response.evaluate(CONTINUATION, LOGIT, steps, cell)
            for score in range(steps + 1):
                counts[place + score] = cell[SCORE, score]
            place += steps + 1
            row += steps
    return counts
