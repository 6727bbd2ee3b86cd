"""The tree that sets the order in which the E-step multiplies likelihoods.

A person's likelihood for a profile a is a product over the units, L(a) = prod_j P_j(x_j | a). Computed directly, that
takes one multiplication for each unit and each of 2^K profiles. But a unit depends on few attributes, and so does a
product of a few units. Units on A, on B and on both have a product that takes 4 values, however large K is.

So the product is bracketed as a binary tree. A leaf holds the units that have the same cells. A node has one *slot*
for each value that its product can take, and a slot s of a join is the product of one slot of each child:

    L_node[s] = L_left[left(s)] * L_right[right(s)]

Nodes are joined greedily, smallest first, so only the few near the root are large. The root's slots are the classes.
Posteriors go the other way: that of a child's slot is the sum over the parent's slots of which it is a factor. At a
leaf this is the posterior of each cell, which is all that the M-step needs.

A slot's *address* is where its lanes lie in the scratch array. A join with no more slots than a child reuses that
child's addresses, so the slots stay in the fastest cache and the child's posteriors need no copying.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Ints
from cogdx.engine.jit import inner, kernel

FIRST, END, LEFT, RIGHT, SHIFT = range(5)
"""The columns of `Tree.nodes`."""
PLACE, CATEGORIES, CELLS, LEAF = range(4)
"""The columns of `Tree.units`. The first three are those of `unit_table`."""


class UnitCells(NamedTuple):
    """What the E-step knows of a unit."""

    mask: int
    """Its attributes."""
    labels: bytes
    """As int32, the cell of each reduced profile, or -1 for one that is ruled out."""
    cells: int
    categories: int


class Tree(NamedTuple):
    """The tree as arrays. The leaves come first among the nodes, and the root comes last."""

    units: Ints
    """(units, 4) its row of `unit_table`, and its leaf."""
    nodes: Ints
    """(nodes, 5) the range of its slots, its children or -1, and the shift from a slot's number to its address."""
    pairs: Ints
    """(slots, 2) the addresses of the children's slots whose product a slot is."""
    parent_start: Ints
    """(slots + 1,) into `parents`."""
    parents: Ints
    """The addresses of the slots of which each slot is a factor. The root's addresses are its classes."""
    class_of: Ints
    """(profiles,) the class of each, or -1 if it is ruled out."""


def unit_table(units: Sequence[UnitCells]) -> Ints:
    """(units, 3) each one's first place in the probability table, and its numbers of categories and of cells."""
    places = accumulate([unit.cells * unit.categories for unit in units], initial=0)
    return np.array(
        [(place, unit.categories, unit.cells) for unit, place in zip(units, places, strict=False)], np.int32
    )


def place_count(table: Ints) -> int:
    """The size of the probability table, from `unit_table` or `Tree.units`."""
    return int(table[-1, PLACE] + table[-1, CATEGORIES] * table[-1, CELLS])


def build_tree(units: Sequence[UnitCells], prerequisites: Sequence[int]) -> Tree:
    leaves: dict[tuple[int, bytes], int] = {}
    leaf_of = np.array([leaves.setdefault((unit.mask, unit.labels), len(leaves)) for unit in units], np.int32)
    if len(leaves) == 1:  # the root always has two children
        leaves[0, bytes(4)] = 1
    masks = np.array([mask for mask, _ in leaves])
    all_labels = np.frombuffer(bytearray(b"".join([labels for _, labels in leaves])), np.int32)
    nodes, factors, class_of = _join_all(masks, all_labels, np.array(prerequisites))
    return Tree(np.column_stack([unit_table(units), leaf_of]), nodes, *_link(nodes, factors), class_of)


def class_count(tree: Tree) -> int:
    return int(tree.nodes[-1, END] - tree.nodes[-1, FIRST])


@inner
def _bit_count(mask: int) -> int:
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count


@inner
def _reduce(profile: int, mask: int) -> int:
    """The profile's bits that are in the mask, packed together."""
    reduced, bit = 0, 1
    while mask:
        if profile & mask & -mask:
            reduced |= bit
        mask &= mask - 1
        bit <<= 1
    return reduced


@inner
def _is_allowed(profile: int, mask: int, prerequisites: Ints) -> bool:
    lacking = 0
    for k in range(len(prerequisites)):
        lacking |= (profile >> k & 1) * prerequisites[k] & mask & ~profile
    return lacking == 0


@inner
def _next_pair(masks: Ints, sizes: Ints, joined: Ints, nodes: int) -> tuple[int, int]:
    """The smallest node that has no parent yet, and the partner with which its join should be smallest."""
    first, second, least = -1, -1, 1 << 62
    for node in range(nodes):
        if not joined[node] and (first < 0 or sizes[node] < sizes[first]):
            first = node
    for node in range(nodes):
        if not joined[node] and node != first:
            size = min(1 << _bit_count(masks[first] | masks[node]), sizes[first] * sizes[node])
            cost = size * 32 - _bit_count(masks[first] & masks[node])
            if cost < least:
                second, least = node, cost
    return first, second


@inner
def _join(
    left: Ints, right: Ints, masks: tuple[int, int], prerequisites: Ints, latest: Ints, found: Ints, own: Ints
) -> int:
    """Fill `own` with the join's slot for each reduced profile, given the children's. Returns the number of slots.

    Each row of `found` receives a slot's left and right factor, and a link to the previous slot with the same left
    factor. `latest` holds the heads of these linked lists. Links count from 1, and 0 ends a list.
    """
    mask = masks[0] | masks[1]
    profile = size = 0
    for reduced in range(len(own)):
        entry = 0
        if _is_allowed(profile, mask, prerequisites):
            a, b = left[_reduce(profile, masks[0])], right[_reduce(profile, masks[1])]
            entry = latest[a]
            while entry and found[entry - 1, 1] != b:
                entry = found[entry - 1, 2]
            if not entry:
                entry = size = size + 1
                found[entry - 1, 0], found[entry - 1, 1], found[entry - 1, 2] = a, b, latest[a]
                latest[a] = entry
        own[reduced] = entry - 1
        profile = (profile - mask) & mask
    return size


@kernel
def _join_all(leaf_masks: Ints, leaf_labels: Ints, prerequisites: Ints) -> tuple[Ints, Ints, Ints]:
    """Returns the nodes, each slot's two factors as positions within the children, and each profile's class."""
    leaves = len(leaf_masks)
    count = 2 * leaves - 1
    masks, sizes, joined = np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count, np.int64)
    nodes = np.zeros((count, 5), np.int32)
    labels: list[Ints] = []
    factors = []
    place = slots = addresses = 0
    for node in range(count):
        left = right = address = -1
        if node < leaves:
            masks[node] = leaf_masks[node]
            own = leaf_labels[place : place + (1 << _bit_count(masks[node]))]
            place += len(own)
            for label in own:
                sizes[node] = max(sizes[node], label + 1)
        else:
            left, right = _next_pair(masks, sizes, joined, node)
            joined[left] = joined[right] = 1
            masks[node] = masks[left] | masks[right]
            own = np.zeros(1 << _bit_count(masks[node]), np.int32)
            found, latest = np.zeros((len(own), 3), np.int32), np.zeros(sizes[left], np.int32)
            both = masks[left], masks[right]
            sizes[node] = _join(labels[left], labels[right], both, prerequisites, latest, found, own)
            if node == count - 1:
                address = 0
            elif sizes[node] == sizes[right]:
                address, first = nodes[right, FIRST] + nodes[right, SHIFT], found
                found = np.zeros((sizes[node], 3), np.int32)
                for entry in range(sizes[node]):
                    found[first[entry, 1], 0], found[first[entry, 1], 1] = first[entry, 0], first[entry, 1]
                for reduced in range(len(own)):
                    own[reduced] = first[own[reduced], 1] if own[reduced] >= 0 else -1
            factors.append(found)
        if address < 0:
            address, addresses = addresses, addresses + sizes[node]
        labels.append(own)
        nodes[node, FIRST], nodes[node, END], nodes[node, SHIFT] = slots, slots + sizes[node], address - slots
        nodes[node, LEFT], nodes[node, RIGHT] = left, right
        slots += sizes[node]

    places, class_of = np.zeros((slots, 2), np.int32), np.zeros(1 << len(prerequisites), np.int32)
    for node in range(leaves, count):
        for entry in range(sizes[node]):
            for side in range(2):
                places[nodes[node, FIRST] + entry, side] = factors[node - leaves][entry, side]
    for profile in range(len(class_of)):
        allowed = _is_allowed(profile, len(class_of) - 1, prerequisites)
        class_of[profile] = labels[-1][_reduce(profile, masks[-1])] if allowed else -1
    return nodes, places, class_of


@kernel
def _link(nodes: Ints, places: Ints) -> tuple[Ints, Ints, Ints]:
    """A tree's `pairs`, `parent_start` and `parents`."""
    slots, joins = len(places), nodes[len(nodes) // 2 + 1 :]
    pairs, start = np.zeros((slots, 2), np.int32), np.zeros(slots + 2, np.int32)
    for node in joins:
        for side in range(2):
            child = nodes[node[LEFT + side]]
            for slot in range(node[FIRST], node[END]):
                pairs[slot, side] = child[FIRST] + child[SHIFT] + places[slot, side]
                start[child[FIRST] + places[slot, side] + 2] += 1
    for slot in range(slots):
        start[slot + 2] += start[slot + 1]
    parents = np.zeros(start[-1], np.int32)
    for node in joins:
        for side in range(2):
            for slot in range(node[FIRST], node[END]):
                after = nodes[node[LEFT + side], FIRST] + places[slot, side] + 1
                parents[start[after]] = slot + node[SHIFT]
                start[after] += 1
    return pairs, start, parents
