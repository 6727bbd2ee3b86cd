"""A calibration applied to responses, each row alone.

Posteriors are over classes, the sets of profiles that the test cannot tell apart. Responses may hold any of the
calibration's items, in any order. A person of a group that the calibration does not know has the pooled weights.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cogdx.common import radix
from cogdx.common.caching import once_per_object
from cogdx.common.types import Floats, Ints
from cogdx.engine import estep, posterior_kernels
from cogdx.engine.packing import Blocks
from cogdx.engine.tree import build_tree, class_count
from cogdx.estimation import units
from cogdx.model import links
from cogdx.model.answers import Alignment, Answers
from cogdx.model.calibration import Calibration
from cogdx.model.covariates import term_matrix
from cogdx.model.data import Responses
from cogdx.model.structures import Tilt

BLOCK_CELLS = 1 << 19
"""Persons x classes in one block of posteriors."""


class Scorer:
    """A calibration laid out for the kernels, each item as one unit. Get it from `scorer_of`."""

    def __init__(self, calibration: Calibration) -> None:
        self.design = design = calibration.design
        self.group_names, self._alignment = calibration.group_names, Alignment(design.item_names)
        self._positions = np.arange(len(design.item_names))
        self.units = [units.whole(item.shape) for item in design.items]
        self.tree = build_tree(list(map(units.cells_of, design.items, self.units)), design.prerequisites, design.levels)
        self.class_of: Ints = self.tree.class_of
        """(profiles,) -1 for one that is ruled out."""
        self.classes = class_count(self.tree)
        tables = zip(calibration.probabilities, self.units, strict=True)
        self.probabilities = np.concatenate([table[unit.examples] for table, unit in tables], axis=None)
        self.spans = np.array([unit.span for unit in self.units])
        self.profile_weights = _with_pooled(calibration.weights, calibration.group_shares)
        """(groups, profiles); with several groups, a last row holds the pooled weights."""
        self.weights = self._by_class(self.profile_weights)
        """(groups, classes) the sum of `profile_weights` within each class."""
        # The calibration itself is not kept, since it is the weak key under which this is cached.
        self._coefficients, self._draws = calibration.coefficients, calibration.draws
        self._shares = calibration.group_shares

    def class_sums(self, by_profile: Floats) -> Floats:
        """(rows, profiles) summed within each class."""
        order = self.class_of.argsort(kind="stable")
        firsts = self.class_of[order].searchsorted(np.arange(self.classes))
        return np.add.reduceat(by_profile.take(order, axis=1), firsts, axis=1)

    def profile_posteriors(self, by_class: Floats) -> Floats:
        """(rows, classes) posteriors split among each class's profiles by the pooled weights."""
        return by_class[:, self.class_of] * (self.profile_weights[-1] / self.weights[-1, self.class_of])

    def _by_class(self, profile_weights: Floats) -> Floats:
        return np.array([np.bincount(self.class_of + 1, row)[1:] for row in profile_weights]) + 1e-30

    @cached_property
    def versions(self) -> tuple[Floats, Floats]:
        """`probabilities` and `weights` with a leading axis, on which the calibration's draws follow the estimate."""
        if self._draws is None:
            return self.probabilities[None], self.weights[None]
        tables = []
        for shape, positions, columns in self.design.batches:
            own = links.score_probabilities(shape, self._coefficients[columns] + self._draws.shifts[:, columns])
            cells = own[:, :, units.whole(shape).examples].reshape(len(own), len(positions), -1)
            tables.append(cells.swapaxes(0, 1))
        probabilities = np.hstack(self.design.by_item(tables))
        tilt, estimated = Tilt(self.design.prerequisites, self.design.levels), self.profile_weights[: len(self._shares)]
        weights = [self._by_class(_with_pooled(tilt.apply(own, estimated), self._shares)) for own in self._draws.tilts]
        return np.vstack([self.probabilities, probabilities]), np.array([self.weights, *weights])

    @cached_property
    def examples(self) -> Ints:
        """(classes,) the lowest profile of each."""
        examples = np.zeros(self.classes + 1, np.int64)
        examples[self.class_of[::-1]] = np.arange(len(self.class_of))[::-1]
        return examples[:-1]

    @cached_property
    def summary(self) -> tuple[Floats, Ints]:
        """Each class's levels, weight and representative profiles, as `summarize_classes` gives them."""
        reached = radix.reached(self.design.levels)
        return posterior_kernels.summarize_classes(self.class_of, self.profile_weights, self.classes, reached)

    @cached_property
    def masters(self) -> Floats:
        """(groups, classes, attributes) the share of each class's weight that is at the attribute's top level."""
        return self.summary[0][..., radix.top_steps(self.design.levels)]

    @cached_property
    def unit_masks(self) -> Ints:
        """(items,) each one's attributes, as a mask."""
        return np.array([sum([1 << k for k in item.attributes]) for item in self.design.items])

    def reduced(self, position: int) -> Ints:
        """(classes,) a reduced profile of this item in each; all of a class's have the same probabilities."""
        return radix.reduce(self.examples, self.design.items[position].attributes, self.design.levels)

    def align(self, responses: Responses) -> Answers:
        """The answers, with the design's items as their columns."""
        return self._alignment(responses.items, responses.answers)

    def groups(self, responses: Responses) -> Ints:
        """(persons,) each one's row of the weights."""
        return responses.groups_among(self.group_names, len(self.weights) - 1)

    def pack(self, answers: Answers, groups: Ints, weights: Floats | None = None) -> Blocks:
        """Pack answers that `align` gave."""
        rows = np.arange(len(answers)) if len(self.weights) == 1 else groups.argsort(kind="stable")
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        return answers.pack(rows, weights, groups, self._positions, self.spans)

    def make_scratch(self) -> estep.Scratch:
        return estep.make_scratch(self.tree, len(self.weights))


def _with_pooled(weights: Floats, shares: tuple[float, ...]) -> Floats:
    return np.vstack([weights, np.array(shares) @ weights]) if len(weights) > 1 else weights


@once_per_object
def scorer_of(calibration: Calibration) -> Scorer:
    return Scorer(calibration)


def person_weights(responses: Responses, columns: Ints) -> Floats:
    """(persons,) the weights in the likelihood: 0 with no answer in `columns`, and a mean of 1 among the others."""
    weights = (responses.answers.select(columns).counts() > 0).astype(float)
    if responses.weights is not None:
        weights *= responses.weights
        weights *= np.count_nonzero(weights) / max(weights.sum(), 1e-300)
    return weights


def posterior_blocks(
    calibration: Calibration, responses: Responses, averaged: bool = False
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yields, for consecutive runs of persons, their rows, (persons, classes) posteriors and log-likelihoods.

    The posteriors are at the estimates, as statistics of the fit need them. What is said of persons needs them
    `averaged` over the calibration's draws. Each row is taken alone, whatever its occasion.
    """
    scorer = scorer_of(calibration)
    versions = scorer.versions if averaged else (scorer.probabilities[None], scorer.weights[None])
    answers, groups, scratch = scorer.align(responses), scorer.groups(responses), scorer.make_scratch()
    size = min(max(BLOCK_CELLS // scorer.classes, 128), 8192)
    for first in range(0, len(groups), size):
        rows = slice(first, min(first + size, len(groups)))
        blocks = scorer.pack(answers.take(rows), groups[rows])
        posterior, loglik = np.empty((rows.stop - first, scorer.classes)), np.empty(rows.stop - first)
        posterior_kernels.posteriors(scorer.tree, blocks, *versions, scratch, posterior, loglik)
        yield rows, posterior, loglik


def covariate_posteriors(calibration: Calibration, responses: Responses) -> Iterator[tuple[Ints, Floats]]:
    """Yields rows, with their (rows, profiles) posteriors given their covariates as well as their answers."""
    scorer, effects, design = scorer_of(calibration), calibration.covariates, calibration.design
    assert effects
    matrix = term_matrix(effects.terms, responses.covariates, len(responses.answers))
    for run, posterior, _ in posterior_blocks(calibration, responses, averaged=True):
        parts = 1 + len(posterior) * design.profile_count // (2 * BLOCK_CELLS)
        for own in np.array_split(np.arange(len(posterior)), parts):
            rows = run.start + own
            yield rows, effects.tilted(scorer.profile_posteriors(posterior[own]), matrix[rows], design.levels)
