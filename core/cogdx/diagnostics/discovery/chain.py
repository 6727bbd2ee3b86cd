"""How probable each cell is, by an approximate Gibbs sampler over Q-matrices.

One fit would overstate it, since the other rows and all the parameters are uncertain too. So a chain draws every row
from its posterior, and then the parameters by a fit under random weights (the Bayesian bootstrap). The rows' posteriors
are averaged along the way.
"""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
from scipy.optimize import linear_sum_assignment

from cogdx.common import bits
from cogdx.common.types import Floats, Ints
from cogdx.diagnostics.discovery.problem import Problem
from cogdx.diagnostics.discovery.search import Solution, best_of

LEAST_STEPS, MOST_STEPS = 20, 100
STEPS_PER_DOUBT = 4
"""Chains wander where cells are in doubt, so each expected wrong cell makes the next chain this much longer."""
MAX_CHAINS = 4
CONTENDER_MARGIN = 15.0
"""A chain seldom crosses between optima, so chains also start from those whose criterion is this near the best."""
SETTLED = 0.3
"""No more chains are run once fewer cells than this are expected to be wrong."""


def cell_probabilities(problem: Problem, solutions: list[Solution], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The (rows, attributes) probability of each cell being 1, and the (rows,) probability of needing any attribute."""
    best = best_of(solutions)
    contenders = sorted(
        (each for each in solutions if each.criterion < best.criterion + CONTENDER_MARGIN),
        key=lambda each: each.criterion,
    )
    total, related, steps = np.zeros((len(best.masks), best.attributes)), np.zeros(len(best.masks)), 0
    reference = bits.digits(best.masks, best.attributes).astype(float)
    doubts = 0.0
    for chain, start in enumerate(islice(cycle(contenders), MAX_CHAINS)):
        problem.progress({"stage": "searching", "done": chain, "total": MAX_CHAINS})
        length = min(LEAST_STEPS + int(STEPS_PER_DOUBT * doubts), MOST_STEPS)
        for cells, needs_any in islice(_draws(problem, start, rng), length):
            total += cells[:, _matching(problem, cells, reference)]
            related += needs_any
            steps += 1
        reference = total / steps
        doubts = float(np.minimum(reference, 1 - reference).sum())
        has_rivals = any(each.criterion > best.criterion + 1 for each in contenders[chain + 1 :])
        if doubts < SETTLED and not has_rivals:
            break
    return reference.clip(0, 1), (related / steps).clip(0, 1)


def _draws(problem: Problem, start: Solution, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
    calibration, rows = start.fitted.calibration, np.arange(len(start.masks))
    candidates = problem.candidates(calibration)
    while True:
        chosen, weights = candidates.choose(rng), rng.exponential(size=len(problem.responses.answers))
        masks, rules = candidates.masks[rows, chosen], candidates.rules[chosen]
        calibration = problem.fit(masks, rules, start.attributes, calibration, weights).calibration
        candidates = problem.candidates(calibration)
        yield candidates.cells(), 1 - candidates.probabilities[:, 0]


def _matching(problem: Problem, cells: Floats, reference: Floats) -> Ints:
    """The order of the attributes that best matches the reference. Only those with the same known cells may swap."""
    known = problem.known(cells.shape[1])
    alike = (known[:, :, None] == known[:, None]).all(axis=0)
    return linear_sum_assignment(np.where(alike, reference.T @ cells, -np.inf), maximize=True)[1]
