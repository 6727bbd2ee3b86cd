"""The mutual information of an item's score X and a person's profile A, which is H(X) - H(X | A)."""

from math import log2

import numpy as np

from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine.item_attributes import ItemAttributes
from cogdx.engine.jit import kernel

TIE = 1e-12
"""Items whose information differs by less than this come in the Q-matrix's order."""


@kernel
def reduce_posteriors(
    posterior: Floats, profiles: Ints, needs: ItemAttributes, items: Ints, firsts: Ints, size: int
) -> Floats:
    """From (persons, classes) posteriors to (persons, size) those of these items' reduced profiles, from `firsts` on.

    `profiles` is (attributes, classes): the levels of one profile of each class.
    """
    classes = profiles.shape[1]
    reduced, margins = np.zeros(classes, np.int64), np.zeros((len(posterior), size))
    for row in range(len(items)):
        reduced[:] = firsts[row]
        for entry in range(needs.starts[items[row]], needs.starts[items[row] + 1]):
            for c in range(classes):
                reduced[c] += needs.strides[entry] * profiles[needs.attributes[entry], c]
        for i in range(len(posterior)):
            for c in range(classes):
                margins[i, reduced[c]] += posterior[i, c]
    return margins


@kernel
def choose_items(
    margins: Floats,
    unanswered: Bools,
    items: Ints,
    probabilities: Floats,
    entropies: Floats,
    positions: Ints,
    information: Floats,
) -> None:
    """Fill the last two arrays, (persons, count), with the best unanswered items and their information.

    `items` has a row for each item: its numbers of reduced profiles and of scores, and its offsets in `probabilities`,
    in `entropies`, which holds the entropy of each reduced profile's score, and in a row of `margins`, which holds the
    person's posterior for each reduced profile.
    """
    gains = np.zeros(len(items))
    for i in range(len(margins)):
        for item in range(len(items)):
            gains[item] = -1.0
            if not unanswered[i, item]:
                continue
            cells, scores, first_probability, first_entropy, first_margin = items[item]
            gain = 0.0
            for cell in range(cells):
                gain -= margins[i, first_margin + cell] * entropies[first_entropy + cell]
            for score in range(scores):
                chance = 1e-300
                for cell in range(cells):
                    chance += margins[i, first_margin + cell] * probabilities[first_probability + cell * scores + score]
                gain -= chance * log2(chance)
            gains[item] = max(gain, 0.0)
        for rank in range(positions.shape[1]):
            best = 0
            for item in range(len(items)):
                if gains[item] > gains[best] + TIE:
                    best = item
            if gains[best] < 0:
                break
            positions[i, rank], information[i, rank] = best, gains[best]
            gains[best] = -1.0
