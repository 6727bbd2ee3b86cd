"""A sample reduced to its distinct answer patterns, in a canonical order.

Sums of floats depend on their order. Rows and items are therefore sorted by their content, so that a fit is the same,
bit for bit, however the user ordered them.
"""

from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import packing
from cogdx.model.data import Responses
from cogdx.model.design import Design


@dataclass(frozen=True)
class Patterns:
    """The distinct answer patterns of each group."""

    scores: Ints
    """(persons, items) of the whole sample."""
    columns: Ints
    """For each of the design's items, its column of the scores."""
    order: list[int]
    """The positions of the design's items, in canonical order."""
    rows: Ints
    """(patterns,) one row of the scores for each."""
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
    scores = np.ascontiguousarray(responses.scores)
    column_of = {name: j for j, name in enumerate(responses.items)}
    columns = np.array([column_of[item.name] for item in design.items])
    # Items that are left out, and persons with no weight, must not change the order either.
    counted = scores if responses.weights is None else scores[responses.weights > 0]
    signatures = packing.item_signatures(counted if len(columns) == scores.shape[1] else counted.take(columns, axis=1))
    keys = [(item.attributes, own, item.name) for item, own in zip(design.items, signatures, strict=True)]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    groups = np.zeros(len(scores), np.int32) if responses.groups is None else responses.groups.astype(np.int32)
    rows, weights, persons = packing.distinct_rows(scores, columns[order], responses.weights, groups)
    weights *= persons / max(weights.sum(), 1e-300)
    return Patterns(scores, columns, order, rows, weights, groups, responses.group_names, persons)
