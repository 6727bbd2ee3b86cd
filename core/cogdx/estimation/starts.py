"""Starting values for EM."""

from functools import cached_property

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine.population_step import start_coordinates
from cogdx.engine.start_kernels import category_totals, synthetic_counts
from cogdx.engine.tree import CATEGORIES
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.objective import Objective
from cogdx.model import links
from cogdx.model.design import Item
from cogdx.model.shape import Shape

STEPS = 4
"""The M-steps in one round of fitting a start to counts."""


class Starts:
    """Makes starting points. Each is fitted to synthetic counts, so each satisfies every constraint."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        layout = objective.layout
        self.base = np.zeros(objective.size)
        """A feasible point, which holds the anchors' values."""
        for shape, _, columns in objective.design.batches:
            coordinates = layout.coordinate_of[columns]
            if len(coordinates := coordinates[coordinates[:, 0] >= 0]):
                self.base[coordinates] = _flat_coefficients(shape)
        self.base[: layout.items.angles] = np.pi / 4
        self.base[layout.table_coordinates] = objective.population_model.table_prior.means

    @cached_property
    def _levels(self) -> Floats:
        """`Unit.levels` of each of the items' units in turn."""
        _, categories, cells = self.objective.layout.table.T
        ends = (cells * (categories - 1)).cumsum()
        levels = np.zeros(ends[-1])
        for _, unit, _, numbers in self.objective.layout.batches:
            levels[ends[numbers, None] + np.arange(-unit.levels.size, 0)] = unit.levels.ravel()
        return levels

    @cached_property
    def totals(self) -> Floats:
        """(units, categories) the number of persons who gave each, which any E-step counts."""
        table, (probabilities, weights, sums) = self.objective.layout.table, self.objective.buffers
        probabilities[:], weights[:] = 0.5, 1.0
        self.objective.inference.expect(probabilities, weights, sums)
        return category_totals(table, sums, int(table[:, CATEGORIES].max()))

    def fix(self, item: Item, coefficients: Floats) -> None:
        """Set an anchor's coefficients in all later starts."""
        self.base[self.objective.layout.coordinate_of[list(item.columns)]] = coefficients

    def default(self) -> Floats:
        """Each step is as hard as the data say and rises evenly with its attributes, and weights are uniform."""
        return self._point(self._default_counts(), None)

    def random(self, rng: np.random.Generator) -> Floats:
        return self._point(self._random_counts(rng, 0.5), self._random_weights(rng, 0.5))

    def perturbed(self, point: Floats, share: float, rng: np.random.Generator) -> Floats:
        """The point's probabilities mixed with a share of random ones, and random profile weights."""
        _, probabilities = EmRun(self.objective, point, accelerated=False).fit_counts(self.objective.no_prior.counts, 0)
        return self._point(
            (1 - share) * probabilities + share * self._random_counts(rng, 1.0), self._random_weights(rng, 1.0)
        )

    def near(self, tables: dict[int, Floats], weights: Floats | None) -> Floats:
        """The point nearest to some items' (reduced profiles, scores) tables and the (groups, profiles) weights."""
        counts, given = self.objective.layout.counts_of(tables)
        counts = 1e3 * (counts + 1e-7) * given
        if not given[: self.objective.layout.item_places].all():
            counts = np.where(given, counts, self._default_counts())
        allowed = self.objective.structure.allowed
        return self._point(counts, None if weights is None else weights[:, allowed] + 1e-12, 10)

    def _default_counts(self) -> Floats:
        ones = np.ones(len(self.objective.layout.table))
        return self._counts(3 * ones, ones, np.zeros(len(self._levels)))

    def _random_counts(self, rng: np.random.Generator, noise: float) -> Floats:
        count = len(self.objective.layout.table)
        spreads, exponents = rng.uniform(1.5, 5, count), rng.lognormal(0, 0.7, count)
        return self._counts(spreads, exponents, rng.normal(0, noise, len(self._levels)))

    def _counts(self, spreads: Floats, exponents: Floats, noise: Floats) -> Floats:
        layout = self.objective.layout
        return synthetic_counts(layout.table, layout.places, self.totals, self._levels, spreads, exponents, noise)

    def _random_weights(self, rng: np.random.Generator, noise: float) -> Floats:
        return rng.lognormal(0, noise, (self.objective.patterns.group_count, len(self.objective.population.classes)))

    def _point(self, counts: Floats, weights: Floats | None, rounds: int = 1) -> Floats:
        """Fit the items to counts by place, and the population to the (groups, allowed profiles) weights, if any."""
        objective, population = self.objective, self.objective.population
        run, point = EmRun(objective, self.base, accelerated=False), self.base
        for _ in range(rounds):
            before, (point, _) = point, run.fit_counts(counts, STEPS if len(objective.layout.items.blocks) else 1)
            if np.abs(point - before).max() <= 1e-6:
                break
        parameters = objective.structure.initial_parameters()
        for group, own in enumerate(point[population.first :].reshape(-1, population.size)):
            own[:] = start_coordinates(population, group, parameters, None if weights is None else weights[group])
        return point


def _flat_coefficients(shape: Shape) -> list[float]:
    """Feasible coefficients: no effects, and each step a little harder than the last."""
    if shape.rule.shares:
        # Later steps add attributes wherever their order is constrained, so they are harder here too.
        return [-0.5 * (term.kind == "intercept" and shape.rule.scale == "log") for term in shape.terms]
    steps = len(shape.steps)
    passed = np.arange(steps, 0.0, -1)
    intercepts = links.on_scale(shape, passed, steps + 1 - passed).tolist()
    return [0.0 if term.subset else intercepts[term.step - 1] for term in shape.terms]
