"""The approximate E-step: loopy belief propagation on each person's factor graph (see `factor_graph`).

A factor sends each of its variables a message: the likelihood of each level, given what everything else says of its
other variables. A variable's evidence is the product of its messages, and `trait_messages` turns all the evidence into
beliefs. A sweep does both once. Where every item needs one attribute, nothing needs a sweep, and the result is exact.

The log-likelihood is Bethe's approximation. Once the messages have settled, its gradient is what the expected counts
say, so the EM loop can accelerate on it as it does on an exact one.
"""

import math
from typing import NamedTuple

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import lanes
from cogdx.engine.factor_graph import Graphs
from cogdx.engine.jit import kernel, vectorized, vectorized_kernel
from cogdx.engine.lanes import store
from cogdx.engine.trait_messages import FLOOR, Variables, multiply, pass_down, pass_up

MIN_MESSAGE = 1e-40


class Counts(NamedTuple):
    """Expected counts, to which an E-step adds."""

    answers: Floats
    """Laid out as the table of likelihoods."""
    levels: Floats
    """(groups, attributes x most levels x abilities) the persons for whom the attribute is open."""


class Posteriors(NamedTuple):
    """What an E-step finds for each person."""

    logliks: Floats
    """(persons,)"""
    abilities: Floats
    """(persons, abilities)"""
    beliefs: Floats
    """(the graphs' variables, most levels), or with no rows if they are not wanted."""


class _Factors(NamedTuple):
    """The working memory for one person's factors."""

    values: Floats
    """Each factor's value for each reduced profile, one factor after another."""
    messages: Floats
    """(edges, levels) from a factor to a variable."""
    incoming: Floats
    """(a factor's variables, levels) each one's belief without this factor's message."""
    joint: Floats
    """A factor's posterior for each reduced profile."""


def expect(
    graphs: Graphs,
    levels: Ints,
    table: Floats,
    chances: Floats,
    groups: Ints,
    weights: Floats,
    sweeps: int,
    counts: Counts,
    with_beliefs: bool = False,
) -> Posteriors:
    """Run the E-step for the graphs' persons, and add each one's posterior to `counts`, times their weight.

    `levels` has each attribute's number of levels, and `table` the rows of likelihoods that the graphs point to.
    `chances` holds P(level | ability) as `Counts.levels` is laid out. `counts` is not read if every weight is 0.
    """
    most = int(levels.max())
    variables, edges, values = _largest(graphs, levels)
    found = Posteriors(
        np.empty(len(groups)),
        np.empty((len(groups), lanes.WIDTH)),
        np.zeros((len(graphs.attributes) if with_beliefs else 0, most)),
    )
    evidence, beliefs = np.empty((2, variables, most))
    if_higher, if_open = lanes.empty(2 * variables).reshape(2, -1)
    messages, incoming = np.empty((2, edges, most))
    memory = Variables(evidence, beliefs, np.empty(variables), if_higher, if_open, np.empty(2))
    factors = _Factors(np.empty(values), messages, incoming, np.empty(values))
    _expect(graphs, levels, table, chances, groups, weights, sweeps, memory, factors, counts, found)
    return found


@vectorized
def _cells(variables: Ints, attributes: Ints, levels: Ints) -> int:
    """The number of a factor's reduced profiles."""
    cells = 1
    for v in variables:
        cells *= levels[attributes[v]]
    return cells


@vectorized
def _span(starts: Ints, index: int | np.int64) -> slice:
    return slice(starts[np.uint32(index)], starts[np.uint32(index + 1)])


@kernel
def _largest(graphs: Graphs, levels: Ints) -> tuple[int, int, int]:
    """The most variables, edges and values of factors that one person has."""
    variables = edges = values = 1
    for person in range(len(graphs.factor_start) - 1):
        attributes = graphs.attributes[_span(graphs.variable_start, person)]
        own_edges = own_values = 0
        for factor in range(graphs.factor_start[person], graphs.factor_start[person + 1]):
            own = graphs.edge_variables[_span(graphs.edge_start, factor)]
            own_edges, own_values = own_edges + len(own), own_values + _cells(own, attributes, levels)
        variables, edges, values = max(variables, len(attributes)), max(edges, own_edges), max(values, own_values)
    return variables, edges, values


@vectorized
def _normalize(values: Floats, n: int, floor: float) -> float:
    """Scale the first n values to sum to 1, and raise them to the floor. Returns their former sum."""
    total = 0.0
    for i in range(n):
        total += values[i]
    inverse = 1 / total
    for i in range(n):
        values[i] = max(values[i] * inverse, floor)
    return total


@vectorized
def _multiply_rows(table: Floats, rows: Ints, values: Floats, cells: int, likelihood: Floats) -> None:
    """Multiply the first `cells` values by each of these rows of the table."""
    for row in rows:
        total = 0.0
        for cell in range(cells):
            values[cell] *= table[np.uint64(row + cell)]
            total += values[cell]
        if total < 1e-30:
            multiply(likelihood, _normalize(values, cells, FLOOR))


@vectorized
def _fill_joint(
    variables: Ints, attributes: Ints, levels: Ints, beliefs: Floats, values: Floats, messages: Floats, own: _Factors
) -> float:
    """Fill a factor's `incoming`, and its `joint` up to a constant. Returns what normalizing `incoming` took out."""
    incoming, joint = own.incoming, own.joint
    joint[0], cells, scale = 1.0, 1, 1.0
    for edge in range(len(variables)):
        n = levels[attributes[variables[edge]]]
        for level in range(n):
            incoming[edge, level] = beliefs[variables[edge], level] / messages[edge, level]
        scale *= _normalize(incoming[edge], n, MIN_MESSAGE)
        # Level 0 comes last, because it overwrites what the others read.
        for level in range(n - 1, -1, -1):
            for cell in range(cells):
                joint[np.uint64(level * cells + cell)] = joint[cell] * incoming[edge, level]
        cells *= n
    for cell in range(cells):
        joint[cell] = joint[cell] * values[cell] + 1e-290
    return scale


@vectorized
def _send_messages(
    variables: Ints, attributes: Ints, levels: Ints, cells: int, memory: Variables, messages: Floats, own: _Factors
) -> None:
    """From a factor's `joint`, which is used up, renew its messages and its variables' evidence and beliefs."""
    joint, evidence, beliefs = own.joint, memory.evidence, memory.beliefs
    for from_last in range(len(variables)):
        edge = np.uint32(len(variables) - 1 - from_last)
        v = variables[edge]
        n = levels[attributes[v]]
        cells //= n
        # The slowest digit's margins are sums of whole runs. Adding the runs together then removes that digit.
        for level in range(n):
            margin = 0.0
            for cell in range(cells):
                margin += joint[np.uint64(level * cells + cell)]
            for cell in range(cells if level else 0):
                joint[cell] += joint[np.uint64(level * cells + cell)]
            evidence[v, level] /= messages[edge, level]
            beliefs[v, level], messages[edge, level] = margin, margin / own.incoming[edge, level]
        _normalize(messages[edge], n, MIN_MESSAGE)
        for level in range(n):
            evidence[v, level] *= messages[edge, level]
        multiply(memory.likelihood, _normalize(evidence[v], n, FLOOR))


@vectorized
def _absorb_answers(
    graphs: Graphs, person: int, attributes: Ints, levels: Ints, table: Floats, memory: Variables, own: _Factors
) -> tuple[int, int]:
    """Turn factors of one variable into evidence, and tabulate the others. Returns those others' edges and values."""
    for v in range(len(attributes)):
        for level in range(memory.evidence.shape[1]):
            memory.evidence[v, level] = 1.0
    edges = used = 0
    for factor in range(graphs.factor_start[person], graphs.factor_start[person + 1]):
        variables = graphs.edge_variables[_span(graphs.edge_start, factor)]
        cells, rows = _cells(variables, attributes, levels), graphs.answer_rows[_span(graphs.answer_start, factor)]
        if len(variables) == 1:
            _multiply_rows(table, rows, memory.evidence[variables[0]], cells, memory.likelihood)
            continue
        values = own.values[used:]
        for cell in range(cells):
            values[cell] = 1.0
        _multiply_rows(table, rows, values, cells, memory.likelihood)
        edges, used = edges + len(variables), used + cells
    for v in range(len(attributes)):
        multiply(memory.likelihood, _normalize(memory.evidence[v], levels[attributes[v]], FLOOR))
    for edge in range(edges):
        for level in range(own.messages.shape[1]):
            own.messages[edge, level] = 1.0
    return edges, used


@vectorized
def _sweep(
    graphs: Graphs,
    person: int,
    attributes: Ints,
    levels: Ints,
    memory: Variables,
    own: _Factors,
    ends: tuple[int, int],
    is_backward: bool,
) -> None:
    """Renew the messages of each factor of several variables. `ends` is what `_absorb_answers` returned."""
    first, end = np.int64(graphs.factor_start[person]), np.int64(graphs.factor_start[person + 1])
    edge, used = ends if is_backward else (0, 0)
    for turn in range(end - first):
        variables = graphs.edge_variables[_span(graphs.edge_start, end - 1 - turn if is_backward else first + turn)]
        if len(variables) == 1:
            continue
        cells = _cells(variables, attributes, levels)
        if is_backward:
            edge, used = edge - len(variables), used - cells
        _fill_joint(variables, attributes, levels, memory.beliefs, own.values[used:], own.messages[edge:], own)
        _send_messages(variables, attributes, levels, cells, memory, own.messages[edge:], own)
        if not is_backward:
            edge, used = edge + len(variables), used + cells


@vectorized
def _count_answers(
    graphs: Graphs,
    person: int,
    attributes: Ints,
    levels: Ints,
    memory: Variables,
    own: _Factors,
    weight: float,
    counts: Floats,
) -> None:
    """Add each factor's posterior to its answers' counts, and its term of Bethe's approximation to the likelihood."""
    edge = used = 0
    for factor in range(graphs.factor_start[person], graphs.factor_start[person + 1]):
        variables = graphs.edge_variables[_span(graphs.edge_start, factor)]
        cells, posterior = _cells(variables, attributes, levels), memory.beliefs[variables[0]]
        if len(variables) > 1:
            values, messages, posterior = own.values[used:], own.messages[edge:], own.joint
            multiply(
                memory.likelihood, _fill_joint(variables, attributes, levels, memory.beliefs, values, messages, own)
            )
            multiply(memory.likelihood, max(_normalize(posterior, cells, 0.0), FLOOR**2))
            edge, used = edge + len(variables), used + cells
        if weight:
            for row in graphs.answer_rows[_span(graphs.answer_start, factor)]:
                for cell in range(cells):
                    counts[np.uint64(row + cell)] += weight * posterior[cell]


@vectorized_kernel
def _expect(
    graphs: Graphs,
    levels: Ints,
    table: Floats,
    chances: Floats,
    groups: Ints,
    weights: Floats,
    sweeps: int,
    memory: Variables,
    own: _Factors,
    counts: Counts,
    found: Posteriors,
) -> None:
    likelihood, discarded = memory.likelihood, np.zeros(2)
    for person in range(len(groups)):
        first, end = graphs.variable_start[person], graphs.variable_start[person + 1]
        attributes, parents = graphs.attributes[first:end], graphs.parents[first:end]
        own_chances, level_counts = chances[groups[person]], counts.levels[groups[person] if weights[person] else 0]
        likelihood[0], likelihood[1], discarded[0] = 1.0, 0.0, 1.0
        ends = _absorb_answers(graphs, person, attributes, levels, table, memory, own)
        last = sweeps if ends[0] else 0
        for sweep in range(last + 1):
            is_last = sweep == last
            ability = pass_up(attributes, parents, levels, own_chances, memory, likelihood if is_last else discarded)
            weight = weights[person] if is_last else 0.0
            pass_down(attributes, parents, levels, own_chances, memory, ability, weight, level_counts)
            if is_last:
                store(found.abilities, person, ability)
            else:
                _sweep(graphs, person, attributes, levels, memory, own, ends, sweep % 2 == 1)
        _count_answers(graphs, person, attributes, levels, memory, own, weights[person], counts.answers)
        found.logliks[person] = math.log(likelihood[0]) + likelihood[1]
        for v in range(len(attributes) if len(found.beliefs) else 0):
            for level in range(levels[attributes[v]]):
                found.beliefs[first + v, level] = memory.beliefs[v, level]
