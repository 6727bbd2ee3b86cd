"""Where each person's occasions lie among the lanes, as `path_kernels.Paths` has them."""

import numpy as np

from cogdx.common.ranges import ranges
from cogdx.common.types import Floats, Ints
from cogdx.engine.lanes import WIDTH


def arrange(
    persons: Ints, occasions: Ints, lengths: Ints, weights: Floats, groups: Ints
) -> tuple[Ints, Floats, Ints, Ints]:
    """The blocks' rows, weights and groups, and the runs' starts. Two arguments are by row, and three by person.

    Persons of like lengths share a run, so that the cost follows the occasions that each of them has.
    """
    members = np.flatnonzero(weights)
    members = members[np.lexsort((-lengths[members], groups[members]))]
    place = np.arange(len(members)) - groups[members].searchsorted(groups[members])
    leaders = members[place % WIDTH == 0]
    starts = np.append(0, lengths[leaders].cumsum())
    first_cell = np.zeros(len(lengths), np.int64)
    first_cell[members] = starts[(place % WIDTH == 0).cumsum() - 1] * WIDTH + place % WIDTH

    rows, cell_weights = np.full(starts[-1] * WIDTH, -1), np.zeros(starts[-1] * WIDTH)
    kept = np.flatnonzero(weights[persons])
    rows[first_cell[persons[kept]] + occasions[kept].astype(np.int64) * WIDTH] = kept
    member, passed = ranges(np.zeros_like(members), lengths[members])
    cell_weights[first_cell[members[member]] + passed * WIDTH] = weights[members[member]]
    block_groups = np.repeat(groups[leaders], lengths[leaders]).astype(np.int32)
    return rows.reshape(-1, WIDTH), cell_weights.reshape(-1, WIDTH), block_groups, starts
