"""The search for the global optimum: EM runs from several starts to a loose tolerance, and the best is finished.

Each later run races the best so far, and is stopped early unless it overtakes it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Floats
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.starts import Starts

LOOSE_TOLERANCE = 0.1
"""The tolerance at which starts are first compared."""
SAME_OPTIMUM = 0.5
"""Runs whose losses are this close are taken to have found the same optimum."""
SAME_OPTIMUM_SDS = 0.02
"""The margin is at least this many standard deviations of a chi-square on all parameters, because thousands of profile
weights converge slowly and matter little."""
EASY_ITERATIONS = 50
"""If a run takes more iterations, the surface is hard, and two starts may agree by chance."""
EASY_PERSONS, EASY_ITEM_PERSONS = 2, 10
"""It is also hard unless there are this many persons for each parameter, or for each of the items' parameters."""
BUDGETS = {2: math.inf, 4: 8e8, 14: 1e8}
"""A search may grow to each number of starts while its work is below the budget, in the units of `Inference.cost`, of
which 2e8 take about a second. Budgets are not times, so that the result is the same on any machine."""
SMOOTHING_COUNT, SMOOTHING_PERSONS = 0.5, 30.0
"""The pseudo-counts of a smoothed start: at each place, and over each group's profiles."""


@dataclass(frozen=True)
class SearchResult:
    best: EmRun
    starts: int
    agreeing: int
    """The number of starts that reached the best optimum, its own included."""


@dataclass
class Multistart:
    starts: Starts
    tolerance: float
    max_iterations: int
    report: Callable[[EmRun], None]

    def run(self, first: EmRun, count: int | None, seed: int) -> SearchResult:
        """Try `count` starts, beginning with `first`.

        With no count, starts are added until four agree on the best optimum, or two if the surface is easy, or until
        the budget is spent.
        """
        if count == 1:
            return SearchResult(self.finish(first), 1, 1)
        rng = np.random.default_rng(seed)
        loose = max(LOOSE_TOLERANCE, self.tolerance) if first.accelerated else self.tolerance
        runs = [first.advance(loose, self.max_iterations, self.report)]
        while len(runs) < count if count else self._needs_another(runs):
            latest = EmRun(first.objective, self._next_start(runs, rng), accelerated=first.accelerated)
            runs.append(latest.race(_best(runs), _margin(runs), loose, self.max_iterations, self.report))
            for beaten in sorted(runs, key=lambda run: run.loss)[max(BUDGETS) :]:
                beaten.discard()
        agreeing = _agreeing(runs)
        return SearchResult(self.finish(_best(runs)), len(runs), agreeing)

    def finish(self, run: EmRun) -> EmRun:
        """Take a run to the final tolerance."""
        return run.advance(self.tolerance, self.max_iterations, self.report)

    def _needs_another(self, runs: list[EmRun]) -> bool:
        iterations, objective = [run.iterations for run in runs], self.starts.objective
        enough_persons = min(EASY_PERSONS * objective.size, EASY_ITEM_PERSONS * objective.layout.size)
        is_easy = objective.patterns.persons >= enough_persons and max(iterations) <= EASY_ITERATIONS
        needed = 2 if len(runs) == 2 and is_easy else 4
        spent = sum(iterations) * objective.cost
        return _agreeing(runs) < needed and any(len(runs) < most and spent < budget for most, budget in BUDGETS.items())

    def _next_start(self, runs: list[EmRun], rng: np.random.Generator) -> Floats:
        """The second start is random. Later ones are smoothed or perturb the best, which suits hard surfaces."""
        if len(runs) == 1:
            return self.starts.random(rng)
        if len(runs) % 3 == 2:
            return self._smoothed(self.starts.random(rng))
        return self.starts.perturbed(_best(runs).point, 0.4 if len(runs) % 3 == 1 else 0.7, rng)

    def _smoothed(self, point: Floats) -> Floats:
        """Run first under a heavy prior, so that no weight or probability reaches 0 before the items have settled."""
        objective = self.starts.objective
        prior = objective.prior
        objective.prior = prior._replace(counts=prior.counts + SMOOTHING_COUNT, persons=SMOOTHING_PERSONS)
        point = EmRun(objective, point).advance(1.0, 40, self.report).point
        objective.prior = prior
        return point


def _best(runs: list[EmRun]) -> EmRun:
    return min(runs, key=lambda run: run.loss)


def _margin(runs: list[EmRun]) -> float:
    return max(SAME_OPTIMUM, SAME_OPTIMUM_SDS * math.sqrt(2 * runs[0].objective.size))


def _agreeing(runs: list[EmRun]) -> int:
    most = _best(runs).loss + _margin(runs)
    return sum(run.loss < most for run in runs)
