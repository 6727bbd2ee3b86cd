"""Each person's factor graph, on which `message_passing` runs.

A person's *variables* are the attributes that their answers depend on, with the prerequisites of those. Every other
attribute sums out of their likelihood, which is why the work follows the answers given.

A *scope* is a set of attributes that an item needs. All of a person's answers with one scope make one *factor*, whose
value for each reduced profile is the product of their probabilities. Left apart, they would form the shortest and worst
of the loops that make belief propagation inexact.
"""

from typing import NamedTuple

import numpy as np

from cogdx.common.types import Ints
from cogdx.engine.jit import inner, kernel

ROOT = -1
"""The parent of a variable that has no prerequisite."""
NO_TRAIT = -2
"""The parent of a variable whose distribution comes from factors alone, and not from the trait."""


class Network(NamedTuple):
    """What all persons' graphs are cut from. It has a node for every variable that a person can have."""

    attributes: Ints
    """(nodes,) each one's attribute."""
    parents: Ints
    """(nodes,) the node of each one's direct prerequisite, or ROOT or NO_TRAIT."""
    scope_start: Ints
    """(scopes + 1,) into `scope_nodes`."""
    scope_nodes: Ints
    """In the order of the digits of a reduced profile, the fastest first."""


class Graphs(NamedTuple):
    """Some persons' graphs. Variables are counted from a person's first, and a parent comes before its children."""

    variable_start: Ints
    """(persons + 1,) into `attributes` and `parents`."""
    attributes: Ints
    parents: Ints
    factor_start: Ints
    """(persons + 1,) into `edge_start` and `answer_start`."""
    edge_start: Ints
    """(factors + 1,) into `edge_variables`."""
    edge_variables: Ints
    answer_start: Ints
    """(factors + 1,) into `answer_rows`."""
    answer_rows: Ints
    """Where in the table of likelihoods each answer's row begins. A row has a value for each reduced profile."""


def build_graphs(network: Network, starts: Ints, scopes: Ints, rows: Ints, always: Ints) -> Graphs:
    """The graphs of the persons whose answers are the ranges `starts` of `scopes` and `rows`.

    A person's answers of one scope must lie together. Everybody has a variable for the nodes in `always`.
    """
    widths = network.scope_start[scopes + 1] - network.scope_start[scopes]
    return Graphs(*_build(network, starts, scopes, always, int(widths.sum())), rows.astype(np.uint32))


@inner
def _add_variable(network: Network, node: int, variable_of: Ints, nodes: Ints, count: int) -> int:
    """Give a variable to the node, and first to each of its ancestors, unless it has one. Returns the new count."""
    while variable_of[node] < 0:
        highest = node
        while network.parents[highest] >= 0 and variable_of[network.parents[highest]] < 0:
            highest = network.parents[highest]
        variable_of[highest], nodes[count] = count, highest
        count += 1
    return count


@kernel
def _build(
    network: Network, starts: Ints, scopes: Ints, always: Ints, most_edges: int
) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints, Ints]:
    persons = len(starts) - 1
    variable_start, factor_start = np.zeros(persons + 1, np.uint32), np.zeros(persons + 1, np.uint32)
    edge_start, answer_start = np.zeros(len(scopes) + 1, np.uint32), np.zeros(len(scopes) + 1, np.uint32)
    edge_variables = np.zeros(most_edges, np.uint32)
    variable_of, nodes = np.full(len(network.parents), -1, np.int32), np.zeros(len(network.parents), np.int32)
    attributes, parents = [np.uint32(0)], [np.int32(0)]
    factors = edges = 0
    for person in range(persons):
        count = 0
        for node in always:
            count = _add_variable(network, node, variable_of, nodes, count)
        for answer in range(starts[person], starts[person + 1]):
            scope = scopes[answer]
            if answer == starts[person] or scope != scopes[answer - 1]:
                for node in network.scope_nodes[network.scope_start[scope] : network.scope_start[scope + 1]]:
                    count = _add_variable(network, node, variable_of, nodes, count)
                    edge_variables[edges] = variable_of[node]
                    edges += 1
                factors += 1
            edge_start[factors], answer_start[factors] = edges, answer + 1
        for node in nodes[:count]:
            parent = network.parents[node]
            attributes.append(np.uint32(network.attributes[node]))
            parents.append(np.int32(parent if parent < 0 else variable_of[parent]))
        for node in nodes[:count]:
            variable_of[node] = -1
        variable_start[person + 1], factor_start[person + 1] = len(attributes) - 1, factors
    return (
        variable_start,
        np.array(attributes)[1:],
        np.array(parents)[1:],
        factor_start,
        edge_start[: factors + 1].copy(),
        edge_variables[:edges].copy(),
        answer_start[: factors + 1].copy(),
    )
