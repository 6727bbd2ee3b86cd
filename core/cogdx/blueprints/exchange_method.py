"""The default method as the steps of a job: independent restarts of the local search, then a refinement of their best.

With a target, a bisection on quick searches first finds about how long the test must be.
"""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache

import numpy as np

from cogdx.blueprints.blueprint_problem import KEPT, BlueprintProblem
from cogdx.blueprints.local_search import LocalSearch
from cogdx.common.progress import Progress
from cogdx.common.records import Record
from cogdx.common.types import Ints

RESTARTS = 4
MANY_ATTRIBUTES = 11
"""With more attributes a restart is slow, and one from a random start does not beat the one from the greedy start."""


class Bracket(Record):
    """What the bisection found. Without a target it is empty."""

    length: int | None = None
    """The most items that the restarts may use: one fewer than `enough` has, if that is allowed."""
    enough: tuple[int, ...] = ()
    """The counts of a blueprint that reaches the target, if one was found."""


def restarts(problem: BlueprintProblem) -> int:
    return problem.spec.restarts or (RESTARTS if len(problem.pool.attributes) <= MANY_ATTRIBUTES else 1)


def bracket_length(problem: BlueprintProblem, progress: Progress) -> Bracket:
    """Lengthen the test by half until a quick search reaches the target, and then bisect."""
    target, shortest, longest = problem.spec.target, int(problem.start.sum()), problem.spec.longest
    if target is None:
        return Bracket()

    @cache
    def enough(length: int) -> Ints | None:
        search = _search(problem, length, progress)
        counts = search.run(perturbations=0)[0]
        return counts if search.reaches(counts, target) else None

    low = high = shortest
    while enough(high) is None:
        if high == longest:
            return Bracket(high)
        low, high = high + 1, min(high + high // 2 + 1, longest)
    counts = enough(low + bisect_left(range(low, high), True, key=lambda length: enough(length) is not None))
    assert counts is not None
    return Bracket(max(int(counts.sum()) - 1, shortest), tuple(counts))


def restart(problem: BlueprintProblem, bracket: Bracket, number: int, progress: Progress) -> list[Ints]:
    """The best blueprints of one restart. Number 1 starts from the greedy blueprint, and the others at random."""
    return _search(problem, bracket.length, progress, number).run(random_start=number > 1)[:KEPT]


def merge(problem: BlueprintProblem, bracket: Bracket, finalists: Iterable[Ints], progress: Progress) -> list[Ints]:
    """The best blueprints, in order. With a target, they are as short as the search can make them."""
    search, target = _search(problem, bracket.length, progress), problem.spec.target
    best = search.refine(finalists)
    if target is None or not bracket.enough:
        return best
    if not search.reaches(best[0], target):
        enough = np.array(bracket.enough)
        longer = _search(problem, int(enough.sum()), progress)
        found = longer.refine([enough, *best])
        return found if longer.reaches(found[0], target) else [enough]
    while (length := int(best[0].sum()) - 1) >= problem.start.sum():
        search = _search(problem, length, progress)
        shortened = search.constraints.repair(best[0], search.rng)
        shorter = search.refine([*search.run(), *([] if shortened is None else [shortened])])
        if not search.reaches(shorter[0], target):
            break
        best = shorter
    return best


def _search(problem: BlueprintProblem, longest: int | None, progress: Progress, number: int = 0) -> LocalSearch:
    return LocalSearch(problem, problem.requirements.constraints(longest), progress, number)
