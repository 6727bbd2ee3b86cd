"""Coordinates for a calibration's parameters in which its information can be inverted, and derivatives in them.

At a boundary one cell's logit is infinite, so in the coefficients the information is singular to rounding, and an
inverse would spoil every standard error. Each item's coefficients are therefore rotated, so that such a direction is a
coordinate of its own. The items' coordinates have the places of their coefficients, and each group's weights follow.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Bools, Floats, Ints
from cogdx.model import links
from cogdx.model.shape import Shape
from cogdx.statistics.observed import Observed

EMPTY = 1e-4
"""A cell with fewer expected persons says nothing."""
FLAT = 1e-7
"""The root of one person's information on a direction that is lost in rounding."""
BOUNDARY = 1e-3
"""A direction with less information from all persons together leads to an infinite estimate."""
OCCUPIED = 0.01
"""A class with fewer expected persons is at the boundary, and its weight is taken as known."""


@dataclass(frozen=True)
class Weights:
    """The coordinates of one group's profile weights."""

    span: slice
    classes: Ints
    """Under a saturated structure, the classes whose log weights are the coordinates."""
    slopes: Floats | None
    """Under any other, (classes, coordinates) the derivatives of the log weights."""
    profile_slopes: Floats | None = None
    """The same by profile."""

    @property
    def columns(self) -> Ints:
        return np.arange(self.span.start, self.span.stop)


class Coordinates:
    """The coordinates of one calibration, given a sample. `size` is their number."""

    def __init__(self, observed: Observed, anchors: Collection[str] = ()) -> None:
        self.observed = observed
        design = observed.design
        self.held: Bools = np.zeros(design.size, bool)
        """The anchors' coefficients, which have no error."""
        self.held[[column for item in design.items if item.name in anchors for column in item.columns]] = True
        self.at_boundary: Bools = np.zeros(design.size, bool)
        """The coordinates that lead to an infinite estimate."""
        bases, slopes = zip(*(self._rotated(*batch) for batch in design.batches), strict=True)
        self.bases: list[Floats] = design.by_item(bases)
        """For each item, (coefficients, coordinates) the derivatives of the former by the latter."""
        self.slopes: list[Floats] = design.by_item(slopes)
        """For each item, (cells, scores, coordinates) the derivatives of its log probabilities."""
        self.weights: list[Weights] = []
        self.size = design.size
        for group in range(len(observed.calibration.weights)):
            self.weights.append(self._weights(group))
            self.size = self.weights[-1].span.stop

    @property
    def weight_columns(self) -> Ints:
        """The coordinates of all the groups' profile weights."""
        return np.arange(self.weights[0].span.start, self.weights[-1].span.stop)

    def log_weight_slopes(self, group: int, profiles: Ints) -> Floats:
        """(profiles, the group's coordinates) the derivatives of these profiles' log weights."""
        own, scorer = self.weights[group], self.observed.scorer
        if own.profile_slopes is not None:
            return own.profile_slopes[profiles]
        return (scorer.class_of[profiles, None] == own.classes) - scorer.weights[group, own.classes]

    def _rotated(self, shape: Shape, positions: list[int], columns: Ints) -> tuple[Floats, Floats]:
        observed, (items, terms) = self.observed, columns.shape
        examples = observed.scorer.units[positions[0]].examples
        chances, slopes = log_slopes(shape, observed.calibration.coefficients[columns], examples)
        slopes *= ~self.held[columns][:, None, None]
        if shape.rule.shares:
            return np.broadcast_to(np.eye(terms), (items, terms, terms)), slopes
        masses = np.array([np.bincount(observed.cells[j], observed.scorer.weights[-1]) for j in positions])
        masses[masses * observed.persons < EMPTY] = 0
        roots = np.sqrt(masses[..., None] * chances)[..., None] * slopes
        _, sizes, directions = np.linalg.svd(roots.reshape(items, -1, terms), full_matrices=False)
        self.at_boundary[columns] = sizes**2 * observed.persons < BOUNDARY
        bases = directions.transpose(0, 2, 1)
        return bases, slopes @ (bases * (sizes > FLAT)[:, None])[:, None]

    def _weights(self, group: int) -> Weights:
        calibration, scorer = self.observed.calibration, self.observed.scorer
        weights = scorer.weights[group]
        if calibration.structure_parameters is None:
            persons = weights * calibration.group_shares[group] * self.observed.persons
            # The heaviest class is the reference, since the weights sum to 1.
            classes = np.flatnonzero((persons >= OCCUPIED) & (np.arange(len(weights)) != weights.argmax()))
            return Weights(slice(self.size, self.size + len(classes)), classes, None)
        profiles, jacobian = calibration.design.structure.weights_and_jacobian(calibration.structure_parameters[group])
        slopes = np.array([np.bincount(scorer.class_of + 1, profiles * column)[1:] for column in jacobian.T]) / weights
        return Weights(slice(self.size, self.size + len(slopes)), np.zeros(0, int), slopes.T, jacobian)


def log_slopes(shape: Shape, coefficients: Floats, profiles: Ints) -> tuple[Floats, Floats]:
    """From (items, coefficients): the (items, profiles, scores) probabilities at these reduced profiles, and the
    (items, profiles, scores, coefficients) derivatives of their logs."""
    link, steps = shape.model.link, np.arange(len(shape.steps))
    passes, chances = links.probabilities(link, shape.rule.scale, links.predictors(shape, coefficients)[:, profiles])
    passes, scores = passes[:, :, None], np.arange(len(steps) + 1)[:, None]
    if link == "continuation" or len(steps) == 1:
        by_logit = (scores > steps) * (1 - passes) - (scores == steps) * passes
    elif link == "adjacent":
        by_logit = (scores > steps) - (chances @ (scores > steps))[:, :, None]
    else:
        by_logit = (1.0 * (scores == steps + 1) - (scores == steps)) * passes * (1 - passes) / chances[..., None]
    if shape.rule.is_bounded:
        by_logit *= links.pass_slopes(shape, passes) / np.maximum(passes * (1 - passes), 1e-30)
    return chances, by_logit @ shape.matrix[profiles]
