"""The function that a fit maximizes: one design's log-likelihood on one sample, plus a log prior."""

from copy import copy
from typing import Self

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine import em, isotonic
from cogdx.engine.em_state import CURVATURE, TRIAL
from cogdx.engine.inference import placeholder_tree
from cogdx.engine.item_arrays import Prior
from cogdx.engine.population_step import make_population, profile_weights
from cogdx.estimation.layout import lay_out
from cogdx.estimation.patterns import Patterns
from cogdx.estimation.population import PopulationModel
from cogdx.model.specification import Estimation
from cogdx.model.structures import LogLinear, Structure

CALL_COST = 10_000_000
"""The compiled loop returns after about this much work, so that progress is shown and a cancellation is seen."""


class Objective:
    """Joins the three components for the EM loop: the item models, the population and the inference."""

    def __init__(self, population_model: PopulationModel, patterns: Patterns, estimation: Estimation) -> None:
        self.population_model, self.design, self.patterns = population_model, population_model.design, patterns
        structure, tables = population_model.structure, population_model.tables
        self.layout = layout = lay_out(self.design, patterns.order, estimation, tables)
        self.item_scratch = layout.make_scratch()
        places, groups = layout.places, patterns.group_count
        self.inference = population_model.inference(layout, patterns)
        sizes = layout.items.blocks[:, 1] - layout.items.blocks[:, 0]
        self.cost = self.inference.cost + int((sizes**3).sum()) // 20 + isotonic.cost(layout.orders)
        """The work of the E-step and of the items' M-step, which matters only where a block is large."""

        self.classes = self.inference.class_of[structure.allowed].astype(np.int32, copy=False)
        """The class of each allowed profile."""
        self._set_structure(structure, np.zeros((groups, len(self.classes))))

        shares = self._shares(np.ones((groups, len(self.classes))))
        normals = np.zeros(layout.size), np.zeros_like(self.item_scratch.factors)
        self.no_prior = self.prior = Prior(*normals, np.zeros(places), 0.0, *shares)
        weights = np.zeros_like(self.prior.class_shares)
        self.buffers = em.Buffers(np.zeros(places), weights, np.zeros(places + weights.size + 1))

    def _set_structure(self, structure: Structure, offsets: Floats) -> None:
        self.structure = structure
        self.population = make_population(structure.kernel_form(), self.layout.size, self.classes, offsets)
        self.size = self.layout.size + len(offsets) * self.population.size
        """The number of coordinates in a point."""
        self.structure_cost = offsets.size * (30 + len(structure.terms) ** 2 // 50)
        """The work of a parametric structure's M-step, in the units of `Inference.cost`."""

    @property
    def iteration_cost(self) -> int:
        """`cost`, with the work that an iteration does on each coordinate."""
        return self.cost + 50 * self.size

    @property
    def has_free_weights(self) -> bool:
        """Whether there are several classes, each with a weight of its own."""
        return self.structure.is_saturated and len(self.classes) > 1

    def around(self, weights: Floats, structure: LogLinear) -> Self:
        """The same items, data and prior, with these (groups, allowed profiles) weights times a log-linear model."""
        other = copy(self)
        other._set_structure(structure, np.log(weights))
        return other

    def with_items_of(self, point: Floats, population: Floats | float = 0.0) -> Floats:
        """A point with the items' coordinates of another, and these (groups, coordinates) for the population."""
        own = np.broadcast_to(population, (self.patterns.group_count, self.population.size))
        return np.concatenate([point[: self.layout.size], own], axis=None)

    def weights_at(self, point: Floats) -> Floats:
        """(groups, allowed profiles) the profile weights at a point."""
        rows = point[self.population.first :].reshape(-1, self.population.size)
        return np.array([profile_weights(self.population, self.prior, group, row) for group, row in enumerate(rows)])

    def shrink_weights(self, towards: Floats, persons: float) -> None:
        """Give each group `persons` pseudo-counts, in proportion to the positive (groups, allowed profiles) weights."""
        by_profile, by_class = self._shares(towards)
        self.prior = self.prior._replace(persons=float(persons), profile_shares=by_profile, class_shares=by_class)

    def _shares(self, weights: Floats) -> tuple[Floats, Floats]:
        totals = weights.sum(axis=1, keepdims=True)
        by_class = np.array([np.bincount(self.classes, row) for row in weights])
        return np.ascontiguousarray(weights / totals), by_class / totals

    def iterate(self, vectors: Floats, states: np.ndarray, tolerance: float, max_iterations: int) -> None:
        """Take at least one iteration on the state of an `EmRun`, and as many more as take a moment."""
        model = self.layout.items, self.item_scratch, self.population, self.prior, self.buffers
        if self.inference.inlined is not None and not self.layout.orders:
            tree, blocks, scratch = self.inference.inlined
            iterations = min(max_iterations, CALL_COST // self.iteration_cost + 1)
            em.iterate(tree, blocks, scratch, *model, vectors, states, tolerance, iterations, False)
            return
        # The E-step runs outside the loop: the first call prepares its input, and the second takes its sums.
        tree, blocks, scratch = placeholder_tree()
        isotonic.make_monotone(self.layout.orders, vectors[TRIAL], vectors[CURVATURE])
        em.iterate(tree, blocks, scratch, *model, vectors, states, tolerance, 0, False)
        self.inference.expect(*self.buffers)
        isotonic.pool_counts(self.layout.orders, self.buffers.sums, self.prior.counts, self.buffers.probabilities)
        em.iterate(tree, blocks, scratch, *model, vectors, states, tolerance, 1, True)
