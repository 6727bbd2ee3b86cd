"""Persons' occasions as one factor graph each, for message passing over many attributes.

An attribute has a variable for each occasion. The first hangs on the trait, and each later one on a factor that it
shares with the one before. That factor is an answer like any other, whose row of likelihoods is P(after | before).
"""

from collections.abc import Iterator

import numpy as np

from cogdx.common.ranges import ranges
from cogdx.common.types import Floats, Ints
from cogdx.engine.factor_graph import NO_TRAIT, ROOT, Graphs, Network, build_graphs
from cogdx.estimation.factors import Entries, ItemFactors, parts_of
from cogdx.model.histories import Histories
from cogdx.model.transitions import Transitions, possible_moves

SWEEPS = 3
"""Forward, backward to the trait, and forward from it. Where every item needs one attribute, that is exact."""


class PathFactors:
    """In the table of likelihoods, each group's transitions follow the items."""

    def __init__(self, items: ItemFactors, transitions: Transitions, groups: int) -> None:
        self.items, self.steps, self.attributes = items, transitions.tables.shape[1], len(transitions.levels)
        shape = groups, *transitions.tables.shape[1:]
        exists = np.broadcast_to(possible_moves(transitions.levels), shape)
        self.sources: Ints = np.arange(exists.size).reshape(shape).mT[exists]
        """For each of those likelihoods, its index in the flattened tables of the transitions."""
        sizes = np.tile(np.square(transitions.levels), groups * self.steps)
        self._first_row = (items.size + sizes.cumsum() - sizes).reshape(shape[:3])

    def table_of(self, item_table: Floats, tables: Floats) -> Floats:
        return np.concatenate([item_table, tables.ravel()[self.sources]])

    def graphs(
        self, entries: Entries, persons: Ints, occasions: Ints, groups: Ints, whole: bool = False
    ) -> tuple[Graphs, Ints]:
        """The graphs of the persons who gave these answers, and each variable's occasion.

        The entries' `persons` are rows, each of which has its entry in `persons` and `occasions`. An attribute's chain
        ends with the last answer that needs it. If `whole`, all chains run to the person's last row.
        """
        items, count, static = self.items, self.attributes, self.items.network
        person, occasion = persons[entries.persons], occasions[entries.persons].astype(np.int64)
        own_scope, scope_count = items.scope_of[entries.items], len(static.scope_start) - 1
        ends = np.zeros((len(groups), count), np.int64)
        if whole:
            np.maximum.at(ends, persons, occasions[:, None])
        else:
            answer, edge = ranges(static.scope_start[own_scope], np.diff(static.scope_start)[own_scope])
            np.maximum.at(ends, (person[answer], static.scope_nodes[edge]), occasion[answer])
        chain, step = ranges(np.zeros(ends.size, np.int64), ends.ravel())
        mover, moved = np.divmod(chain, count)
        move_rows = self._first_row[groups[mover], step.clip(max=self.steps - 1), moved]

        # A scope is numbered by its occasion first, so that a sweep takes a person's factors in the order of time.
        stride = scope_count + count
        keys = np.concatenate([occasion * stride + own_scope, step * stride + scope_count + moved])
        distinct, scopes = np.unique(keys, return_inverse=True)
        network = self._network(*np.divmod(distinct, stride))
        owners, rows = np.concatenate([person, mover]), np.concatenate([entries.rows, move_rows])
        order = np.lexsort((np.concatenate([items.ranks[entries.items], moved]), scopes, owners))
        starts = owners[order].searchsorted(np.arange(len(groups) + 1))
        graphs = build_graphs(network, starts, scopes[order], rows[order], np.arange(count * whole, dtype=np.int32))
        at, attributes = np.divmod(graphs.attributes, np.uint32(count))
        return graphs._replace(attributes=attributes), at

    def _network(self, occasions: Ints, scopes: Ints) -> Network:
        """The items' scopes are followed by one for each attribute's step. A node stands as its own attribute."""
        static, count = self.items.network, self.attributes
        scope_start = np.concatenate([static.scope_start, static.scope_start[-1] + 2 * np.arange(1, count + 1)])
        scope_nodes = np.concatenate([static.scope_nodes, np.arange(count)[:, None] + [0, count]], axis=None)
        widths = np.diff(scope_start)[scopes]
        scope, edge = ranges(scope_start[scopes], widths)
        nodes = np.arange(count * (occasions.max(initial=0) + 2), dtype=np.int32)
        parents = np.where(nodes < count, ROOT, NO_TRAIT).astype(np.int32)
        own_nodes = (scope_nodes[edge] + count * occasions[scope]).astype(np.int32)
        return Network(nodes, parents, np.append(0, widths.cumsum()), own_nodes)


def person_parts(histories: Histories, members: Ints, sizes: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Cut the persons in `members` into parts by their sizes. Yields a part, its rows, and each row's person in it."""
    edges = np.append(0, np.bincount(histories.persons).cumsum())
    for part in parts_of(sizes):
        own = members[part]
        persons, positions = ranges(edges[own], edges[own + 1] - edges[own])
        yield own, histories.order[positions], persons
