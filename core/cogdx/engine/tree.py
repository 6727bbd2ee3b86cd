"""The order in which the E-step multiplies likelihoods.

A unit (an item, or one step of it) tells only a few cells of profiles apart. Units with the same cells form a leaf,
and nodes are joined two at a time, smallest first, each join holding one slot for each pair of slots that a profile
can occupy. So most products are taken over few slots, and the root's slots are the classes: the sets of profiles that
the whole test cannot tell apart.

A join that has no more slots than a child works in that child's memory. The slots then stay in the fastest cache, and
the child's posteriors need no copying.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Ints
from cogdx.engine.jit import inner, kernel

FIRST, END, LEFT, RIGHT, SHIFT = range(5)
"""The columns of `Tree.nodes`."""


class Cells(NamedTuple):
    """What the E-step knows of a unit."""

    mask: int
    """Its attributes."""
    labels: bytes
    """As int32, the cell of each reduced profile, or -1 for one that is ruled out."""
    cells: int
    categories: int


class Tree(NamedTuple):
    units: Ints
    """(units, 4) its leaf, its first place in the table of probabilities by cell and category, categories, cells."""
    nodes: Ints
    """(nodes, 5) its slots, its children or -1, and what turns a slot into its address. The root comes last."""
    pairs: Ints
    """(slots, 2) the addresses of the children's slots whose product a slot is."""
    parent_start: Ints
    """(slots + 1,) into `parents`."""
    parents: Ints
    """The addresses of the slots of which each slot is a factor. The root's addresses are its classes."""
    class_of: Ints
    """(profiles,) the class of each, or -1 if it is ruled out."""


def build_tree(units: Sequence[Cells], prerequisites: Sequence[int]) -> Tree:
    leaves: dict[tuple[int, bytes], int] = {}
    table, place = [], 0
    for mask, labels, cells, categories in units:
        table.append((leaves.setdefault((mask, labels), len(leaves)), place, categories, cells))
        place += cells * categories
    if len(leaves) == 1:  # the root always has two children
        leaves[0, bytes(4)] = 1
    masks = np.array([mask for mask, _ in leaves])
    all_labels = np.frombuffer(bytearray(b"".join([labels for _, labels in leaves])), np.int32)
    nodes, factors, class_of = _join_all(masks, all_labels, np.array(prerequisites))
    return Tree(np.array(table, np.int32), nodes, *_link(nodes, factors), class_of)


def class_count(tree: Tree) -> int:
    return int(tree.nodes[-1, END] - tree.nodes[-1, FIRST])


@inner
def _count(mask: int) -> int:
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count


@inner
def _reduce(profile: int, mask: int) -> int:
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
    """The smallest open node, and the one with which its join promises to be smallest."""
    first, second, least = -1, -1, 1 << 62
    for node in range(nodes):
        if not joined[node] and (first < 0 or sizes[node] < sizes[first]):
            first = node
    for node in range(nodes):
        if not joined[node] and node != first:
            size = min(1 << _count(masks[first] | masks[node]), sizes[first] * sizes[node])
            cost = size * 32 - _count(masks[first] & masks[node])
            if cost < least:
                second, least = node, cost
    return first, second


@inner
def _join(
    left: Ints, right: Ints, masks: tuple[int, int], prerequisites: Ints, latest: Ints, found: Ints, own: Ints
) -> int:
    """From the children's labels, fill the join's `own`. Returns the number of its slots.

    Each row of `found` receives a slot's two factors, and the last slot before it with the same left one, from 1.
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
    """The nodes; for each slot, its two factors' places in the children; and the class of each profile."""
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
            own = leaf_labels[place : place + (1 << _count(masks[node]))]
            place += len(own)
            for label in own:
                sizes[node] = max(sizes[node], label + 1)
        else:
            left, right = _next_pair(masks, sizes, joined, node)
            joined[left] = joined[right] = 1
            masks[node] = masks[left] | masks[right]
            own = np.zeros(1 << _count(masks[node]), np.int32)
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
