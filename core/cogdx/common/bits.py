"""Q-vectors and other sets of attributes as integers, in which attribute k is bit k."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Ints


def mask_of(digits: Iterable[int]) -> int:
    return sum(1 << k for k, digit in enumerate(digits) if digit)


@lru_cache(maxsize=4096)
def members(mask: int) -> tuple[int, ...]:
    """The attributes in a mask, in order."""
    found = []
    while mask:
        found.append(mask.bit_length() - 1)
        mask ^= 1 << found[-1]
    return tuple(reversed(found))


def digits(profiles: Ints, attributes: int) -> Ints:
    """(...) profiles to (..., attributes) zeros and ones."""
    return profiles[..., None] >> np.arange(attributes) & 1


def reduce(profiles: Ints, attributes: Sequence[int]) -> Ints:
    """Each profile's reduced profile on the given attributes."""
    reduced = np.zeros_like(profiles)
    for position, k in enumerate(attributes):
        reduced |= (profiles >> k & 1) << position
    return reduced


def labels(attributes: int) -> tuple[str, ...]:
    """Every profile of two-level attributes as written, by its integer: "00", "10", "01", "11"."""
    return radix.labels((2,) * attributes)
