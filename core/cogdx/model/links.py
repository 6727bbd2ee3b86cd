"""From an item's coefficients to its score probabilities, and back. Leading axes may hold several items."""

import numpy as np

from cogdx.common.types import Floats
from cogdx.engine.response import LINKS, SCALES, tabulate
from cogdx.model.shape import Shape


def predictors(shape: Shape, coefficients: Floats) -> Floats:
    """(..., coefficients) to (..., reduced profiles, steps)."""
    profiles, steps, size = shape.matrix.shape
    return (coefficients @ shape.matrix.reshape(-1, size).T).reshape(*coefficients.shape[:-1], profiles, steps)


def probabilities(link: str, scale: str, predictors: Floats) -> tuple[Floats, Floats]:
    """(..., steps) predictors to (..., steps) probabilities of passing each step, and (..., scores) of each score."""
    flat = np.ascontiguousarray(predictors, float).reshape(-1, predictors.shape[-1])
    passes, scores = tabulate(LINKS[link], SCALES[scale], flat)
    return passes.reshape(predictors.shape), scores.reshape(*predictors.shape[:-1], -1)


def score_probabilities(shape: Shape, coefficients: Floats) -> Floats:
    """(..., coefficients) to (..., reduced profiles, scores)."""
    return probabilities(shape.model.link, shape.rule.scale, predictors(shape, coefficients))[1]


def predictors_of(shape: Shape, scores: Floats) -> Floats:
    """(..., scores) positive probabilities to the (..., steps) predictors that give them under the shape's link."""
    passed, failed = scores[..., 1:], scores[..., :-1]
    if shape.model.link != "adjacent" and len(shape.steps) > 1:
        passed = scores[..., :0:-1].cumsum(axis=-1)[..., ::-1]
        failed = failed.cumsum(axis=-1) if shape.model.link == "cumulative" else failed
    return on_scale(shape, passed, failed)


def on_scale(shape: Shape, passed: Floats, failed: Floats) -> Floats:
    """The predictors of steps that are passed and failed in these proportions."""
    if shape.rule.scale == "logit":
        return np.log(passed / failed)
    chance = passed / (passed + failed)
    return np.log(chance) if shape.rule.scale == "log" else chance


def pass_slopes(shape: Shape, passes: Floats) -> Floats:
    """The derivatives of the probabilities of passing steps, with respect to their predictors."""
    if shape.rule.scale == "logit":
        return passes * (1 - passes)
    return passes if shape.rule.scale == "log" else np.ones_like(passes)


def reported_coefficients(shape: Shape, coefficients: Floats) -> Floats:
    """(..., coefficients) to (..., reported terms), on the probability scale if the rule reports on that."""
    if not shape.rule.reports_probabilities:
        return coefficients @ shape.expansion.T
    passes = probabilities(shape.model.link, shape.rule.scale, predictors(shape, coefficients))[0]
    return passes.reshape(*coefficients.shape[:-1], -1) @ shape.readout.T
