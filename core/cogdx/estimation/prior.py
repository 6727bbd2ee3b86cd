"""The weak prior of `map`.

Coefficients on the logit scale have normal priors, one for each kind of term, whose means and variances are learned
from the test itself (empirical Bayes). Profile weights, and rules on other scales, get pseudo-counts.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.item_step import coefficient_variances
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.objective import Objective
from cogdx.model.design import Design
from cogdx.model.rules import KINDS

ROUNDS = 3
ROUND_TOLERANCE = 1.0
PSEUDO_COEFFICIENTS = 2
"""Added to each kind, with a variance of 1, so that a few coefficients that happen to agree give no narrow prior."""
PSEUDO_PERSONS = 1.0
"""The total pseudo-count of a group's profiles, and of each reduced profile's scores under a bounded rule."""


@dataclass(frozen=True)
class Normals:
    """The normal priors, one for each of `KINDS`."""

    means: tuple[float, ...] = (0.0, 0.0, 0.0)
    variances: tuple[float, ...] = (9.0, 9.0, 4.0)

    def by_coefficient(self, kinds: Ints) -> tuple[Floats, Floats]:
        """The means and the precisions of coefficients of these kinds, with 0 for those of kind -1."""
        return np.array([*self.means, 0.0])[kinds], np.array([*(1 / each for each in self.variances), 0.0])[kinds]

    def precisions(self, design: Design) -> Floats:
        """(design.size,) 0 for a coefficient that has no normal prior."""
        return self.by_coefficient(kinds_of(design))[1]

    def to_dict(self, design: Design) -> dict[str, dict[str, float]]:
        used = np.unique(kinds_of(design)).tolist()
        return {KINDS[k]: {"mean": self.means[k], "sd": self.variances[k] ** 0.5} for k in used if k >= 0}


def kinds_of(design: Design) -> Ints:
    """(design.size,) each coefficient's index in KINDS, or -1 if it is not on the logit scale."""
    kinds = np.full(design.size, -1)
    for shape, _, columns in design.batches:
        if not shape.rule.is_bounded:
            kinds[columns] = [KINDS.index(term.kind) for term in shape.terms]
    return kinds


def learn(objective: Objective, point: Floats, report: Callable[[EmRun], None]) -> tuple[Normals, Floats | None]:
    """Set the objective's prior. It then stays fixed, so that all starts maximize the same function.

    Returns the normals, and the point at which learning ended, or None if there was nothing to learn.
    """
    layout = objective.layout
    kinds = np.full(objective.size, -1)
    kinds[layout.coordinate_of] = kinds_of(objective.design)
    kinds[layout.free :] = -1
    counts = _pseudo_counts(objective)
    normals, learned = Normals(), None
    for round in range(ROUNDS + 1):
        means, precisions = normals.by_coefficient(kinds)
        objective.prior = objective.prior._replace(
            means=means, precisions=precisions, counts=counts, persons=PSEUDO_PERSONS
        )
        if round == ROUNDS or not objective.prior.precisions.any():
            break
        run = EmRun(objective, point, plain_steps=1 if round else 3).advance(
            ROUND_TOLERANCE, 100 if not round else 3, report
        )
        point = learned = run.point
        normals = _updated(
            normals, kinds, point, coefficient_variances(layout.items, objective.item_scratch, objective.size)
        )
    return normals, learned


def _updated(normals: Normals, kinds: Ints, estimates: Floats, uncertainties: Floats) -> Normals:
    """One EM update of the normals, from the coefficients' estimates and posterior variances."""
    means, variances = list(normals.means), list(normals.variances)
    for kind in range(len(KINDS)):
        own = kinds == kind
        values = estimates[own]
        if len(values):
            means[kind] = float(values.sum() / len(values))
            squares = ((values - means[kind]) ** 2 + uncertainties[own]).sum()
            variances[kind] = float((squares + PSEUDO_COEFFICIENTS) / (len(values) + PSEUDO_COEFFICIENTS))
    return Normals(tuple(means), tuple(variances))


def _pseudo_counts(objective: Objective) -> Floats:
    tables = {}
    for shape, positions, _ in objective.design.batches:
        if shape.rule.is_bounded:
            scores = len(shape.steps) + 1
            tables.update(dict.fromkeys(positions, np.full((len(shape.allowed), scores), PSEUDO_PERSONS / scores)))
    return objective.layout.counts_of(tables)[0]
