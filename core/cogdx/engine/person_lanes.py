"""Persons' posteriors, scores and weights, transposed for kernels that take one slot of `WIDTH` persons at a time."""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import lanes


class PersonLanes(NamedTuple):
    """The last slot is padded with persons who have no answers and no weight."""

    posterior: Floats
    """Slot `s * classes + c` holds the posterior of class c for the persons of slot s."""
    classes: int
    scores: Ints
    """(items, padded persons) with -1 for no answer."""
    weights: Floats
    """(padded persons,)"""


def to_lanes(posterior: Floats, scores: Ints, weights: Floats) -> PersonLanes:
    """Transpose (persons, classes) posteriors and (persons, items) scores into lanes."""
    count, classes = posterior.shape
    (full, rest), slots = divmod(count, lanes.WIDTH), -(-count // lanes.WIDTH)
    persons = PersonLanes(
        lanes.empty(slots * classes),
        classes,
        np.full((scores.shape[1], slots * lanes.WIDTH), -1, np.int8),
        np.zeros(slots * lanes.WIDTH),
    )
    by_slot = persons.posterior.reshape(slots, classes, lanes.WIDTH).mT
    by_slot[:full], by_slot[full:] = posterior[: count - rest].reshape(full, lanes.WIDTH, classes), 0
    by_slot[full:, :rest] = posterior[count - rest :]
    persons.weights[:count], persons.scores[:, :count] = weights, scores.T
    return persons
