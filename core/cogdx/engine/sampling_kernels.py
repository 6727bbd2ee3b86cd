"""Simulated answers to items whose score probabilities are known."""

from cogdx.common.types import Floats, Ints
from cogdx.engine.item_attributes import ItemAttributes, reduced_profile
from cogdx.engine.jit import kernel


@kernel
def draw_answers(
    probabilities: Floats,
    shapes: Ints,
    needs: ItemAttributes,
    profiles: Ints,
    uniforms: Floats,
    missing: float,
    scores: Ints,
) -> None:
    """Fill the (persons, items) `scores` by inverse transform sampling from the (items, persons) `uniforms`.

    `probabilities` holds the items' (reduced profiles, scores) tables end to end, and `shapes` their shapes.
    `profiles` is (persons, attributes) levels. A uniform below `missing` gives a missing answer; any other is rescaled
    to run from 0 to 1, and picks the score.
    """
    offset = 0
    for j in range(len(shapes)):
        width = shapes[j, 1]
        for i in range(len(profiles)):
            left, score = (uniforms[j, i] - missing) / (1 - missing), 0
            row = offset + reduced_profile(needs, j, profiles, i) * width
            for below in range(width - 1):
                left -= probabilities[row + below]
                score += left >= 0
            scores[i, j] = score if uniforms[j, i] >= missing else -1
        offset += shapes[j, 0] * width
