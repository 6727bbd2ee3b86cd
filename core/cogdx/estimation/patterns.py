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
    signatures = pattern_kernels.item_signatures(answers, responses.weights)
    keys = [(masks, own, name) for (name, masks), own in zip(design.q_matrix.items.items(), signatures, strict=True)]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    groups = np.zeros(len(answers), np.int32) if responses.groups is None else responses.groups.astype(np.int32)
    rows, weights, persons = pattern_kernels.distinct_rows(answers, np.array(order), responses.weights, groups)
    weights *= persons / max(weights.sum(), 1e-300)
    return Patterns(answers, order, rows, weights, groups, responses.group_names, persons)
