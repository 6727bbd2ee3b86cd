"""The item models as flat arrays, which `layout` writes and the M-step reads.

A point holds, in order: an angle for each cell that has a closed form, the coefficients of each block, the anchors'
coefficients, and the profile distribution's parameters. A cell's pass probability is the squared sine of its angle,
so that a maximum at 0 or 1 is an ordinary maximum, and not one at infinity.
"""

from typing import NamedTuple

from cogdx.common.types import Floats, Ints

LINK, SCALE, STEPS, CELLS, FIRST_ROW, FIRST_LIMIT, END_LIMIT, COLUMN, PLACE = range(9)
"""The columns of `Items.units`."""


class Items(NamedTuple):
    angles: int
    """Angle i has places 2i and 2i + 1 of the probabilities."""
    units: Ints
    """One row for each unit with no closed form: its cells' rows, step by step, start at FIRST_ROW."""
    blocks: Ints
    """(blocks, 5) first and end coordinate, first and end unit, and the offset of its factor."""
    columns: Ints
    """From a unit's COLUMN on, the coordinate of each of its item's terms."""
    row_start: Ints
    """Rows are signed sums of terms: predictors, and the left sides of constraints."""
    row_terms: Ints
    row_signs: Floats
    bounds: Floats
    """(rows, 2) a constraint's least value, and the share of its slack that one step may use."""


class Prior(NamedTuple):
    means: Floats
    """(coordinates,) of normal priors."""
    precisions: Floats
    """(coordinates,) 0 where there is none."""
    counts: Floats
    """(places,) pseudo-persons."""
    persons: float
    """Pseudo-persons spread over each group's profiles."""


class ItemRoom(NamedTuple):
    """The M-step's scratch."""

    factors: Floats
    """Each block's Cholesky factor of its complete-data information."""
    cell: Floats
    basis: Floats
    triangle: Floats
    vectors: Floats
