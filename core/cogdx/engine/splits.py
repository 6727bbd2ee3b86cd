"""A choice among several outcomes as a tree of choices between two, which the M-step fits as right/wrong units.

A *split* is three indices into a flat table of probabilities: it chooses between the entries from the first up to the
second, and those from the second up to the third. An entry's probability is the product of the choices that lead to it.
"""

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.jit import kernel


def bisect(firsts: Ints, ends: Ints) -> Ints:
    """(splits, 3) that halve each of these ranges again and again, down to single entries."""
    splits = []
    while (wide := ends - firsts > 1).any():
        firsts, ends = firsts[wide], ends[wide]
        middles = (firsts + ends) // 2
        splits.append(np.column_stack([firsts, middles, ends]))
        firsts, ends = np.append(firsts, middles), np.append(middles, ends)
    return np.vstack(splits)


@kernel
def multiply(splits: Ints, chances: Floats, size: int) -> Floats:
    """(rows, size) tables, from the (rows, splits, 2) probabilities of each split's two sides."""
    tables = np.ones((len(chances), size))
    for row in range(len(chances)):
        for split in range(len(splits)):
            for side in range(2):
                for entry in range(splits[split, side], splits[split, side + 1]):
                    tables[row, entry] *= chances[row, split, side]
    return tables


@kernel
def gather(splits: Ints, tables: Floats) -> Floats:
    """(rows, splits, 2) the sum of the (rows, entries) probabilities or counts on each side of each split."""
    sums = np.zeros((len(tables), len(splits), 2))
    for row in range(len(tables)):
        for split in range(len(splits)):
            for side in range(2):
                for entry in range(splits[split, side], splits[split, side + 1]):
                    sums[row, split, side] += tables[row, entry]
    return sums
