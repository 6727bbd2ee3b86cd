"""A sample reduced to its distinct answer patterns, in a canonical order.

Sums of floats depend on their order. Rows and items are therefore sorted by their content, so that a fit is the same,
bit for bit, however the user ordered them.
"""

from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import pattern_kernels
from cogdx.model.answers import Answers
from cogdx.model.data import Responses
from cogdx.model.design import Design


@dataclass(frozen=True)
class Patterns:
    """The distinct answer patterns of each group."""

    answers: Answers
    """(persons, items) of the whole sample, with the design's items as its columns."""
    order: list[int]
    """The positions of the design's items, in canonical order."""
    rows: Ints
    """(patterns,) one row of the answers for each."""
    weights: Floats
    """(patterns,) they sum to `persons`."""
    groups: Ints
    """(persons,) each one's group."""
    group_names: tuple[str, ...]
    persons: int

    @property
    def group_count(self) -> int:
        return max(len(self.group_names), 1)


def find_patterns(design: Design, responses: Responses) -> Patterns:
    # Items that are left out, and persons with no weight, must not change the order either.
    answers = responses.select(design.item_names).answers
    signatures = _item_signatures(answers, responses.weights)
    keys = [(masks, own, name) for (name, masks), own in zip(design.q_matrix.items.items(), signatures, strict=True)]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    groups = np.zeros(len(answers), np.int32) if responses.groups is None else responses.groups.astype(np.int32)
    rows, weights, persons = _distinct_rows(answers, np.array(order), responses.weights, groups)
    weights *= persons / max(weights.sum(), 1e-300)
    return Patterns(answers, order, rows, weights, groups, responses.group_names, persons)


def score_ranges(answers: Answers, weights: Floats | None) -> list[tuple[int, int]]:
    """Each item's lowest and highest score among persons who count; the highest is -1 if nobody answered."""
    ranges = pattern_kernels.score_ranges(*answers.arrays, answers.width, _or_ones(weights, answers))
    return list(zip(*ranges.T.tolist(), strict=True))


def _item_signatures(answers: Answers, weights: Floats | None) -> list[int]:
    """A hash of each item's answers by persons who count. It does not depend on the order of the rows or the items."""
    return pattern_kernels.item_signatures(*answers.arrays, answers.width, _or_ones(weights, answers)).tolist()


def _distinct_rows(answers: Answers, order: Ints, weights: Floats | None, groups: Ints) -> tuple[Ints, Floats, int]:
    """One row for each pattern of answers in each group, and its total weight, in an order that the patterns set.

    `order` lists the columns in canonical order. Rows with the same items answered lie together, so that a block
    skips the other booklets. The third value counts the persons who have an answer and a weight.
    """
    keys = pattern_kernels.row_keys(*answers.arrays, order, groups)
    # Sums of floats depend on their order, so equal patterns are sorted by weight too.
    by_key = keys.argsort() if weights is None else np.lexsort((weights, keys))
    return pattern_kernels.merge_rows(*answers.arrays, _or_ones(weights, answers), keys, by_key)


def _or_ones(weights: Floats | None, answers: Answers) -> Floats:
    return np.ones(len(answers)) if weights is None else weights
