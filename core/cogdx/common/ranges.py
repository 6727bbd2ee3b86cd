"""Many ranges of integers at once."""

import numpy as np

from cogdx.common.types import Ints


def ranges(firsts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """For all members of the ranges that have these firsts and sizes, in turn: the range's position, and the member."""
    owner = np.arange(len(sizes)).repeat(sizes)
    return owner, np.arange(len(owner)) + (firsts - (sizes.cumsum() - sizes))[owner]
