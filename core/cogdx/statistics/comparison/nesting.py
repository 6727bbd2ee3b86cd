"""Whether one model is a special case of another.

No table of names could say it, since it depends on the test: links coincide for right/wrong items, and rules for items
of one attribute. So a point of the smaller model is drawn at random, and the larger must reproduce it.
"""

from functools import lru_cache

import numpy as np

from cogdx.common.types import Floats
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.design import Design
from cogdx.model.shape import Shape
from cogdx.model.transitions import TRANSITIONS, Markov


def random_point(design: Design) -> list[Floats]:
    """Each item's score probabilities, at coefficients that are valid and have nothing special about them."""
    rng, coefficients = np.random.default_rng(0), np.zeros(design.size)
    for shape, _, columns in design.batches:
        steps = len(shape.steps)
        passed = np.arange(steps, 0.0, -1)
        intercepts = links.on_scale(shape, passed, steps + 1 - passed)
        centre = [
            0.0 if term.kind != "intercept" else -0.5 if shape.rule.shares else intercepts[term.step - 1]
            for term in shape.terms
        ]
        # Small enough to keep the steps in order, and their probabilities inside 0 to 1.
        reach = 0.4 / (steps + 1) / shape.matrix.sum(axis=2).max()
        coefficients[columns] = centre + reach * rng.uniform(-1, 1, columns.shape)
    return Calibration(design, coefficients, np.zeros((1, 0))).probabilities


def is_nested(smaller: Design, point: list[Floats], larger: Design) -> bool:
    """Whether one design of the same items is a special case of the other. `point` is the smaller's `random_point`."""
    if not larger.structure.contains(smaller.structure):
        return False
    rows, targets = [], []
    for small, table, large in zip(smaller.items, point, larger.items, strict=True):
        shape, kept = large.shape, small.shape.allowed
        predictors = links.predictors_of(shape, table[kept]).ravel()
        if shape.rule.shares:
            rows.append(np.zeros((len(predictors), larger.size)))
            rows[-1][:, list(large.columns)] = shape.matrix[kept].reshape(len(predictors), -1)
            targets.append(predictors)
        elif not _lies_in(_span(shape, small.shape), predictors):
            return False
    if not rows:
        return True
    shared = np.vstack(rows)
    return _lies_in(_basis(shared[:, shared.any(axis=0)]), np.concatenate(targets))


def are_transitions_nested(smaller: Design, larger: Design) -> bool:
    """Whether the larger's transitions can be any of the smaller's."""
    forms = list(TRANSITIONS)
    if forms.index(smaller.model.transitions) > forms.index(larger.model.transitions):
        return False
    # Under a hierarchy an attribute's moves depend on its prerequisites, which no chain without one can express.
    return has_free_paths(larger) or smaller.prerequisites == larger.prerequisites


def has_free_paths(design: Design) -> bool:
    return not issubclass(TRANSITIONS[design.model.transitions], Markov)


@lru_cache(maxsize=64)
def _span(large: Shape, small: Shape) -> Floats:
    return _basis(large.matrix[small.allowed].reshape(-1, len(large.terms)))


def _basis(matrix: Floats) -> Floats:
    vectors, sizes, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, sizes > 1e-9]


def _lies_in(basis: Floats, vector: Floats) -> bool:
    return bool(np.abs(vector - basis @ (vector @ basis)).max() < 1e-11)
