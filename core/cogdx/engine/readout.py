"""A point of a problem as a calibration."""

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine import units
from cogdx.engine.population import SATURATED, weigh
from cogdx.engine.problem import Problem
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.shape import Shape

EDGE = 1e-10
"""A closed form's probability of 0 is reported as this, so that its coefficients are finite."""


def calibration_at(problem: Problem, point: Floats) -> Calibration:
    design, layout, population, patterns = problem.design, problem.layout, problem.population, problem.patterns
    coefficients = point[layout.coordinate_of]
    first_angle: dict[int, int] = {}
    for entry, place in zip(layout.placed[: layout.closed], layout.tree.units[:, 1].tolist(), strict=False):
        first_angle.setdefault(entry.position, place // 2)
    for shape, positions, columns in design.batches:
        closed = [index for index, position in enumerate(positions) if position in first_angle]
        if closed:
            firsts = np.array([first_angle[positions[index]] for index in closed])
            coefficients[columns[closed]] = _closed_coefficients(
                shape, point[firsts[:, None, None] + units.angles(shape)]
            )

    own = point[population.first :].reshape(-1, population.size)
    weights = np.zeros((len(own), len(design.allowed)))
    saturated = population.structure.kind == SATURATED
    for row, parameters in zip(weights, own, strict=True):
        if saturated:
            each = (parameters**2 / population.shares)[population.classes]
            row[design.allowed] = each / each.sum()
        else:
            weigh(population.structure, parameters)
            row[design.allowed] = population.structure.weights
    sizes = np.bincount(patterns.groups[patterns.rows], patterns.weights, len(own))
    shares = tuple((sizes / sizes.sum()).tolist())
    return Calibration(design, coefficients, weights, patterns.group_names, shares, None if saturated else own.copy())


def _closed_coefficients(shape: Shape, angles: Floats) -> Floats:
    """(items, reduced profiles, steps) angles to (items, coefficients)."""
    passed = np.sin(angles) ** 2 * (1 - 2 * EDGE) + EDGE
    if units.is_stepwise(shape):
        predictors = links.on_scale(shape, passed, 1 - passed)
    else:
        scores = links.probabilities("continuation", "identity", passed)[1]
        predictors = links.predictors_of(shape, np.maximum(scores, EDGE))
    return predictors.reshape(len(angles), -1) @ shape.readout.T @ shape.expansion
