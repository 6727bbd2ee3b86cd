"""Starting values."""

from functools import cached_property

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import response
from cogdx.engine.items import fit_counts
from cogdx.engine.jit import kernel
from cogdx.engine.lanes import load, splat, total, where_code
from cogdx.engine.packing import Blocks
from cogdx.engine.population import HIGHER_ORDER, SATURATED, fit_structure
from cogdx.engine.problem import Problem
from cogdx.engine.response import CELL_ROWS, CONTINUATION, LOGIT, PREDICTOR, SCORE
from cogdx.model import links
from cogdx.model.design import Item
from cogdx.model.shape import Shape


class Starts:
    """Makes starting points. All come from a fit to made-up counts, so all keep every constraint."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        layout = problem.layout
        self.base = np.zeros(problem.size)
        """A point inside every constraint, which holds the anchors' values."""
        for _, item, _ in layout.placed[layout.closed :]:
            self.base[layout.coordinate_of[list(item.columns)]] = _flat_coefficients(item.shape)
        self.base[: layout.items.angles] = np.pi / 4

    @cached_property
    def _levels(self) -> Floats:
        return np.concatenate([entry.unit.levels for entry in self.problem.layout.placed], axis=None)

    @cached_property
    def _totals(self) -> Floats:
        table = self.problem.layout.tree.units
        return _category_totals(self.problem.blocks, len(table), int(table[:, 2].max()))

    def hold(self, item: Item, coefficients: Floats) -> None:
        self.base[self.problem.layout.coordinate_of[list(item.columns)]] = coefficients

    def plain(self) -> Floats:
        """Each step as hard as the data say, rising evenly with its attributes; uniform profile weights."""
        return self._point(self._plain_counts(), None)

    def random(self, rng: np.random.Generator) -> Floats:
        return self._point(self._random_counts(rng, 0.5), self._random_weights(rng, 0.5))

    def shaken(self, point: Floats, share: float, rng: np.random.Generator) -> Floats:
        """The point's probabilities mixed with a share of random ones, and random profile weights."""
        problem = self.problem
        probabilities = fit_counts(
            problem.layout.items, problem.item_room, problem.no_prior, point.copy(), problem.no_prior.counts, 0, 0.0
        )
        return self._point(
            (1 - share) * probabilities + share * self._random_counts(rng, 1.0), self._random_weights(rng, 1.0)
        )

    def near(self, tables: dict[int, Floats], weights: Floats | None) -> Floats:
        """The point nearest to some items' (reduced profiles, scores) tables and the (groups, profiles) weights."""
        counts, given = self.problem.layout.counts_of(tables)
        counts = 1e3 * (counts + 1e-7) if given.all() else np.where(given, 1e3 * (counts + 1e-7), self._plain_counts())
        return self._point(counts, None if weights is None else weights[:, self.problem.design.allowed] + 1e-12, 40)

    def _plain_counts(self) -> Floats:
        table, ones = self.problem.layout.tree.units, np.ones(len(self.problem.layout.placed))
        return _made_up_counts(table, self._totals, self._levels, 3 * ones, ones, np.zeros(len(self._levels)))

    def _random_counts(self, rng: np.random.Generator, noise: float) -> Floats:
        table = self.problem.layout.tree.units
        spreads, bends = rng.uniform(1.5, 5, len(table)), rng.lognormal(0, 0.7, len(table))
        return _made_up_counts(
            table, self._totals, self._levels, spreads, bends, rng.normal(0, noise, len(self._levels))
        )

    def _random_weights(self, rng: np.random.Generator, noise: float) -> Floats:
        return rng.lognormal(0, noise, (self.problem.patterns.group_count, len(self.problem.population.classes)))

    def _point(self, counts: Floats, weights: Floats | None, steps: int = 4) -> Floats:
        problem, population = self.problem, self.problem.population
        point = self.base.copy()
        fit_counts(problem.layout.items, problem.item_room, problem.no_prior, point, counts, steps, 1e-6)
        own = point[population.first :].reshape(-1, population.size)
        if population.structure.kind == SATURATED:
            own[:] = np.sqrt(
                population.shares if weights is None else [np.bincount(population.classes, w) for w in weights]
            )
            return point
        if population.structure.kind == HIGHER_ORDER:
            own[:, population.size // 2 :] = 1
        for parameters, row in zip(own, () if weights is None else weights, strict=False):
            fit_structure(population.structure, 1e3 * row / row.sum(), parameters)
        return point


def _flat_coefficients(shape: Shape) -> list[float]:
    """No effects, and each step a little harder than the last."""
    if shape.rule.shares:
        # Later steps add attributes wherever their order is constrained, so they are harder here too.
        return [-0.5 * (term.kind == "intercept" and shape.rule.scale == "log") for term in shape.terms]
    steps = len(shape.steps)
    passed = np.arange(steps, 0.0, -1)
    intercepts = links.on_scale(shape, passed, steps + 1 - passed).tolist()
    return [0.0 if term.subset else intercepts[term.step - 1] for term in shape.terms]


@kernel
def _category_totals(blocks: Blocks, units: int, categories: int) -> Floats:
    totals = np.zeros((units, categories))
    for block in range(len(blocks.groups)):
        for entry in range(blocks.entry_start[block], blocks.entry_start[block + 1]):
            for category in range(categories):
                totals[blocks.entry_unit[entry], category] += total(
                    where_code(blocks.codes, entry, category, load(blocks.weights, block), splat(0.0))
                )
    return totals


@kernel
def _made_up_counts(
    table: Ints, totals: Floats, levels: Floats, spreads: Floats, bends: Floats, noise: Floats
) -> Floats:
    """One person for each cell, whose logit of passing a step, once reached, rises by `spreads` over the levels."""
    counts = np.zeros(table[-1, 1] + table[-1, 2] * table[-1, 3])
    cell, row = np.zeros((CELL_ROWS, totals.shape[1])), 0
    for unit in range(len(table)):
        place, steps = table[unit, 1], table[unit, 2] - 1
        for _ in range(table[unit, 3]):
            passed = 0.0
            for t in range(steps - 1, -1, -1):
                passed += totals[unit, t + 1]
                rise = spreads[unit] * (levels[row + t] ** bends[unit] - 0.5) + noise[row + t]
                cell[PREDICTOR, t] = np.log((passed + 1) / (totals[unit, t] + 1)) + rise
            response.evaluate(CONTINUATION, LOGIT, steps, cell)
            for score in range(steps + 1):
                counts[place + score] = cell[SCORE, score]
            place += steps + 1
            row += steps
    return counts
