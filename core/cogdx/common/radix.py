"""Profiles as integers in mixed radix: digit k is the level of attribute k, and attribute 0 runs fastest.

`levels` holds each attribute's number of levels. Where all have two, a profile is the bit mask of `cogdx.common.bits`.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, product
from operator import mul

import numpy as np

from cogdx.common.types import Bools, Floats, Ints


def strides(levels: Sequence[int]) -> Ints:
    """(attributes,) what one level of each adds to a profile's number. Raises OverflowError past 64 bits."""
    return np.array([*accumulate(levels[:-1], mul, initial=1)], np.int64)


@lru_cache(maxsize=64)
def digits(levels: tuple[int, ...]) -> Ints:
    """(profiles, attributes) the level of each attribute in every profile, as read-only int8."""
    table = np.ascontiguousarray(np.indices(levels[::-1], np.int8).reshape(len(levels), -1)[::-1].T)
    table.flags.writeable = False
    return table


def number(digits: Ints, levels: Sequence[int]) -> Ints:
    """(..., attributes) digits to (...) profiles."""
    return digits @ strides(levels)


def reduce(profiles: Ints, attributes: Sequence[int], levels: tuple[int, ...]) -> Ints:
    """Each profile's reduced profile on the given attributes."""
    return number(digits(levels)[profiles[..., None], list(attributes)], [levels[k] for k in attributes])


def fractions(levels: tuple[int, ...]) -> Floats:
    """(profiles, attributes) each level as a fraction of the attribute's top level."""
    return digits(levels) / (np.array(levels) - 1)


def at_top(levels: tuple[int, ...]) -> Bools:
    """(profiles, attributes) whether each attribute is at its top level, and so is mastered."""
    return np.equal(digits(levels), np.array(levels) - 1)


@lru_cache(maxsize=64)
def steps(levels: tuple[int, ...]) -> tuple[Ints, Ints]:
    """Every step up an attribute's levels, attribute by attribute: its attribute, and the level that it reaches."""
    attribute, below = np.nonzero(np.arange(max(levels) - 1) < np.array(levels)[:, None] - 1)
    # Kernels are compiled for each layout of an array, and that of `nonzero`'s views depends on their length.
    return np.ascontiguousarray(attribute), below + 1


def top_steps(levels: Sequence[int]) -> Ints:
    """(attributes,) the position among `steps` of the step up to each one's top level."""
    return np.cumsum(np.array(levels) - 1) - 1


def reached(levels: tuple[int, ...]) -> Bools:
    """(profiles, steps) whether each profile is at or above each of `steps`."""
    attribute, level = steps(levels)
    return np.greater_equal(digits(levels)[:, attribute], level, order="C")


@lru_cache(maxsize=64)
def labels(levels: tuple[int, ...]) -> tuple[str, ...]:
    """Every profile as written, by its number: "00", "10", "20", "01" and so on."""
    return tuple("".join(reversed(each)) for each in product(*("0123456789"[:count] for count in reversed(levels))))
