"""The classification accuracy of a test with each of many candidate items added to it.

Answer patterns are processed in blocks. A block is a (profiles, BLOCK) array of P(pattern, profile), with one pattern
in each lane, so that every inner loop runs over the lanes and is vectorised. Summing a block over supersets gives, for
each set of attributes, the probability of the pattern and of having them all. A candidate's probabilities are sums of
effects of such sets, so evaluating it reads a few rows of the block, and not one row for each profile.

Accuracies are added to `right`, which is (candidates, attributes + 1). Its last column is the whole profile's, and is
filled only if `whole` is true. `sums` comes from `superset_sums`.
"""

from functools import cache

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.jit import vectorized, vectorized_kernel

BLOCK = 64
"""The patterns in a block. Fewer take just as long."""

Terms = tuple[Ints, Ints, Ints, Floats]
"""Where each candidate's scores start, where each score's terms start, and each term's subset and effect."""


@cache
def superset_sums(attributes: int, widest: int) -> Ints:
    """(additions, 2) pairs of rows. Adding the second of each to the first, in order, sums a block over supersets.

    The sums are right only for the sets of at most `widest` attributes.
    """
    profiles = np.arange(1 << attributes)
    pairs = []
    for k in reversed(range(attributes)):
        targets = profiles[(profiles >> k & 1 == 0) & (np.bitwise_count(profiles >> k) <= widest)]
        pairs.append(np.column_stack([targets, targets | 1 << k]))
    return np.concatenate(pairs)


def to_blocks(table: Floats) -> Floats:
    """(patterns, profiles) to (blocks, profiles, BLOCK). The last block is padded with zeros."""
    padded = np.zeros((-(-len(table) // BLOCK) * BLOCK, table.shape[1]))
    padded[: len(table)] = table
    return np.ascontiguousarray(padded.reshape(-1, BLOCK, table.shape[1]).transpose(0, 2, 1))


@vectorized_kernel
def enumerate_patterns(
    first: Floats, second: Floats, sums: Ints, terms: Terms, candidates: Ints, whole: bool, right: Floats
) -> None:
    """Sum over all patterns of two half tests: `first` is from `to_blocks`, `second` is (patterns, profiles)."""
    shape = first.shape[1], first.shape[2]
    block, spare, called = np.empty(shape), np.empty(shape), np.empty(BLOCK, np.int64)
    work = np.ones((4, BLOCK))
    for lanes in first:
        for row in second:
            for profile in range(len(row)):
                factor = row[profile]
                for lane in range(BLOCK):
                    block[profile, lane] = factor * lanes[profile, lane]
            _add_accuracies(block, spare, work, called, sums, terms, candidates, whole, False, right)


@vectorized_kernel
def sample_patterns(
    weights: Floats,
    masks: Ints,
    starts: Ints,
    tables: Floats,
    scores: Ints,
    sums: Ints,
    terms: Terms,
    candidates: Ints,
    whole: bool,
    right: Floats,
) -> None:
    """Sum over simulated persons, whose `scores` are (items, persons), with a whole number of blocks of persons.

    Here `right` has a first axis of batches, which take the blocks in turn.
    Items are in the order of their `masks`, and item j's table is the rows of `tables` from `starts[j]`.
    """
    block, spare = np.empty((len(weights), BLOCK)), np.empty((len(weights), BLOCK))
    work, called = np.ones((4, BLOCK)), np.empty(BLOCK, np.int64)
    for index in range(scores.shape[1] // BLOCK):
        _likelihood(masks, starts, tables, scores, index * BLOCK, block, work[1])
        for profile in range(len(weights)):
            weight = weights[profile]
            for lane in range(BLOCK):
                block[profile, lane] *= weight
        _add_accuracies(block, spare, work, called, sums, terms, candidates, whole, True, right[index % len(right)])


@vectorized
def _likelihood(
    masks: Ints, starts: Ints, tables: Floats, scores: Ints, person: int, block: Floats, factor: Floats
) -> None:
    """Fill `block` with the likelihoods of the persons from `person` on.

    The filled rows are doubled for each attribute in turn. An item is multiplied in as soon as its last attribute is
    there, so most items touch only a small part of the block.
    """
    for lane in range(BLOCK):
        block[0, lane] = 1.0
    size, item = 1, 0
    while size < len(block):
        for profile in range(size):
            for lane in range(BLOCK):
                block[size + profile, lane] = block[profile, lane]
        size *= 2
        while item < len(masks) and masks[item] < size:
            own, others = masks[item], (size - 1) & ~masks[item]
            held = 0
            for row in range(starts[item], starts[item + 1]):
                for lane in range(BLOCK):
                    factor[lane] = tables[row, np.uint8(scores[item, np.uint64(person + lane)])]
                rest = 0
                while True:
                    target = block[held | rest]
                    for lane in range(BLOCK):
                        target[lane] *= factor[lane]
                    rest = (rest - others) & others
                    if rest == 0:
                        break
                held = (held - own) & own
            item += 1


@vectorized
def _add_accuracies(
    block: Floats,
    joint: Floats,
    work: Floats,
    called: Ints,
    sums: Ints,
    terms: Terms,
    candidates: Ints,
    whole: bool,
    sampled: bool,
    right: Floats,
) -> None:
    """Add to `right` the probability that the block's calls are right, for each candidate. It overwrites `block`."""
    scores, starts, subsets, effects = terms
    scale, total, masters, chance = work[0], work[1], work[2], work[3]
    attributes = right.shape[1] - 1
    if whole:
        for profile in range(len(block)):
            for lane in range(BLOCK):
                joint[profile, lane] = block[profile, lane]
    for pair in range(len(sums)):
        target, source = block[sums[pair, 0]], block[sums[pair, 1]]
        for lane in range(BLOCK):
            target[lane] += source[lane]
    if sampled:
        # A sampled pattern already occurs in proportion to its probability.
        for lane in range(BLOCK):
            scale[lane] = 1.0 / max(block[0, lane], 1e-300)
    for index, candidate in enumerate(candidates):
        for score in range(scores[candidate], scores[candidate + 1]):
            begin, end = starts[score], starts[score + 1]
            _joint_probability(block, subsets, effects, begin, end, 0, total)
            for lane in range(BLOCK):
                called[lane] = 0
            for k in range(attributes):
                _joint_probability(block, subsets, effects, begin, end, 1 << k, masters)
                gained = 0.0
                for lane in range(BLOCK):
                    gained += max(masters[lane], total[lane] - masters[lane]) * scale[lane]
                right[index, k] += gained
                if whole:
                    # A tie is called mastery, whichever way rounding falls.
                    for lane in range(BLOCK):
                        called[lane] |= np.int64(masters[lane] >= 0.499999999 * total[lane]) << k
            if whole:
                for lane in range(BLOCK):
                    chance[lane] = 0.0
                for term in range(begin, end):
                    subset, effect = subsets[term], effects[term]
                    for lane in range(BLOCK):
                        chance[lane] += effect if called[lane] & subset == subset else 0.0
                gained = 0.0
                for lane in range(BLOCK):
                    gained += joint[called[lane], lane] * chance[lane] * scale[lane]
                right[index, attributes] += gained


@vectorized
def _joint_probability(
    block: Floats, subsets: Ints, effects: Floats, begin: int, end: int, mask: int, out: Floats
) -> None:
    """The probability of each pattern, of one score on the candidate, and of having the attributes in `mask`."""
    for lane in range(BLOCK):
        out[lane] = 0.0
    for term in range(begin, end):
        row, effect = block[subsets[term] | mask], effects[term]
        for lane in range(BLOCK):
            out[lane] += effect * row[lane]
