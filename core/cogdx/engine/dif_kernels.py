"""The loop over persons of the score test for differential item functioning."""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import lanes
from cogdx.engine.jit import kernel
from cogdx.engine.lanes import WIDTH, load, splat, store, total, where_code
from cogdx.engine.person_lanes import PersonLanes


class StudiedItem(NamedTuple):
    """An item under test. A cell is a set of latent classes that have the same probabilities on it."""

    cells: Ints
    """(classes,) the cell of each class."""
    in_posterior: Floats
    """(cells, scores) the probabilities with which the item entered the posteriors."""
    probabilities: Floats
    """(cells, scores) the probabilities under the null hypothesis."""
    slopes: Floats
    """(cells, scores, coordinates) the derivatives of their logs."""
    powers: Ints
    """(coordinates,) the power of the person's ability by which each coordinate's slopes are multiplied."""


def score_vectors(persons: PersonLanes, abilities: Floats, items: list[StudiedItem], moments: list[Floats]) -> Floats:
    """The (all items' coordinates, padded persons) gradient of each answer's log-likelihood, given the other answers.

    `abilities` is (persons, items).

    Each item's (3, coordinates, coordinates) `moments` grow by the expected outer product of its gradients times the
    persons' weights, by the same times the squared weights, and in the first row of the third by the expected fourth
    powers of the weighted gradients.
    """
    edges = np.cumsum([0, *(item.slopes.shape[2] for item in items)]).tolist()
    vectors = np.empty((edges[-1], len(persons.weights)))
    padded = np.zeros((len(items), len(persons.weights)))
    padded[:, : len(abilities)] = abilities.T
    scratch = lanes.empty(max(len(item.slopes) + item.slopes.shape[2] for item in items))
    for j, item in enumerate(items):
        _score_item(persons, j, padded[j], *item, scratch, vectors[edges[j] : edges[j + 1]], moments[j])
    return vectors


@kernel
def _score_item(
    persons: PersonLanes,
    item: int,
    abilities: Floats,
    cells: Ints,
    in_posterior: Floats,
    probabilities: Floats,
    slopes: Floats,
    powers: Ints,
    scratch: Floats,
    vectors: Floats,
    moments: Floats,
) -> None:
    """`scratch` has a slot for each cell, and then one for each coordinate."""
    (count, categories, size), scores, zero = slopes.shape, persons.scores[item], splat(0.0)
    for slot in range(len(persons.weights) // WIDTH):
        for u in range(count):
            store(scratch, u, zero)
        for c in range(persons.classes):
            store(scratch, cells[c], load(scratch, cells[c]) + load(persons.posterior, slot * persons.classes + c))
        # Dividing by the answer's likelihood leaves the posterior given the other answers, up to `normalizer`.
        normalizer, weights = splat(1e-300), load(persons.weights, slot)
        for u in range(count):
            factor = zero
            for x in range(categories):
                factor = where_code(scores, slot, np.uint8(x), splat(1 / (in_posterior[u, x] + 1e-300)), factor)
            store(scratch, u, load(scratch, u) * factor)
            normalizer = normalizer + load(scratch, u)
        for t in range(size):
            store(vectors[t], slot, zero)
        shares = weights / normalizer
        for x in range(categories):
            likelihood = splat(1e-300)
            for u in range(count):
                likelihood = likelihood + load(scratch, u) * probabilities[u, x]
            expected, inverse = shares * likelihood, 1.0 / likelihood
            for t in range(size):
                gradient = zero
                for u in range(count):
                    gradient = gradient + load(scratch, u) * (probabilities[u, x] * slopes[u, x, t])
                gradient = gradient * inverse
                for _ in range(powers[t]):
                    gradient = gradient * load(abilities, slot)
                store(scratch, count + t, gradient)
                store(vectors[t], slot, where_code(scores, slot, np.uint8(x), gradient, load(vectors[t], slot)))
                first, weighted = expected * gradient, weights * gradient
                second = first * weights
                moments[2, 0, t] += total(second * gradient * weighted * weighted)
                for s in range(t + 1):
                    moments[0, t, s] += total(first * load(scratch, count + s))
                    moments[1, t, s] += total(second * load(scratch, count + s))
    for t in range(size):
        for s in range(t):
            moments[0, s, t], moments[1, s, t] = moments[0, t, s], moments[1, t, s]
