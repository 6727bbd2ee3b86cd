"""Samples with a known Q-matrix, and samples with none, for judging `cogdx.discover`. They use none of its code."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit


class Case(NamedTuple):
    scores: np.ndarray
    q_matrix: np.ndarray


def q_matrix_of(rng: np.random.Generator, attributes: int, items: int) -> np.ndarray:
    """Two items for each attribute alone, and the rest with two and three attributes in turn, in a random order."""
    sizes = [min(2 + j % 2, attributes) for j in range(items - 2 * attributes)]
    others = [rng.permutation(attributes) < size for size in sizes]
    return rng.permutation(np.vstack([np.eye(attributes), np.eye(attributes), *others]).astype(int))


def with_attributes(
    seed: int, persons: int = 1000, attributes: int = 5, items: int = 30, mixed: bool = False, correlation: float = 0
) -> Case:
    """DINA with guess and slip of 0.2. With `mixed` each item is DINA, DINO, A-CDM or R-RUM, and they are U(.1, .3).

    Attributes are normal traits cut at 0, or if they correlate at U(-.5, .5).
    """
    rng = np.random.default_rng(seed)
    q_matrix = q_matrix_of(rng, attributes, items)
    common, own = rng.normal(size=(persons, 1)), rng.normal(size=(persons, attributes))
    cuts = rng.uniform(-0.5, 0.5, attributes) * bool(correlation)
    profiles = np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own > cuts
    chances = np.empty((persons, items))
    for j, vector in enumerate(q_matrix):
        held, (guess, slip) = profiles[:, vector > 0], rng.uniform(0.1, 0.3, 2) if mixed else (0.2, 0.2)
        share, ratio = held @ rng.dirichlet(np.full(held.shape[1], 8.0)), (1 - slip) / guess
        shares = held.all(axis=1), held.any(axis=1), share, (ratio**share - 1) / (ratio - 1)
        chances[:, j] = guess + (1 - slip - guess) * shares[rng.integers(4) if mixed else 0]
    return Case((rng.random(chances.shape) < chances).astype(int), q_matrix)


def one_ability(seed: int, persons: int = 1000, items: int = 30, guess: float = 0) -> np.ndarray:
    """A two-parameter logistic model, or with `guess` a three-parameter one."""
    rng = np.random.default_rng(seed)
    logits = rng.uniform(0.8, 2.2, items) * (rng.normal(size=(persons, 1)) - rng.normal(size=items))
    return (rng.random((persons, items)) < guess + (1 - guess) * expit(logits)).astype(int)


def noise(seed: int, persons: int = 1000, items: int = 30) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return (rng.random((persons, items)) < rng.uniform(0.3, 0.8, items)).astype(int)


def entries_of(result) -> np.ndarray:
    """(items, attributes) from a `DiscoveryResult`."""
    return np.array([steps[0] for steps in result.q_matrix.items.values()])


def matching(entries: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The order of the found attributes that agrees best with the true ones."""
    return linear_sum_assignment((truth - 0.5).T @ (entries - 0.5), maximize=True)[1]


def right_cells(result, truth: np.ndarray) -> np.ndarray:
    entries = entries_of(result)
    return entries[:, matching(entries, truth)] == truth


def claims(result, truth: np.ndarray) -> np.ndarray:
    """The probability that the result gives to each of its entries, in the order of `right_cells`."""
    entries, probabilities = entries_of(result), np.array([each.probabilities for each in result.q_vectors])
    return np.where(entries, probabilities, 1 - probabilities)[:, matching(entries, truth)]
