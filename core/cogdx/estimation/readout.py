"""Turns a point of an objective into a calibration."""

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine.tree import PLACE
from cogdx.estimation import units
from cogdx.estimation.layout import Layout, UnitBatch
from cogdx.estimation.objective import Objective
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.shape import Shape

MARGIN = 1e-10
"""A closed form's probability of 0 is reported as this, so that its coefficients are finite."""


def calibration_at(objective: Objective, point: Floats) -> Calibration:
    design, layout, population, patterns = objective.design, objective.layout, objective.population, objective.patterns
    coefficients = point[layout.coordinate_of]
    for shape, positions, columns in design.batches:
        if closed := [batch for batch in layout.batches if batch.shape is shape and _is_closed(layout, batch)]:
            firsts = layout.table[closed[0].numbers, PLACE] // 2
            own = columns[np.searchsorted(positions, closed[0].positions)]
            coefficients[own] = _closed_coefficients(shape, point[firsts[:, None, None] + units.angles(shape)])

    coordinates, allowed = point[population.first :].reshape(-1, population.size), objective.structure.allowed
    weights = np.zeros((len(coordinates), len(allowed)))
    weights[:, allowed] = objective.weights_at(point)
    parameters = None if objective.structure.is_saturated else coordinates.copy()
    sizes = np.bincount(patterns.groups[patterns.rows], patterns.weights, len(coordinates))
    shares = tuple((sizes / sizes.sum()).tolist())
    calibration = Calibration(design, coefficients, weights, patterns.group_names, shares, parameters)
    return objective.population_model.with_tables(calibration, point[layout.table_coordinates])


def _is_closed(layout: Layout, batch: UnitBatch) -> bool:
    return bool(layout.table[batch.numbers[0], PLACE] < 2 * layout.items.angles)


def _closed_coefficients(shape: Shape, angles: Floats) -> Floats:
    """(items, reduced profiles, steps) angles to (items, coefficients)."""
    passed = np.sin(angles) ** 2 * (1 - 2 * MARGIN) + MARGIN
    if units.is_stepwise(shape):
        predictors = links.on_scale(shape, passed, 1 - passed)
    else:
        scores = links.probabilities("continuation", "identity", passed)[1]
        predictors = links.predictors_of(shape, np.maximum(scores, MARGIN))
    return predictors.reshape(len(angles), -1) @ shape.readout.T @ shape.expansion
