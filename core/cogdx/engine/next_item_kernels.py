"""The mutual information of an item's score X and a person's profile A, which is H(X) - H(X | A)."""

from math import log2

import numpy as np

from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.item_attributes import ItemAttributes
from cogdx.engine.jit import kernel

TIE = 1e-12
"""Items whose information differs by less than this come in the Q-matrix's order."""


@kernel
def choose_items(
    posterior: Floats,
    unanswered: Bools,
    profiles: Ints,
    needs: ItemAttributes,
    items: Ints,
    probabilities: Floats,
    entropies: Floats,
    positions: Ints,
    information: Floats,
) -> None:
    """Fill the last two arrays, (persons, count), with the best unanswered items and their information.

    `profiles` is (attributes, classes): the levels of one profile of each of the posterior's classes. `items` has a row
    for each item: its position, its attributes as a mask, its number of scores, its offsets in `probabilities` and in
    `entropies`, which holds the entropy of each reduced profile's score, and its number of reduced profiles. Items with
    the same attributes lie together, to share their margins.
    """
    gains = np.full((len(posterior), len(items)), -1.0)
    classes = profiles.shape[1]
    reduced, margins, last_mask = np.zeros(classes, np.int64), np.zeros((0, 0)), 0
    for row in range(len(items)):
        item, mask, scores, cells = items[row, 0], items[row, 1], items[row, 2], items[row, 5]
        if mask != last_mask:
            last_mask = mask
            reduced[:] = 0
            for entry in range(needs.starts[item], needs.starts[item + 1]):
                for c in range(classes):
                    reduced[c] += needs.strides[entry] * profiles[needs.attributes[entry], c]
            margins = np.zeros((len(posterior), cells))
            for i in range(len(posterior)):
                for c in range(classes):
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
