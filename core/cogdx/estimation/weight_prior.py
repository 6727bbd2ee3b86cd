"""The prior of `map` on free profile weights: pseudo-counts that shrink them towards a fit of one trait.

With many attributes most profiles are held by nobody or by one person, and free weights then only echo each person's
own answers back to them. One trait has no such fault, but it is wrong where attributes form chains or clusters. So the
data choose how many pseudo-counts there are.
"""

import numpy as np

from cogdx.common.types import Floats
from cogdx.estimation.objective import Objective

TRAIT_PERSONS = 8.0
"""The pseudo-counts of the one-trait model itself, spread by `base_weights`."""
MAX_OWN_SHARE = 0.05
"""The most that a person's own expected count may supply, on average, of the probability of their own answers."""


def base_weights(objective: Objective) -> Floats:
    """(groups, allowed profiles) under which each number of mastered attributes is equally common."""
    mastered = np.bitwise_count(np.flatnonzero(objective.design.allowed))
    return np.tile(1 / np.bincount(mastered)[mastered], (objective.patterns.group_count, 1))


def choose_strength(objective: Objective) -> float:
    """The number of pseudo-counts. The objective's buffers must hold the one-trait fit that they will shrink towards.

    It is the number with which the other persons' counts best predict each person's answers (leave-one-out likelihood).
    But the persons of the fit are classified by weights that include themselves, so it is raised until that matters
    little. The limit binds only while there are few persons for each profile.
    """
    probabilities, weights, sums = objective.buffers
    objective.inference.expect(probabilities, weights, sums)
    counts = sums[len(probabilities) : -1].reshape(weights.shape) * weights
    by_counts, by_own = objective.inference.leave_one_out(probabilities, weights, counts).swapaxes(0, 1)

    # A pattern stands for all who gave it, and one of them is left out.
    persons = objective.blocks.weights
    left_out = np.minimum(persons, 1)
    others = (by_counts - left_out * by_own).clip(0)
    sizes = counts.sum(axis=1)[objective.blocks.groups, None] - left_out
    grid = 2 ** np.arange(0, np.log2(64 * max(objective.patterns.persons, weights.shape[1])), 0.5)
    logliks = np.array([np.vdot(persons, np.log((others + each) / (sizes + each))) for each in grid])
    own_shares = np.array([np.vdot(persons, left_out * by_own / (by_counts + each)) for each in grid]) / persons.sum()

    # The likelihood is often flat over most of the grid, where its maximum would jump about, so its mean is taken.
    by_prediction = np.exp(np.average(np.log(grid), weights=np.exp(logliks - logliks.max())))
    return float(max(by_prediction, grid[min(np.count_nonzero(own_shares > MAX_OWN_SHARE), len(grid) - 1)]))
