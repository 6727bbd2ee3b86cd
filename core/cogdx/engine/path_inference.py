"""Exact inference for persons who answered at several occasions."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice, pairwise

import numpy as np

from cogdx.common import threads
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine import estep, path_kernels, splits
from cogdx.engine.forward_backward import Chain, infer_block, make_slots, slot_count
from cogdx.engine.inference import MAX_PARTS, PART_COST, ExactInference
from cogdx.engine.lanes import WIDTH
from cogdx.engine.path_kernels import Paths
from cogdx.engine.tree import END, Tree, place_count

BATCH_CELLS = 1 << 21
"""About how many posteriors and counts `posterior_batches` holds at a time."""


class PathInference(ExactInference):
    """The splits of each group's transitions follow the items in the probability table, as right/wrong units.

    Profiles that answer alike at the first occasion may have different futures, so each is a class of its own.
    """

    def __init__(self, tree: Tree, paths: Paths, chain: Chain, own_splits: Ints, table_size: int) -> None:
        self.tree, self.paths, self.chain, self.splits, self.table_size = tree, paths, chain, own_splits, table_size
        self.class_of = np.full(len(tree.class_of), -1, np.int32)
        self.class_of[chain.allowed] = np.arange(len(chain.allowed))
        blocks, firsts = paths.blocks, paths.starts[:-1]
        self.blocks = blocks._replace(
            weights=blocks.weights[firsts], groups=blocks.groups[firsts], rows=blocks.rows[firsts]
        )
        self._places, lengths = place_count(tree.units), np.diff(paths.starts)
        by_block = int(tree.nodes[-1, END]) + 3 * chain.is_ready.size * bool(chain.steps)
        self.cost = len(blocks.groups) * by_block + len(blocks.entry_unit) * self._places // len(tree.units)
        self.cost += 0 if chain.steps else len(firsts) * table_size
        parts = max(1, min(self.cost // PART_COST, MAX_PARTS, len(firsts)))
        self._parts = list(pairwise(paths.starts.searchsorted(np.linspace(0, paths.starts[-1], parts + 1)).tolist()))
        self._longest = int(lengths.max())
        self._idle: list[tuple[estep.Scratch, Floats]] = []

    def expect(self, probabilities: Floats, weights: Floats, sums: Floats) -> None:
        model = self._model(probabilities, weights)

        def expect_part(runs: tuple[int, int]) -> tuple[Floats, Floats, Floats, float]:
            try:
                memory = self._idle.pop()
            except IndexError:
                memory = estep.make_scratch(self.tree, 1), make_slots(self.chain, self._longest)
            found = path_kernels.expect(self.tree, self.paths, self.chain, *runs, *model, *memory)
            self._idle.append(memory)
            return found

        by_part = zip(*threads.spread(expect_part, self._parts), strict=True)
        by_place, by_profile, by_move, loglik = (reduce(np.add, each) for each in by_part)
        slopes = by_profile[:, self.chain.allowed] / (weights + 1e-300)
        np.concatenate([by_place, splits.gather(self.splits, by_move), slopes, loglik], axis=None, out=sums)

    def leave_one_out(self, probabilities: Floats, weights: Floats, counts: Floats) -> Floats:
        (items, by_profile, tables), sums = self._model(probabilities, weights), []
        model = items[None], by_profile[None], tables[None]
        for runs, posterior, _ in posterior_batches(self.tree, self.paths, self.chain, *model):
            groups, starts = self.blocks.groups[runs], self.paths.starts[runs]
            first = posterior[starts - starts[0]][:, self.chain.allowed]
            ratios = first / (weights[groups, :, None] + 1e-300)
            sums.append(np.stack([(ratios * counts[groups, :, None]).sum(axis=1), (ratios * first).sum(axis=1)], 1))
        return np.concatenate(sums)

    def _model(self, probabilities: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The items' probabilities, the weights of all profiles, and the tables of transitions."""
        by_profile = np.zeros((len(weights), len(self.class_of)))
        by_profile[:, self.chain.allowed] = weights
        chances = probabilities[self._places :].reshape(len(weights), -1, 2)
        return probabilities[: self._places], by_profile, splits.multiply(self.splits, chances, self.table_size)


def posterior_batches(
    tree: Tree,
    paths: Paths,
    chain: Chain,
    probabilities: Floats,
    weights: Floats,
    tables: Floats,
    filtered: bool = False,
    extra_cells: int = 0,
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yields consecutive runs, with what `path_kernels.posteriors` gives for them.

    Batches are smaller if the caller needs `extra_cells` for each row.
    """
    lengths = np.diff(paths.starts)
    memory = estep.make_scratch(tree, 1), make_slots(chain, int(lengths.max(initial=1)))
    batches = (lengths * (weights.shape[2] + extra_cells) + tables.shape[2]).cumsum() * WIDTH // BATCH_CELLS
    model = probabilities, weights, tables
    for first, end in pairwise([*np.flatnonzero(np.diff(batches, prepend=-1)).tolist(), len(lengths)]):
        yield slice(first, end), *path_kernels.posteriors(tree, paths, chain, first, end, *model, filtered, *memory)


def memory_needed(chain: Chain, occasions: int) -> int:
    """The bytes that one thread needs for persons with this many occasions, their posteriors included."""
    return 3 * 8 * WIDTH * slot_count(chain, occasions)


def infer_persons(
    chain: Chain, table: Floats, weights: Floats, occasions: int, likelihoods: Iterable[Floats | Bools]
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """From each person's (occasions, profiles) likelihoods, with no items behind them.

    Yields, for some persons at a time, their log-likelihoods, their first occasion's posteriors and their moves.
    """
    slots, remaining = make_slots(chain, occasions), iter(likelihoods)
    by_person = slots[: occasions * len(weights) * WIDTH].reshape(occasions, -1, WIDTH).transpose(2, 0, 1)
    while block := list(islice(remaining, WIDTH)):
        by_person[: len(block)], by_person[len(block) :] = block, block[0]
        loglik, moves = infer_block(chain, table, weights, occasions, slots)
        yield loglik[: len(block)], by_person[: len(block), 0].copy(), moves.T[: len(block)]
