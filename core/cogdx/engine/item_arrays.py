"""The item models and the prior as flat arrays, which `estimation.layout` writes and the M-step reads.

A point holds, in order: an angle for each cell whose M-step has a closed form, the coefficients of each block, the
anchors' coefficients, and each group's coordinates of the profile weights. A block is a set of coefficients that the
M-step must estimate together. A cell's probability of passing is the squared sine of its angle, so a probability of 0
or 1 is an ordinary maximum, where a logit would have to run off to infinity.

The conditional tables of a population, such as the chance of mastery given an ability, are units like any item's.
"""

from typing import NamedTuple

from cogdx.common.types import Floats, Ints

LINK, SCALE, STEPS, CELLS, FIRST_ROW, FIRST_CONSTRAINT, END_CONSTRAINT, REACH, COLUMN, PLACE = range(10)
"""The columns of `Items.units`. A change of 1 in one coefficient moves no logit of the unit by more than REACH."""


class Items(NamedTuple):
    """Every unit's design matrix and constraints, as rows of one sparse matrix."""

    angles: int
    """The number of angles. Angle i gives places 2i and 2i + 1 of the probability table."""
    units: Ints
    """One row for each unit with no closed form: its cells' rows, step by step, start at FIRST_ROW."""
    blocks: Ints
    """(blocks, 5) the range of its coordinates, the range of its units, and its offset in `ItemScratch.factors`."""
    columns: Ints
    """From a unit's COLUMN on, the coordinate of each of its item's terms."""
    row_start: Ints
    """With the next two, the matrix in compressed sparse row form. A row is a predictor or a constraint."""
    row_terms: Ints
    row_values: Floats
    bounds: Floats
    """(rows, 2) a constraint's least value, and the share of its slack that one step may use."""


class Prior(NamedTuple):
    """Normal priors on coefficients, and pseudo-counts that are added to the expected counts."""

    means: Floats
    """(the items' coordinates,) of normal priors."""
    precisions: Floats
    """Each block's precision matrix, laid out as `ItemScratch.factors` is. It is 0 where there is no normal prior."""
    counts: Floats
    """(places,) the items' pseudo-counts."""
    persons: float
    """The total of each group's pseudo-counts on the profiles."""
    profile_shares: Floats
    """(groups, allowed profiles) how that total is divided. Each row is positive and sums to 1."""
    class_shares: Floats
    """(groups, classes) the same, summed within each class."""


class ItemScratch(NamedTuple):
    """The M-step's working memory."""

    factors: Floats
    """Each block's Cholesky factor of its complete-data information."""
    gradients: Floats
    """At each block's coordinates, the objective's gradient before any constraint is applied."""
    cell: Floats
    """For `response`."""
    basis: Floats
    """With `triangle`, the QR factors of the active constraints."""
    triangle: Floats
    vectors: Floats
