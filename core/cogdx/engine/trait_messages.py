"""The exact half of message passing: from the evidence on each of a person's attributes to beliefs about them all.

Given the ability t, attributes are independent but for their prerequisites, which form a forest. So one pass up the
forest gives the likelihood of each t, and one pass down gives each attribute's posterior. The lanes of `lanes` hold the
points of the ability's grid here, and not persons.

An attribute is *open* if its prerequisite is above its lowest level, or if it has none. An open attribute is at level l
with probability P(l | t), and a closed one is at its lowest level.
"""

import math
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.factor_graph import NO_TRAIT, ROOT
from cogdx.engine.jit import vectorized
from cogdx.engine.lanes import WIDTH, Lanes, load, splat, store, total

ABILITIES = np.linspace(-4.65, 4.65, WIDTH)
DENSITY = np.exp(-(ABILITIES**2) / 2) / np.exp(-(ABILITIES**2) / 2).sum()
FLOOR = 1e-100
"""No normalized probability is smaller, so that it can be divided by, and a product of two does not underflow."""


class Variables(NamedTuple):
    """The working memory for one person's variables."""

    evidence: Floats
    """(variables, levels) the product of the messages from its factors, up to a constant."""
    beliefs: Floats
    """(variables, levels) the posterior."""
    if_lowest: Floats
    """(variables,) the likelihood of the evidence on its descendants, if it is at its lowest level."""
    if_higher: Floats
    """Lanes: the same if it is above that level. The pass down replaces it by the posterior of that and of t."""
    if_open: Floats
    """Lanes: the likelihood of the evidence on it and its descendants, if it is open."""
    likelihood: Floats
    """The person's likelihood, as a factor and the logarithm of a second factor. See `multiply`."""


@vectorized
def multiply(likelihood: Floats, factor: float) -> None:
    """Multiply a likelihood by a factor. A logarithm is taken only when the product nears the range of floats."""
    likelihood[0] *= factor
    if not FLOOR < likelihood[0] < 1 / FLOOR:
        likelihood[1] += math.log(likelihood[0])
        likelihood[0] = 1.0


@vectorized
def _higher(chances: Floats, first: int, evidence: Floats, levels: int) -> Lanes:
    """The sum of P(l | t) times the evidence, over the levels l above the lowest."""
    found = load(chances, first + 1) * evidence[1]
    for level in range(2, levels):
        found = found + load(chances, first + level) * evidence[level]
    return found


@vectorized
def pass_up(
    attributes: Ints, parents: Ints, levels: Ints, chances: Floats, memory: Variables, likelihood: Floats
) -> Lanes:
    """Returns the posterior of the ability, and multiplies `likelihood` by that of the evidence.

    `chances` is (attributes, most levels, abilities), flat, and holds P(l | t).
    """
    evidence, if_lowest, if_higher = memory.evidence, memory.if_lowest, memory.if_higher
    for each in range(len(attributes)):
        if_lowest[each] = 1.0
        store(if_higher, each, splat(1.0))
    ability = load(DENSITY, 0)
    for from_last in range(len(attributes)):
        v = np.uint32(len(attributes) - 1 - from_last)
        if parents[v] == NO_TRAIT:
            continue
        first, lowest = attributes[v] * evidence.shape[1], evidence[v, 0] * if_lowest[v]
        higher = _higher(chances, first, evidence[v], levels[attributes[v]])
        if_open = load(chances, first) * lowest + higher * load(if_higher, v) + FLOOR**2
        store(memory.if_open, v, if_open)
        if parents[v] == ROOT:
            ability = ability * if_open
            scale = total(ability)
            if scale < FLOOR:
                ability = ability / scale
                multiply(likelihood, scale)
        else:
            parent = np.uint32(parents[v])
            both = load(if_higher, parent) * if_open
            scale = total(both) + if_lowest[parent] * lowest
            store(if_higher, parent, both * (1 / scale))
            if_lowest[parent] *= lowest / scale
            multiply(likelihood, scale)
    multiply(likelihood, total(ability))
    return ability / total(ability)


@vectorized
def pass_down(
    attributes: Ints,
    parents: Ints,
    levels: Ints,
    chances: Floats,
    memory: Variables,
    ability: Lanes,
    weight: float,
    counts: Floats,
) -> None:
    """After `pass_up`, fill the beliefs. A `weight` above 0 is added to `counts`, which is laid out as `chances` is."""
    evidence, beliefs = memory.evidence, memory.beliefs
    for v in range(len(attributes)):
        if parents[v] == NO_TRAIT:
            for level in range(levels[attributes[v]]):
                beliefs[v, level] = evidence[v, level]
            continue
        first, parent = attributes[v] * evidence.shape[1], np.uint32(max(parents[v], 0))
        is_root = parents[v] == ROOT
        share = (ability if is_root else load(memory.if_higher, parent)) / load(memory.if_open, v)
        joint = share * load(chances, first) * (evidence[v, 0] * memory.if_lowest[v])
        beliefs[v, 0] = total(joint) + (0.0 if is_root else beliefs[parent, 0])
        if weight:
            store(counts, first, load(counts, first) + joint * weight)
        share, higher = share * load(memory.if_higher, v), splat(0.0)
        for level in range(1, levels[attributes[v]]):
            joint = share * load(chances, first + level) * evidence[v, level]
            beliefs[v, level], higher = total(joint), higher + joint
            if weight:
                store(counts, first + level, load(counts, first + level) + joint * weight)
        store(memory.if_higher, v, higher)
