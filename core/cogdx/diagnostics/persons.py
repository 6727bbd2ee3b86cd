"""Persons' posteriors and answers, laid out for kernels that take a slot of lanes at a time."""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import lanes
from cogdx.model.data import MISSING


class Persons(NamedTuple):
    """The last slot is filled up with persons who have no answers and no weight."""

    posterior: Floats
    """Slot by slot, and within each by class."""
    classes: int
    scores: Ints
    """(items, persons)"""
    weights: Floats


def in_lanes(posterior: Floats, scores: Ints, weights: Floats) -> Persons:
    """From (persons, classes) posteriors and (persons, items) scores."""
    count, classes = posterior.shape
    (full, rest), slots = divmod(count, lanes.WIDTH), -(-count // lanes.WIDTH)
    found = Persons(
        lanes.empty(slots * classes),
        classes,
        np.full((scores.shape[1], slots * lanes.WIDTH), MISSING, np.int8),
        np.zeros(slots * lanes.WIDTH),
    )
    by_slot = found.posterior.reshape(slots, classes, lanes.WIDTH).mT
    by_slot[:full], by_slot[full:] = posterior[: count - rest].reshape(full, lanes.WIDTH, classes), 0
    by_slot[full:, :rest] = posterior[count - rest :]
    found.weights[:count], found.scores[:, :count] = weights, scores.T
    return found
