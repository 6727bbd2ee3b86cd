"""Turns a point of an objective into a calibration."""

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine.tree import PLACE
from cogdx.estimation import units
from cogdx.estimation.objective import Objective
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.shape import Shape

MARGIN = 1e-10
"""A closed form's probability of 0 is reported as this, so that its coefficients are finite."""


def calibration_at(objective: Objective, point: Floats) -> Calibration:
    design, layout, population, patterns = objective.design, objective.layout, objective.population, objective.patterns
    coefficients = point[layout.coordinate_of]
    first_angle: dict[int, int] = {}
    for entry, place in zip(layout.item_units[: layout.closed_forms], layout.table[:, PLACE].tolist(), strict=False):
        first_angle.setdefault(entry.position, place // 2)
    for shape, positions, columns in design.batches:
        closed = [index for index, position in enumerate(positions) if position in first_angle]
        if closed:
            firsts = np.array([first_angle[positions[index]] for index in closed])
            coefficients[columns[closed]] = _closed_coefficients(
                shape, point[firsts[:, None, None] + units.angles(shape)]
            )

    coordinates = point[population.first :].reshape(-1, population.size)
    weights = np.zeros((len(coordinates), len(design.allowed)))
    weights[:, design.allowed] = objective.weights_at(point)
    parameters = None if objective.structure.is_saturated else coordinates.copy()
    sizes = np.bincount(patterns.groups[patterns.rows], patterns.weights, len(coordinates))
    shares = tuple((sizes / sizes.sum()).tolist())
    return Calibration(design, coefficients, weights, patterns.group_names, shares, parameters)


def _closed_coefficients(shape: Shape, angles: Floats) -> Floats:
    """(items, reduced profiles, steps) angles to (items, coefficients)."""
    passed = np.sin(angles) ** 2 * (1 - 2 * MARGIN) + MARGIN
    if units.is_stepwise(shape):
        predictors = links.on_scale(shape, passed, 1 - passed)
    else:
        scores = links.probabilities("continuation", "identity", passed)[1]
        predictors = links.predictors_of(shape, np.maximum(scores, MARGIN))
    return predictors.reshape(len(angles), -1) @ shape.readout.T @ shape.expansion
