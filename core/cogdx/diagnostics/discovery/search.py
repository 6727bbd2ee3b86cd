"""The search for the best Q-matrix with a given number of attributes."""

from dataclasses import dataclass

import numpy as np

from cogdx.common.types import Ints
from cogdx.diagnostics.discovery import starts
from cogdx.diagnostics.discovery.problem import Problem
from cogdx.estimation.fitting import Estimate

MAX_ROUNDS = 12
MAX_STARTS = 8
ENOUGH_AGREEING = 3
SAME_OPTIMUM = 4.0
"""Solutions whose criteria are this close count as the same."""


@dataclass(frozen=True)
class Solution:
    """A Q-matrix, as a mask of attributes for each row, with its fit."""

    attributes: int
    masks: Ints
    fitted: Estimate
    criterion: float
    """The fit's criterion, less twice the log prior probability of the q-vectors and rules, which were chosen too."""


def hill_climb(problem: Problem, masks: Ints, attributes: int) -> Solution:
    """Give every row its most probable candidate and refit, until that no longer helps."""
    fitted, rows = problem.fit(masks, np.zeros_like(masks), attributes), np.arange(len(masks))
    found: list[Solution] = []
    for _ in range(MAX_ROUNDS):
        candidates = problem.candidates(fitted.calibration)
        chosen = candidates.choose()
        masks = candidates.masks[rows, chosen]
        fitted = problem.fit(masks, candidates.rules[chosen], attributes, fitted.calibration)
        criterion = problem.criterion(fitted.deviance, fitted.parameters) - 2 * candidates.log_prior[chosen].sum()
        is_stuck = len(found) > 1 and criterion > found[-2].criterion - 1
        is_repeated = any((each.masks == masks).all() for each in found)
        found.append(Solution(attributes, masks, fitted, float(criterion)))
        if is_stuck or is_repeated:
            break
    return best_of(found)


def search(problem: Problem, factors: starts.Factors, attributes: int, rng: np.random.Generator) -> list[Solution]:
    """Climb from new starts until enough of them agree on the best solution. Some later starts perturb the best."""
    loadings = factors.loadings(attributes)
    found = [hill_climb(problem, starts.masks_of(problem, starts.promax(loadings)), attributes)]
    while attributes > 1 and len(found) < MAX_STARTS and agreeing(found) < ENOUGH_AGREEING:
        if len(found) >= ENOUGH_AGREEING and len(found) % 2:
            masks = starts.perturbed(problem, best_of(found).masks, attributes, rng)
        else:
            masks = starts.masks_of(problem, starts.anchored(loadings, rng))
        found.append(hill_climb(problem, masks, attributes))
    return found


def shrink(problem: Problem, solution: Solution) -> Solution:
    """The best solution that is reached by dropping one of the attributes that the user did not name."""
    attributes, masks = solution.attributes, solution.masks
    fewer = (starts.without(problem, masks, attributes, k) for k in range(problem.named, attributes))
    return best_of([hill_climb(problem, each, attributes - 1) for each in fewer])


def best_of(solutions: list[Solution]) -> Solution:
    return min(solutions, key=lambda each: each.criterion)


def agreeing(solutions: list[Solution]) -> int:
    least = best_of(solutions).criterion
    return sum(each.criterion < least + SAME_OPTIMUM for each in solutions)
