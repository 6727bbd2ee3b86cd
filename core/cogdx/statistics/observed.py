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
from cogdx.scoring.posterior import covariate_posteriors, posterior_blocks, scorer_of
from cogdx.statistics.answered import Answered
from cogdx.statistics.answered import is_weighted as is_weighted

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
        for j, (table, cells) in enumerate(zip(self.tables, self.cells, strict=True)):
            scores = self.design.items[j].shape.marks
            mean = table @ scores
            means[j], variances[j] = mean[cells], (table * (scores - mean[:, None]) ** 2).sum(axis=1)[cells]
        return means, variances
