"""The marginal likelihood of a rule for one item, whose estimated probabilities are taken as normal.

Under a rule, a step rises from its lowest to its highest probability, and each effect makes its share of the rise on
the rule's scale. Both probabilities, and the weights behind the shares, have uniform priors from 0 to 1 under every
rule. So no rule is favoured beforehand, and of two that fit alike the less flexible one wins.
"""

import math

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine.algebra import add, copy, dot
from cogdx.engine.jit import inner, kernel
from cogdx.engine.response import LOG, LOGIT

EDGE = 1e-4
"""How near a probability or a weight may come to 0 or 1."""
PRIOR_ROOT = 12**0.5
"""The root of a uniform prior's precision."""
MAX_ITERATIONS, TOLERANCE = 30, 0.005
"""Of the projected Gauss-Newton search for the mode."""


@inner
def _on_scale(chance: float, scale: int) -> tuple[float, float]:
    """A probability on the scale, and the derivative of the probability by that value."""
    if scale == LOGIT:
        return math.log(chance / (1 - chance)), chance * (1 - chance)
    return (math.log(chance), chance) if scale == LOG else (chance, 1.0)


@inner
def _whiten(whitening: Floats, row: Floats) -> None:
    for i in range(len(whitening) - 1, -1, -1):
        row[i] = dot(whitening[i], row, i + 1)


@inner
def _orthogonalize(rows: Floats, triangle: Floats) -> None:
    """Gram-Schmidt, which leaves in the last row what the others do not explain.

    `triangle` gets each row's squared length, or 0 if it depends on those before, and above that its slopes on them.
    """
    n = rows.shape[1]
    for a in range(len(rows)):
        before = dot(rows[a], rows[a], n)
        for b in range(a):
            triangle[b, a] = dot(rows[a], rows[b], n) / triangle[b, b] if triangle[b, b] else 0.0
            add(rows[a], -triangle[b, a], rows[b], n)
        left = dot(rows[a], rows[a], n)
        triangle[a, a] = left if left > 1e-14 * before else 0.0


@inner
def _linearize(
    passes: Floats, steps: Ints, effects: Floats, effect_steps: Ints, scale: int, point: Floats, rows: Floats
) -> None:
    """Fill a row with the probabilities' derivatives by each of the point's parameters, and the last with residuals.

    A point holds each effect's weight, and then each step's lowest and highest probability.
    """
    for row in rows:
        row[:] = 0.0
    for i in range(len(passes)):
        held, total, ends = 0.0, 0.0, len(effects) + 2 * steps[i]
        for k in range(len(effects)):
            held += point[k] * effects[k, i]
            total += point[k] * (effect_steps[k] == steps[i])
        (low, low_slope), (high, high_slope) = _on_scale(point[ends], scale), _on_scale(point[ends + 1], scale)
        level = held / total
        value = low + (high - low) * level
        chance = 1 / (1 + math.exp(-value)) if scale == LOGIT else math.exp(value) if scale == LOG else value
        slope = _on_scale(chance, scale)[1]
        for k in range(len(effects)):
            rows[k, i] = slope * (high - low) * (effects[k, i] - level) / total * (effect_steps[k] == steps[i])
        rows[ends, i], rows[ends + 1, i] = slope * (1 - level) / low_slope, slope * level / high_slope
        rows[-1, i] = passes[i] - chance


@kernel
def marginal_deviance(
    passes: Floats, whitening: Floats, steps: Ints, effects: Floats, effect_steps: Ints, scale: int
) -> float:
    """Minus twice the log of the marginal likelihood, by Laplace's method at the posterior mode.

    `passes` holds the (cells,) estimated probabilities, and the lower triangle `whitening` makes their errors
    independent. `steps` is each cell's step, in rising order. `effects` (effects, cells) says which cells have each
    effect, and `effect_steps` is each effect's step.
    """
    cells, size = len(passes), len(effects) + 2 * (steps[-1] + 1)
    point, trial, move = np.full(size, 0.5), np.full(size, 0.5), np.zeros(size)
    for i in range(cells):
        trial[len(effects) + 2 * steps[i] + 1] = min(max(passes[i], EDGE), 1 - EDGE)
        trial[len(effects) + 2 * steps[cells - 1 - i]] = min(max(passes[cells - 1 - i], EDGE), 1 - EDGE)
    # Past the cells, a parameter's row holds the root of its prior's precision.
    rows, scratch = np.zeros((size + 1, cells + size)), np.zeros((size + 1, cells + size))
    triangle = np.zeros((size + 1, size + 1))
    distance = math.inf
    for _ in range(MAX_ITERATIONS):
        _linearize(passes, steps, effects, effect_steps, scale, trial, scratch)
        for row in scratch:
            _whiten(whitening, row)
        gain = distance - dot(scratch[size], scratch[size], cells)
        if gain >= 0:
            distance = dot(scratch[size], scratch[size], cells)
            copy(point, trial, size)
            for a in range(size):
                scratch[a, cells + a] = PRIOR_ROOT
                copy(rows[a], scratch[a], cells + size)
                # A parameter that is pressed against its bound stays there.
                pull = dot(scratch[a], scratch[size], cells)
                if (point[a] <= EDGE and pull < 0) or (point[a] >= 1 - EDGE and pull > 0):
                    scratch[a, :cells] = 0.0
            _orthogonalize(scratch, triangle)
            for a in range(size - 1, -1, -1):
                move[a] = triangle[a, size] - dot(triangle[a, a + 1 :], move[a + 1 :], size - a - 1)
        if abs(gain) < TOLERANCE:
            break
        for a in range(size):
            move[a] /= 1 if gain >= 0 else 2
            trial[a] = min(max(point[a] + move[a], EDGE), 1 - EDGE)
    _orthogonalize(rows, triangle)
    for a in range(size):
        distance += math.log(triangle[a, a] / PRIOR_ROOT**2)
    return distance
