"""How probable each cell is, by an approximate Gibbs sampler over Q-matrices.

One fit would overstate it, since the other rows and all the parameters are uncertain too. So a chain draws every row
from its posterior, and then the parameters by a fit under random weights (the Bayesian bootstrap). The rows' posteriors
are averaged along the way.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import scipy

from cogdx.common import bits
from cogdx.common.types import Floats, Ints
from cogdx.diagnostics.discovery.problem import Problem
from cogdx.diagnostics.discovery.search import Solution, agreeing, best_of

LEAST_STEPS, MOST_STEPS = 20, 100
MAX_CHAINS = 4
CONTENDER_MARGIN = 15.0
"""A chain seldom crosses between optima, so chains also start from those whose criterion is this near the best."""
STEPS_PER_WRONG_CELL, MARGIN_PER_WRONG_CELL = 4, 2.0
"""The more cells are expected to be wrong, the less the best optimum stands for the rest. Each of those cells makes
the later chains longer, and lets them start from poorer optima."""
SETTLED = 0.3
"""With no rival optimum, no more chains are run once fewer cells than this are expected to be wrong."""


def cell_probabilities(problem: Problem, solutions: list[Solution], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The (rows, attributes) probability of each cell being 1, and the (rows,) probability of needing any attribute."""
    start = best = best_of(solutions)
    total, related, steps = np.zeros((len(best.masks), best.attributes)), np.zeros(len(best.masks)), 0
    mean, expected_wrong = bits.digits(best.masks, best.attributes).astype(float), 0.0
    for chain in range(MAX_CHAINS):
        problem.progress({"stage": "searching", "done": chain, "total": MAX_CHAINS})
        length = min(LEAST_STEPS + int(STEPS_PER_WRONG_CELL * expected_wrong), MOST_STEPS)
        # The start was chosen to suit these data, so the first draws are surer than they should be.
        for cells, needs_any in islice(_draws(problem, start, rng), length // 5, length):
            total += cells[:, _matching(problem, cells, mean)]
            related += needs_any
            steps += 1
        mean = total / steps
        expected_wrong = float(np.minimum(mean, 1 - mean).sum())
        margin = CONTENDER_MARGIN + MARGIN_PER_WRONG_CELL * expected_wrong
        contenders = [each for each in solutions if each.criterion < best.criterion + margin]
        if expected_wrong < SETTLED and agreeing(contenders) == len(contenders):
            break
        start = contenders[chain % len(contenders)]
    return mean.clip(0, 1), (related / steps).clip(0, 1)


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
    return scipy.optimize.linear_sum_assignment(np.where(alike, reference.T @ cells, -np.inf), maximize=True)[1]
