"""Synthetic counts, to which starting values are fitted."""

import math

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import response
from cogdx.engine.jit import kernel
from cogdx.engine.response import CELL_ROWS, CONTINUATION, LOGIT, PREDICTOR, SCORE
from cogdx.engine.tree import CATEGORIES, CELLS, PLACE


def category_totals(table: Ints, counts: Floats, categories: int) -> Floats:
    """(units, categories) the expected counts of each unit of a `tree.unit_table`, summed over its cells."""
    unit = np.repeat(np.arange(len(table)), table[:, CELLS] * table[:, CATEGORIES])
    category = (np.arange(len(unit)) - table[unit, PLACE]) % table[unit, CATEGORIES]
    totals = np.bincount(unit * categories + category, counts[: len(unit)], len(table) * categories)
    return np.asarray(totals, float).reshape(-1, categories)


@kernel
def synthetic_counts(
    table: Ints, places: int, totals: Floats, levels: Floats, spreads: Floats, exponents: Floats, noise: Floats
) -> Floats:
    """(places,) counts of one person in each cell, for the units of a `tree.unit_table`.

    The logit of passing a step, once it is reached, is that of the whole sample plus
    spread * (level^exponent - 1/2) + noise. A cell's level, from 0 to 1, is its share of the step's attributes.
    """
    counts = np.zeros(places)
    cell, row = np.zeros((CELL_ROWS, totals.shape[1])), 0
    for unit in range(len(table)):
        place, steps = table[unit, PLACE], table[unit, CATEGORIES] - 1
        for _ in range(table[unit, CELLS]):
            passed = 0.0
            for t in range(steps - 1, -1, -1):
                passed += totals[unit, t + 1]
                rise = spreads[unit] * (levels[row + t] ** exponents[unit] - 0.5) + noise[row + t]
                cell[PREDICTOR, t] = math.log((passed + 1) / (totals[unit, t] + 1)) + rise
            response.evaluate(np.int64(CONTINUATION), np.int64(LOGIT), steps, cell)
            for score in range(steps + 1):
                counts[place + score] = cell[SCORE, score]
            place += steps + 1
            row += steps
    return counts
