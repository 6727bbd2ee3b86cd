"""How often a blueprint's calls are right when its parameters are known: summed exactly, or simulated.

An accuracy is an array of (attributes + 1,): each attribute's, then the whole profile's. The last is computed only if
`whole` is true. Among `candidates`, the position `len(pool)` stands for adding no item.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement
from math import comb, factorial, inf, prod
from typing import NamedTuple

import numpy as np

from cogdx.blueprints.pool import Pool
from cogdx.common.types import Floats, Ints
from cogdx.engine import blueprint_kernels as kernels
from cogdx.engine.blueprint_kernels import BLOCK
from cogdx.simulation.generation import draw_profiles

HELD_CELLS = 2**22
"""The most patterns x profiles in the table of one half of a test."""
TALLIES = 2**11
"""The most tallies of scores for one set of identical items."""
BATCHES = 64
"""The most batches of simulated persons, from whose spread a standard error comes."""


class _Copies(NamedTuple):
    """A set of identical items in a blueprint."""

    tallies: int
    candidate: int
    copies: int


@dataclass(frozen=True)
class AccuracyObjective:
    """What a search maximises, as a function of an accuracy."""

    name: str
    weights: Floats
    """(attributes,) weights that sum to 1."""

    @property
    def whole(self) -> bool:
        """Whether it needs the accuracy of whole profiles."""
        return self.name == "profile"

    def value(self, accuracy: Floats) -> Floats:
        """(...) values of (..., attributes + 1) accuracies."""
        if self.name == "worst":
            return accuracy[..., :-1].min(-1)
        return accuracy[..., -1] if self.whole else accuracy[..., :-1] @ self.weights

    def rank(self, accuracy: Floats) -> Floats:
        """The value, with ties broken by the mean."""
        return self.value(accuracy) + 1e-7 * accuracy[..., :-1].mean(-1)

    def smoothed(self, accuracy: Floats) -> Floats:
        """The rank, with a soft minimum for `worst`: no single exchange may lift all the attributes that tie for it."""
        if self.name == "worst":
            return -np.log(np.exp(-100 * accuracy[..., :-1]).sum(-1)) / 100
        return self.rank(accuracy)


class ExactAccuracy:
    """Sums over every answer pattern. Identical items need only how many of them got each score."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.profiles = len(pool.weights)
        self._tallies = lru_cache(512)(self._tally)

    def patterns(self, counts: Ints) -> float:
        """How many answer patterns the sum runs over, or infinity if its tables would be too large to hold."""
        first, second = ([group.tallies for group in half] for half in self._halves(counts))
        if max(first, default=0) > TALLIES or max(prod(first), prod(second)) * self.profiles > HELD_CELLS:
            return inf
        return max(prod(first), BLOCK) * prod(second)

    def extended(self, counts: Ints, candidates: Ints, whole: bool) -> Floats:
        """(1, candidates, attributes + 1) the accuracy with each candidate added."""
        first, second = map(self._table, self._halves(counts))
        blocks = kernels.to_blocks(first * self.pool.weights)
        right = np.zeros((1, len(candidates), len(self.pool.attributes) + 1))
        sums = _sums(self.pool, candidates)
        kernels.enumerate_patterns(blocks, second, sums, self.pool.terms, candidates, whole, right[0])
        return right

    def _halves(self, counts: Ints) -> tuple[list[_Copies], ...]:
        """The sets of identical items, in two halves with about as many patterns. The first fills a block if it can."""
        merged = np.bincount(self.pool.twins, counts).astype(int).tolist()
        groups = [_Copies(comb(n + self.pool.tables[j].shape[1] - 1, n), j, n) for j, n in enumerate(merged) if n]
        halves: tuple[list[_Copies], ...] = [], []
        sizes = [1, 4]
        for group in sorted(groups, reverse=True):
            side = int(sizes[0] >= BLOCK and sizes[1] < sizes[0])
            halves[side].append(group)
            sizes[side] *= group.tallies
        return halves

    def _table(self, groups: list[_Copies]) -> Floats:
        """(patterns, profiles) the probability of each answer pattern on these items."""
        table = np.ones((1, self.profiles))
        for _, candidate, copies in groups:
            own = self._tallies(candidate, copies).take(self.pool.reduced(candidate), 1)
            table = (table[:, None] * own).reshape(-1, self.profiles)
        return table

    def _tally(self, candidate: int, copies: int) -> Floats:
        """(tallies, reduced profiles) the multinomial probabilities of each tally of scores."""
        chances = self.pool.tables[candidate]
        tallies, ways = _tallies_of(chances.shape[1], copies)
        table = np.repeat(ways[:, None], len(chances), 1)
        for times, chance in zip(tallies.T, chances.T, strict=True):
            table *= chance ** times[:, None]
        return table


class SimulatedAccuracy:
    """Simulates with common random numbers: the same persons take every blueprint, and answer an item alike in all.

    A person counts with the posterior probability that their call is right, and a candidate's answer is summed over and
    not drawn. This Rao-Blackwellisation leaves the mean as it is and removes most of the noise.
    """

    def __init__(self, pool: Pool, persons: int, seed: tuple[int, ...]) -> None:
        self.pool, self.seed = pool, seed
        self.persons = max(persons // BLOCK, 2) * BLOCK
        self.batches = max(n for n in range(2, BATCHES + 1) if self.persons // BLOCK % n == 0)
        self.profiles = draw_profiles(pool.weights, self.persons, np.random.default_rng([*seed, 0]))
        self._answers = lru_cache(2**25 // self.persons)(self._draw_answers)
        width = max(table.shape[1] for table in pool.tables)
        self._tables = [np.pad(table, ((0, 0), (0, width - table.shape[1]))) for table in pool.tables]

    def extended(self, counts: Ints, candidates: Ints, whole: bool) -> Floats:
        """(batches, candidates, attributes + 1) the accuracy with each candidate added, in independent batches."""
        pool = self.pool
        held = np.flatnonzero(counts)
        items = [(j, copy) for j in held[np.argsort(pool.masks[held])].tolist() for copy in range(counts[j])]
        tables = [self._tables[j] for j, _ in items]
        right = np.zeros((self.batches, len(candidates), len(pool.attributes) + 1))
        kernels.sample_patterns(
            pool.weights,
            pool.masks[[j for j, _ in items]],
            np.cumsum([0, *map(len, tables)]),
            np.concatenate([*tables, self._tables[0]]),
            np.array([self._answers(*item) for item in items], np.int8).reshape(-1, self.persons),
            _sums(pool, candidates),
            pool.terms,
            candidates,
            whole,
            right,
        )
        return right * (self.batches / self.persons)

    def _draw_answers(self, candidate: int, copy: int) -> Ints:
        draws = np.random.default_rng([*self.seed, candidate + 1, copy]).random((self.persons, 1))
        bounds = self.pool.tables[candidate].cumsum(1)[:, :-1]
        return (draws > bounds[self.pool.reduced(candidate)[self.profiles]]).sum(1, dtype=np.int8)


class Evaluator:
    """Gives an accuracy exactly if that takes at most `patterns` answer patterns, and otherwise simulates `persons`."""

    def __init__(self, exact: ExactAccuracy, patterns: float, persons: int, seed: tuple[int, ...]) -> None:
        self.exact, self.patterns, self.persons, self.seed = exact, patterns, persons, seed
        self._simulated: SimulatedAccuracy | None = None

    def extended(self, counts: Ints, candidates: Ints, whole: bool) -> Floats:
        """(batches, candidates, attributes + 1) the accuracy with each candidate added. An exact one is one batch."""
        if self.exact.patterns(counts) <= self.patterns:
            return self.exact.extended(counts, candidates, whole)
        self._simulated = self._simulated or SimulatedAccuracy(self.exact.pool, self.persons, self.seed)
        return self._simulated.extended(counts, candidates, whole)

    def accuracy(self, counts: Ints, whole: bool = True) -> Floats:
        """(batches, attributes + 1) the accuracy of the blueprint as it is."""
        return self.extended(counts, np.array([len(self.exact.pool)]), whole)[:, 0]


def affordable_persons(pool: Pool, cells: int, most: int) -> int:
    """How many persons, a power of two, make about this many persons x profiles."""
    return int(np.clip(cells >> len(pool.attributes), 4 * BLOCK, most))


def standard_error(batches: Floats) -> Floats:
    """The standard error of the mean over the first axis. It is 0 for a single batch, which is an exact figure."""
    return batches.std(0, ddof=1) / np.sqrt(len(batches)) if len(batches) > 1 else np.zeros_like(batches[0])


def _sums(pool: Pool, candidates: Ints) -> Ints:
    widest = np.bitwise_count(pool.masks[candidates[candidates < len(pool)]]).max(initial=0)
    return kernels.superset_sums(len(pool.attributes), int(widest) + 1)


@lru_cache(64)
def _tallies_of(scores: int, copies: int) -> tuple[Ints, Floats]:
    """(tallies, scores) how many copies got each score, and in how many ways."""
    tallies = [np.bincount(each, minlength=scores) for each in combinations_with_replacement(range(scores), copies)]
    ways = [factorial(copies) // prod(map(factorial, tally.tolist())) for tally in tallies]
    return np.array(tallies), np.array(ways, float)
