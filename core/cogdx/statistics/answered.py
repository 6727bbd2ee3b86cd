"""Who answered what, in a calibration's terms. Time and memory follow the answers, under either kind of inference."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from cogdx.common.types import Bools, Floats, Ints
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.scoring.posterior import person_weights


class Answered:
    """A calibration and a sample. Only persons with an answer and a weight above 0 count; their mean weight is 1."""

    def __init__(self, calibration: Calibration, responses: Responses) -> None:
        self.on_block: Callable[[], None] = lambda: None
        """Called between the blocks of a long pass, so that it can show progress and be cancelled."""
        self.calibration, self.responses, self.design = calibration, responses, calibration.design
        self.columns = responses.columns_of(self.design.item_names)
        self.answers = responses.answers.select(self.columns)
        """(all rows, the design's items)."""
        self.weights = person_weights(responses, self.columns)
        """(all rows,) with 0 for a person who does not count."""
        self.rows = np.flatnonzero(self.weights)
        self.persons = len(self.rows)
        self.weighted = is_weighted(self.weights)

    @cached_property
    def groups(self) -> Ints:
        """(all rows,) each person's group among the calibration's. Where it is unknown, it is one past the last."""
        names = self.calibration.group_names
        return self.responses.groups_among(names, len(names) if len(names) > 1 else 0)

    @cached_property
    def q_matrix(self) -> sparse.csr_array:
        """(items, attributes) with a 1 where an item needs an attribute."""
        starts, attributes, _ = self.design.item_attributes
        shape = self.answers.width, len(self.design.attributes)
        return sparse.csr_array((np.ones(len(attributes)), attributes, starts), shape)

    @cached_property
    def top_scores(self) -> Ints:
        """(items,)"""
        tops = np.empty(self.answers.width, np.int64)
        for shape, positions, _ in self.design.batches:
            tops[positions] = shape.marks[-1]
        return tops

    @cached_property
    def answer_counts(self) -> Ints:
        """(groups, items) how many of each of the calibration's groups answered each item."""
        counted = [(self.groups == group) & (self.weights > 0) for group in range(len(self.calibration.weights))]
        return np.array([self.answers.item_counts(own) for own in counted], np.int64)

    @cached_property
    def met(self) -> Bools:
        """(groups, attributes) whether anybody in the group answered an item that needs the attribute."""
        return self.answer_counts @ self.q_matrix > 0

    @cached_property
    def rate_shares(self) -> Floats:
        """(groups, attributes) each group's share in the population's mastery rate, or 0 if it never met it."""
        shares = np.array(self.calibration.group_shares)[:, None] * (self.met | ~self.met.any(axis=0))
        return shares / shares.sum(axis=0)


def is_weighted(weights: Floats | None) -> bool:
    """Whether the weights above 0 differ."""
    if weights is None:
        return False
    counted = weights[weights > 0]
    return bool(len(counted) and counted.min() < counted.max())


def effective_persons(weights: Floats) -> float | None:
    """How many persons of equal weight would tell as much (Kish), or None if the weights are equal."""
    return round(float(weights.sum() ** 2 / (weights @ weights)), 2) if is_weighted(weights) else None
