"""A calibration with the responses that it is judged on, read in blocks so that memory stays bounded."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cogdx.common.types import Bools, Floats, Ints
from cogdx.model.answers import Answers
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.posterior import BLOCK_CELLS, covariate_posteriors, posterior_blocks, scorer_of
from cogdx.statistics.answered import Answered

BLOCK = 2048
"""The most persons in a block."""


@dataclass(frozen=True)
class Block:
    """Some persons of one group."""

    rows: Ints
    """(persons,) their rows of the responses."""
    answers: Answers
    """(persons, items) in the design's order."""
    weights: Floats
    group: int
    """Its row of `Scorer.weights`."""

    @cached_property
    def scores(self) -> NDArray[np.int8]:
        """The answers as a dense matrix, for the statistics whose cost already grows with persons by items."""
        return self.answers.dense()

    @property
    def seen(self) -> Bools:
        """(persons, items) who answered what. With nothing missing, one column stands for all."""
        answered = self.scores >= 0
        return answered[:, :1] if answered.all() else answered


class Observed(Answered):
    """An exact calibration and a sample."""

    def __init__(self, calibration: Calibration, responses: Responses) -> None:
        super().__init__(calibration, responses)
        self.scorer = scorer_of(calibration)

    def blocks(self, by: Ints | None = None, among: Ints | None = None) -> Iterator[Block]:
        """Group by group, and within a group in the order of the (all rows,) keys `by`. `among` limits the rows."""
        among = self.rows if among is None else among
        for group in range(len(self.scorer.weights)):
            members = among[self.groups[among] == group]
            if by is not None:
                members = members[by[members].argsort(kind="stable")]
            for first in range(0, len(members), BLOCK):
                self.on_block()
                rows = members[first : first + BLOCK]
                yield Block(rows, self.answers.take(rows), self.weights[rows], group)

    def marks(self, block: Block) -> Ints:
        """(persons, items) the block's scores, with choices marked right or wrong."""
        return self.design.q_matrix.marks(np.arange(block.answers.width), block.scores)

    def posteriors(self, block: Block, averaged: bool = False) -> Iterator[tuple[slice, Floats]]:
        """Runs of the block's persons, each with its (persons, classes) posteriors, as `posterior_blocks` gives."""
        is_small = len(self.weights) * self.scorer.classes <= BLOCK_CELLS
        if is_small and not (averaged and (self.calibration.draws or self.calibration.covariates)):
            yield slice(0, len(block.rows)), self._all_posteriors.take(block.rows, axis=0)
            return
        names, groups = self.calibration.group_names, None
        if block.group < len(names):
            groups = np.full(len(block.rows), block.group)
        responses = Responses(self.design.item_names, (), block.answers, None, groups, names)
        if averaged and self.calibration.covariates:
            covariates = tuple(replace(each, values=each.values[block.rows]) for each in self.responses.covariates)
            for rows, posterior in covariate_posteriors(self.calibration, replace(responses, covariates=covariates)):
                yield slice(rows[0], rows[-1] + 1), self.scorer.class_sums(posterior)
            return
        for run, posterior, _ in posterior_blocks(self.calibration, responses, averaged):
            yield run, posterior

    @cached_property
    def _all_posteriors(self) -> Floats:
        """(all rows, classes) at the estimates. Most statistics read them, so a small sample's are kept."""
        return np.vstack([posterior for _, posterior, _ in posterior_blocks(self.calibration, self.responses)])

    @cached_property
    def needs(self) -> Bools:
        """(items, attributes) which attributes each item needs."""
        return self.q_matrix.toarray() > 0

    @cached_property
    def cells(self) -> list[Ints]:
        """For each item, (classes,) each one's cell of `Scorer.units`. Like items share one array."""
        known: dict[object, Ints] = {}
        for j, (item, unit) in enumerate(zip(self.design.items, self.scorer.units, strict=True)):
            if (item.attributes, item.shape) not in known:
                known[item.attributes, item.shape] = unit.cell_of[self.scorer.reduced(j)]
        return [known[item.attributes, item.shape] for item in self.design.items]

    @cached_property
    def tables(self) -> list[Floats]:
        """For each item, (cells, scores) probabilities."""
        pairs = zip(self.calibration.probabilities, self.scorer.units, strict=True)
        return [table[unit.examples] for table, unit in pairs]

    @cached_property
    def item_moments(self) -> tuple[Floats, Floats]:
        """(items, classes) the mean and the variance of each score."""
        means, variances = np.empty((2, len(self.tables), self.scorer.classes))
        for shape, positions, _ in self.design.batches:
            tables = np.array([self.tables[j] for j in positions])
            by_cell = tables @ shape.marks
            spreads = (tables * (shape.marks - by_cell[..., None]) ** 2).sum(axis=2)
            for j, mean, variance in zip(positions, by_cell, spreads, strict=True):
                means[j], variances[j] = mean[self.cells[j]], variance[self.cells[j]]
        return means, variances
