"""True item parameters: those that a request states, and draws for the rest."""

import numpy as np

from cogdx.common.errors import InputError, field_path
from cogdx.common.types import Bools, Floats, Json
from cogdx.io.parameters import stated, values
from cogdx.io.parameters.predictors import check_predictors, held_in_order, is_saturated
from cogdx.io.parameters.values import Value, normal, uniform
from cogdx.model import links
from cogdx.model.design import Design
from cogdx.model.shape import KINDS, Shape

GAO = {"intercept": normal(-2, 0.5), "main": normal(4, 0.5), "interaction": normal(0, 0.5)}
NIDA = {"guess": uniform(0.1, 0.3), "slip": uniform(0.05, 0.2)}
GAP = 0.5
"""Under the cumulative link, a drawn predictor is held this far below the one before."""


class ParametersSchema(stated.StatedSchema):
    """Wherever a number stands, a distribution may."""

    intercept = Value("Every intercept, on the rule's scale (`gdina`: logits). On logits, normal(-2, 0.5) by default.")
    main = Value("Every main effect. On logits, normal(4, 0.5) by default.")
    interaction = Value("Every interaction. Normal(0, 0.5) by default.")


def draw_coefficients(design: Design, parameters: Json, rng: np.random.Generator, where: str) -> Floats:
    """(design.size,) from what `ParametersSchema` loads; other keys are ignored. `where` is its path, for errors."""
    found = stated.coefficients(design, parameters, rng, where)
    unstated = np.isnan(found)
    by_kind = [field_path(where, kind) for kind in KINDS if kind in parameters]
    if by_kind and not unstated.any():
        at = by_kind[0]
        raise InputError(f"{at} has no effect, since every item is stated in another way. Remove it.", at)
    for shape, positions, every in design.batches:
        rows = np.flatnonzero(unstated[every].any(axis=1))
        columns = every[rows]
        if not len(columns):
            continue
        # A coefficient that items share keeps its first value.
        own = found[columns]
        found[columns] = np.where(np.isnan(own), _draw(shape, len(columns), parameters, rng, where), own)
        if shape.model.link == "cumulative" and len(shape.steps) > 1:
            found[columns] = _ordered(shape, found[columns])
        if shape.rule.scale != "logit":
            for row, predictors in zip(rows, links.predictors(shape, found[columns]), strict=True):
                check_predictors(design.items[positions[row]], predictors, by_kind[0] if by_kind else where)
    return found


def _draw(shape: Shape, items: int, parameters: Json, rng: np.random.Generator, where: str) -> Floats:
    """(items, terms)"""

    def draw(kind: str, count: int) -> Floats:
        return values.draw(parameters.get(kind, GAO[kind]), items * count, rng, field_path(where, kind))

    kinds = [term.kind for term in shape.terms]
    if shape.rule.scale != "logit":
        given = [kind in parameters for kind in KINDS[:2]]
        if not any(given):
            return _draw_chances(shape, items, np.equal(kinds, "main"), rng)
        if not all(given):
            at = field_path(where, KINDS[given.index(False)])
            raise InputError(f"Under rule {shape.model.rule!r}, intercept and main go together. Give {at} too.", at)
    drawn = np.empty((items, len(kinds)))
    for kind in KINDS:
        if own := [place for place, each in enumerate(kinds) if each == kind]:
            drawn[:, own] = draw(kind, len(own)).reshape(items, -1)
    if shape.rule.shares == "steps":
        # These are offsets from the item's location, which is itself an intercept.
        drawn[:, [term.step > 0 for term in shape.terms]] -= draw("intercept", 1)[:, None]
    return drawn


def _draw_chances(shape: Shape, items: int, is_main: Bools, rng: np.random.Generator) -> Floats:
    """The default where effects add on a probability or its log, and Gao et al.'s draw has no meaning."""
    steps, mains = len(shape.steps), (items, int(is_main.sum()))
    drawn = np.zeros((items, len(is_main)))
    if shape.rule.shares == "attributes":
        guess, slip = (values.draw(NIDA[key], len(shape.prerequisites), rng, key) for key in NIDA)
        places = [term.subset.bit_length() - 1 for term in shape.terms]
        drawn[:] = np.log(np.where(is_main, ((1 - slip) / guess)[places], guess[places]))
    elif shape.rule.scale == "log":
        drawn[:, is_main] = -np.log(rng.uniform(0.2, 0.5, mains))
        drawn[:, ~is_main] = np.log(rng.uniform(0.8, 0.95, (items, steps))) - drawn @ shape.matrix[-1].T
    else:
        widest = max(map(int.bit_count, shape.steps))
        drawn[:, is_main] = rng.uniform(0.55, 0.75, mains) / widest
        drawn[:, ~is_main] = rng.uniform(0.1, 0.2, (items, steps))
        if shape.model.link == "cumulative":
            # Each step keeps to a band of its own, so the steps are in order.
            drawn[:, ~is_main] += np.arange(steps)[::-1]
            drawn /= steps
    return drawn


def _ordered(shape: Shape, drawn: Floats) -> Floats:
    """(items, terms) with the cumulative link's steps in order: profile by profile if the model allows, or else by
    their intercepts. NIDA's steps are in order already, and lowering a probability could take it below 0."""
    if shape.rule.scale == "identity" or shape.rule.shares:
        return drawn
    predictors = links.predictors(shape, drawn)
    if is_saturated(shape):
        held = held_in_order(predictors, np.full(len(shape.steps) - 1, GAP))
        return held.reshape(len(drawn), -1) @ shape.readout.T
    excess = (np.diff(predictors[:, shape.allowed]).max(axis=1) + GAP).clip(0)
    drawn[:, [term.kind == "intercept" and term.step > 1 for term in shape.terms]] -= excess.cumsum(axis=1)
    return drawn
