"""The search for the best optimum: short climbs from several starts, of which only the best is finished."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine.problem import Climb
from cogdx.estimation.starts import Starts

ROUGH = 0.1
"""The tolerance at which starts are first compared."""
SAME, SAME_SHARE = 0.5, 0.02
"""Rough climbs are taken to share an optimum if they end this near each other in deviance, or within this share of the
standard deviation of a chi-square on all parameters: thousands of profile weights settle slowly, and mean little."""
CONTENDING = 5.0
"""A rough climb this near the best may yet pass it."""
EASY_ITERATIONS = 50
"""Where a rough climb takes more, two starts may agree by chance."""
EASY_PERSONS, EASY_ITEM_PERSONS = 2, 10
"""So they may with fewer persons for each parameter, unless there are this many for each of the items' parameters."""
BUDGETS = {2: math.inf, 4: 8e8, 14: 1e8}
"""A search grows to so many starts while it has spent fewer operations on lanes, of which 2e8 take about a second. They
are not times, so that the result is the same on any machine."""
SMOOTHING_COUNT, SMOOTHING_PERSONS = 0.5, 30.0


@dataclass(frozen=True)
class Found:
    best: Climb
    starts: int
    agreeing: int
    """The starts that reached the best optimum, its own included."""


@dataclass
class Search:
    starts: Starts
    tolerance: float
    most_iterations: int
    report: Callable[[Climb], None]

    def run(self, first: Climb, count: int | None, seed: int) -> Found:
        """With no `count`, two easy climbs that agree are enough. Otherwise four must share the best optimum."""
        if count == 1:
            return Found(self.finish(first), 1, 1)
        rng = np.random.default_rng(seed)
        rough = max(ROUGH, self.tolerance) if first.accelerated else self.tolerance
        climbs = [first.run(rough, self.most_iterations, self.report)]
        while len(climbs) < count if count else self._is_open(climbs):
            climb = Climb(first.problem, self._next_start(climbs, rng), accelerated=first.accelerated)
            climbs.append(climb.run(rough, self.most_iterations, self.report))
            for outdone in sorted(climbs, key=lambda climb: climb.loss)[max(BUDGETS) :]:
                outdone.abandon()
            if _agreeing(climbs) < len(climbs):
                least = _best(climbs).loss
                for contender in (climb for climb in climbs if climb.loss < least + CONTENDING):
                    contender.run(max(rough / 30, self.tolerance), self.most_iterations, self.report)
        agreeing = _agreeing(climbs)
        return Found(self.finish(_best(climbs)), len(climbs), agreeing)

    def finish(self, climb: Climb) -> Climb:
        return climb.run(self.tolerance, self.most_iterations, self.report)

    def _is_open(self, climbs: list[Climb]) -> bool:
        iterations, problem = [climb.iterations for climb in climbs], self.starts.problem
        enough = problem.patterns.persons >= min(EASY_PERSONS * problem.size, EASY_ITEM_PERSONS * problem.layout.size)
        needed = 2 if len(climbs) == 2 and enough and max(iterations) <= EASY_ITERATIONS else 4
        spent = sum(iterations) * problem.cost
        return _agreeing(climbs) < needed and any(len(climbs) < most and spent < own for most, own in BUDGETS.items())

    def _next_start(self, climbs: list[Climb], rng: np.random.Generator) -> Floats:
        """On rugged surfaces, each of the later kinds found better optima than fresh random starts in the same time."""
        if len(climbs) == 1:
            return self.starts.random(rng)
        if len(climbs) % 3 == 2:
            return self._smoothed(self.starts.random(rng))
        return self.starts.shaken(_best(climbs).point, 0.4 if len(climbs) % 3 == 1 else 0.7, rng)

    def _smoothed(self, point: Floats) -> Floats:
        """Climb first under a heavy prior, which keeps profiles and scores from dying before the items have settled."""
        problem = self.starts.problem
        prior = problem.prior
        problem.prior = prior._replace(counts=prior.counts + SMOOTHING_COUNT, persons=SMOOTHING_PERSONS)
        point = Climb(problem, point).run(1.0, 40, self.report).point
        problem.prior = prior
        return point


def _best(climbs: list[Climb]) -> Climb:
    return min(climbs, key=lambda climb: climb.loss)


def _agreeing(climbs: list[Climb]) -> int:
    least, same = _best(climbs).loss, max(SAME, SAME_SHARE * math.sqrt(2 * climbs[0].problem.size))
    return sum(climb.loss < least + same for climb in climbs)
