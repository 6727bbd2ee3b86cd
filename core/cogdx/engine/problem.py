"""One design on one sample, ready for the EM loop, and a climb on it from one start."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from cogdx.common import threads
from cogdx.common.types import Floats, Ints
from cogdx.engine import em, estep, packing
from cogdx.engine.layout import lay_out
from cogdx.engine.population import SATURATED, Population
from cogdx.engine.tables import Prior
from cogdx.engine.tree import END, class_count
from cogdx.model.data import Responses
from cogdx.model.design import Design

PART_COST = 200_000
"""An E-step is cut into parts of at least this many operations on lanes, about a millisecond, for the threads."""
MOST_PARTS = 16
CALL_COST = 10_000_000
"""The compiled loop returns after about this many, so that progress is shown and a cancellation is seen."""


@dataclass(frozen=True)
class Patterns:
    """The distinct answer patterns of a sample, and an order of its items, which no reordering of either changes."""

    scores: Ints
    columns: Ints
    """For each of the design's items, its column of the scores."""
    order: list[int]
    rows: Ints
    weights: Floats
    """They sum to `persons`."""
    groups: Ints
    group_names: tuple[str, ...]
    persons: int

    @property
    def group_count(self) -> int:
        return max(len(self.group_names), 1)


def find_patterns(design: Design, responses: Responses) -> Patterns:
    scores = np.ascontiguousarray(responses.scores)
    column_of = {name: j for j, name in enumerate(responses.items)}
    columns = np.array([column_of[item.name] for item in design.items])
    signatures = packing.item_signatures(scores)
    keys = [(item.attributes, signatures[column_of[item.name]], item.name) for item in design.items]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    groups = np.zeros(len(scores), np.int32) if responses.groups is None else responses.groups.astype(np.int32)
    rows, weights, persons = packing.distinct_rows(scores, columns[order], responses.weights, groups)
    weights *= persons / max(weights.sum(), 1e-300)
    return Patterns(scores, columns, order, rows, weights, groups, responses.group_names, persons)


class Problem:
    def __init__(
        self, design: Design, patterns: Patterns, monotone: bool, closed: bool, anchors: Collection[str] = ()
    ) -> None:
        self.design, self.patterns = design, patterns
        self.layout = layout = lay_out(design, patterns.order, monotone, closed, anchors)
        tree, places, groups = layout.tree, layout.places, patterns.group_count
        columns = patterns.columns[[entry.position for entry in layout.placed]]
        spans = np.array([entry.unit.span for entry in layout.placed])
        self.blocks = packing.pack(patterns.scores, patterns.rows, patterns.weights, patterns.groups, columns, spans)

        classes, own = tree.class_of[design.allowed], design.structure.kernel_form()
        parameters = own.jacobian.shape[1]
        size = class_count(tree) if own.kind == SATURATED else parameters
        scratch = np.zeros((groups, parameters**2)), np.zeros(len(own.weights)), np.zeros(groups)
        self.population = Population(layout.size, size, own, classes, np.bincount(classes) / len(classes), *scratch)
        self.size = layout.size + groups * size
        self.no_prior = self.prior = Prior(np.zeros(self.size), np.zeros(self.size), np.zeros(places), 0.0)
        self.item_room = layout.make_room()
        weights = np.zeros((groups, class_count(tree)))
        self.work = em.Workspace(np.zeros(places), weights, np.zeros(places + weights.size + 1))

        blocks = len(self.blocks.groups)
        self.cost = blocks * int(tree.nodes[-1, END]) + len(self.blocks.entry_unit) * places // len(spans)
        """Of one E-step, in operations on lanes."""
        parts = max(1, min(self.cost // PART_COST, MOST_PARTS, blocks))
        # The parts depend on the data alone, so their sum is the same on any number of threads.
        self._edges = [blocks * part // parts for part in range(parts + 1)]
        self._rooms = [estep.make_room(tree, places, groups)]
        self._sums = np.zeros((parts, len(self.work.sums)))

    def _expect(self) -> None:
        """The E-step at the workspace's probabilities and weights, on all threads."""

        def count(part: int) -> None:
            try:
                room = self._rooms.pop()
            except IndexError:
                room = estep.make_room(self.layout.tree, self.layout.places, self.patterns.group_count)
            first, end = self._edges[part : part + 2]
            probabilities, weights, _ = self.work
            estep.expect(self.layout.tree, self.blocks, first, end, probabilities, weights, room, self._sums[part])
            self._rooms.append(room)

        threads.spread(count, range(len(self._sums)))
        self._sums.sum(axis=0, out=self.work.sums)

    def run(self, vectors: Floats, states: np.ndarray, tolerance: float, most: int) -> None:
        """Take a climb some way towards `most` more iterations."""
        if len(self._sums) == 1:
            self._iterate(vectors, states, tolerance, min(most, CALL_COST // (self.cost + 50 * self.size) + 1), False)
            return
        self._iterate(vectors, states, tolerance, 0, False)
        self._expect()
        self._iterate(vectors, states, tolerance, 1, True)

    def _iterate(self, vectors: Floats, states: np.ndarray, tolerance: float, iterations: int, counted: bool) -> None:
        parts = self.layout.tree, self.blocks, self._rooms[0], self.layout.items, self.item_room, self.population
        em.iterate(*parts, self.prior, self.work, vectors, states, tolerance, iterations, counted)


class Climb:
    """EM from one start. It can be stopped at a loose tolerance, and taken further later."""

    def __init__(self, problem: Problem, start: Floats, plain: int = 3, accelerated: bool = True) -> None:
        """The first `plain` iterations are EM's own, which settle a start into its basin."""
        self.problem = problem
        self._vectors = np.zeros((em.VECTORS, problem.size))
        self._vectors[: em.TARGET + 1] = start
        self._states = np.zeros(1, em.STATE)
        self._state = self._states[0]
        self._state["objective"], self._state["stretch"], self._state["plain"] = -np.inf, 1.0, plain
        self._state["accelerated"] = self.accelerated = accelerated
        self._tolerance = np.inf
        self.converged = False

    @property
    def point(self) -> Floats:
        return self._vectors[em.POINT]

    @property
    def loss(self) -> float:
        """The objective on the deviance's scale, the prior included."""
        return -2 * float(self._state["objective"])

    @property
    def deviance(self) -> float:
        return -2 * float(self._state["loglik"])

    @property
    def iterations(self) -> int:
        return int(self._state["iterations"])

    def abandon(self) -> None:
        """Free its memory. Only its loss and its iterations stay."""
        self._vectors = np.zeros((em.VECTORS, 0))

    def run(self, tolerance: float, most: int, report: Callable[["Climb"], None]) -> "Climb":
        """Go on to the tolerance on the deviance, or until `most` iterations have been taken in all."""
        if tolerance < self._tolerance:
            self._state["calm"], self._tolerance = 0, tolerance
        while self._vectors.size and self.iterations < most and self._state["calm"] < em.CALM:
            self.problem.run(self._vectors, self._states, tolerance, most - self.iterations)
            report(self)
        self.converged = bool(self._state["calm"] >= em.CALM)
        return self
