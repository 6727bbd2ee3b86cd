"""Simulated answers to items whose score probabilities are known."""

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.jit import kernel


@kernel
def draw_answers(
    probabilities: Floats, masks: Ints, widths: Ints, profiles: Ints, uniforms: Floats, missing: float, scores: Ints
) -> None:
    """Fill the (persons, items) `scores` by inverse transform sampling from the (items, persons) `uniforms`.

    `probabilities` holds the items' (reduced profiles, scores) tables end to end. Item j needs the attributes in
    `masks[j]` and has `widths[j]` scores. A uniform below `missing` gives a missing answer; any other is rescaled to
    run from 0 to 1, and picks the score.
    """
    offset, reduced = 0, np.empty(len(profiles), np.int64)
    for j in range(len(masks)):
        reduced[:] = 0
        position = 0
        for k in range(63):
            if masks[j] >> k & 1:
                for i in range(len(profiles)):
                    reduced[i] |= (profiles[i] >> k & 1) << position
                position += 1
        for i in range(len(profiles)):
            left, row, score = (uniforms[j, i] - missing) / (1 - missing), offset + reduced[i] * widths[j], 0
            for below in range(widths[j] - 1):
                left -= probabilities[row + below]
                score += left >= 0
            scores[i, j] = score if uniforms[j, i] >= missing else -1
        offset += widths[j] << position
