"""The accuracy of a test with each of many candidates added to it, from blocks of answer patterns.

A block holds P(pattern, profile) for LANES patterns. Summing it over supersets gives, for each set of attributes, the
probability of the pattern and of having them all. A candidate's probabilities are sums of effects of such sets, so its
worth costs a few rows of the block and not one for each profile.

`terms` is `Pool.terms`, and `sums` lists pairs of rows: the second is added to the first. Accuracies are added to
`right`, which is (candidates, attributes + 1); the last column is the whole profile's, and is filled only on request.
"""

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.jit import inner, kernel

LANES = 64
Terms = tuple[Ints, Ints, Ints, Floats]


@kernel
def enumerate_patterns(
    first: Floats, second: Floats, sums: Ints, terms: Terms, candidates: Ints, whole: bool, right: Floats
) -> None:
    """Every pair of a pattern of `first`, (blocks, profiles, LANES), and one of `second`, (patterns, profiles)."""
    block, spare, called = np.empty(first.shape[1:]), np.empty(first.shape[1:]), np.empty(LANES, np.int64)
    work = np.ones((4, LANES))
    for lanes in first:
        for row in second:
            for profile in range(len(row)):
                factor = row[profile]
                for lane in range(LANES):
                    block[profile, lane] = factor * lanes[profile, lane]
            _judge(block, spare, work, called, sums, terms, candidates, whole, False, right)


@kernel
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
    """Simulated persons' `scores`, (items, persons). Here `right` has a first axis of batches, which share the blocks.

    Items are in the order of their `masks`, and item j's table is the rows of `tables` from `starts[j]`.
    """
    block, spare = np.empty((len(weights), LANES)), np.empty((len(weights), LANES))
    work, called = np.ones((4, LANES)), np.empty(LANES, np.int64)
    for index in range(scores.shape[1] // LANES):
        _likelihood(masks, starts, tables, scores, index * LANES, block, work[1])
        for profile in range(len(weights)):
            weight = weights[profile]
            for lane in range(LANES):
                block[profile, lane] *= weight
        _judge(block, spare, work, called, sums, terms, candidates, whole, True, right[index % len(right)])


@inner
def _likelihood(
    masks: Ints, starts: Ints, tables: Floats, scores: Ints, person: int, block: Floats, factor: Floats
) -> None:
    """The rows double with each attribute, so an item is applied only to the profiles of attributes up to its last."""
    for lane in range(LANES):
        block[0, lane] = 1.0
    size, item = 1, 0
    while size < len(block):
        for profile in range(size):
            for lane in range(LANES):
                block[size + profile, lane] = block[profile, lane]
        size *= 2
        while item < len(masks) and masks[item] < size:
            own, others = masks[item], (size - 1) & ~masks[item]
            held = 0
            for row in range(starts[item], starts[item + 1]):
                for lane in range(LANES):
                    factor[lane] = tables[row, np.uint8(scores[item, np.uint64(person + lane)])]
                rest = 0
                while True:
                    target = block[held | rest]
                    for lane in range(LANES):
                        target[lane] *= factor[lane]
                    rest = (rest - others) & others
                    if rest == 0:
                        break
                held = (held - own) & own
            item += 1


@inner
def _judge(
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
    scores, starts, subsets, effects = terms
    scale, total, masters, chance = work[0], work[1], work[2], work[3]
    attributes = right.shape[1] - 1
    if whole:
        for profile in range(len(block)):
            for lane in range(LANES):
                joint[profile, lane] = block[profile, lane]
    for pair in range(len(sums)):
        target, source = block[sums[pair, 0]], block[sums[pair, 1]]
        for lane in range(LANES):
            target[lane] += source[lane]
    if sampled:
        # A sampled pattern already occurs in proportion to its probability.
        for lane in range(LANES):
            scale[lane] = 1.0 / max(block[0, lane], 1e-300)
    for index, candidate in enumerate(candidates):
        for score in range(scores[candidate], scores[candidate + 1]):
            begin, end = starts[score], starts[score + 1]
            _having(block, subsets, effects, begin, end, 0, total)
            for lane in range(LANES):
                called[lane] = 0
            for k in range(attributes):
                _having(block, subsets, effects, begin, end, 1 << k, masters)
                gained = 0.0
                for lane in range(LANES):
                    gained += max(masters[lane], total[lane] - masters[lane]) * scale[lane]
                right[index, k] += gained
                if whole:
                    # A tie is called mastery, whichever way rounding falls.
                    for lane in range(LANES):
                        called[lane] |= np.int64(masters[lane] >= 0.499999999 * total[lane]) << k
            if whole:
                for lane in range(LANES):
                    chance[lane] = 0.0
                for term in range(begin, end):
                    subset, effect = subsets[term], effects[term]
                    for lane in range(LANES):
                        chance[lane] += effect if called[lane] & subset == subset else 0.0
                gained = 0.0
                for lane in range(LANES):
                    gained += joint[called[lane], lane] * chance[lane] * scale[lane]
                right[index, attributes] += gained


@inner
def _having(block: Floats, subsets: Ints, effects: Floats, begin: int, end: int, mask: int, out: Floats) -> None:
    """The probability of each pattern, of one score on the candidate, and of having the attributes in `mask`."""
    for lane in range(LANES):
        out[lane] = 0.0
    for term in range(begin, end):
        row, effect = block[subsets[term] | mask], effects[term]
        for lane in range(LANES):
            out[lane] += effect * row[lane]
