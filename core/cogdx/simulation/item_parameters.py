"""True item parameters: those that a request states, and draws for the rest."""

from math import inf

import numpy as np

from cogdx.common.errors import InputError, field_path
from cogdx.common.types import Bools, Floats, Json
from cogdx.io.parameters import stated, values
from cogdx.io.parameters.predictors import check_predictors, enforce_order, is_saturated
from cogdx.io.parameters.values import ParameterField, normal, uniform
from cogdx.model import links
from cogdx.model.design import Design
from cogdx.model.options import OptionShape
from cogdx.model.rules import KINDS
from cogdx.model.shape import Shape

GAO = {"intercept": normal(-2, 0.5), "main": normal(4, 0.5), "interaction": normal(0, 0.5)}
"""The default draws on the logit scale, which are those of Gao et al. (2021)."""
BY_ATTRIBUTE = {"guess": uniform(0.1, 0.3), "slip": uniform(0.05, 0.2)}
"""The default draws where all items share each attribute's parameters."""
GAP = 0.5
"""Under the cumulative link, a drawn predictor is held this far below the one before."""


class ParametersSchema(stated.StatedSchema):
    """Item parameters. A distribution may be given in place of any number outside `coefficients`."""

    intercept = ParameterField(
        "Every intercept, on the rule's scale, which for `gdina` is logits. In logits it is normal(-2, 0.5) by default."
    )
    main = ParameterField("Every main effect. In logits it is normal(4, 0.5) by default.")
    interaction = ParameterField("Every interaction. It is normal(0, 0.5) by default.")


def draw_coefficients(design: Design, parameters: Json, rng: np.random.Generator, where: str) -> Floats:
    """(design.size,) true coefficients: those that `parameters` states, and draws for the rest.

    `parameters` is what `ParametersSchema` loads, and other keys are ignored. `where` is its path, for errors.
    """
    found = stated.coefficients(design, parameters, rng, where, most_work=inf)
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
        if shape.rule.is_bounded:
            for row, predictors in zip(rows, links.predictors(shape, found[columns]), strict=True):
                check_predictors(design.items[positions[row]], predictors, by_kind[0] if by_kind else where)
    return found


def _draw(shape: Shape, items: int, parameters: Json, rng: np.random.Generator, where: str) -> Floats:
    """(items, terms) coefficients for items of one shape, drawn by kind of effect."""

    def draw(kind: str, count: int) -> Floats:
        return values.draw(parameters.get(kind, GAO[kind]), items * count, rng, field_path(where, kind))

    if isinstance(shape, OptionShape):
        for at in (field_path(where, kind) for kind in KINDS if kind in parameters):
            raise InputError(f"{at} does not suit items with options. Give those a guess and a slip.", at)
        tables = np.array([shape.chances(guess, slip) for guess, slip in rng.uniform(0.1, 0.3, (items, 2))])
        return links.predictors_of(shape, tables).reshape(items, -1) @ shape.readout.T
    kinds = [term.kind for term in shape.terms]
    if shape.rule.is_bounded:
        given = [kind in parameters for kind in KINDS[:2]]
        if not any(given):
            return _draw_bounded(shape, items, np.equal(kinds, "main"), rng)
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


def _draw_bounded(shape: Shape, items: int, is_main: Bools, rng: np.random.Generator) -> Floats:
    """The default draw for rules whose effects add on a probability or its log, which keeps it from 0 to 1."""
    steps, mains = len(shape.steps), (items, int(is_main.sum()))
    drawn = np.zeros((items, len(is_main)))
    if shape.rule.shares == "attributes":
        guess, slip = (values.draw(BY_ATTRIBUTE[key], len(shape.prerequisites), rng, key) for key in BY_ATTRIBUTE)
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
    """Adjust (items, terms) coefficients so that under the cumulative link each step is harder than the one before.

    A saturated item is adjusted profile by profile, and another through its intercepts. Shared coefficients are in
    order already, and effects on the probability scale are left alone, since lowering one could take it below 0.
    """
    if shape.rule.scale == "identity" or shape.rule.shares:
        return drawn
    predictors = links.predictors(shape, drawn)
    if is_saturated(shape):
        held = enforce_order(predictors, np.full(len(shape.steps) - 1, GAP))
        return held.reshape(len(drawn), -1) @ shape.readout.T
    excess = (np.diff(predictors[:, shape.allowed]).max(axis=1) + GAP).clip(0)
    drawn[:, [term.kind == "intercept" and term.step > 1 for term in shape.terms]] -= excess.cumsum(axis=1)
    return drawn
