"""A calibration with the responses that it is judged on, read in blocks so that memory stays bounded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cogdx.common import bits
from cogdx.common.types import Bools, Floats, Ints
from cogdx.model.calibration import Calibration
from cogdx.model.data import MISSING, Responses
from cogdx.scoring.posterior import person_weights, posterior_blocks, scorer_of

BLOCK = 2048
"""The most persons in a block."""


@dataclass(frozen=True)
class Block:
    """Some persons of one group."""

    rows: Ints
    """(persons,) their rows of the responses."""
    scores: NDArray[np.int8]
    """(persons, items) in the design's order."""
    weights: Floats
    group: int
    """Its row of `Scorer.weights`."""

    @property
    def seen(self) -> Bools:
        """(persons, items) who answered what. With nothing missing, one column stands for all."""
        answered = self.scores >= 0
        return answered[:, :1] if answered.all() else answered


class Observed:
    """A calibration and a sample. Only persons with an answer and a weight above 0 count; their mean weight is 1."""

    def __init__(self, calibration: Calibration, responses: Responses) -> None:
        self.on_block: Callable[[], None] = lambda: None
        """Called before each block, so that a long pass can show progress and be cancelled."""
        self.calibration, self.responses = calibration, responses
        self.design, self.scorer = calibration.design, scorer_of(calibration)
        self.columns = self.scorer.columns(responses)
        self.weights = person_weights(responses, self.columns)
        """(all rows,) with 0 for a person who does not count."""
        self.groups = self.scorer.groups(responses)
        """(all rows,) each person's row of `Scorer.weights`."""
        self.rows = np.flatnonzero(self.weights)
        self.persons = len(self.rows)
        self.weighted = is_weighted(self.weights)

    def blocks(self, by: Ints | None = None) -> Iterator[Block]:
        """Group by group, and within a group in the order of the (all rows,) keys `by`."""
        for group in range(len(self.scorer.weights)):
            members = self.rows[self.groups[self.rows] == group]
            if by is not None:
                members = members[by[members].argsort(kind="stable")]
            for first in range(0, len(members), BLOCK):
                self.on_block()
                rows = members[first : first + BLOCK]
                scores = self.responses.scores.take(rows, axis=0).take(self.columns, axis=1)
                scores[:, self.columns < 0] = MISSING
                yield Block(rows, scores, self.weights[rows], group)

    def posteriors(self, block: Block, averaged: bool = False) -> Iterator[tuple[slice, Floats]]:
        """Runs of the block's persons, each with its (persons, classes) posteriors, as `posterior_blocks` gives."""
        names, groups = self.calibration.group_names, None
        if block.group < len(names):
            groups = np.full(len(block.rows), block.group)
        responses = Responses(tuple(self.design.q_matrix.items), (), block.scores, None, groups, names)
        for run, posterior, _ in posterior_blocks(self.calibration, responses, averaged):
            yield run, posterior

    @cached_property
    def needs(self) -> Bools:
        """(items, attributes) which attributes each item needs."""
        return bits.digits(self.scorer.unit_masks, len(self.design.attributes)).astype(bool)

    @cached_property
    def answer_counts(self) -> Ints:
        """(groups, items) how many of each of the calibration's groups answered each item."""
        answered = (self.responses.scores >= 0) & (self.weights > 0)[:, None]
        groups = range(len(self.calibration.weights))
        counts = [np.count_nonzero(answered[self.groups == group], axis=0) for group in groups]
        return np.array(counts)[:, self.columns] * (self.columns >= 0)

    @cached_property
    def met(self) -> Bools:
        """(groups, attributes) whether anybody in the group answered an item that needs the attribute."""
        return self.answer_counts @ self.needs > 0

    @cached_property
    def rate_shares(self) -> Floats:
        """(groups, attributes) each group's share in the population's mastery rate, or 0 if it never met it."""
        shares = np.array(self.calibration.group_shares)[:, None] * (self.met | ~self.met.any(axis=0))
        return shares / shares.sum(axis=0)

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
            scores = np.arange(table.shape[1])
            mean = table @ scores
            means[j], variances[j] = mean[cells], (table * (scores - mean[:, None]) ** 2).sum(axis=1)[cells]
        return means, variances


def is_weighted(weights: Floats | None) -> bool:
    """Whether the weights above 0 differ."""
    if weights is None:
        return False
    counted = weights[weights > 0]
    return bool(len(counted) and counted.min() < counted.max())
