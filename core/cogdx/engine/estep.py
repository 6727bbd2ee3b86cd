"""The E-step: from category probabilities and class weights to expected counts and the log-likelihood.

Here and in the other kernels, an index is cast to unsigned to spare it numba's test for a negative one.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import lanes
from cogdx.engine.jit import inner, kernel
from cogdx.engine.lanes import TALLY, WIDTH, Lanes, load, log, maximum, splat, store, tally, total, where_code
from cogdx.engine.packing import Blocks
from cogdx.engine.tree import END, FIRST, LEFT, RIGHT, SHIFT, Tree, class_count

FACTORS = 24
"""A product of more probabilities than this is rescaled, so that a long test does not underflow."""
TINY = 1e-300


class Room(NamedTuple):
    """One thread's scratch."""

    slots: Floats
    """Lanes: the likelihoods on the way up the tree, and the posteriors on the way down."""
    tallies: Floats
    factors: Ints
    """(nodes,) how many probabilities each holds since it was last rescaled."""


def make_room(tree: Tree, places: int, groups: int) -> Room:
    # The root is never stored, but its left child needs a second copy.
    left = tree.nodes[tree.nodes[-1, LEFT]]
    slots = lanes.empty(int((tree.nodes[:-1, END] + tree.nodes[:-1, SHIFT]).max() + left[END] - left[FIRST]))
    tallies = lanes.empty((places + groups * class_count(tree)) * TALLY // WIDTH + 1)
    return Room(slots, tallies, np.empty(len(tree.nodes), np.int32))


@inner
def _addresses(nodes: Ints, node: int | np.uint32) -> range:
    return range(nodes[node, FIRST] + nodes[node, SHIFT], nodes[node, END] + nodes[node, SHIFT])


@inner
def _rescale(slots: Floats, nodes: Ints, node: int | np.uint32) -> Lanes:
    largest = splat(TINY)
    for slot in _addresses(nodes, node):
        largest = maximum(largest, load(slots, slot))
    inverse = 1.0 / largest
    for slot in _addresses(nodes, node):
        # The floor keeps the product of two rescaled nodes from vanishing in every class.
        store(slots, slot, maximum(load(slots, slot) * inverse, splat(1e-150)))
    return log(largest)


@inner
def likelihoods(tree: Tree, blocks: Blocks, block: int, probabilities: Floats, room: Room) -> Lanes:
    """Fill every node but the root for one block. Returns the log of the factor that rescaling took out."""
    slots, factors, nodes, codes = room.slots, room.factors, tree.nodes, blocks.codes
    leaves = len(nodes) // 2 + 1
    one, taken = splat(1.0), splat(0.0)
    for node in range(leaves):
        factors[node] = -1
    for entry in range(blocks.entry_start[block], blocks.entry_start[block + 1]):
        unit = np.uint32(blocks.entry_unit[np.uint32(entry)])
        leaf, place, categories = np.uint32(tree.units[unit, 0]), tree.units[unit, 1], tree.units[unit, 2]
        fresh = factors[leaf] < 0
        for slot in _addresses(nodes, leaf):
            chance = where_code(codes, entry, 0, splat(probabilities[np.uint32(place)]), one)
            chance = where_code(codes, entry, 1, splat(probabilities[np.uint32(place + 1)]), chance)
            for category in range(2, categories):
                chance = where_code(codes, entry, category, splat(probabilities[np.uint32(place + category)]), chance)
            store(slots, slot, chance if fresh else chance * load(slots, slot))
            place += categories
        factors[leaf] += 1 + fresh
        if factors[leaf] > FACTORS:
            taken = taken + _rescale(slots, nodes, leaf)
            factors[leaf] = 0
    for node in range(leaves):
        if factors[node] < 0:
            factors[node] = 0
            for slot in _addresses(nodes, node):
                store(slots, slot, one)
    for node in range(leaves, len(nodes) - 1):
        shift = nodes[node, SHIFT]
        for slot in range(nodes[node, FIRST], nodes[node, END]):
            pair = np.uint32(slot)
            store(slots, slot + shift, load(slots, tree.pairs[pair, 0]) * load(slots, tree.pairs[pair, 1]))
        factors[node] = factors[nodes[node, LEFT]] + factors[nodes[node, RIGHT]]
        if factors[node] > FACTORS:
            taken = taken + _rescale(slots, nodes, node)
            factors[node] = 0
    return taken


@inner
def _root(tree: Tree, weights: Floats, persons: Lanes, room: Room, first_tally: int) -> Lanes:
    """Turn the root's children into posteriors and tally the classes. Returns the marginal likelihood.

    The root is by far the largest node, so its products are formed in registers and never stored.
    """
    slots, start, parents, nodes = room.slots, tree.parent_start, tree.parents, tree.nodes
    pairs, left, right = tree.pairs[nodes[-1, FIRST] :], nodes[nodes[-1, LEFT]], nodes[nodes[-1, RIGHT]]
    copy = len(slots) // WIDTH - left[END]
    marginal = splat(TINY)
    for slot in range(left[FIRST], left[END]):
        rest = splat(0.0)
        for index in range(start[np.uint32(slot)], start[np.uint32(slot + 1)]):
            parent = np.uint32(parents[np.uint32(index)])
            rest = rest + load(slots, pairs[parent, 1]) * weights[parent]
        rest = load(slots, slot + left[SHIFT]) * rest
        store(slots, slot + copy, rest)
        marginal = marginal + rest
    share = persons / marginal
    for slot in range(right[FIRST], right[END]):
        rest = splat(0.0)
        own = load(slots, slot + right[SHIFT]) * share
        for index in range(start[np.uint32(slot)], start[np.uint32(slot + 1)]):
            parent = np.uint32(parents[np.uint32(index)])
            other = load(slots, pairs[parent, 0])
            tally(room.tallies, first_tally + parent, own * other)
            rest = rest + other * weights[parent]
        store(slots, slot + right[SHIFT], own * rest)
    for slot in range(left[FIRST], left[END]):
        store(slots, slot + left[SHIFT], load(slots, slot + copy) * share)
    return marginal


@inner
def _tally_units(tree: Tree, blocks: Blocks, block: int, room: Room) -> None:
    """Sum the posteriors down to the leaves, and add them to the categories that persons gave."""
    slots, nodes, start, parents = room.slots, tree.nodes, tree.parent_start, tree.parents
    for node in range(len(nodes) - 2, len(nodes) // 2, -1):
        for side in (LEFT, RIGHT):
            child = np.uint32(nodes[node, side])
            shift = nodes[child, SHIFT]
            if nodes[child, FIRST] + shift == nodes[node, FIRST] + nodes[node, SHIFT]:
                continue
            for slot in range(nodes[child, FIRST], nodes[child, END]):
                first = np.uint32(start[np.uint32(slot)])
                posterior = load(slots, parents[first])
                for index in range(first + 1, start[np.uint32(slot + 1)]):
                    posterior = posterior + load(slots, parents[np.uint32(index)])
                store(slots, slot + shift, posterior)
    zero = splat(0.0)
    for entry in range(blocks.entry_start[block], blocks.entry_start[block + 1]):
        unit = np.uint32(blocks.entry_unit[np.uint32(entry)])
        leaf, place, categories = np.uint32(tree.units[unit, 0]), tree.units[unit, 1], tree.units[unit, 2]
        for slot in _addresses(nodes, leaf):
            posterior = load(slots, slot)
            tally(room.tallies, place, where_code(blocks.codes, entry, 0, posterior, zero))
            tally(room.tallies, place + 1, where_code(blocks.codes, entry, 1, posterior, zero))
            for category in range(2, categories):
                tally(room.tallies, place + category, where_code(blocks.codes, entry, category, posterior, zero))
            place += categories


@kernel
def expect(
    tree: Tree, blocks: Blocks, first: int, end: int, probabilities: Floats, weights: Floats, room: Room, sums: Floats
) -> None:
    """The E-step over some blocks.

    `probabilities` is (places,) and `weights` is (groups, classes). `sums` receives the expected count of each place,
    then the log-likelihood's derivative by each weight, then the log-likelihood.
    """
    expect_blocks(tree, blocks, first, end, probabilities, weights, room, sums)


@inner
def expect_blocks(
    tree: Tree, blocks: Blocks, first: int, end: int, probabilities: Floats, weights: Floats, room: Room, sums: Floats
) -> None:
    for index in range((len(sums) - 1) * TALLY):
        room.tallies[index] = 0.0
    loglik = splat(0.0)
    for block in range(first, end):
        group, persons = blocks.groups[block], load(blocks.weights, block)
        taken = likelihoods(tree, blocks, block, probabilities, room)
        marginal = _root(tree, weights[group], persons, room, len(probabilities) + group * weights.shape[1])
        loglik = loglik + persons * (log(marginal) + taken)
        _tally_units(tree, blocks, block, room)
    for index in range(len(sums) - 1):
        sums[index] = 0.0
        for lane in range(TALLY):
            sums[index] += room.tallies[index * TALLY + lane]
    sums[-1] = total(loglik)
