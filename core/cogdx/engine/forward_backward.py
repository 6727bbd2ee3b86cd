"""The forward-backward algorithm over profiles, for a block of persons (see `lanes`). It knows nothing of items.

The caller puts each occasion's likelihoods in `slots`, one slot for each profile, and they are turned in place into
posteriors.

In a Markov chain each attribute moves by its own matrix, so a step is taken one attribute at a time, and costs K 2^K
and not 4^K. Prerequisites move first, and an attribute whose prerequisites are then lacking falls to its lowest level.
The backward pass has the form of Rauch, Tung and Striebel, which needs the filtered posteriors and no likelihoods:

    smoothed_t(x) = filtered_t(x) sum_y P(y | x) smoothed_t+1(y) / predicted_t+1(y)

In a saturated model every path has its own probability, and the sum over the paths is taken one occasion at a time.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine import lanes
from cogdx.engine.jit import inner, kernel
from cogdx.engine.lanes import WIDTH, Lanes, load, log, splat, store

TINY = 1e-300
ATTRIBUTE, LEVELS, STRIDE = range(3)
"""The columns of `Chain.attributes`."""


class Chain(NamedTuple):
    """How a flat table of transition probabilities is to be read."""

    steps: int
    """The table is (steps, attributes, from level, to level), and its last step serves all later ones. With 0 steps it
    holds the probability of each path given its first profile, with the first occasion slowest."""
    attributes: Ints
    """(attributes, 3) in an order in which prerequisites come first. A stride is one level, in a profile's number."""
    most_levels: int
    is_ready: Bools
    """(attributes, profiles) whether the profile has the attribute's prerequisites."""
    allowed: Ints
    """The profiles that the hierarchy allows."""


def slot_count(chain: Chain, occasions: int) -> int:
    """The size of `slots`: the occasions' profiles, and then working memory."""
    attributes, profiles = chain.is_ready.shape
    paths = sum(len(chain.allowed) ** length for length in range(1, 1 if chain.steps else occasions))
    return (occasions + attributes) * profiles + 2 * paths


def make_slots(chain: Chain, occasions: int) -> Floats:
    return lanes.empty(slot_count(chain, occasions))


@inner
def _normalize(slots: Floats, first: int, count: int) -> Lanes:
    """Scale a run of slots to a sum of 1 for each person. Returns the log of the sum that they had."""
    total = splat(TINY)
    for slot in range(first, first + count):
        total = total + load(slots, slot)
    inverse = 1.0 / total
    for slot in range(first, first + count):
        store(slots, slot, load(slots, slot) * inverse)
    return log(total)


@inner
def _matrix_at(chain: Chain, step: int, attribute: int) -> int:
    return (min(step, chain.steps - 1) * len(chain.attributes) + attribute) * chain.most_levels**2


@inner
def _predict(chain: Chain, table: Floats, step: int, slots: Floats, work: int) -> int:
    """Move the posterior of occasion `step` on. Each attribute's result is kept, from `work` on; returns the last's."""
    profiles = chain.is_ready.shape[1]
    source = step * profiles
    for turn in range(len(chain.attributes)):
        k, levels, stride = chain.attributes[turn]
        matrix, target = _matrix_at(chain, step, k), work + turn * profiles
        for high in range(0, profiles, levels * stride):
            for lowest in range(high, high + stride):
                is_ready = chain.is_ready[np.uint64(k), np.uint64(lowest)]
                for new in range(levels):
                    total = splat(0.0)
                    for old in range(levels):
                        chance = table[np.uint64(matrix + old * chain.most_levels + new)] if is_ready else new == 0
                        total = total + load(slots, source + lowest + old * stride) * chance
                    store(slots, target + lowest + new * stride, total)
        source = target
    return source


@inner
def _filter(chain: Chain, table: Floats, weights: Floats, occasions: int, slots: Floats) -> Lanes:
    profiles = len(weights)
    for profile in range(profiles):
        store(slots, profile, load(slots, profile) * weights[profile])
    loglik = _normalize(slots, 0, profiles)
    for occasion in range(1, occasions):
        predicted, own = _predict(chain, table, occasion - 1, slots, occasions * profiles), occasion * profiles
        for profile in range(profiles):
            store(slots, own + profile, load(slots, own + profile) * load(slots, predicted + profile))
        loglik = loglik + _normalize(slots, own, profiles)
    return loglik


@inner
def _smooth(chain: Chain, table: Floats, persons: Floats, slots: Floats, moves: Floats) -> None:
    profiles = chain.is_ready.shape[1]
    work = len(persons) * profiles
    for step in range(len(persons) - 2, -1, -1):
        # Each of the forward pass's runs of slots is replaced in turn by the ratio of the smoothed to it.
        ratios, weight = _predict(chain, table, step, slots, work), load(persons, step + 1)
        for profile in range(profiles):
            smoothed = load(slots, (step + 1) * profiles + profile)
            store(slots, ratios + profile, smoothed / (load(slots, ratios + profile) + TINY))
        for turn in range(len(chain.attributes) - 1, -1, -1):
            k, levels, stride = chain.attributes[turn]
            matrix, source = _matrix_at(chain, step, k), work + (turn - 1) * profiles if turn else step * profiles
            for high in range(0, profiles, levels * stride):
                for lowest in range(high, high + stride):
                    is_ready = chain.is_ready[np.uint64(k), np.uint64(lowest)]
                    for old in range(levels):
                        before = load(slots, source + lowest + old * stride)
                        total, counted = splat(0.0) if is_ready else load(slots, ratios + lowest), before * weight
                        for new in range(levels if is_ready else 0):
                            move = matrix + old * chain.most_levels + new
                            onward = load(slots, ratios + lowest + new * stride) * table[np.uint64(move)]
                            store(moves, move, load(moves, move) + counted * onward)
                            total = total + onward
                        store(slots, source + lowest + old * stride, total if turn else total * before)
            ratios = source


@inner
def _sum_paths(chain: Chain, table: Floats, weights: Floats, persons: Floats, slots: Floats, moves: Floats) -> Lanes:
    """For each beginning of a path, `past` holds its likelihood, and `future` that of all its continuations."""
    allowed, profiles, occasions = chain.allowed, len(weights), len(persons)
    count, last, loglik = len(allowed), (occasions - 1) * profiles, splat(0.0)
    for occasion in range(occasions):
        loglik = loglik + _normalize(slots, occasion * profiles, profiles)
    gathered, past = occasions * profiles, (occasions + 1) * profiles
    for c in range(count):
        store(slots, past + c, load(slots, allowed[c]) * weights[allowed[c]])
    first, size = 0, count
    for occasion in range(1, occasions - 1):
        for start in range(size):
            so_far = load(slots, past + first + start)
            for c in range(count):
                own = load(slots, occasion * profiles + allowed[c])
                store(slots, past + first + size + start * count + c, so_far * own)
        first, size = first + size, size * count

    future, marginal = past + first + size, splat(TINY)
    for c in range(count):
        store(slots, gathered + c, load(slots, last + allowed[c]))
    for start in range(size):
        total = splat(0.0)
        for c in range(count):
            total = total + load(slots, gathered + c) * table[np.uint64(start * count + c)]
        store(slots, future + first + start, total)
        marginal = marginal + total * load(slots, past + first + start)

    inverse, weight = 1.0 / marginal, load(persons, 0)
    for c in range(count):
        own, total = load(slots, gathered + c) * inverse, splat(0.0)
        counted = own * weight
        for start in range(size):
            move = start * count + c
            joint = load(slots, past + first + start) * table[np.uint64(move)]
            store(moves, move, load(moves, move) + joint * counted)
            total = total + joint
        store(slots, last + allowed[c], total * own)
    for occasion in range(occasions - 2, -1, -1):
        starts = size // count
        for start in range(starts if occasion else 0):
            total = splat(0.0)
            for c in range(count):
                onward = load(slots, future + first + start * count + c)
                total = total + onward * load(slots, occasion * profiles + allowed[c])
            store(slots, future + first - starts + start, total)
        for c in range(count):
            total = splat(0.0)
            for path in range(first + c, first + size, count):
                total = total + load(slots, past + path) * load(slots, future + path)
            store(slots, occasion * profiles + allowed[c], total * inverse)
        first, size = first - starts, starts
    return loglik + log(marginal)


@inner
def infer(
    chain: Chain, table: Floats, weights: Floats, persons: Floats, filtered: bool, slots: Floats, moves: Floats
) -> Lanes:
    """Turn the likelihoods in `slots` into posteriors, and return the log-likelihood.

    `weights` are the first occasion's, and `persons` is (occasions, WIDTH) each person's weight, or 0 after their last
    occasion. A profile that is ruled out must have a likelihood of 0. Unless a Markov chain is only `filtered`, the
    expected count of each entry of the table is added to its slot of `moves`.
    """
    if not chain.steps:
        return _sum_paths(chain, table, weights, persons, slots, moves)
    loglik = _filter(chain, table, weights, len(persons), slots)
    if not filtered:
        _smooth(chain, table, persons, slots, moves)
    return loglik


@kernel
def infer_block(chain: Chain, table: Floats, weights: Floats, occasions: int, slots: Floats) -> tuple[Floats, Floats]:
    """`infer` for persons of weight 1. Returns their (WIDTH,) log-likelihoods and (table, WIDTH) expected counts."""
    loglik, moves = np.zeros(WIDTH), np.zeros((len(table), WIDTH))
    store(loglik, 0, infer(chain, table, weights, np.ones((occasions, WIDTH)), False, slots, moves))
    return loglik, moves
