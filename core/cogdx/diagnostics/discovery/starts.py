"""First guesses of a Q-matrix, from a factor analysis of the items' correlations."""

import numpy as np
import scipy

from cogdx.common import bits
from cogdx.common.types import Floats, Ints
from cogdx.diagnostics.discovery.problem import Problem
from cogdx.diagnostics.score_moments import score_moments
from cogdx.statistics.observed import Observed

SALIENT = 0.5
"""An item is first taken to need the factors on which it has at least this share of its highest loading."""
MOST_GUESSED = 3
DAMPING = 0.2
PERTURBED_SHARE = 0.3
PRIOR_PERSONS = 20
"""A pair's correlation is shrunk to what the factors imply, as if this many more persons had shown that."""


class Factors:
    """The items' correlations, from which any number of factors can be drawn."""

    def __init__(self, observed: Observed) -> None:
        _, _, pairs, covariances = score_moments(observed)
        deviations = np.sqrt(covariances.diagonal() + 1e-9)
        self.correlations = covariances / np.outer(deviations, deviations)
        self.trust = pairs / (pairs + PRIOR_PERSONS) * (1 - np.eye(len(pairs)))

    def loadings(self, factors: int) -> Floats:
        """(items, factors) by principal axes, the strongest last. They also fill in pairs that nobody answered."""
        implied = np.eye(len(self.trust)) * 0.3
        for _ in range(6):
            values, axes = np.linalg.eigh(implied + self.trust * (self.correlations - implied))
            loadings = axes[:, -factors:] * np.sqrt(values[-factors:].clip(1e-6))
            implied = loadings @ loadings.T
        return loadings


def promax(loadings: Floats) -> Floats:
    """Kaiser's varimax rotation, then Hendrickson and White's oblique one, which lets the factors correlate."""
    rotated = loadings
    for _ in range(30):
        left, _, right = np.linalg.svd(loadings.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0)))
        rotated = loadings @ left @ right
    rotated = rotated * np.where(rotated.sum(axis=0) < 0, -1, 1)
    transform = np.linalg.lstsq(rotated, rotated**3)[0]
    return rotated @ transform * np.sqrt(np.linalg.pinv(transform.T @ transform).diagonal())


def anchored(loadings: Floats, rng: np.random.Generator) -> Floats:
    """The loadings on factors that each pass through one item.

    Once scaled to the same loading on the first axis, an item with several attributes lies between those with one. So
    the anchors are the most extreme items, each taken after projecting out those before (successive projection), with
    some noise so that starts differ. The scaling is damped, or items that measure nothing would be the most extreme.
    """
    first_axis = np.abs(loadings[:, -1:])
    residuals, anchors = loadings / (first_axis + DAMPING * np.median(first_axis) + 1e-12), []
    for _ in range(loadings.shape[1]):
        lengths = np.linalg.norm(residuals, axis=1) + 1e-12
        anchors.append(anchor := int((lengths * rng.lognormal(0, 0.15, len(lengths))).argmax()))
        direction = residuals[anchor] / lengths[anchor]
        residuals = residuals - np.outer(residuals @ direction, direction)
    return loadings @ np.linalg.pinv(loadings[anchors])


def masks_of(problem: Problem, loadings: Floats) -> Ints:
    """(rows,) q-vectors from the items' rotated loadings, which agree with the known cells."""
    attributes, own = loadings.shape[1], loadings[problem.item_of]
    own = own / (np.abs(own).max(axis=1, keepdims=True) + 1e-12)
    known = problem.known(attributes)
    own = own[:, scipy.optimize.linear_sum_assignment(known.T @ own, maximize=True)[1]] + 3 * known
    ranks = (-own).argsort(axis=1).argsort(axis=1)
    needed = (ranks == 0) | (known > 0) | ((own >= SALIENT) & (ranks < MOST_GUESSED))
    return needed @ (1 << np.arange(attributes))


def perturbed(problem: Problem, masks: Ints, attributes: int, rng: np.random.Generator) -> Ints:
    """The q-vectors, with some cut down to their known cells or to one attribute at random."""
    picks = (rng.random((len(masks), attributes)) + problem.known(attributes)).argmax(axis=1)
    return np.where(rng.random(len(masks)) < PERTURBED_SHARE, problem.ones | 1 << picks, masks)


def without(problem: Problem, masks: Ints, attributes: int, dropped: int) -> Ints:
    """The q-vectors less an attribute that has no known cells. A row that is left empty gets one that it may need."""
    kept = bits.reduce(masks, [k for k in range(attributes) if k != dropped])
    return np.where(kept > 0, kept, 1 << problem.known(attributes - 1).argmax(axis=1))
