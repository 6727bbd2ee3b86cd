"""The prior of `map` on free profile weights: pseudo-counts that shrink them towards a structure.

With many attributes most profiles are held by nobody or by one person, and free weights then only echo each person's
own answers back to them. One trait has no such fault, but it is wrong where attributes form chains or clusters. So the
prior is built in three stages, and the data say how far each departs from the one before:

1. `one_trait`: the attributes hang together equally.
2. `add_pairs`: each pair of attributes departs from that.
3. `choose_strength`: each profile departs from that, by less the more pseudo-counts there are.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import binom

from cogdx.common import radix
from cogdx.common.types import Floats
from cogdx.engine.inference import ExactInference
from cogdx.engine.population_step import start_coordinates
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.objective import Objective
from cogdx.model.structures import LogLinear, Tilt

TRAIT_PERSONS = 6.0
"""The pseudo-counts of the one-trait model itself, for each step up an attribute's levels. They keep a small class's
mastery rates away from 0 and 1, and its middle levels from emptying."""
PAIR_ROUNDS = 2
"""How often the variance of the pairs' departures is updated, from a first value of 1."""
MIN_PAIR_ITERATIONS, MAX_PAIR_ITERATIONS = 4, 12
PAIR_BUDGET = 1e8
"""The most work for the pairs' M-steps in one round. It binds from 15 attributes, or from fewer with many groups."""
MAX_PER_CLASS = 10
"""More pseudo-counts for each class predict no better, and the tests of fit would mistake their pull for misfit."""
MAX_OWN_SHARE = 0.05
"""The most that a person's own expected count may supply, on average, of the probability of their own answers."""


def trait_persons(levels: tuple[int, ...]) -> float:
    return TRAIT_PERSONS * (sum(levels) / len(levels) - 1)


def one_trait(objective: Objective, around: Floats | None = None) -> Objective:
    """The objective with a `Tilt` of these (groups, allowed profiles) weights in place of its own structure.

    Its pseudo-counts, and the default weights, are those of attributes whose levels are binomial with one common
    chance that is uniform. Each sum of the levels is then equally common, and so is each level of an attribute.
    """
    design = objective.design
    digits = radix.digits(design.levels)[design.allowed]
    ways = np.ones(len(digits))
    for count, level in zip(design.levels, digits.T, strict=True):
        ways *= binom(count - 1, np.arange(count))[level]
    total = digits.sum(axis=1)
    base = np.tile(ways / np.bincount(total, ways)[total], (objective.patterns.group_count, 1))
    tilted = objective.around(base if around is None else around, Tilt(design.prerequisites, design.levels))
    tilted.shrink_weights(base, trait_persons(design.levels))
    return tilted


def shrink_structure(objective: Objective) -> None:
    """Give a parametric structure the pseudo-counts of `one_trait`, without which a small class's levels empty."""
    trait, population = one_trait(objective).prior, objective.population
    objective.shrink_weights(trait.profile_shares, trait.persons)
    # The engine multiplies the normal prior's precision by the pseudo-counts.
    structure = population.structure._replace(precision=population.structure.precision / trait.persons)
    objective.population = population._replace(structure=structure)


def tilt_near(trait: Objective, free: Objective, point: Floats) -> Floats:
    """The point of a `one_trait` objective that is nearest to a point of the objective with free weights."""
    weights = free.weights_at(point) + trait.prior.profile_shares / free.patterns.persons
    zeros = np.zeros(trait.population.size)
    tilts = [start_coordinates(trait.population, group, zeros, own) for group, own in enumerate(weights)]
    return trait.with_items_of(point, np.array(tilts))


class _CentredPairs(LogLinear):
    """With features that are centred, an interaction hardly moves the mastery rates."""

    def features(self) -> Floats:
        return self._products(0.5)


def add_pairs(trait: Objective, point: Floats, report: Callable[[EmRun], None]) -> tuple[Objective, Floats]:
    """From the fit of one trait at `point`, fit a log-linear departure from it. Returns that objective and its point.

    The departures have a normal prior, whose variance is learned by MacKay's fixed point: their sum of squares, over
    the number of them that the data determine. It is near 0 where one trait is enough.
    """
    weights = trait.weights_at(point)
    pairs = trait.around(weights, _CentredPairs(trait.design.prerequisites, trait.design.levels))
    pairs.shrink_weights(weights, 1.0)
    point, variance, population = pairs.with_items_of(point), 1.0, pairs.population
    iterations = int(np.clip(PAIR_BUDGET / pairs.structure_cost, MIN_PAIR_ITERATIONS, MAX_PAIR_ITERATIONS))
    for updates in range(PAIR_ROUNDS + 1):
        if updates:
            factors = np.tril(population.factors.reshape(-1, population.size, population.size))
            departures = point[population.first :]
            determined = len(departures) - (np.linalg.inv(factors) ** 2).sum() / variance
            variance = max(float(departures @ departures / determined), 1e-4)
        pairs.population = population._replace(structure=population.structure._replace(precision=1 / variance))
        point = EmRun(pairs, point, plain_steps=1).advance(0.5, iterations, report, patience=1).point
    return pairs, point


def choose_strength(objective: Objective) -> float:
    """The number of pseudo-counts. The objective's buffers must hold the fit that they will shrink towards.

    It is the number with which the other persons' counts best predict each person's answers (leave-one-out likelihood).
    But the persons of the fit are classified by weights that include themselves, so it is raised until that matters
    little. That limit binds only while there are few persons for each profile.
    """
    (probabilities, weights, sums), inference = objective.buffers, objective.inference
    assert isinstance(inference, ExactInference)
    inference.expect(probabilities, weights, sums)
    counts = sums[len(probabilities) : -1].reshape(weights.shape) * weights
    by_counts, by_own = inference.leave_one_out(probabilities, weights, counts).swapaxes(0, 1)

    # A pattern stands for all who gave it, and one of them is left out.
    persons, classes = inference.blocks.weights, weights.shape[1]
    left_out = np.minimum(persons, 1)
    others = (by_counts - left_out * by_own).clip(0)
    sizes = counts.sum(axis=1)[inference.blocks.groups, None] - left_out
    grid = 2 ** np.arange(0, np.log2(64 * classes), 0.5)
    logliks = np.array([np.vdot(persons, np.log((others + each) / (sizes + each))) for each in grid])
    own_shares = np.array([np.vdot(persons, left_out * by_own / (by_counts + each)) for each in grid]) / persons.sum()

    # The likelihood is often flat over most of the grid, where its maximum would jump about, so its mean is taken.
    by_prediction = float(np.exp(np.average(np.log(grid), weights=np.exp(logliks - logliks.max()))))
    least = float(grid[min(int((own_shares > MAX_OWN_SHARE).sum()), len(grid) - 1)])
    return max(min(by_prediction, MAX_PER_CLASS * classes), least)
