"""Checks the linear predictors that were stated for items, and solves for the coefficients that give them."""

from typing import NamedTuple

import numpy as np

from cogdx.common import radix
from cogdx.common.errors import InputError
from cogdx.common.types import Bools, Floats
from cogdx.model import links
from cogdx.model.design import Item
from cogdx.model.shape import Shape

FLOOR = 1e-10
"""A stated probability of 0 or 1 is held this far inside, so that its logit is finite."""
ROUNDING = 0.011
"""How far stated probabilities may miss a sum of 1, or the model's form: papers print two decimals."""


class StatedItem(NamedTuple):
    """An item, the predictors that were stated for it, and the path of the field that stated them."""

    item: Item
    predictors: Floats
    """(reduced profiles, steps)"""
    where: str
    is_stated: Bools
    """(reduced profiles,) those whose predictors count. The model fills in the levels between them."""


def check_predictors(item: Item, predictors: Floats, where: str) -> None:
    """Refuse (reduced profiles, steps) predictors that give no valid probabilities."""
    shape = item.shape
    if shape.rule.is_bounded:
        check_probabilities(
            item, np.exp(np.minimum(predictors, 50)) if shape.rule.scale == "log" else predictors, where
        )
    if shape.model.link == "cumulative":
        for profile, step in np.argwhere((np.diff(predictors) > 1e-7) & shape.allowed[:, None])[:1].tolist():
            raise InputError(
                f"{where} gives item {item.name!r} a negative probability of score {step + 1} in profile "
                f"{label_of(item, profile)}. Under the cumulative link step {step + 2} cannot be easier than step "
                f"{step + 1}: lower its intercept or its effects.",
                where,
            )


def is_saturated(shape: Shape) -> bool:
    """Whether each step can have any predictor at each of the shape's corners."""
    return shape.rule.is_general and shape.model.effects == "free" and len(set(shape.needed_levels)) <= 1


def enforce_order(predictors: Floats, gaps: Floats) -> Floats:
    """Lower the (..., steps) predictors until each is below the one before by at least its one of the `gaps`."""
    drops = np.concatenate([[0], np.cumsum(gaps)])
    return np.minimum.accumulate(predictors + drops, axis=-1) - drops


def solve(stated: list[StatedItem], found: Floats) -> None:
    """Write into `found` the coefficients of one item, or of all the items that share some.

    They are the weighted least-squares solution, and are refused unless they give back the stated probabilities.
    """
    columns = sorted({column for each in stated for column in each.item.columns})
    rows, sides, tables = [], [], []
    for item, predictors, _, is_stated in stated:
        shape = item.shape
        table = links.probabilities(shape.model.link, shape.rule.scale, predictors)[1]
        # A predictor at the boundary is known only to be extreme, so it must not pull on the others.
        weights = np.sqrt(np.minimum(table[:, 1:], table[:, :-1]).clip(FLOOR)) * is_stated[:, None]
        own = np.zeros((weights.size, len(columns)))
        own[:, np.searchsorted(columns, item.columns)] = (shape.matrix * weights[..., None]).reshape(weights.size, -1)
        rows.append(own)
        sides.append(predictors * weights)
        tables.append(table)
    found[columns] = np.linalg.lstsq(np.vstack(rows), np.concatenate(sides, axis=None))[0]
    for (item, _, where, is_stated), table in zip(stated, tables, strict=True):
        shape = item.shape
        misses = np.abs(links.score_probabilities(shape, found[list(item.columns)]) - table).max(axis=1) * is_stated
        if misses.max() > ROUNDING:
            model = shape.model
            raise InputError(
                f"{where} does not suit the model of item {item.name!r} (rule {model.rule!r}, {model.effects} "
                f"effects, {model.q_level}-level Q), which misses it by {misses.max():.2f} in profile "
                f"{label_of(item, int(misses.argmax()))}. Correct the values, or choose a freer model.",
                where,
            )
        if (is_stated != shape.allowed).any():
            check_predictors(item, links.predictors(shape, found[list(item.columns)]), where)


def check_probabilities(item: Item, passes: Floats, where: str) -> None:
    """Refuse (reduced profiles, steps) probabilities of passing that are not from 0 to 1."""
    for profile, step in np.argwhere((np.abs(passes - 0.5) > 0.5 + 1e-7) & item.shape.allowed[:, None])[:1].tolist():
        raise InputError(
            f"{where} gives item {item.name!r} a probability of {passes[profile, step]:.4g} at step {step + 1} in "
            f"profile {label_of(item, profile)}. Change its intercept or effects, so that it lies from 0 to 1.",
            where,
        )


def on_scale(shape: Shape, passes: Floats) -> Floats:
    """The predictors that give these probabilities of passing a step."""
    passes = passes.clip(FLOOR, 1 - FLOOR)
    return links.on_scale(shape, passes, 1 - passes)


def label_of(item: Item, profile: int) -> str:
    return radix.labels(item.shape.levels)[profile]
