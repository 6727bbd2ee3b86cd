"""The weak prior of `map`: normals on logit-scale coefficients, learned from the test, and pseudo-persons elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Floats, Ints, Json
from cogdx.engine.items import coefficient_variances
from cogdx.engine.problem import Climb, Problem
from cogdx.engine.tables import Prior
from cogdx.model.design import Design
from cogdx.model.shape import KINDS

ROUNDS = 3
ROUND_TOLERANCE = 1.0
PSEUDO_COEFFICIENTS = 2
"""Each of variance 1, so that a few coefficients that happen to agree do not make the prior narrow."""
PSEUDO_PERSONS = 1.0
"""Over all profiles; and over the scores of each reduced profile, under rules that are not on the logit scale."""


@dataclass(frozen=True)
class Normals:
    """One for each of `shape.KINDS`."""

    means: tuple[float, ...] = (0.0, 0.0, 0.0)
    variances: tuple[float, ...] = (9.0, 9.0, 4.0)

    def spread(self, kinds: Ints) -> tuple[Floats, Floats]:
        """The means and the precisions of coefficients of these kinds, with 0 for those of kind -1."""
        return np.array([*self.means, 0.0])[kinds], np.array([*(1 / each for each in self.variances), 0.0])[kinds]

    def precisions(self, design: Design) -> Floats:
        """(design.size,) 0 for a coefficient that has no normal prior."""
        return self.spread(kinds_of(design))[1]

    def to_dict(self, design: Design) -> Json:
        used = np.unique(kinds_of(design)).tolist()
        return {KINDS[k]: {"mean": self.means[k], "sd": self.variances[k] ** 0.5} for k in used if k >= 0}


def kinds_of(design: Design) -> Ints:
    """(design.size,) each coefficient's index in KINDS, or -1 if it is not on the logit scale."""
    kinds = np.full(design.size, -1)
    for shape, _, columns in design.batches:
        if shape.rule.scale == "logit":
            kinds[columns] = [KINDS.index(term.kind) for term in shape.terms]
    return kinds


def learn(problem: Problem, point: Floats, report: Callable[[Climb], None]) -> tuple[Normals, Floats | None]:
    """Give the problem its prior, which then stays fixed, so that all starts climb one objective.

    Returns the normals, and the point at which learning ended, unless there was nothing to learn.
    """
    layout = problem.layout
    kinds = np.full(problem.size, -1)
    kinds[layout.coordinate_of] = kinds_of(problem.design)
    kinds[layout.free :] = -1
    counts = _pseudo_counts(problem)
    normals, learned = Normals(), None
    for round in range(ROUNDS + 1):
        problem.prior = Prior(*normals.spread(kinds), counts, PSEUDO_PERSONS)
        if round == ROUNDS or not problem.prior.precisions.any():
            break
        climb = Climb(problem, point, plain=1 if round else 3).run(ROUND_TOLERANCE, 100 if not round else 3, report)
        point = learned = climb.point
        normals = _updated(normals, kinds, point, coefficient_variances(layout.items, problem.item_room, problem.size))
    return normals, learned


def _updated(normals: Normals, kinds: Ints, estimates: Floats, uncertainties: Floats) -> Normals:
    means, variances = list(normals.means), list(normals.variances)
    for kind in range(len(KINDS)):
        own = kinds == kind
        values = estimates[own]
        if len(values):
            means[kind] = float(values.sum() / len(values))
            squares = ((values - means[kind]) ** 2 + uncertainties[own]).sum()
            variances[kind] = float((squares + PSEUDO_COEFFICIENTS) / (len(values) + PSEUDO_COEFFICIENTS))
    return Normals(tuple(means), tuple(variances))


def _pseudo_counts(problem: Problem) -> Floats:
    tables = {}
    for shape, positions, _ in problem.design.batches:
        if shape.rule.scale != "logit":
            scores = len(shape.steps) + 1
            tables.update(dict.fromkeys(positions, np.full((len(shape.allowed), scores), PSEUDO_PERSONS / scores)))
    return problem.layout.counts_of(tables)[0]
