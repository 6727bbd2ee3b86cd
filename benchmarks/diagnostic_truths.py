"""The tests and true models from which the diagnostics' samples are drawn."""

from itertools import accumulate
from operator import or_

import numpy as np

from cogdx.common import bits
from cogdx.model import links
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix
from cogdx.model.design import Design, build_design
from cogdx.model.shape import Shape
from cogdx.model.specification import LINKS, Model
from cogdx.simulation import profile_weights
from cogdx.simulation.item_parameters import GAP, draw_coefficients

ATTRIBUTES = tuple(f"a{k}" for k in range(1, 6))
TESTS = (*LINKS, "0/1")
"""Gao et al.'s graded test of five attributes under each link, and a test of 30 right/wrong items."""
_GRADED = "1 2, 3 34, 15 1, 5 45, 3 24, 12 3, 2 24, 4 13, 45 35, 23 1, 12 5, 2 4 5, 5 4 3, 1 2 3, 4 5 1, 1, 2, 3, 4, 5"
_BINARY = "1,2,3,4,5,1,2,3,4,5,12,13,14,15,23,24,25,34,35,45,123,124,125,134,135,145,234,235,245,345"


def q_matrix_of(test: str) -> QMatrix:
    items = (_BINARY if test == "0/1" else _GRADED).split(",")
    vectors = [tuple(sum(1 << int(k) - 1 for k in step) for step in item.split()) for item in items]
    return QMatrix(ATTRIBUTES, {f"i{j:02}": steps for j, steps in enumerate(vectors, 1)})


def link_of(test: str) -> str:
    return "continuation" if test == "0/1" else test


def needs(steps: tuple[int, ...], link: str) -> tuple[int, ...]:
    return tuple(accumulate(steps, or_)) if link == "cumulative" else steps


def true_model(test: str, rng: np.random.Generator, model: dict | None = None) -> Calibration:
    """Parameters and profile weights as `cogdx.generate` draws them by default, which is as Gao et al. did."""
    design = _design(test, model)
    weights = profile_weights.draw_weights(design, None, rng, "profiles")
    return Calibration(design, draw_coefficients(design, {}, rng, "parameters"), weights[None])


def ordered_model(test: str, rng: np.random.Generator, model: dict | None = None) -> Calibration:
    """The same, but under the cumulative link every effect stays as drawn, and intercepts are lowered to keep the steps
    in order. `true_model` clips there, which takes all effect from a third of the steps' own attributes."""
    if test != "cumulative":
        return true_model(test, rng, model)
    design = _design(test, model)
    unions = QMatrix(ATTRIBUTES, {name: needs(steps, test) for name, steps in design.q_matrix.items.items()})
    free = build_design(unions, Model.from_dict(model or {}))
    weights, drawn = profile_weights.draw_weights(design, None, rng, "profiles"), draw_coefficients(free, {}, rng, "")
    predictors = [_lowered(links.predictors(item.shape, drawn[list(item.columns)]), GAP) for item in free.items]
    return _with_predictors(design, predictors, weights)


def ranged_model(test: str, rng: np.random.Generator, model: dict) -> Calibration:
    """One draw for all of the simpler rules, so that only its form tells a rule: each step rises from U(.05, .25) to
    U(.75, .95), and main effects share the rise in proportion to U(.5, 1.5)."""
    design = _design(test, model)
    predictors = [_ranged(item.shape, rng) for item in design.items]
    return _with_predictors(design, predictors, profile_weights.draw_weights(design, None, rng, "profiles"))


def _design(test: str, model: dict | None) -> Design:
    return build_design(q_matrix_of(test), Model.from_dict({"link": link_of(test), **(model or {})}))


def _with_predictors(design: Design, predictors: list[np.ndarray], weights: np.ndarray) -> Calibration:
    coefficients = [item.shape.readout @ own.ravel() for item, own in zip(design.items, predictors, strict=True)]
    return Calibration(design, np.concatenate(coefficients), weights[None])


def _lowered(predictors: np.ndarray, gap: float) -> np.ndarray:
    """(profiles, steps) with each step shifted to lie at least `gap` below the one before."""
    return predictors - np.r_[0, (np.diff(predictors).max(axis=0) + gap).clip(0).cumsum()]


def _ranged(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Under the cumulative link those ranges break the order, so a later step is moved down in a way that keeps its
    rule, to at most 0.8 of the probability or the odds of the one before."""
    attributes, steps = len(shape.prerequisites), []
    profiles = np.arange(1 << attributes)
    for mask in shape.steps:
        shares = rng.uniform(0.5, 1.5, attributes) * bits.digits(np.array(mask), attributes)
        levels = {"all": profiles & mask == mask, "any": profiles & mask > 0}.get(
            shape.rule.terms, bits.digits(profiles, attributes) @ shares / shares.sum()
        )
        ends = rng.uniform([0.05, 0.75], [0.25, 0.95])
        low, high = links.on_scale(shape, ends, 1 - ends)
        steps.append(low + (high - low) * levels)
    predictors = np.transpose(steps)
    if shape.model.link != "cumulative":
        return predictors
    if shape.rule.scale == "identity":
        return np.exp(_lowered(np.log(predictors), -np.log(0.8)))
    return _lowered(predictors, -np.log(0.8))
