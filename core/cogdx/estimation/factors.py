"""A design's items as the factors of message passing, which `engine.factor_graph` describes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cogdx.common.ranges import ranges
from cogdx.common.types import Floats, Ints
from cogdx.engine.factor_graph import Graphs, Network, build_graphs
from cogdx.model import trait
from cogdx.model.answers import Answers
from cogdx.model.design import Design

PART_ANSWERS = 100_000
"""Persons are taken in parts of about this many answers, so that threads can share them and memory stays low."""
NO_NODES = np.zeros(0, np.int32)


class Entries(NamedTuple):
    """Some answers, in any order."""

    persons: Ints
    items: Ints
    rows: Ints
    """In the table of likelihoods."""


class ItemFactors:
    """Each item's scope, and its place in the table of likelihoods.

    That table has a row for each score of each item, with the score's probability in each of the item's reduced
    profiles. The items lie in the order of `Design.batches`.
    """

    def __init__(self, design: Design, order: Sequence[int] | Ints | None = None) -> None:
        """A factor multiplies its items' likelihoods in this `order`, which by default is the design's."""
        self.design, count = design, len(design.item_names)
        self.levels = np.array(design.levels, np.uint32)
        self.first_row, self.cells, self.top_scores = np.zeros((3, count), np.int64)
        self.size = 0
        """Of the table of likelihoods."""
        for shape, positions, _ in design.batches:
            at, size = np.array(positions), len(shape.allowed) * (len(shape.steps) + 1)
            self.first_row[at], self.cells[at] = self.size + size * np.arange(len(at)), len(shape.allowed)
            self.top_scores[at] = len(shape.steps)
            self.size += size * len(at)

        self.scope_of, *scopes = design.scopes
        within = np.arange(count) if order is None else np.argsort(order)
        self.ranks = (self.scope_of * count + within).argsort().argsort()
        """(items,) an order in which those of one scope lie together."""
        attributes = np.arange(len(design.attributes), dtype=np.int32)
        self.network = Network(attributes, trait.parents(design), *scopes)

    @cached_property
    def allowed(self) -> Floats:
        """A table of likelihoods with 1 for every reduced profile that the hierarchy allows."""
        return self.table_of([np.ones(view.shape) for view in self.by_batch(np.empty(self.size))])

    def table_of(self, probabilities: Sequence[Floats]) -> Floats:
        """The table of likelihoods, from each batch's (items, reduced profiles, scores) probabilities."""
        shapes = [shape for shape, _, _ in self.design.batches]
        # A reduced profile that the hierarchy rules out must get no share of a factor's posterior.
        return np.concatenate([own.mT * s.allowed for own, s in zip(probabilities, shapes, strict=True)], axis=None)

    def by_batch(self, table: Floats) -> list[Floats]:
        """Each batch's (items, reduced profiles, scores) view of an array that is laid out as that table is."""
        views = []
        for shape, positions, _ in self.design.batches:
            sizes = len(positions), len(shape.steps) + 1, len(shape.allowed)
            views.append(table[self.first_row[positions[0]] :][: np.prod(sizes)].reshape(sizes).mT)
        return views

    def first_rows(self, items: Ints) -> Ints:
        """The entries of these items' rows for a score of 0, one row after another."""
        return ranges(self.first_row[items], self.cells[items])[1]

    def entries(self, answers: Answers) -> Entries:
        """The columns of `answers` must be the design's items."""
        items = answers.items
        return Entries(answers.rows(), items, self.first_row[items] + self.cells[items] * answers.scores)

    def graphs(self, entries: Entries, persons: int, always: Ints = NO_NODES) -> Graphs:
        """The graphs of the persons who gave these answers. Everybody has a variable for the attributes in `always`."""
        order = (entries.persons * np.int64(len(self.ranks)) + self.ranks[entries.items]).argsort()
        starts = entries.persons[order].searchsorted(np.arange(persons + 1))
        return build_graphs(self.network, starts, self.scope_of[entries.items[order]], entries.rows[order], always)


def parts_of(sizes: Ints) -> Iterator[slice]:
    """Runs of persons, from the (persons,) number of answers of each. They depend on nothing else."""
    totals = sizes.cumsum()
    ends = np.unique(totals.searchsorted(np.arange(PART_ANSWERS, totals[-1:].sum(), PART_ANSWERS))).tolist()
    edges = sorted({0, *ends, len(sizes)})
    return map(slice, edges[:-1], edges[1:])
