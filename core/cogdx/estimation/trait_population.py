"""The population of approximate inference as a component of the fit.

Each step up an attribute's levels is a conditional table over the ability's grid, so the items' M-step fits the trait
too, and message passing only supplies the counts.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from cogdx.common import radix, threads
from cogdx.common.types import Floats, Ints
from cogdx.engine import message_passing
from cogdx.engine.factor_graph import NO_TRAIT, Graphs
from cogdx.engine.inference import Inference
from cogdx.engine.tree import PLACE
from cogdx.estimation.factors import ItemFactors, parts_of
from cogdx.estimation.layout import ConditionalTables, Layout
from cogdx.estimation.patterns import Patterns
from cogdx.estimation.population import PopulationModel, TablePrior
from cogdx.model import trait
from cogdx.model.calibration import Calibration
from cogdx.model.design import Design
from cogdx.model.structures import HigherOrder, Saturated

SWEEPS = 2
"""More change no call that matters: see the agreement with exact inference in the manual's evidence."""
FIRST_SLOPE, SLOPE_SD, INTERCEPT_SD = 1.5, 1.0, 1.5
"""The prior of the trait's coefficients, until `map` has learned the test's own."""
SPACED_SD = 0.5
"""An intercept's, where levels are defined only by their equal spacing. Answers then say little of each one's share,
and with a wider prior a small sample empties the middle levels."""
MAX_TASKS = 8
"""An E-step is cut into at most this many tasks for the threads, since each needs counts of its own."""


class TraitPopulation(PopulationModel):
    """One ability over the attributes, with message passing. Each group has its own intercepts and slopes."""

    structure = Saturated((0,), (1,))
    """The loop fits no profile weights here, which is to say that there is one profile."""

    def __init__(self, design: Design, groups: int) -> None:
        super().__init__(design)
        self.groups = groups
        attribute, level = radix.steps(design.levels)
        steps, count = len(attribute), len(design.attributes)
        own = np.column_stack([np.arange(steps), steps + attribute])
        columns = own + (steps + count) * np.arange(groups)[:, None, None]
        self.tables = [
            ConditionalTables(np.column_stack(np.broadcast_arrays(1, trait.ABILITIES)), columns.reshape(-1, 2))
        ]

        means = HigherOrder(design.prerequisites, design.levels).even_parameters(FIRST_SLOPE)
        # An intercept is like those of the other attributes that have as many levels left above it.
        kinds = np.concatenate([np.array(design.levels)[attribute] - level, np.zeros(count, int)])
        is_spaced = (np.array(design.levels)[attribute] > 2) & (not design.q_matrix.needed_levels)
        sds = np.concatenate([np.where(is_spaced, SPACED_SD, INTERCEPT_SD), np.full(count, SLOPE_SD)])
        self.table_prior = TablePrior(np.tile(means, groups), np.tile(sds, groups), np.tile(kinds, groups))

    def inference(self, layout: Layout, patterns: Patterns) -> Inference:
        return MessageInference(self.design, layout, patterns)

    def with_tables(self, calibration: Calibration, coefficients: Floats) -> Calibration:
        parameters = coefficients.reshape(self.groups, -1)
        return replace(calibration, weights=np.zeros((self.groups, 0)), structure_parameters=parameters)

    def table_start(self, start: Calibration) -> Floats:
        """The start's own intercepts and slopes, for the attributes that it has under a trait."""
        found = self.table_prior.means.reshape(self.groups, -1).copy()
        if start.structure_parameters is not None:
            known, own = (_positions_by_name(design) for design in (start.design, self.design))
            shared = [key for key in own if key in known and key[0] != "main"]
            values = start.structure_parameters[:, [known[key] for key in shared]]
            found[:, [own[key] for key in shared]] = values if len(values) == self.groups else values.mean(axis=0)
        return found.ravel()


def _positions_by_name(design: Design) -> dict[tuple[str, str, int], int]:
    terms = design.structure.terms
    return {(kind, design.attributes[own[0]], level): at for at, (kind, own, level) in enumerate(terms)}


class MessageInference(Inference):
    """Approximate inference, at a cost that follows the answers given."""

    sweeps = SWEEPS

    def __init__(self, design: Design, layout: Layout, patterns: Patterns) -> None:
        self.design, self.group_count = design, patterns.group_count
        self.factors = factors = ItemFactors(design, patterns.order)
        self.class_of = np.zeros(1, np.int32)
        self.entries, self.places = _units_in_table(factors, layout)
        self.blank = factors.allowed
        """The table of likelihoods before the places are multiplied into it."""
        size = 2 * self.group_count * len(radix.steps(design.levels)[0]) * len(trait.ABILITIES)
        self._trait_places = slice(layout.item_places, layout.item_places + size)
        self._parts = list(self.parts(patterns))
        self.cost = sum(2 * len(graphs.answer_rows) + 10 * len(graphs.edge_variables) for graphs, _, _ in self._parts)
        variables = sum(int((graphs.parents != NO_TRAIT).sum()) for graphs, _, _ in self._parts)
        self.persons_by_attribute = variables / len(design.attributes) / self.group_count
        """How many patterns of a group say something of an attribute, on average."""

    def parts(self, patterns: Patterns) -> Iterator[tuple[Graphs, Ints, Floats]]:
        """Some persons at a time: their graphs, their groups and their weights."""
        for part in parts_of(patterns.answers.counts()[patterns.rows]):
            rows = patterns.rows[part]
            graphs = self.factors.graphs(self.factors.entries(patterns.answers.take(rows)), len(rows))
            yield graphs, patterns.groups[rows], patterns.weights[part]

    def expect(self, probabilities: Floats, weights: Floats, sums: Floats) -> None:
        table = self.blank.copy()
        np.multiply.at(table, self.entries, probabilities[self.places])
        passed = probabilities[self._trait_places][1::2].reshape(self.group_count, -1, len(trait.ABILITIES))
        chances = trait.level_chances(self.design, passed)
        flat = chances.reshape(self.group_count, -1)

        def expect_parts(first: int) -> tuple[Floats, Floats, float]:
            counts, loglik = message_passing.Counts(np.zeros_like(table), np.zeros_like(flat)), 0.0
            for graphs, groups, persons in self._parts[first::MAX_TASKS]:
                found = message_passing.expect(
                    graphs, self.factors.levels, table, flat, groups, persons, self.sweeps, counts
                )
                loglik += float((persons * found.logliks).sum())
            return *counts, loglik

        tasks = threads.spread(expect_parts, range(min(MAX_TASKS, len(self._parts))))
        by_answer, by_level, loglik = (reduce(add, own) for own in zip(*tasks, strict=True))
        sums[: len(probabilities)] = np.bincount(self.places, by_answer[self.entries], len(probabilities))
        sums[self._trait_places] = _step_counts(self.design, by_level.reshape(chances.shape)).ravel()
        sums[len(probabilities) :], sums[-1] = 0, loglik


def _units_in_table(factors: ItemFactors, layout: Layout) -> tuple[Ints, Ints]:
    """Pairs of an entry of the table of likelihoods and a place. An entry is the product of its places."""
    entries, places = [], []
    for shape, unit, positions, numbers in layout.batches:
        own = unit.places.reshape(len(shape.allowed), -1).T.ravel()
        kept = np.flatnonzero(own)
        entries.append(factors.first_row[positions, None] + kept)
        places.append(layout.table[numbers, PLACE, None] + own[kept] - 1)
    return np.concatenate(entries, axis=None), np.concatenate(places, axis=None)


def _step_counts(design: Design, by_level: Floats) -> Floats:
    """From counts laid out as `trait.level_chances`, those of failing and of passing each step at each ability."""
    attribute, level = radix.steps(design.levels)
    at_least = by_level[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
    return np.stack([by_level[:, attribute, level - 1], at_least[:, attribute, level]], axis=-1)
