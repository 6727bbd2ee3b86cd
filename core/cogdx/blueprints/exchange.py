"""The default method as parts of a job: restarts, then one polish. With a target, the length is found first."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

import numpy as np

from cogdx.blueprints.problem import Problem
from cogdx.blueprints.search import Search
from cogdx.common.progress import Progress
from cogdx.common.types import Ints, Json
from cogdx.jobs.kind import Fanout

RESTARTS = 4
MANY_ATTRIBUTES = 11
"""With more, a restart is slow, and one from a random start does not beat the balanced one."""
KEPT = 4
"""The winner and its runners-up."""
SHARED_STREAM = 0


def split(problem: Problem, progress: Progress) -> Fanout:
    restarts = problem.spec.get("restarts", RESTARTS if len(problem.pool.attributes) <= MANY_ATTRIBUTES else 1)
    parts = [{"stream": number + 1} for number in range(restarts)]
    return Fanout(parts, _bracket(problem, progress) if "target" in problem.spec else {})


def run_part(problem: Problem, state: Json, part: Json, progress: Progress) -> Json:
    search = Search(problem, problem.constraints(state.get("length")), part["stream"], progress)
    return {"blueprints": [counts.tolist() for counts in search.restart(at_random=part["stream"] > 1)[:KEPT]]}


def merge(problem: Problem, state: Json, results: Sequence[Json], progress: Progress) -> list[Ints]:
    """The best blueprints, in order."""
    search = _search(problem, state.get("length"), progress)
    best = search.polish((np.array(counts) for result in results for counts in result["blueprints"]), KEPT)
    if not state.get("enough"):
        return best
    target = problem.spec["target"]
    if not search.reaches(best[0], target):
        enough = np.array(state["enough"])
        longer = _search(problem, int(enough.sum()), progress)
        found = longer.polish([enough, *best], KEPT)
        return found if longer.reaches(found[0], target) else [enough]
    while (length := int(best[0].sum()) - 1) >= problem.start.sum():
        search = _search(problem, length, progress)
        shortened = search.constraints.nearest(best[0], search.rng)
        shorter = search.polish([*search.restart(), *([] if shortened is None else [shortened])], KEPT)
        if not search.reaches(shorter[0], target):
            break
        best = shorter
    return best


def _bracket(problem: Problem, progress: Progress) -> Json:
    """A blueprint that is `enough`, from quick searches, and the `length` just below it for the restarts to try."""
    shortest = int(problem.start.sum())

    @cache
    def enough(length: int) -> Ints | None:
        search = _search(problem, length, progress)
        counts = search.restart(rounds=0)[0]
        return counts if search.reaches(counts, problem.spec["target"]) else None

    low = high = shortest
    while enough(high) is None:
        if high == problem.longest:
            return {"length": high}
        low, high = high + 1, min(high + high // 2 + 1, problem.longest)
    counts = enough(low + bisect_left(range(low, high), True, key=lambda length: enough(length) is not None))
    assert counts is not None
    return {"length": max(int(counts.sum()) - 1, shortest), "enough": counts.tolist()}


def _search(problem: Problem, length: int | None, progress: Progress) -> Search:
    return Search(problem, problem.constraints(length), SHARED_STREAM, progress)
