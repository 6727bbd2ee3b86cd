"""Which attributes each item needs, and how a person's levels of them number the item's reduced profile."""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Ints
from cogdx.engine.jit import inner


class ItemAttributes(NamedTuple):
    """A sparse matrix of items by attributes, in compressed row form."""

    starts: Ints
    """(items + 1,) into the other two."""
    attributes: Ints
    strides: Ints
    """What one level of the attribute adds to the number of the item's reduced profile."""


@inner
def reduced_profile(needs: ItemAttributes, item: int | np.integer, digits: Ints, person: int) -> int:
    """The item's reduced profile for one row of the (persons, attributes) levels."""
    reduced = 0
    for entry in range(np.uint64(needs.starts[np.uint64(item)]), np.uint64(needs.starts[np.uint64(item + 1)])):
        reduced += needs.strides[entry] * digits[np.uint64(person), np.uint64(needs.attributes[entry])]
    return reduced
