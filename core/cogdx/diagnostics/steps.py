"""The steps of a graded item as pass-or-fail outcomes."""

from functools import cache

import numpy as np

from cogdx.common.types import Ints


@cache
def step_outcomes(link: str, top_score: int) -> Ints:
    """(steps, scores + 1) for each score from MISSING up: 1 if it passes a step, 0 if it fails, -1 if it is not met."""
    scores, steps = np.arange(-1, top_score + 1), np.arange(1, top_score + 1)[:, None]
    lowest = 0 if link == "cumulative" else steps - 1
    highest = steps if link == "adjacent" else top_score
    return np.where((scores >= lowest) & (scores <= highest), scores >= steps, -1)
