"""From what message passing found for a person's variables to their probabilities on every attribute."""

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.factor_graph import Graphs
from cogdx.engine.jit import kernel
from cogdx.engine.lanes import load, total
from cogdx.engine.message_passing import Posteriors
from cogdx.engine.posterior_kernels import call_levels


@kernel
def add_reached(
    graphs: Graphs, found: Posteriors, levels: Ints, chances: Floats, groups: Ints, shares: Floats, reached: Floats
) -> None:
    """Add each person's probability of reaching each level, times their share, to (persons, steps) `reached`.

    An attribute that is not among a person's variables must have no prerequisite. Only their ability speaks of it.
    """
    most, variable_of = found.beliefs.shape[1], np.full(len(levels), -1, np.int64)
    for person in range(len(groups)):
        own = range(graphs.variable_start[person], graphs.variable_start[person + 1])
        for v in own:
            variable_of[graphs.attributes[v]] = v
        ability, own_chances, first = load(found.abilities, person), chances[groups[person]], 0
        for k in range(len(levels)):
            at_least = 0.0
            for level in range(levels[k] - 1, 0, -1):
                if variable_of[k] < 0:
                    at_least += total(ability * load(own_chances, k * most + level))
                else:
                    at_least += found.beliefs[variable_of[k], level]
                reached[person, first + level - 1] += shares[person] * min(at_least, 1.0)
            first += levels[k] - 1
        for v in own:
            variable_of[graphs.attributes[v]] = -1


@kernel
def call_all(reached: Floats, owners: Ints, thresholds: Floats, requirements: Ints) -> Ints:
    """(persons, attributes) what `call_levels` gives for each."""
    calls = np.zeros((len(reached), len(thresholds)), np.int8)
    for person in range(len(reached)):
        call_levels(reached[person], owners, thresholds, requirements, calls[person])
    return calls


@kernel
def count_answered(graphs: Graphs, answered: Ints) -> None:
    """Add to the (persons, attributes) numbers of answers to items that need each attribute."""
    for person in range(len(answered)):
        attributes = graphs.attributes[graphs.variable_start[person] :]
        for factor in range(graphs.factor_start[person], graphs.factor_start[person + 1]):
            answers = np.int64(graphs.answer_start[factor + 1]) - np.int64(graphs.answer_start[factor])
            for edge in range(graphs.edge_start[factor], graphs.edge_start[factor + 1]):
                answered[person, attributes[graphs.edge_variables[edge]]] += answers
