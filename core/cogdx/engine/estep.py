"""The exact E-step: from the probability table and the class weights to expected counts and the log-likelihood.

For each block of persons (see `lanes`), likelihoods L are multiplied up the tree (see `tree`). At the root, a person's
posterior for class c with weight w_c is w_c L_c / sum_d w_d L_d. Posteriors are summed back down to the cells, and
added to the count of the category that the person gave.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import lanes
from cogdx.engine.jit import inner, kernel_in_place
from cogdx.engine.lanes import TALLY, WIDTH, Lanes, load, log, maximum, splat, store, tally, total, where_code
from cogdx.engine.packing import Blocks
from cogdx.engine.tree import CATEGORIES, END, FIRST, LEAF, LEFT, PLACE, RIGHT, SHIFT, Tree, class_count, place_count

MAX_FACTORS = 24
"""A product of more probabilities than this is rescaled, so that a long test does not underflow."""
TINY = 1e-300


class Scratch(NamedTuple):
    """One thread's working memory."""

    slots: Floats
    """Lanes: the likelihoods on the way up the tree, and the posteriors on the way down."""
    tallies: Floats
    """Running sums for each place and each class, TALLY lanes wide."""
    factors: Ints
    """(nodes,) how many probabilities each holds since it was last rescaled."""


def make_scratch(tree: Tree, groups: int) -> Scratch:
    # The root is never stored, but its left child needs a second copy.
    left = tree.nodes[tree.nodes[-1, LEFT]]
    slots = lanes.empty(int((tree.nodes[:-1, END] + tree.nodes[:-1, SHIFT]).max() + left[END] - left[FIRST]))
    tallies = lanes.empty((place_count(tree.units) + groups * class_count(tree)) * TALLY // WIDTH + 1)
    return Scratch(slots, tallies, np.empty(len(tree.nodes), np.int32))


@inner
def _addresses(nodes: Ints, node: np.uint32) -> range:
    return range(nodes[node, FIRST] + nodes[node, SHIFT], nodes[node, END] + nodes[node, SHIFT])


@inner
def _rescale(slots: Floats, nodes: Ints, node: np.uint32) -> Lanes:
    """Divide a node's slots by their maximum, for each person. Returns the log of that maximum."""
    largest = splat(TINY)
    for slot in _addresses(nodes, node):
        largest = maximum(largest, load(slots, slot))
    inverse = 1.0 / largest
    for slot in _addresses(nodes, node):
        # The floor keeps the product of two rescaled nodes from vanishing in every class.
        store(slots, slot, maximum(load(slots, slot) * inverse, splat(1e-150)))
    return log(largest)


@inner
def likelihoods(tree: Tree, blocks: Blocks, block: int, probabilities: Floats, scratch: Scratch) -> Lanes:
    """Fill every node but the root for one block. Returns the log of the factor that rescaling took out."""
    slots, factors, nodes, codes = scratch.slots, scratch.factors, tree.nodes, blocks.codes
    leaves = len(nodes) // 2 + 1
    one, log_scale = splat(1.0), splat(0.0)
    for node in range(leaves):
        factors[node] = -1
    for entry in range(blocks.entry_start[block], blocks.entry_start[block + 1]):
        unit = np.uint32(blocks.entry_unit[np.uint32(entry)])
        leaf = np.uint32(tree.units[unit, LEAF])
        place, categories = tree.units[unit, PLACE], tree.units[unit, CATEGORIES]
        is_first = factors[leaf] < 0
        for slot in _addresses(nodes, leaf):
            probability = where_code(codes, entry, 0, splat(probabilities[np.uint32(place)]), one)
            probability = where_code(codes, entry, 1, splat(probabilities[np.uint32(place + 1)]), probability)
            for category in range(2, categories):
                probability = where_code(
                    codes, entry, category, splat(probabilities[np.uint32(place + category)]), probability
                )
            store(slots, slot, probability if is_first else probability * load(slots, slot))
            place += categories
        factors[leaf] += 1 + is_first
        if factors[leaf] > MAX_FACTORS:
            log_scale = log_scale + _rescale(slots, nodes, leaf)
            factors[leaf] = 0
    for node in range(leaves):
        if factors[node] < 0:
            factors[node] = 0
            for slot in _addresses(nodes, np.uint32(node)):
                store(slots, slot, one)
    for node in range(leaves, len(nodes) - 1):
        shift = nodes[node, SHIFT]
        for slot in range(nodes[node, FIRST], nodes[node, END]):
            pair = np.uint32(slot)
            store(slots, slot + shift, load(slots, tree.pairs[pair, 0]) * load(slots, tree.pairs[pair, 1]))
        factors[node] = factors[nodes[node, LEFT]] + factors[nodes[node, RIGHT]]
        if factors[node] > MAX_FACTORS:
            log_scale = log_scale + _rescale(slots, nodes, np.uint32(node))
            factors[node] = 0
    return log_scale


@inner
def _root(tree: Tree, weights: Floats, persons: Lanes, scratch: Scratch, first_tally: int) -> Lanes:
    """Turn the root's children into posteriors and tally the classes. Returns the marginal likelihood.

    The root is by far the largest node, so its products are formed in registers and never stored.
    """
    slots, start, parents, nodes = scratch.slots, tree.parent_start, tree.parents, tree.nodes
    pairs, left, right = tree.pairs[nodes[-1, FIRST] :], nodes[nodes[-1, LEFT]], nodes[nodes[-1, RIGHT]]
    copy = len(slots) // WIDTH - left[END]
    marginal = splat(TINY)
    for slot in range(left[FIRST], left[END]):
        partial = splat(0.0)
        for index in range(start[np.uint32(slot)], start[np.uint32(slot + 1)]):
            parent = np.uint32(parents[np.uint32(index)])
            partial = partial + load(slots, pairs[parent, 1]) * weights[parent]
        partial = load(slots, slot + left[SHIFT]) * partial
        store(slots, slot + copy, partial)
        marginal = marginal + partial
    share = persons / marginal
    for slot in range(right[FIRST], right[END]):
        partial = splat(0.0)
        own = load(slots, slot + right[SHIFT]) * share
        for index in range(start[np.uint32(slot)], start[np.uint32(slot + 1)]):
            parent = np.uint32(parents[np.uint32(index)])
            other = load(slots, pairs[parent, 0])
            tally(scratch.tallies, first_tally + parent, own * other)
            partial = partial + other * weights[parent]
        store(slots, slot + right[SHIFT], own * partial)
    for slot in range(left[FIRST], left[END]):
        store(slots, slot + left[SHIFT], load(slots, slot + copy) * share)
    return marginal


@inner
def tally_units(tree: Tree, blocks: Blocks, block: int, scratch: Scratch) -> None:
    """Sum the posteriors down to the leaves, and add them to the categories that persons gave."""
    slots, nodes, start, parents = scratch.slots, tree.nodes, tree.parent_start, tree.parents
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
        leaf = np.uint32(tree.units[unit, LEAF])
        place, categories = tree.units[unit, PLACE], tree.units[unit, CATEGORIES]
        for slot in _addresses(nodes, leaf):
            posterior = load(slots, slot)
            tally(scratch.tallies, place, where_code(blocks.codes, entry, 0, posterior, zero))
            tally(scratch.tallies, place + 1, where_code(blocks.codes, entry, 1, posterior, zero))
            for category in range(2, categories):
                tally(scratch.tallies, place + category, where_code(blocks.codes, entry, category, posterior, zero))
            place += categories


@kernel_in_place
def expect(
    tree: Tree,
    blocks: Blocks,
    first: int | np.int64,
    end: int,
    probabilities: Floats,
    weights: Floats,
    scratch: Scratch,
    sums: Floats,
) -> None:
    """Run the E-step over the blocks from `first` to `end`. `em.Buffers` describes the arrays."""
    for index in range((len(sums) - 1) * TALLY):
        scratch.tallies[index] = 0.0
    loglik = splat(0.0)
    for block in range(first, end):
        group, persons = blocks.groups[block], load(blocks.weights, block)
        log_scale = likelihoods(tree, blocks, block, probabilities, scratch)
        marginal = _root(tree, weights[group], persons, scratch, len(probabilities) + group * weights.shape[1])
        loglik = loglik + persons * (log(marginal) + log_scale)
        tally_units(tree, blocks, block, scratch)
    for index in range(len(sums) - 1):
        sums[index] = 0.0
        for lane in range(TALLY):
            sums[index] += scratch.tallies[index * TALLY + lane]
    sums[-1] = total(loglik)
