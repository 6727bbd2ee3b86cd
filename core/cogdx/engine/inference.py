"""Inference: the component that gives the EM loop its expected counts and its log-likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache

import numpy as np

from cogdx.common import threads
from cogdx.common.types import Floats, Ints
from cogdx.engine import estep
from cogdx.engine.lanes import WIDTH
from cogdx.engine.packing import Blocks
from cogdx.engine.posterior_kernels import leave_one_out
from cogdx.engine.tree import END, Tree, UnitCells, build_tree, place_count

PART_COST = 200_000
"""For the threads, an E-step is cut into parts of at least this many operations on lanes, about a millisecond."""
PART_COST_BY_PLACE = 20
"""Each part clears and sums a tally for every place, so in an item bank the parts must be larger still."""
MAX_PARTS = 16

TreeArguments = tuple[Tree, Blocks, estep.Scratch]


class Inference(ABC):
    """The E-step for one test and one sample."""

    class_of: Ints
    """(profiles,) the class of each, numbered from 0, or -1 for one that is ruled out."""
    cost: int
    """The work of one E-step, in operations on lanes. It sets the search's budget, so it must not be a timing."""
    inlined: TreeArguments | None = None
    """If set, the compiled loop runs the tree's E-step on these itself, without a call of `expect` from Python."""

    @abstractmethod
    def expect(self, probabilities: Floats, weights: Floats, sums: Floats) -> None:
        """From the probability table and the (groups, classes) weights, fill `sums` as `em.Buffers` describes it."""


class ExactInference(Inference):
    """An inference that has each person's posterior for every class, so that the profile weights can be free."""

    blocks: Blocks
    """The persons, in the order of `leave_one_out`."""

    @abstractmethod
    def leave_one_out(self, probabilities: Floats, weights: Floats, counts: Floats) -> Floats:
        """What `posterior_kernels.leave_one_out` gives for the responses. `map` chooses its shrinkage by it."""


class TreeInference(ExactInference):
    """Exact inference over all classes, with the likelihoods multiplied in the order of `tree`."""

    def __init__(
        self,
        units: Sequence[UnitCells],
        prerequisites: Sequence[int],
        levels: Sequence[int],
        blocks: Blocks,
        groups: int,
    ) -> None:
        """Takes the units, each attribute's prerequisites and levels, the responses and the number of groups."""
        self.tree, self.blocks, self.groups = build_tree(units, prerequisites, levels), blocks, groups
        self.class_of = self.tree.class_of
        count, places = len(blocks.groups), place_count(self.tree.units)
        self.cost = count * int(self.tree.nodes[-1, END]) + len(blocks.entry_unit) * places // len(units)
        # The parts depend on the data alone, so their sum is the same on any number of threads.
        parts = max(1, min(self.cost // max(PART_COST, PART_COST_BY_PLACE * places), MAX_PARTS, count))
        self._edges = [count * part // parts for part in range(parts + 1)]
        self._idle = [estep.make_scratch(self.tree, groups)]
        if parts == 1:
            self.inlined = self.tree, blocks, self._idle[0]

    def expect(self, probabilities: Floats, weights: Floats, sums: Floats) -> None:
        by_part = np.empty((len(self._edges) - 1, len(sums)))

        def expect_part(part: int) -> None:
            try:
                scratch = self._idle.pop()
            except IndexError:
                scratch = estep.make_scratch(self.tree, self.groups)
            first, end = self._edges[part : part + 2]
            estep.expect(self.tree, self.blocks, first, end, probabilities, weights, scratch, by_part[part])
            self._idle.append(scratch)

        threads.spread(expect_part, range(len(by_part)))
        by_part.sum(axis=0, out=sums)

    def leave_one_out(self, probabilities: Floats, weights: Floats, counts: Floats) -> Floats:
        sums = np.empty((len(self.blocks.groups), 2, WIDTH))
        leave_one_out(self.tree, self.blocks, probabilities, weights, counts, self._idle[0], sums)
        return sums


@cache
def placeholder_tree() -> TreeArguments:
    """What `em.iterate` is given when it runs no E-step. With None in their place, numba would compile it again."""
    tree = build_tree([UnitCells((0,), np.arange(2, dtype=np.int32).tobytes(), cells=2, categories=2)], [0], [2])
    none = np.zeros(0, np.int32)
    blocks = Blocks(none, none, np.zeros((0, WIDTH), np.uint8), np.zeros((0, WIDTH)), none, np.zeros((0, WIDTH), int))
    return tree, blocks, estep.make_scratch(tree, 1)
