"""The tree that sets the order in which the E-step multiplies likelihoods.

A person's likelihood for a profile a is a product over the units, L(a) = prod_j P_j(x_j | a). Computed directly, that
takes one multiplication for each unit and each profile. But a unit depends on few attributes, and so does a
product of a few units. Units on A, on B and on both have a product that takes 4 values if those attributes have two
levels, however many others there are.

So the product is bracketed as a binary tree. A leaf holds the units that have the same cells. A node has one *slot*
for each value that its product can take, and a slot s of a join is the product of one slot of each child:

    L_node[s] = L_left[left(s)] * L_right[right(s)]

The smallest join is made first, so only the few nodes near the root are large. The root's slots are the classes.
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
FEW_NODES = 16
"""The last joins are the large ones, so from this many nodes down, every pair is tried."""


class UnitCells(NamedTuple):
    """What the E-step knows of a unit."""

    attributes: tuple[int, ...]
    """In rising order."""
    labels: bytes
    """As int32, the cell of each reduced profile in mixed radix, or -1 for one that is ruled out."""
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


def build_tree(units: Sequence[UnitCells], prerequisites: Sequence[int], levels: Sequence[int]) -> Tree:
    leaves: dict[tuple[tuple[int, ...], bytes], int] = {}
    leaf_of = np.array([leaves.setdefault((unit.attributes, unit.labels), len(leaves)) for unit in units], np.int32)
    if len(leaves) == 1:  # the root always has two children
        leaves[(), bytes(4)] = 1
    masks = np.array([sum([1 << k for k in attributes]) for attributes, _ in leaves])
    all_labels = np.frombuffer(bytearray(b"".join([labels for _, labels in leaves])), np.int32)
    nodes, factors, class_of = _join_all(masks, all_labels, np.array(prerequisites), np.array(levels))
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
def _fill_reduced(mask: int, part: int, levels: Ints, reduced: Ints) -> None:
    """For each reduced profile on the attributes of `mask`, the reduced profile on a `part` of them."""
    reduced[0], size, stride = 0, 1, 1
    for k in range(len(levels)):
        if mask >> k & 1:
            for i in range(size, size * levels[k]):
                reduced[i] = reduced[i - size] + stride * (part >> k & 1)
            size *= levels[k]
            stride *= levels[k] if part >> k & 1 else 1


@inner
def _fill_lacking(mask: int, prerequisites: Ints, levels: Ints, raised: Ints, lacking: Ints) -> None:
    """For each reduced profile on `mask`, the attributes above their lowest level and the prerequisites they lack."""
    raised[0], lacking[0], size = 0, 0, 1
    for k in range(len(levels)):
        if mask >> k & 1:
            for i in range(size, size * levels[k]):
                raised[i] = raised[i - size] | 1 << k
                lacking[i] = (lacking[i - size] | prerequisites[k] & mask) & ~raised[i]
            size *= levels[k]


@inner
def _next_pair(masks: Ints, sizes: Ints, profiles_of: Ints, joined: Ints, nodes: int) -> tuple[int, int]:
    """The two nodes without a parent whose join should be smallest, the smaller first.

    While there are many, only the pairs that hold the smallest node are tried.
    """
    smallest, waiting = -1, 0
    for node in range(nodes):
        waiting += not joined[node]
        if not joined[node] and (smallest < 0 or sizes[node] < sizes[smallest]):
            smallest = node
    first, second, least = -1, -1, 1 << 62
    for node in range(nodes):
        if joined[node] or (waiting > FEW_NODES and node != smallest):
            continue
        for other in range(nodes):
            if not joined[other] and other != node and sizes[other] >= sizes[node]:
                size = min(profiles_of[masks[node] | masks[other]], sizes[node] * sizes[other])
                cost = size * 32 - _bit_count(masks[node] & masks[other])
                if cost < least:
                    first, second, least = node, other, cost
    return first, second


@inner
def _join(left: Ints, right: Ints, work: Ints, latest: Ints, found: Ints, own: Ints) -> int:
    """Fill `own` with the join's slot for each reduced profile, given the children's. Returns the number of slots.

    The first three rows of `work` hold each one's reduced profile on either child, and the prerequisites that it lacks.
    Each row of `found` receives a slot's left and right factor, and a link to the previous slot with the same left
    factor. `latest` holds the heads of these linked lists. Links count from 1, and 0 ends a list.
    """
    size = 0
    for reduced in range(len(own)):
        entry = 0
        if not work[2, reduced]:
            a, b = left[work[0, reduced]], right[work[1, reduced]]
            entry = latest[a]
            while entry and found[entry - 1, 1] != b:
                entry = found[entry - 1, 2]
            if not entry:
                entry = size = size + 1
                found[entry - 1, 0], found[entry - 1, 1], found[entry - 1, 2] = a, b, latest[a]
                latest[a] = entry
        own[reduced] = entry - 1
    return size


@kernel
def _join_all(leaf_masks: Ints, leaf_labels: Ints, prerequisites: Ints, levels: Ints) -> tuple[Ints, Ints, Ints]:
    """Returns the nodes, each slot's two factors as positions within the children, and each profile's class."""
    profiles_of = np.ones(1 << len(levels), np.int64)
    for k in range(len(levels)):
        for mask in range(1 << k):
            profiles_of[mask | 1 << k] = profiles_of[mask] * levels[k]
    work, leaves = np.zeros((4, profiles_of[-1]), np.int32), len(leaf_masks)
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
            own = leaf_labels[place : place + profiles_of[masks[node]]]
            place += len(own)
            for label in own:
                sizes[node] = max(sizes[node], label + 1)
        else:
            left, right = _next_pair(masks, sizes, profiles_of, joined, node)
            joined[left] = joined[right] = 1
            masks[node] = masks[left] | masks[right]
            own = np.zeros(profiles_of[masks[node]], np.int32)
            found, latest = np.zeros((len(own), 3), np.int32), np.zeros(sizes[left], np.int32)
            _fill_reduced(masks[node], masks[left], levels, work[0])
            _fill_reduced(masks[node], masks[right], levels, work[1])
            _fill_lacking(masks[node], prerequisites, levels, work[3], work[2])
            sizes[node] = _join(labels[left], labels[right], work, latest, found, own)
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

    places, class_of = np.zeros((slots, 2), np.int32), np.zeros(profiles_of[-1], np.int32)
    for node in range(leaves, count):
        for entry in range(sizes[node]):
            for side in range(2):
                places[nodes[node, FIRST] + entry, side] = factors[node - leaves][entry, side]
    _fill_reduced(len(profiles_of) - 1, masks[-1], levels, work[0])
    _fill_lacking(len(profiles_of) - 1, prerequisites, levels, work[3], work[2])
    for profile in range(len(class_of)):
        class_of[profile] = -1 if work[2, profile] else labels[-1][work[0, profile]]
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
    parents = np.zeros(np.int64(start[-1]), np.int32)
    for node in joins:
        for side in range(2):
            for slot in range(node[FIRST], node[END]):
                after = nodes[node[LEFT + side], FIRST] + places[slot, side] + 1
                parents[start[after]] = slot + node[SHIFT]
                start[after] += 1
    return pairs, start, parents
