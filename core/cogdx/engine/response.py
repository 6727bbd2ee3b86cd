"""From the predictors of one cell to its score probabilities, and the derivatives that a Newton step needs.

A scale turns each predictor into a step's probability, and a link turns the steps into scores. The functions work in
`cell`, a (CELL_ROWS, steps + 1) scratch array.
"""

import math

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine.jit import inner, kernel, kernel_in_place

CONTINUATION, ADJACENT, CUMULATIVE = range(3)
LINKS = {"continuation": CONTINUATION, "adjacent": ADJACENT, "cumulative": CUMULATIVE}
LOGIT, IDENTITY, LOG = range(3)
SCALES = {"logit": LOGIT, "identity": IDENTITY, "log": LOG}

PREDICTOR, PASS, FAIL, SCORE, SLOPE, AT_LEAST, GRADIENT, CELL_ROWS = range(8)
"""The rows of `cell`. AT_LEAST is the probability of a score that passes the step, or any higher score."""
MIN_PROBABILITY = 1e-30
"""No probability is smaller, so that every logarithm is finite."""


@kernel_in_place
def evaluate(link: int | np.int64, scale: int | np.int64, steps: int | np.int64, cell: Floats) -> None:
    """From PREDICTOR, fill PASS and FAIL for each step, and SCORE for each score."""
    for t in range(steps):
        predictor = cell[PREDICTOR, t]
        if scale == LOGIT:
            odds = math.exp(min(max(predictor, -60.0), 60.0))
            failed = 1 / (1 + odds)
            passed = odds * failed
        else:
            passed = predictor if scale == IDENTITY else math.exp(min(predictor, 0.0))
            failed = 1 - passed
        cell[PASS, t], cell[FAIL, t] = min(max(passed, MIN_PROBABILITY), 1.0), min(max(failed, MIN_PROBABILITY), 1.0)
    if link == CONTINUATION or steps == 1:
        reached = 1.0
        for t in range(steps):
            cell[SCORE, t] = max(reached * cell[FAIL, t], MIN_PROBABILITY)
            reached *= cell[PASS, t]
        cell[SCORE, steps] = max(reached, MIN_PROBABILITY)
    elif link == ADJACENT:
        cell[SCORE, 0] = total = 1.0
        for t in range(steps):
            cell[SCORE, t + 1] = cell[SCORE, t] * cell[PASS, t] / cell[FAIL, t]
            total += cell[SCORE, t + 1]
            if total > 1e200:
                for score in range(t + 2):
                    cell[SCORE, score] /= total
                total = 1.0
        for score in range(steps + 1):
            cell[SCORE, score] = max(cell[SCORE, score] / total, MIN_PROBABILITY)
    else:
        cell[SCORE, 0], cell[SCORE, steps] = cell[FAIL, 0], cell[PASS, steps - 1]
        for t in range(1, steps):
            # The same as the difference of the two passes, without its cancellation near 1.
            cell[SCORE, t] = max(cell[PASS, t - 1] * cell[FAIL, t] - cell[PASS, t] * cell[FAIL, t - 1], MIN_PROBABILITY)


@inner
def differentiate(link: int, scale: int, steps: int | np.int64, cell: Floats, counts: Floats, place: int) -> float:
    """After `evaluate`, fill GRADIENT by each predictor, and what `information` reads. Returns the cell's count.

    A continuation item reaches the M-step as right/wrong steps, so its link is never seen here with more than one.
    """
    persons = 0.0
    for score in range(steps + 1):
        persons += counts[place + score]
    above = at_least = 0.0
    for t in range(steps - 1, -1, -1):
        passed, failed = cell[PASS, t], cell[FAIL, t]
        slope = 1.0 if scale == LOGIT else 1 / failed if scale == LOG else 1 / (passed * failed)
        if link == CUMULATIVE:
            slope *= passed * failed
            residual = counts[place + t + 1] / cell[SCORE, t + 1] - counts[place + t] / cell[SCORE, t]
        else:
            above += counts[place + t + 1]
            at_least += cell[SCORE, t + 1]
            cell[AT_LEAST, t] = at_least
            residual = above - persons * at_least
        cell[SLOPE, t], cell[GRADIENT, t] = slope, slope * residual
    return persons


@inner
def information(link: int, cell: Floats, later: int, earlier: int) -> float:
    """One person's expected information on two steps' predictors, `later` >= `earlier`."""
    if link != CUMULATIVE:
        below = 0.0
        for score in range(earlier + 1):
            below += cell[SCORE, score]
        joint = cell[AT_LEAST, later] * below
    elif later == earlier:
        joint = 1 / cell[SCORE, later] + 1 / cell[SCORE, later + 1]
    else:
        joint = -1 / cell[SCORE, later] if later == earlier + 1 else 0.0
    return cell[SLOPE, later] * cell[SLOPE, earlier] * joint


@kernel
def tabulate(link: int, scale: int, predictors: Floats) -> tuple[Floats, Floats]:
    """(cells, steps) predictors to (cells, steps) step probabilities and (cells, scores) score probabilities."""
    cells, steps = predictors.shape
    cell, passes, scores = np.zeros((CELL_ROWS, steps + 1)), np.zeros((cells, steps)), np.zeros((cells, steps + 1))
    for index in range(cells):
        for t in range(steps):
            cell[PREDICTOR, t] = predictors[index, t]
        evaluate(link, scale, steps, cell)
        for t in range(steps):
            passes[index, t] = cell[PASS, t]
        for score in range(steps + 1):
            scores[index, score] = cell[SCORE, score]
    return passes, scores
