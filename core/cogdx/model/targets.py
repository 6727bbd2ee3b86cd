"""The pairs of a person and an item for which a prediction is asked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Targets:
    """One entry for each pair, in the user's order. A person, an item or a pair may recur."""

    persons: Sequence[str]
    items: NDArray[np.object_]
    """Each one's name: as the test spells it, if the test has it."""
    scores: NDArray[np.int8]
    """The true scores, or MISSING."""
    occasions: NDArray[np.object_] | None = None
    """Each one's name, if the targets have that column. Otherwise a target is at its person's latest occasion."""
