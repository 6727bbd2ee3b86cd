"""Checked input: a Q-matrix, scored responses, and the two together. `cogdx.io.reading` makes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cogdx.common.types import Floats, Ints, Json
from cogdx.model.reading_summary import ReadingSummary

MISSING = -1


@dataclass(frozen=True)
class QMatrix:
    """`items` holds one q-vector for each step, as a bit mask; an item's top score is their number."""

    attributes: tuple[str, ...]
    items: dict[str, tuple[int, ...]]

    def to_dict(self) -> Json:
        """As a request writes it."""
        width = range(len(self.attributes))
        vectors = {name: [[step >> k & 1 for k in width] for step in steps] for name, steps in self.items.items()}
        return {"attributes": list(self.attributes), "items": vectors}

    def to_short_dict(self) -> Json:
        """The same, with a bare q-vector for an item of one step."""
        written = self.to_dict()
        return written | {"items": {name: each if each[1:] else each[0] for name, each in written["items"].items()}}


@dataclass(frozen=True)
class Responses:
    items: tuple[str, ...]
    persons: Sequence[str]
    scores: NDArray[np.int8]
    """(persons, items), from 0 up, or MISSING."""
    weights: Floats | None = None
    """(persons,) as the user gave them: finite, not negative, not yet scaled."""
    groups: Ints | None = None
    """(persons,) indices into `group_names`, which are sorted."""
    group_names: tuple[str, ...] = ()

    def take(self, rows: Ints) -> "Responses":
        """The persons at these positions."""
        return Responses(
            self.items,
            [self.persons[row] for row in rows.tolist()],
            self.scores[rows],
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups[rows],
            self.group_names,
        )


@dataclass(frozen=True)
class Sample:
    """Responses whose columns are the Q-matrix's items, in its order, with every score in range."""

    responses: Responses
    q_matrix: QMatrix
    reading: ReadingSummary = field(default_factory=ReadingSummary)
    warnings: tuple[str, ...] = ()
