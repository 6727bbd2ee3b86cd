"""Passes over all the answers: the range of each item's scores, and the hashes by which patterns are sorted."""

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.jit import inner, kernel


@inner
def _hash(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return value ^ (value >> np.uint64(29))


@inner
def _entries(starts: Ints, row: int) -> range:
    """Unsigned indices spare numba its check for negative ones."""
    return range(np.uint64(starts[row]), np.uint64(starts[row + 1]))


@kernel
def score_ranges(starts: Ints, items: Ints, scores: Ints, width: int, weights: Floats) -> Ints:
    seen = np.zeros(width, np.int64)  # a bit for each score
    for row in range(len(weights)):
        if weights[row]:
            for entry in _entries(starts, row):
                seen[np.uint32(items[entry])] |= 1 << scores[entry]
    ranges = np.empty((width, 2), np.int64)
    for item in range(width):
        lowest, highest = 255, -1
        while seen[item] >> (highest + 1):
            highest += 1
            if seen[item] >> highest & 1:
                lowest = min(lowest, highest)
        ranges[item, 0], ranges[item, 1] = lowest, highest
    return ranges


@kernel
def item_signatures(starts: Ints, items: Ints, scores: Ints, width: int, weights: Floats) -> Ints:
    signatures = np.zeros(width, np.uint64)
    for row in range(len(weights)):
        if weights[row]:
            points = 1
            for entry in _entries(starts, row):
                points += (scores[entry] + 1) * (scores[entry] + 1)
            hashed = _hash(np.uint64(points))
            for entry in _entries(starts, row):
                signatures[np.uint32(items[entry])] += np.uint64(scores[entry] + 1) * hashed
    return signatures


@kernel
def row_keys(starts: Ints, items: Ints, scores: Ints, order: Ints, groups: Ints) -> Ints:
    """From the top: 6 bits of group, 18 of a hash of the items answered, and 40 of a hash of the answers."""
    factors = np.zeros(len(order), np.uint64)
    for position in range(len(order)):
        factors[order[position]] = _hash(_hash(np.uint64(position + 1)))
    keys = np.zeros(len(groups), np.uint64)
    for row in range(len(groups)):
        booklet = answers = np.uint64(0)
        for entry in _entries(starts, row):
            factor = factors[np.uint32(items[entry])]
            booklet += factor
            answers += np.uint64(scores[entry] + 1) * factor
        keys[row] = np.uint64(groups[row]) << np.uint64(58) | _hash(booklet) >> np.uint64(46) << np.uint64(40)
        keys[row] |= _hash(answers) >> np.uint64(24)
    return keys


@inner
def _are_equal(starts: Ints, items: Ints, scores: Ints, row: int, other: int) -> bool:
    count = starts[row + 1] - starts[row]
    if count != starts[other + 1] - starts[other]:
        return False
    is_equal = True
    for offset in range(count):
        own, others = np.uint64(starts[row] + offset), np.uint64(starts[other] + offset)
        is_equal &= (items[own] == items[others]) & (scores[own] == scores[others])
    return is_equal


@kernel
def merge_rows(
    starts: Ints, items: Ints, scores: Ints, weights: Floats, keys: Ints, order: Ints
) -> tuple[Ints, Floats, int]:
    """Merge equal rows, which `order` puts next to each other. Returns one of each, their weights, and the persons."""
    rows, sums = np.zeros(len(order), np.int64), np.zeros(len(order))
    count = persons = 0
    for row in order:
        if weights[row] == 0 or starts[row] == starts[row + 1]:
            continue
        last = rows[count - 1]
        if not (count and keys[row] == keys[last] and _are_equal(starts, items, scores, row, last)):
            rows[count] = row
            count += 1
        sums[count - 1] += weights[row]
        persons += 1
    return rows[:count], sums[:count], persons
