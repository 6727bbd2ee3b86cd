"""Keeps a wide saturated unit monotone, by isotonic regression on the partial order of its cells.

The monotone pass rates that fit some counts best are the isotonic regression of the observed rates, weighted by the
persons (Robertson, Wright and Dykstra 1988). So such a unit keeps its closed form, whose work follows its cells,
whereas that of `active_set` follows their cube.

The regression is found by splitting. Every cell of a set is given the set's mean, which leaves it an excess or a
deficit. As much excess as possible then flows up the order to the deficits. The cells that the remaining excess can
reach are those whose fitted value is above the mean, so the two parts are solved apart. With none, the set is pooled.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.algebra import RIDGE
from cogdx.engine.jit import inner, kernel

EDGE = 1e-10
"""How near a probability may come to 0 or 1, from which EM could not bring it back."""


class Order(NamedTuple):
    """A partial order as a flow network. Each pair of neighbours has an arc in each direction."""

    starts: Ints
    """(cells + 1,) into the arcs that leave each cell."""
    heads: Ints
    """(arcs,) the cell that each leads to."""
    opposites: Ints
    """(arcs,) the arc that leads back."""
    capacities: Floats
    """(arcs,) infinite up the order, and 0 down it."""


Orders = list[tuple[slice, Order]]
"""Some units' angles in a point, each with their order."""


def make_order(cells: int, pairs: Ints) -> Order:
    """From (pairs, 2) cells, of which the second may not lie below the first."""
    tails, heads = pairs.ravel(), pairs[:, ::-1].ravel()
    arcs = tails.argsort(kind="stable")
    indices = tails[arcs].searchsorted(np.arange(cells + 1)), heads[arcs], arcs.argsort()[arcs ^ 1]
    starts, heads, opposites = (each.astype(np.uint32) for each in indices)
    return Order(starts, heads, opposites, np.where(arcs % 2, 0.0, np.inf))


def cost(orders: Orders) -> int:
    """The work that they add to an iteration, in the units of `Inference.cost`."""
    return 30 * sum(len(order.heads) for _, order in orders)


def pool_counts(orders: Orders, sums: Floats, pseudo_counts: Floats, probabilities: Floats) -> None:
    """Replace these units' expected counts by those of the same persons whose closed form is the monotone M-step.

    The arrays are by place. A cell with nobody stays as near to its probabilities as the order allows.
    """
    for angles, order in orders:
        places = slice(2 * angles.start, 2 * angles.stop)
        counts = sums[places] + pseudo_counts[places] + RIDGE * probabilities[places]
        persons = counts[::2] + counts[1::2]
        passed = persons * regress(order, counts[1::2] / persons, persons, EDGE, 1 - EDGE)
        counts[::2], counts[1::2] = persons - passed, passed
        sums[places] = counts - pseudo_counts[places]


def make_monotone(orders: Orders, point: Floats, information: Floats) -> None:
    """Move these units' angles to the nearest whose probabilities are monotone, in the metric of their information."""
    for angles, order in orders:
        folded = np.abs(point[angles] - np.pi * np.rint(point[angles] / np.pi))
        point[angles] = regress(order, folded, information[angles] + RIDGE, EDGE**0.5, np.pi / 2 - EDGE**0.5)


class _Search(NamedTuple):
    """The working memory of the maximum flow."""

    room: Floats
    """(arcs,) how much more each can carry."""
    excess: Floats
    """(cells,) negative for a deficit."""
    sets: Ints
    """(cells,) the number of each one's set."""
    visits: Ints
    """(cells,) the last search that reached each."""
    arrivals: Ints
    """(cells,) the arc by which it did."""
    queue: Ints


@kernel
def regress(order: Order, values: Floats, weights: Floats, least: float, most: float) -> Floats:
    """The values from `least` to `most` that respect the order, and are nearest to these in weighted squares."""
    n, fitted = len(values), values.copy()
    work = np.zeros((5, n), np.uint32)
    search, members = _Search(order.capacities.copy(), np.zeros(n), work[0], work[1], work[2], work[3]), work[4]
    for cell in range(n):
        members[cell] = n - 1 - cell
    # Each set is a range of `members`. Its bounds keep rounding from breaking the order between sets.
    unsolved, sets, searches = [(0, n, least, most)], 0, 0
    while unsolved:
        first, end, low, high = unsolved.pop()
        total = weight = 0.0
        for cell in members[first:end]:
            total += weights[cell] * fitted[cell] + search.excess[cell]
            weight += weights[cell]
        mean, own = min(max(total / weight, low), high), search.sets[members[first]]
        for cell in members[first:end]:
            search.excess[cell] += weights[cell] * (fitted[cell] - mean)
            fitted[cell] = mean
        sets += 1
        for cell in members[first:end]:
            while search.excess[cell] > 0 and search.sets[cell] == own:
                searches += 1
                _drain(order, search, cell, searches, sets)
        middle = first
        for place in range(first, end):
            if search.sets[members[place]] == own:
                members[middle], members[place] = members[place], members[middle]
                middle += 1
        if first < middle < end:
            unsolved.append((first, middle, low, mean))
            unsolved.append((middle, end, mean, high))
    return fitted


@inner
def _drain(order: Order, search: _Search, source: np.uint32, visit: int, upper_set: int) -> None:
    """Send a cell's excess to the nearest deficits of its set, breadth first, until it is gone or an arc is full.

    If the deficits run out first, every cell that was reached moves to `upper_set`.
    """
    room, excess, sets, visits, arrivals, queue = search
    own, done, found = sets[source], 0, 1
    queue[0], visits[source] = source, visit
    while done < found:
        tail = queue[np.uint32(done)]
        done += 1
        for arc in range(order.starts[tail], order.starts[np.uint32(tail + 1)]):
            head = order.heads[arc]
            if (visits[head] != visit) & (sets[head] == own) & (room[arc] > 0):
                queue[np.uint32(found)], visits[head], arrivals[head] = head, visit, arc
                found += 1
                if excess[head] < 0 and _augment(order, search, source, head):
                    return
    for cell in queue[:found]:
        sets[cell] = upper_set


@inner
def _augment(order: Order, search: _Search, source: np.uint32, sink: np.uint32) -> bool:
    """Send what the path by which the search arrived can carry. Returns whether the excess or an arc set the limit."""
    limit, cell = search.excess[source], sink
    while cell != source:
        limit = min(limit, search.room[search.arrivals[cell]])
        cell = order.heads[order.opposites[search.arrivals[cell]]]
    amount, cell = min(limit, -search.excess[sink]), sink
    while cell != source:
        back = order.opposites[search.arrivals[cell]]
        search.room[search.arrivals[cell]] -= amount
        search.room[back] += amount
        cell = order.heads[back]
    search.excess[source] -= amount
    search.excess[sink] += amount
    return amount == limit
