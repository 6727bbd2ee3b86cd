"""The E-step and the posteriors of persons who answered at several occasions.

The tree of `estep` gives each occasion's likelihoods, and `forward_backward` joins the occasions.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.estep import Scratch, likelihoods, tally_units
from cogdx.engine.forward_backward import Chain, infer
from cogdx.engine.jit import inner, kernel
from cogdx.engine.lanes import TALLY, WIDTH, Lanes, load, splat, store, total, where_greater
from cogdx.engine.packing import Blocks
from cogdx.engine.tree import END, FIRST, LEFT, RIGHT, SHIFT, Tree


class Paths(NamedTuple):
    """Packed responses. A *run* of blocks holds the same persons, in the same lanes, at each occasion in turn."""

    blocks: Blocks
    """A missed occasion has the person's weight and a row of -1. After a person's last occasion the weight is 0."""
    starts: Ints
    """(runs + 1,) into the blocks."""


@inner
def _fill_likelihoods(
    tree: Tree, paths: Paths, run: int, probabilities: Floats, scratch: Scratch, slots: Floats
) -> Lanes:
    """Give each occasion's profiles their likelihoods. Returns the log of the factor that rescaling took out."""
    root, slot, log_scale = tree.nodes[-1, FIRST], 0, splat(0.0)
    for block in range(paths.starts[run], paths.starts[run + 1]):
        log_scale = log_scale + likelihoods(tree, paths.blocks, block, probabilities, scratch)
        for c in tree.class_of:
            pair = np.uint32(root + max(c, 0))
            product = load(scratch.slots, tree.pairs[pair, 0]) * load(scratch.slots, tree.pairs[pair, 1])
            store(slots, slot, product if c >= 0 else splat(0.0))
            slot += 1
    return log_scale


@inner
def _tally_occasion(tree: Tree, blocks: Blocks, block: int, slots: Floats, first: int, scratch: Scratch) -> None:
    """Hand the posteriors from slot `first` on to the root's children, and so down to the units."""
    root, persons = tree.nodes[-1], load(blocks.weights, block)
    for side in (LEFT, RIGHT):
        child = tree.nodes[root[side]]
        for address in range(child[FIRST] + child[SHIFT], child[END] + child[SHIFT]):
            store(scratch.slots, address, splat(0.0))
    for profile in range(len(tree.class_of)):
        if tree.class_of[profile] >= 0:
            posterior = load(slots, first + profile) * persons
            for address in tree.pairs[np.uint32(root[FIRST] + tree.class_of[profile])]:
                store(scratch.slots, address, load(scratch.slots, address) + posterior)
    tally_units(tree, blocks, block, scratch)


@kernel
def expect(
    tree: Tree,
    paths: Paths,
    chain: Chain,
    first: int,
    end: int,
    probabilities: Floats,
    weights: Floats,
    tables: Floats,
    scratch: Scratch,
    slots: Floats,
) -> tuple[Floats, Floats, Floats, float]:
    """The E-step over the runs from `first` to `end`, with (groups, profiles) weights and (groups, entries) tables.

    Returns the expected counts in the shapes of `probabilities`, `weights` and `tables`, and the log-likelihood.
    """
    blocks, profiles = paths.blocks, weights.shape[1]
    by_place, by_profile, by_move = np.zeros(len(probabilities)), np.zeros(weights.shape), np.zeros(tables.shape)
    moves, loglik = np.zeros((tables.shape[1], WIDTH)), splat(0.0)
    for index in range(len(probabilities) * TALLY):
        scratch.tallies[index] = 0.0
    for run in range(first, end):
        start, stop = paths.starts[run], paths.starts[run + 1]
        group, persons = blocks.groups[start], load(blocks.weights, start)
        own = _fill_likelihoods(tree, paths, run, probabilities, scratch, slots)
        own = own + infer(chain, tables[group], weights[group], blocks.weights[start:stop], False, slots, moves)
        loglik = loglik + own * persons
        for profile in range(profiles):
            by_profile[group, profile] += total(load(slots, profile) * persons)
        for block in range(start, stop):
            _tally_occasion(tree, blocks, block, slots, (block - start) * profiles, scratch)
        if run == end - 1 or blocks.groups[stop] != group:
            for move in range(len(moves)):
                by_move[group, move] = total(load(moves, move))
                store(moves, move, splat(0.0))
    for index in range(len(probabilities) * TALLY):
        by_place[index // TALLY] += scratch.tallies[index]
    return by_place, by_profile, by_move, total(loglik)


@kernel
def posteriors(
    tree: Tree,
    paths: Paths,
    chain: Chain,
    first: int,
    end: int,
    probabilities: Floats,
    weights: Floats,
    tables: Floats,
    filtered: bool,
    scratch: Scratch,
    slots: Floats,
) -> tuple[Floats, Floats]:
    """For the runs from `first` to `end`, averaged over the leading axis of the arguments that `expect` also takes.

    Returns the (blocks, profiles, WIDTH) posteriors, and the (runs, entries, WIDTH) expected counts of the tables.
    """
    blocks, profiles, share = paths.blocks, weights.shape[2], 1 / len(probabilities)
    found = np.zeros((paths.starts[end] - paths.starts[first], profiles, WIDTH))
    moves = np.zeros((end - first, tables.shape[2], WIDTH))
    for run in range(first, end):
        start, stop = paths.starts[run], paths.starts[run + 1]
        group, offset = blocks.groups[start], (start - paths.starts[first]) * profiles
        persons = np.zeros((stop - start, WIDTH))
        for occasion in range(stop - start):
            weight = load(blocks.weights, start + occasion)
            store(persons, occasion, where_greater(weight, splat(0.0), splat(share), splat(0.0)))
        for version in range(len(probabilities)):
            _fill_likelihoods(tree, paths, run, probabilities[version], scratch, slots)
            infer(chain, tables[version, group], weights[version, group], persons, filtered, slots, moves[run - first])
            for slot in range((stop - start) * profiles):
                store(found, offset + slot, load(found, offset + slot) + load(slots, slot) * share)
    return found, moves
