"""Parametric models of the profile weights, and Fisher scoring for their parameters.

For a profile a with features x(a), a log-linear model has weights w(a) proportional to exp(x(a)'b). A higher-order
model has w(a) proportional to sum_q d_q prod_k P(a_k | t_q), over a grid of abilities t_q with normal densities d_q,
where each step up an attribute's levels, given the step before, has the logit intercept_step + slope_k t.
"""

import math
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import algebra
from cogdx.engine.jit import inner, kernel, kernel_in_place
from cogdx.engine.response import MIN_PROBABILITY

SATURATED, LOGLINEAR, HIGHER_ORDER = range(3)
NOT_TRIED, FAILED, PASSED = -1, 0, 1
"""What a profile says of one step up an attribute's levels."""

ABILITIES = np.linspace(-5, 5, 41)
"""The points at which a higher-order ability is integrated."""
DENSITY = np.exp(-(ABILITIES**2) / 2)


class StructureArrays(NamedTuple):
    """A model of the weights of the allowed profiles."""

    family: int
    features: Floats
    """(profiles, parameters) if log-linear. If higher-order, (profiles, steps) one of the three outcomes."""
    slopes: Ints
    """(steps,) if higher-order, the index of each step's slope among the parameters. The intercepts come first."""
    offsets: Floats
    """(profiles,) added to the log weights of a log-linear model: 0, or a row of `Population.offsets`."""
    precision: float
    """Of a normal prior at 0 on each parameter. It is multiplied by `Prior.persons`."""
    weights: Floats
    """Scratch: (profiles,)."""
    jacobian: Floats
    """Scratch: (profiles, parameters) the derivatives of the log weights."""
    means: Floats
    """Scratch: (parameters,)."""
    mastery: Floats
    """Scratch: (2 x steps + 1, abilities)."""


@kernel_in_place
def fill_weights(structure: StructureArrays, parameters: Floats, differentiate: np.bool_) -> None:
    """Fill the structure's `weights`, and with `differentiate` its `jacobian`."""
    features, weights, jacobian, mastery = structure.features, structure.weights, structure.jacobian, structure.mastery
    profiles, width = features.shape
    points, slopes = len(ABILITIES), structure.slopes
    if structure.family == LOGLINEAR:
        largest = -math.inf
        for profile in range(profiles):
            weights[profile] = structure.offsets[profile] + algebra.dot(features[profile], parameters, width)
            largest = max(largest, weights[profile])
        for profile in range(profiles):
            weights[profile] = math.exp(weights[profile] - largest) + MIN_PROBABILITY
            if differentiate:
                algebra.copy(jacobian[profile], features[profile], width)
    else:
        for k in range(width):
            for q in range(points):
                odds = math.exp(min(max(parameters[k] + parameters[slopes[k]] * ABILITIES[q], -40.0), 40.0))
                mastery[2 * k, q], mastery[2 * k + 1, q] = 1 / (1 + odds), odds / (1 + odds)
        joint = mastery[2 * width]
        for profile in range(profiles):
            for q in range(points):
                joint[q] = DENSITY[q]
            for k in range(width):
                if features[profile, k] != NOT_TRIED:
                    probability = mastery[2 * k + np.int64(features[profile, k])]
                    for q in range(points):
                        joint[q] *= probability[q]
            weight = MIN_PROBABILITY
            for q in range(points):
                weight += joint[q]
            weights[profile] = weight
            for i in range(width, jacobian.shape[1] if differentiate else 0):
                jacobian[profile, i] = 0.0
            for k in range(width if differentiate else 0):
                by_intercept = by_slope = 0.0
                for q in range(0 if features[profile, k] == NOT_TRIED else points):
                    residual = joint[q] * (features[profile, k] - mastery[2 * k + 1, q])
                    by_intercept += residual
                    by_slope += residual * ABILITIES[q]
                jacobian[profile, k] = by_intercept / weight
                jacobian[profile, slopes[k]] += by_slope / weight
    total = 0.0
    for profile in range(profiles):
        total += weights[profile]
    for profile in range(profiles):
        weights[profile] /= total
    if differentiate:
        means = structure.means
        for i in range(len(means)):
            means[i] = 0.0
        for profile in range(profiles):
            algebra.add(means, weights[profile], jacobian[profile], len(means))
        for profile in range(profiles):
            algebra.add(jacobian[profile], -1.0, means, len(means))


def weigh(structure: StructureArrays, parameters: Floats) -> None:
    """Fill the structure's `weights` and `jacobian`."""
    fill_weights(structure, parameters, np.True_)


@inner
def _log_posterior(structure: StructureArrays, counts: Floats, precision: float, parameters: Floats) -> float:
    total = -precision * algebra.dot(parameters, parameters, structure.jacobian.shape[1]) / 2
    for profile in range(len(counts)):
        total += counts[profile] * math.log(structure.weights[profile])
    return total


@inner
def scoring_step(
    structure: StructureArrays,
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
        algebra.add(gradient, counts[profile], jacobian[profile], n)
    algebra.add_cross_products(factor, persons, jacobian, structure.weights)
    algebra.factorize(factor, n)
    algebra.copy(step, gradient, n)
    algebra.solve(factor, step, n)
    before, fraction = _log_posterior(structure, counts, precision, point), algebra.step_fraction(step, n, 2.0)
    for halving in range(12):
        for i in range(n):
            target[i] = point[i] + (fraction * step[i] if halving < 11 else 0.0)
        fill_weights(structure, target, np.False_)
        if _log_posterior(structure, counts, precision, target) >= before - 1e-13 * abs(before):
            break
        fraction /= 2


@kernel
def fit_structure(structure: StructureArrays, counts: Floats, parameters: Floats) -> None:
    """Move the parameters to near their best fit of the profiles' counts."""
    n = len(parameters)
    vectors, factor = np.zeros((3, n)), np.zeros(n * n)
    for _ in range(8):
        fill_weights(structure, parameters, np.True_)
        scoring_step(structure, counts, 0.0, parameters, vectors[0], vectors[1], factor, vectors[2])
        algebra.copy(parameters, vectors[0], n)
