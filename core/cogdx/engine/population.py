"""The profile distribution and its M-step, apart from any item model.

A saturated distribution is held as the square root of each class's weight, for the reason that `tables` gives for
angles. Any other is held as its own parameters, and takes scoring steps. Each group has its own.
"""

import math
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import algebra
from cogdx.engine.items import ANGLE_REACH, COEFFICIENT_REACH, revived
from cogdx.engine.jit import inner, kernel
from cogdx.engine.response import LEAST

SATURATED, LOGLINEAR, HIGHER_ORDER = range(3)

ABILITIES = np.linspace(-5, 5, 41)
"""The points at which a higher-order ability is integrated."""
DENSITY = np.exp(-(ABILITIES**2) / 2)


class Structure(NamedTuple):
    """A model of the weights of the allowed profiles."""

    kind: int
    features: Floats
    """(profiles, parameters) if log-linear. If higher-order, the profiles' digits: intercepts precede slopes."""
    precision: float
    """Of a normal prior at 0 on each parameter, for each pseudo-person."""
    weights: Floats
    """Scratch: (profiles,)."""
    jacobian: Floats
    """Scratch: (profiles, parameters) of the log weights."""
    mastery: Floats
    """Scratch: (2 x attributes + 1, abilities)."""


class Population(NamedTuple):
    first: int
    """Its first coordinate in a point."""
    size: int
    """Coordinates for each group."""
    structure: Structure
    classes: Ints
    """The class of each allowed profile."""
    shares: Floats
    """(classes,) each one's share of the allowed profiles."""
    factors: Floats
    """Scratch: (groups, parameters^2) Cholesky factors of the information."""
    counts: Floats
    """Scratch: (profiles,)."""
    persons: Floats
    """Scratch: (groups,) counts, pseudo-persons included."""


@inner
def _weigh(structure: Structure, parameters: Floats, differentiate: bool) -> None:
    features, weights, jacobian, mastery = structure.features, structure.weights, structure.jacobian, structure.mastery
    profiles, width = features.shape
    points = len(ABILITIES)
    if structure.kind == LOGLINEAR:
        largest = -math.inf
        for profile in range(profiles):
            weights[profile] = algebra.dot(features[profile], parameters, width)
            largest = max(largest, weights[profile])
        for profile in range(profiles):
            weights[profile] = math.exp(weights[profile] - largest) + LEAST
            if differentiate:
                algebra.copy(jacobian[profile], features[profile], width)
    else:
        for k in range(width):
            for q in range(points):
                odds = math.exp(min(max(parameters[k] + parameters[width + k] * ABILITIES[q], -40.0), 40.0))
                mastery[2 * k, q], mastery[2 * k + 1, q] = 1 / (1 + odds), odds / (1 + odds)
        joint = mastery[2 * width]
        for profile in range(profiles):
            for q in range(points):
                joint[q] = DENSITY[q]
            for k in range(width):
                chance = mastery[2 * k + int(features[profile, k])]
                for q in range(points):
                    joint[q] *= chance[q]
            weight = LEAST
            for q in range(points):
                weight += joint[q]
            weights[profile] = weight
            for k in range(width if differentiate else 0):
                by_intercept = by_slope = 0.0
                for q in range(points):
                    surprise = joint[q] * (features[profile, k] - mastery[2 * k + 1, q])
                    by_intercept += surprise
                    by_slope += surprise * ABILITIES[q]
                jacobian[profile, k], jacobian[profile, width + k] = by_intercept / weight, by_slope / weight
    total = 0.0
    for profile in range(profiles):
        total += weights[profile]
    for profile in range(profiles):
        weights[profile] /= total
    for i in range(jacobian.shape[1] if differentiate else 0):
        mean = 0.0
        for profile in range(profiles):
            mean += weights[profile] * jacobian[profile, i]
        for profile in range(profiles):
            jacobian[profile, i] -= mean


@kernel
def weigh(structure: Structure, parameters: Floats) -> None:
    """Fill the structure's `weights` and `jacobian`."""
    _weigh(structure, parameters, True)


@inner
def class_weights(population: Population, pseudo_persons: float, point: Floats, weights: Floats) -> float:
    """Fill the (groups, classes) `weights`, scaling roots in `point` to length 1. Returns the log prior."""
    log_prior = 0.0
    for group in range(len(weights)):
        own, n = point[population.first + group * population.size :], population.size
        if population.structure.kind == SATURATED:
            length = math.sqrt(algebra.dot(own, own, n))
            for c in range(n):
                own[c] /= length
                weights[group, c] = own[c] * own[c] + LEAST
            for c in range(n if pseudo_persons else 0):
                log_prior += population.shares[c] * math.log(weights[group, c])
            continue
        _weigh(population.structure, own, False)
        log_prior -= population.structure.precision * algebra.dot(own, own, n) / 2
        for c in range(weights.shape[1]):
            weights[group, c] = 0.0
        for profile in range(len(population.classes)):
            weights[group, population.classes[profile]] += population.structure.weights[profile]
            log_prior += math.log(population.structure.weights[profile]) / len(population.classes)
    return pseudo_persons * log_prior


@inner
def _fit(structure: Structure, counts: Floats, precision: float, parameters: Floats) -> float:
    fit = -precision * algebra.dot(parameters, parameters, structure.jacobian.shape[1]) / 2
    for profile in range(len(counts)):
        fit += counts[profile] * math.log(structure.weights[profile])
    return fit


@inner
def score_structure(
    structure: Structure,
    counts: Floats,
    precision: float,
    point: Floats,
    target: Floats,
    gradient: Floats,
    factor: Floats,
    step: Floats,
) -> None:
    """One scoring step towards the profiles' counts. The structure must hold its weights and Jacobian at `point`."""
    jacobian, n = structure.jacobian, structure.jacobian.shape[1]
    persons = 0.0
    for profile in range(len(counts)):
        persons += counts[profile]
    for i in range(n):
        gradient[i] = -precision * point[i]
        for j in range(n):
            factor[i * n + j] = precision * (i == j)
    for profile in range(len(counts)):
        row = jacobian[profile]
        algebra.add(gradient, counts[profile], row, n)
        for i in range(n):
            algebra.add(factor[i * n :], persons * structure.weights[profile] * row[i], row, i + 1)
    algebra.factorize(factor, n)
    algebra.copy(step, gradient, n)
    algebra.forward(factor, step, n)
    algebra.backward(factor, step, n)
    before, share = _fit(structure, counts, precision, point), algebra.reach(step, n, 2.0)
    for halving in range(12):
        for i in range(n):
            target[i] = point[i] + (share * step[i] if halving < 11 else 0.0)
        _weigh(structure, target, False)
        if _fit(structure, counts, precision, target) >= before - 1e-13 * abs(before):
            break
        share /= 2


@kernel
def fit_structure(structure: Structure, counts: Floats, parameters: Floats) -> None:
    """Move the parameters to near their best fit of the profiles' counts."""
    n = len(parameters)
    vectors, factor = np.zeros((3, n)), np.zeros(n * n)
    for _ in range(8):
        _weigh(structure, parameters, True)
        score_structure(structure, counts, 0.0, parameters, vectors[0], vectors[1], factor, vectors[2])
        algebra.copy(parameters, vectors[0], n)


@inner
def maximize_population(
    population: Population,
    pseudo_persons: float,
    point: Floats,
    weights: Floats,
    slopes: Floats,
    target: Floats,
    gradient: Floats,
    curvature: Floats,
) -> None:
    """One M-step, as `maximize_items` takes. `slopes` are the log-likelihood's by each of the `weights`."""
    n, classes, structure = population.size, weights.shape[1], population.structure
    for group in range(len(weights)):
        first, slope = population.first + group * n, slopes[group * classes :]
        if structure.kind == SATURATED:
            persons = algebra.dot(weights[group], slope, n) + pseudo_persons + LEAST
            population.persons[group] = persons
            for c in range(n):
                pseudo = pseudo_persons * population.shares[c]
                count = weights[group, c] * slope[c] + pseudo + LEAST
                growth = count / (persons * weights[group, c])
                gradient[first + c] = 2 * persons * point[first + c] * (growth - 1)
                # A class that is a sliver of many persons is far flatter than complete data would make it. Saying so
                # halved the iterations with 12 attributes.
                curvature[first + c] = 4 * persons * min(1.0, 0.03 + abs(1 - growth) + pseudo / count + count / 2)
                target[first + c] = math.copysign(math.sqrt(revived(count, growth) / persons), point[first + c])
            continue
        _weigh(structure, point[first:], True)
        for profile in range(len(population.classes)):
            count = structure.weights[profile] * slope[population.classes[profile]]
            population.counts[profile] = count + pseudo_persons / len(population.classes)
        own = structure.precision * pseudo_persons, point[first:], target[first:], gradient[first:]
        score_structure(structure, population.counts, *own, population.factors[group], curvature[first:])


@inner
def limit_step(
    population: Population, pseudo_persons: float, point: Floats, target: Floats, gradient: Floats, step: Floats
) -> None:
    """Keep a corrected step within reach of the quadratic model."""
    n = population.size
    for group in range(len(population.persons)):
        first, persons = population.first + group * n, population.persons[group]
        if population.structure.kind != SATURATED:
            share = algebra.reach(step[first:], n, COEFFICIENT_REACH)
            for i in range(first, first + n):
                step[i] *= share
            continue
        for i in range(first, first + n):
            excess = target[i] - point[i] - gradient[i] / (4 * persons)  # as for an angle
            step[i] = min(max(step[i] + excess, -ANGLE_REACH), ANGLE_REACH)
            if pseudo_persons:
                # A class never has less than its pseudo-persons, and near 0 its log prior would spoil the whole step.
                least = math.sqrt(pseudo_persons * population.shares[i - first] / persons)
                step[i] = max(step[i], least - point[i])
