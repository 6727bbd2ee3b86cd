"""Iterated local search for the most accurate blueprint.

A move exchanges one item for the best candidate in its place. When no move gains, the blueprint is a local optimum. The
search then perturbs the best blueprint so far, by replacing a few items at random, and improves it again.

Evaluating blueprints is the cost, so there are three evaluators: a coarse one to shortlist moves, a fine one to choose
among them, and a final one to rank the finalists. Effort is counted in operations and never timed, so that a seed gives
the same result on any machine.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from cogdx.blueprints.accuracy import Evaluator, affordable_persons, standard_error
from cogdx.blueprints.blueprint_problem import KEPT, BlueprintProblem, Stream
from cogdx.blueprints.feasibility import LinearConstraints
from cogdx.blueprints.greedy import greedy_blueprint
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints

Score = Callable[[Floats], Floats]
LEAST_GAIN = 1e-12
SWEEPS = 3
"""The most passes over the items in one improvement, since noise can make simulated moves cycle."""
PERTURBATIONS = 60
PERTURBATION_WORK = 2**29
"""The operations that one run spends on perturbations: about a tenth of a second."""
RUN_WORK = 2**32
"""A run that took this many operations to reach its first local optimum makes no perturbations."""
REFINEMENTS = 60
REFINEMENT_WORK = 2**33
CALL_WORK = 2**20
"""The overhead of one call of an evaluator."""
FINALISTS = 10
NEIGHBOURS = 6
TOLERANCE = 0.002
"""A blueprint that is further below the best is not worth a closer look."""
SHORTLIST = 24
"""How many candidates go on from the coarse evaluator to the fine one."""


class LocalSearch:
    """A search within `constraints`. Its random numbers come from the problem's seed and its `number`."""

    def __init__(
        self, problem: BlueprintProblem, constraints: LinearConstraints, progress: Progress, number: int = 0
    ) -> None:
        self.pool, self.objective = problem.pool, problem.objective
        self.constraints, self.progress = constraints, progress
        self.problem = problem
        timed = problem.requirements.minutes if problem.spec.minutes else None
        self.minutes = np.ones(len(self.pool)) if timed is None else timed
        exact, seed = problem.exact, (problem.spec.seed, Stream.SEARCH, number)
        self.rng = np.random.default_rng(seed)
        coarse, final = affordable_persons(self.pool, 2**21, 2**10), affordable_persons(self.pool, 2**26, 2**16)
        fine = max(affordable_persons(self.pool, 2**24, 2**13), 2**9)
        self.coarse = Evaluator(exact, 4 * coarse, coarse, (*seed, 1))
        self.fine = Evaluator(exact, 4 * fine, fine, (*seed, 2))
        self.final = Evaluator(exact, 2**27 / len(self.pool.weights), final, (*seed, 3))
        self.work = 0.0
        self._evaluated: dict[tuple[int, bytes, bytes], Floats] = {}

    def run(self, random_start: bool = False, perturbations: int = PERTURBATIONS) -> list[Ints]:
        """The best blueprints that were met, in order, from the greedy start or a random one."""
        size = len(self.pool)
        wanted = greedy_blueprint(self.pool, self.constraints, self.objective.weights, self.minutes)
        if random_start:
            wanted = np.bincount(self.rng.integers(size, size=wanted.sum()), minlength=size)
        start = self.constraints.repair(wanted, self.rng)
        start = self.problem.start if start is None else start
        optimum = self._coarse_to_fine(start) if random_start else self._improve(start, self.fine, self.objective.rank)
        found = [self._fill(start, self.fine, self.objective.rank), optimum]
        best = max(found, key=self.rank)
        limit = min(self.work + PERTURBATION_WORK, RUN_WORK)
        for _ in range(perturbations):
            if self.work > limit:
                break
            found.append(self._coarse_to_fine(self._perturb(best), best))
            best = max(found[-1], best, key=self.rank)
        return self.ordered(found, self.fine)

    def refine(self, finalists: Iterable[Ints]) -> list[Ints]:
        """The best few blueprints by the final evaluator, after a best-first search from the finalists.

        It adds the neighbours of the best blueprint not yet tried, in turn, and so can cross to a better optimum
        through blueprints that are slightly worse.
        """
        filled = (self._fill(counts, self.fine, self.objective.rank) for counts in finalists)
        found = self.ordered(self.ordered(filled, self.fine)[:FINALISTS], self.final)
        tried: set[bytes] = set()
        limit = self.work + REFINEMENT_WORK
        while self.work < limit and len(tried) < REFINEMENTS:
            untried = [counts for counts in found if _key(counts) not in tried]
            floor = self.rank(found[0], self.final) - TOLERANCE
            if not untried or (len(tried) >= KEPT and self.rank(untried[0], self.final) < floor):
                break
            tried.add(_key(untried[0]))
            found = self.ordered([*self._neighbours(untried[0]), *found], self.final)
        return found[:KEPT]

    def rank(self, counts: Ints, evaluator: Evaluator | None = None) -> float:
        return float(self.objective.rank(self._extended(counts, np.array([len(self.pool)]), evaluator or self.fine)[0]))

    def ordered(self, blueprints: Iterable[Ints], evaluator: Evaluator) -> list[Ints]:
        """The best first, without those that differ only in which of some identical candidates they hold."""
        distinct = {_key(np.bincount(self.pool.twins, counts)): counts for counts in blueprints}
        return sorted(distinct.values(), key=lambda counts: -self.rank(counts, evaluator))

    def reaches(self, counts: Ints, target: float) -> bool:
        """Whether it reaches the target by three standard errors, so that fresh draws will hardly ever disagree."""
        batches = self.final.accuracy(counts, self.objective.whole)
        return bool(self.objective.value(batches.mean(0)) - 3 * standard_error(self.objective.value(batches)) >= target)

    def forward_selection(self, first: Ints) -> Iterator[Ints]:
        """Tests of 1, 2, ... items, each adding the most useful: the items of `first`, and then any that is allowed."""
        counts: Ints = np.zeros_like(first)
        addable = self.constraints.within_upper_limits
        while len(candidates := np.flatnonzero(counts < first) if (counts < first).any() else addable(counts)):
            scores = self.objective.smoothed(self._extended(counts, candidates, self.fine))
            yield (counts := _with(counts, candidates[scores.argmax()]))

    def _coarse_to_fine(self, counts: Ints, incumbent: Ints | None = None) -> Ints:
        """Improve it by the coarse evaluator, and then by the fine one unless it is far below the incumbent."""
        smooth = incumbent is None or self.rng.random() < 0.5
        counts = self._improve(counts, self.coarse, self.objective.smoothed if smooth else self.objective.rank)
        if incumbent is not None and self.rank(counts) < self.rank(incumbent) - 3 * TOLERANCE:
            return counts
        return self._improve(counts, self.fine, self.objective.rank)

    def _improve(self, counts: Ints, evaluator: Evaluator, score: Score) -> Ints:
        """Take each item out in turn and put the best candidate in its place, until no such move gains."""
        counts = self._fill(counts, evaluator, score)
        for _ in range(SWEEPS):
            before = counts
            for out in self.rng.permutation(np.flatnonzero(counts)).tolist():
                base = _with(counts, out, -1)
                candidates = self._candidates(base, evaluator, out)
                if len(candidates) > 1:
                    scores = score(self._extended(base, candidates, evaluator))
                    if scores.max() > scores[candidates.searchsorted(out)] + LEAST_GAIN:
                        counts = self._fill(_with(base, candidates[scores.argmax()]), evaluator, score)
            if counts is before:
                break
        return counts

    def _fill(self, counts: Ints, evaluator: Evaluator, score: Score) -> Ints:
        """While there is room, add the item that gains most for its time."""
        while len(candidates := self.constraints.additions(counts)):
            scores = score(self._extended(counts, np.append(candidates, len(self.pool)), evaluator))
            counts = _with(counts, candidates[np.argmax((scores[:-1] - scores[-1]) / self.minutes[candidates])])
        return counts

    def _perturb(self, counts: Ints) -> Ints:
        """Take out a few items and put in others at random. Two copies of one can gain where one alone does not."""
        items = self.rng.permutation(np.repeat(np.arange(len(counts)), counts))
        size = min(int(self.rng.integers(2, 6)), len(items))
        added = self.rng.choice(self.rng.integers(len(counts), size=size), size)
        wanted = np.bincount(np.concatenate([items[size:], added]), minlength=len(counts))
        repaired = self.constraints.repair(wanted, self.rng, keep=added[0])
        return counts if repaired is None else repaired

    def _candidates(self, base: Ints, evaluator: Evaluator, out: int) -> Ints:
        """The candidates that may replace `out`, itself included. The fine evaluator gets only a shortlist."""
        candidates = self.constraints.additions(base)
        if evaluator is self.coarse or len(candidates) <= SHORTLIST:
            return candidates
        ranks = self.objective.rank(self._extended(base, candidates, self.coarse))
        return np.union1d(candidates[np.argsort(-ranks)[:SHORTLIST]], [out])

    def _extended(self, base: Ints, candidates: Ints, evaluator: Evaluator) -> Floats:
        key = id(evaluator), _key(base), candidates.tobytes()
        if key not in self._evaluated:
            self._evaluated[key] = self._batches(base, candidates, evaluator).mean(0)
        return self._evaluated[key]

    def _batches(self, base: Ints, candidates: Ints, evaluator: Evaluator) -> Floats:
        self.progress({"stage": "search"})
        batches = evaluator.extended(base, candidates, self.objective.whole)
        profiles, attributes = len(self.pool.weights), len(self.pool.attributes)
        patterns, passes = (evaluator.persons, attributes) if len(batches) > 1 else (evaluator.exact.patterns(base), 3)
        self.work += CALL_WORK + patterns * (passes * profiles + 8 * attributes * len(candidates))
        return batches

    def _neighbours(self, counts: Ints) -> list[Ints]:
        """The few blueprints, one move away, whose gains have the highest upper confidence bounds."""
        moves = []
        for out in np.flatnonzero(counts).tolist():
            base = _with(counts, out, -1)
            candidates = self._candidates(base, self.fine, out)
            ranks = self.objective.rank(self._batches(base, candidates, self.fine))
            gains = ranks - ranks[:, candidates == out]
            for upper_bound, candidate in zip(gains.mean(0) + 2 * standard_error(gains), candidates, strict=True):
                if self.pool.twins[candidate] != self.pool.twins[out]:
                    moves.append((upper_bound, out, candidate))
        chosen = sorted(moves, reverse=True)[:NEIGHBOURS]
        exchanged = (_with(_with(counts, out, -1), candidate) for _, out, candidate in chosen)
        return [self._fill(each, self.fine, self.objective.rank) for each in exchanged]


def _with(counts: Ints, candidate: int, copies: int = 1) -> Ints:
    counts = counts.copy()
    counts[candidate] += copies
    return counts


def _key(counts: Ints | Floats) -> bytes:
    return counts.astype(np.uint8).tobytes()
