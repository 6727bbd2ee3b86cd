"""The M-step of the profile weights, which knows nothing of the items. Each group has its own weights.

Free (saturated) weights are held as the square root of each class's weight, so that a weight of 0 is an ordinary
maximum, and their M-step has a closed form. Any other structure is held as its parameters, and takes a scoring step.
"""

import math
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import algebra
from cogdx.engine.item_arrays import Prior
from cogdx.engine.item_step import MAX_ANGLE_STEP, MAX_COEFFICIENT_STEP, floored_count
from cogdx.engine.jit import inner, part_of_caller
from cogdx.engine.response import MIN_PROBABILITY
from cogdx.engine.structure_kernels import SATURATED, StructureArrays, fill_weights, fit_structure, scoring_step, weigh


class Population(NamedTuple):
    """Where the profile weights lie in a point, and how they are modelled."""

    first: int
    """Its first coordinate in a point."""
    size: int
    """Coordinates for each group."""
    structure: StructureArrays
    classes: Ints
    """The class of each allowed profile."""
    offsets: Floats
    """(groups, allowed profiles) added to the log weights of a log-linear structure."""
    factors: Floats
    """Scratch: (groups, parameters^2) Cholesky factors of the information."""
    counts: Floats
    """Scratch: (profiles,)."""
    persons: Floats
    """Scratch: (groups,) counts, pseudo-persons included."""


def make_population(structure: StructureArrays, first: int, classes: Ints, offsets: Floats) -> Population:
    groups, parameters = len(offsets), structure.jacobian.shape[1]
    size = int(classes.max()) + 1 if structure.family == SATURATED else parameters
    scratch = np.zeros((groups, parameters**2)), np.zeros(len(structure.weights)), np.zeros(groups)
    return Population(first, size, structure, classes, offsets, *scratch)


def start_coordinates(population: Population, group: int, parameters: Floats, weights: Floats | None) -> Floats:
    """One group's coordinates near its (allowed profiles,) weights, which need not sum to 1.

    A structure is fitted to them from its initial `parameters`. With no weights it stays there, and free weights are
    uniform.
    """
    if population.structure.family == SATURATED:
        totals = np.bincount(population.classes, weights)
        return np.sqrt(totals / len(population.classes) if weights is None else totals)
    parameters = parameters.copy()
    if weights is not None:
        population.structure.offsets[:] = population.offsets[group]
        fit_structure(population.structure, 1e3 * weights / weights.sum(), parameters)
    return parameters


def profile_weights(population: Population, prior: Prior, group: int, coordinates: Floats) -> Floats:
    """One group's (allowed profiles,) weights. The free weight of a class is split as its pseudo-counts are."""
    if population.structure.family == SATURATED:
        weights = (coordinates**2 / prior.class_shares[group])[population.classes] * prior.profile_shares[group]
        return weights / weights.sum()
    population.structure.offsets[:] = population.offsets[group]
    weigh(population.structure, coordinates)
    return population.structure.weights.copy()


@inner
def class_weights(population: Population, prior: Prior, point: Floats, weights: Floats) -> float:
    """Fill the (groups, classes) `weights`, and return their log prior. Roots in `point` are scaled to length 1."""
    log_prior = 0.0
    for group in range(len(weights)):
        own, n = point[population.first + group * population.size :], population.size
        if population.structure.family == SATURATED:
            length = math.sqrt(algebra.dot(own, own, n))
            for c in range(n):
                own[c] /= length
                weights[group, c] = own[c] * own[c] + MIN_PROBABILITY
            for c in range(n if prior.persons else 0):
                log_prior += prior.class_shares[group, c] * math.log(weights[group, c])
            continue
        algebra.copy(population.structure.offsets, population.offsets[group], len(population.classes))
        fill_weights(population.structure, own, np.False_)
        log_prior -= population.structure.precision * algebra.dot(own, own, n) / 2
        for c in range(weights.shape[1]):
            weights[group, c] = 0.0
        for profile in range(len(population.classes)):
            weights[group, population.classes[profile]] += population.structure.weights[profile]
            log_prior += prior.profile_shares[group, profile] * math.log(population.structure.weights[profile])
    return prior.persons * log_prior


@part_of_caller
def maximize_population(
    population: Population,
    prior: Prior,
    point: Floats,
    weights: Floats,
    slopes: Floats,
    target: Floats,
    gradient: Floats,
    curvature: Floats,
) -> None:
    """Take one M-step, with the outputs of `maximize_items`. `slopes` is the log-likelihood's gradient by `weights`."""
    n, classes, structure = population.size, weights.shape[1], population.structure
    for group in range(len(weights)):
        first, slope = population.first + group * n, slopes[group * classes :]
        if structure.family == SATURATED:
            persons = algebra.dot(weights[group], slope, n) + prior.persons + MIN_PROBABILITY
            population.persons[group] = persons
            for c in range(n):
                pseudo = prior.persons * prior.class_shares[group, c]
                count = weights[group, c] * slope[c] + pseudo + MIN_PROBABILITY
                growth = count / (persons * weights[group, c])
                gradient[first + c] = 2 * persons * point[first + c] * (growth - 1)
                # Where a class's count is made of tiny posteriors, the likelihood is far flatter than the complete-data
                # information says. Lowering the curvature there halves the iterations with 12 attributes.
                curvature[first + c] = 4 * persons * min(1.0, 0.03 + abs(1 - growth) + pseudo / count + count / 2)
                target[first + c] = math.copysign(math.sqrt(floored_count(count, growth) / persons), point[first + c])
            continue
        algebra.copy(structure.offsets, population.offsets[group], len(population.classes))
        fill_weights(structure, point[first:], np.True_)
        for profile in range(len(population.classes)):
            count = structure.weights[profile] * slope[population.classes[profile]]
            population.counts[profile] = count + prior.persons * prior.profile_shares[group, profile]
        counts, precision, factor = population.counts, structure.precision * prior.persons, population.factors[group]
        scoring_step(
            structure, counts, precision, point[first:], target[first:], gradient[first:], factor, curvature[first:]
        )


@inner
def precondition_population(population: Population, curvature: Floats, vector: Floats) -> None:
    """Multiply the population's part of a vector by the inverse of the information that the last M-step left."""
    for group in range(len(population.factors)):
        first = population.first + group * population.size
        if population.structure.family == SATURATED:
            for i in range(first, first + population.size):
                vector[i] /= curvature[i]
        else:
            algebra.solve(population.factors[group], vector[first:], population.size)


@inner
def limit_population_step(
    population: Population, prior: Prior, point: Floats, target: Floats, gradient: Floats, step: Floats
) -> None:
    """Keep an accelerated step within the trust region."""
    n = population.size
    for group in range(len(population.persons)):
        first, persons = population.first + group * n, population.persons[group]
        if population.structure.family != SATURATED:
            fraction = algebra.step_fraction(step[first:], n, MAX_COEFFICIENT_STEP)
            for i in range(first, first + n):
                step[i] *= fraction
            continue
        for i in range(first, first + n):
            excess = target[i] - point[i] - gradient[i] / (4 * persons)  # kept, as it is for an angle
            step[i] = min(max(step[i] + excess, -MAX_ANGLE_STEP), MAX_ANGLE_STEP)
            if prior.persons:
                # At the optimum a class has at least its pseudo-count, and near 0 its log prior would spoil the step.
                least = math.sqrt(prior.persons * prior.class_shares[group, i - first] / persons)
                step[i] = max(step[i], least - point[i])
