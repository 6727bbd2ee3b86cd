"""The mutual information of an item's score X and a person's profile A, which is H(X) - H(X | A)."""

from math import log2

import numpy as np

from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.jit import kernel

TIE = 1e-12
"""Items whose information differs by less than this come in the Q-matrix's order."""


@kernel
def choose_items(
    posterior: Floats,
    unanswered: Bools,
    profiles: Ints,
    items: Ints,
    probabilities: Floats,
    entropies: Floats,
    positions: Ints,
    information: Floats,
) -> None:
    """Fill the last two arrays, (persons, count), with the best unanswered items and their information.

    `profiles` holds one profile of each of the posterior's classes. `items` has a row for each item: its position, its
    attributes as a mask, its number of scores, and its offsets in `probabilities` and in `entropies`, which holds the
    entropy of each reduced profile's score. Items with the same attributes lie together, to share their margins.
    """
    gains = np.full((len(posterior), len(items)), -1.0)
    reduced, margins, last_mask, cells = np.zeros(len(profiles), np.int64), np.zeros((0, 0)), 0, 0
    for row in range(len(items)):
        item, mask, scores = items[row, 0], items[row, 1], items[row, 2]
        if mask != last_mask:
            last_mask, cells, bit = mask, 1, 1
            reduced[:] = 0
            while bit <= mask:
                if mask & bit:
                    for c in range(len(profiles)):
                        reduced[c] += cells * (profiles[c] & bit > 0)
                    cells *= 2
                bit *= 2
            margins = np.zeros((len(posterior), cells))
            for i in range(len(posterior)):
                for c in range(len(profiles)):
                    margins[i, reduced[c]] += posterior[i, c]
        for i in range(len(posterior)):
            if not unanswered[i, item]:
                continue
            gain = 0.0
            for cell in range(cells):
                gain -= margins[i, cell] * entropies[items[row, 4] + cell]
            for score in range(scores):
                probability = 1e-300
                for cell in range(cells):
                    probability += margins[i, cell] * probabilities[items[row, 3] + cell * scores + score]
                gain -= probability * log2(probability)
            gains[i, item] = max(gain, 0.0)
    for i in range(len(gains)):
        for rank in range(positions.shape[1]):
            best = 0
            for item in range(len(items)):
                if gains[i, item] > gains[i, best] + TIE:
                    best = item
            if gains[i, best] < 0:
                break
            positions[i, rank], information[i, rank] = best, gains[i, best]
            gains[i, best] = -1.0
