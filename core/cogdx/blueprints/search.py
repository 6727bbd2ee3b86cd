"""The default search: exchange one item at a time until none gains, then shake the blueprint and climb again."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from cogdx.blueprints.accuracy import Gauge, affordable, standard_error
from cogdx.blueprints.balance import balanced
from cogdx.blueprints.constraints import Constraints
from cogdx.blueprints.problem import Problem, Stream
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints

Score = Callable[[Floats], Floats]
GAIN = 1e-12
SWEEPS = 3
"""Noise can make simulated exchanges go round in a circle, so a climb stops after this many passes."""
ROUND_WORK = 2**29
"""The arithmetic that one restart spends on shaking: about a tenth of a second."""
RESTART_WORK = 2**32
"""A restart whose first climb took this much does not shake at all."""
POLISH_WORK = 2**33
CALL_WORK = 2**20
"""What a call of a gauge costs, whatever its size."""
ROUNDS = 60
FINALISTS = 10
NEIGHBOURS = 6
DIP = 0.002
"""A blueprint that is this far below the best is not worth a closer look."""
SHORTLIST = 24
"""How many candidates go on from the rough gauge to the fine one."""


class Search:
    """Its random numbers come from the problem's seed and `stream`, and its effort is counted, never timed."""

    def __init__(self, problem: Problem, constraints: Constraints, stream: int, progress: Progress) -> None:
        self.pool, self.objective = problem.pool, problem.objective
        self.constraints, self.progress = constraints, progress
        self.problem = problem
        timed = problem.minutes if "minutes" in problem.spec else None
        self.minutes = np.ones(len(self.pool)) if timed is None else timed
        exact, seed = problem.exact, (problem.seed, Stream.SEARCH, stream)
        self.rng = np.random.default_rng(seed)
        rough, fine = affordable(self.pool, 2**21, 2**10), max(affordable(self.pool, 2**24, 2**13), 2**9)
        self.rough = Gauge(exact, 4 * rough, rough, (*seed, 1))
        self.fine = Gauge(exact, 4 * fine, fine, (*seed, 2))
        self.final = Gauge(exact, 2**27 / len(self.pool.weights), affordable(self.pool, 2**26, 2**16), (*seed, 3))
        self.work = 0.0
        self._exchanges: dict[tuple[int, bytes, bytes], Floats] = {}

    def restart(self, at_random: bool = False, rounds: int = ROUNDS) -> list[Ints]:
        """The best blueprints that were met, in order, from a balanced start or a random one."""
        size = len(self.pool)
        wanted = balanced(self.pool, self.constraints, self.objective.weights, self.minutes)
        if at_random:
            wanted = np.bincount(self.rng.integers(size, size=wanted.sum()), minlength=size)
        start = self.constraints.nearest(wanted, self.rng)
        start = self.problem.start if start is None else start
        settled = self._settle(start) if at_random else self._climb(start, self.fine, self.objective.rank)
        found = [self._fill(start, self.fine, self.objective.rank), settled]
        best = max(found, key=self.rank)
        limit = min(self.work + ROUND_WORK, RESTART_WORK)
        for _ in range(rounds):
            if self.work > limit:
                break
            found.append(self._settle(self._shake(best), best))
            best = max(found[-1], best, key=self.rank)
        return self.ordered(found, self.fine)

    def polish(self, finalists: Iterable[Ints], keep: int) -> list[Ints]:
        """The best by the most precise gauge. The neighbours of the best blueprint not yet tried are added in turn, so
        this also crosses dips that are too shallow for a simulated climb to see."""
        filled = (self._fill(counts, self.fine, self.objective.rank) for counts in finalists)
        found = self.ordered(self.ordered(filled, self.fine)[:FINALISTS], self.final)
        tried: set[bytes] = set()
        limit = self.work + POLISH_WORK
        while self.work < limit and len(tried) < ROUNDS:
            untried = [counts for counts in found if _key(counts) not in tried]
            floor = self.rank(found[0], self.final) - DIP
            if not untried or (len(tried) >= keep and self.rank(untried[0], self.final) < floor):
                break
            tried.add(_key(untried[0]))
            found = self.ordered([*self._neighbours(untried[0]), *found], self.final)
        return found[:keep]

    def rank(self, counts: Ints, gauge: Gauge | None = None) -> float:
        return float(self.objective.rank(self._extended(counts, np.array([len(self.pool)]), gauge or self.fine)[0]))

    def ordered(self, blueprints: Iterable[Ints], gauge: Gauge) -> list[Ints]:
        """The best first, without those that differ only in which of some identical candidates they hold."""
        distinct = {_key(np.bincount(self.pool.twins, counts)): counts for counts in blueprints}
        return sorted(distinct.values(), key=lambda counts: -self.rank(counts, gauge))

    def reaches(self, counts: Ints, target: float) -> bool:
        """With a margin for noise, so that fresh draws will hardly ever say otherwise."""
        batches = self.final.accuracy(counts, self.objective.whole)
        return bool(self.objective.value(batches.mean(0)) - 3 * standard_error(self.objective.value(batches)) >= target)

    def growth(self, first: Ints) -> Iterator[Ints]:
        """Tests of 1, 2, ... items, adding the most useful each time: those of `first`, and then any that may be."""
        counts: Ints = np.zeros_like(first)
        room = self.constraints.room
        while len(candidates := np.flatnonzero(counts < first) if (counts < first).any() else room(counts)):
            scores = self.objective.guide(self._extended(counts, candidates, self.fine))
            yield (counts := _with(counts, candidates[scores.argmax()]))

    def _settle(self, counts: Ints, rival: Ints | None = None) -> Ints:
        soft = rival is None or self.rng.random() < 0.5
        counts = self._climb(counts, self.rough, self.objective.guide if soft else self.objective.rank)
        if rival is not None and self.rank(counts) < self.rank(rival) - 3 * DIP:
            return counts
        return self._climb(counts, self.fine, self.objective.rank)

    def _climb(self, counts: Ints, gauge: Gauge, score: Score) -> Ints:
        counts = self._fill(counts, gauge, score)
        for _ in range(SWEEPS):
            before = counts
            for out in self.rng.permutation(np.flatnonzero(counts)).tolist():
                base = _with(counts, out, -1)
                candidates = self._candidates(base, gauge, out)
                if len(candidates) > 1:
                    scores = score(self._extended(base, candidates, gauge))
                    if scores.max() > scores[candidates.searchsorted(out)] + GAIN:
                        counts = self._fill(_with(base, candidates[scores.argmax()]), gauge, score)
            if counts is before:
                break
        return counts

    def _fill(self, counts: Ints, gauge: Gauge, score: Score) -> Ints:
        """While there is room, add the item that gains most for its time."""
        while len(candidates := self.constraints.additions(counts)):
            scores = score(self._extended(counts, np.append(candidates, len(self.pool)), gauge))
            counts = _with(counts, candidates[np.argmax((scores[:-1] - scores[-1]) / self.minutes[candidates])])
        return counts

    def _shake(self, counts: Ints) -> Ints:
        """Take out a few items and put in others at random. Two copies of one can gain where one alone does not."""
        items = self.rng.permutation(np.repeat(np.arange(len(counts)), counts))
        size = min(int(self.rng.integers(2, 6)), len(items))
        added = self.rng.choice(self.rng.integers(len(counts), size=size), size)
        wanted = np.bincount(np.concatenate([items[size:], added]), minlength=len(counts))
        shaken = self.constraints.nearest(wanted, self.rng, keep=added[0])
        return counts if shaken is None else shaken

    def _candidates(self, base: Ints, gauge: Gauge, out: int) -> Ints:
        """Those that may take the place of `out`, itself included, and are worth this gauge's time."""
        candidates = self.constraints.additions(base)
        if gauge is self.rough or len(candidates) <= SHORTLIST:
            return candidates
        ranks = self.objective.rank(self._extended(base, candidates, self.rough))
        return np.union1d(candidates[np.argsort(-ranks)[:SHORTLIST]], [out])

    def _extended(self, base: Ints, candidates: Ints, gauge: Gauge) -> Floats:
        key = id(gauge), _key(base), candidates.tobytes()
        if key not in self._exchanges:
            self._exchanges[key] = self._batches(base, candidates, gauge).mean(0)
        return self._exchanges[key]

    def _batches(self, base: Ints, candidates: Ints, gauge: Gauge) -> Floats:
        self.progress({"stage": "search"})
        batches = gauge.extended(base, candidates, self.objective.whole)
        profiles, attributes = len(self.pool.weights), len(self.pool.attributes)
        patterns, passes = (gauge.persons, attributes) if len(batches) > 1 else (gauge.exact.patterns(base), 3)
        self.work += CALL_WORK + patterns * (passes * profiles + 8 * attributes * len(candidates))
        return batches

    def _neighbours(self, counts: Ints) -> list[Ints]:
        """The few exchanges that are likeliest to gain, once the noise in their estimates is allowed for."""
        hopes = []
        for out in np.flatnonzero(counts).tolist():
            base = _with(counts, out, -1)
            candidates = self._candidates(base, self.fine, out)
            ranks = self.objective.rank(self._batches(base, candidates, self.fine))
            gains = ranks - ranks[:, candidates == out]
            for hope, candidate in zip(gains.mean(0) + 2 * standard_error(gains), candidates, strict=True):
                if self.pool.twins[candidate] != self.pool.twins[out]:
                    hopes.append((hope, out, candidate))
        chosen = sorted(hopes, reverse=True)[:NEIGHBOURS]
        exchanged = (_with(_with(counts, out, -1), candidate) for _, out, candidate in chosen)
        return [self._fill(each, self.fine, self.objective.rank) for each in exchanged]


def _with(counts: Ints, candidate: int, copies: int = 1) -> Ints:
    counts = counts.copy()
    counts[candidate] += copies
    return counts


def _key(counts: Ints | Floats) -> bytes:
    return counts.astype(np.uint8).tobytes()
