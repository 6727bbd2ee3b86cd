"""Coefficients and profile weights from stated parameters, in the forms that results and papers give them.

The coefficients are solved from each item's predictors, and refused unless they give back what was stated.
"""

from collections.abc import Mapping

import numpy as np
from marshmallow import EXCLUDE, Schema, fields

from cogdx.common.errors import InputError
from cogdx.common.types import Floats, Json
from cogdx.io.parameters.forms import FORMS, Reader
from cogdx.io.parameters.predictors import Wanted, solve
from cogdx.io.parameters.values import Random, Value
from cogdx.io.schemas import Strict, about, whole
from cogdx.model.design import Design


class StatedCoefficientSchema(Schema):
    class Meta:
        unknown = EXCLUDE  # so that a result's coefficients can be pasted, standard errors and all

    category = whole(1, 1_000, "The step, from 1. 1 by default.", load_default=1)
    term = fields.List(fields.String(), required=True, metadata=about("Its attributes; none for the intercept."))
    estimate = fields.Float(required=True)


class StatedSchema(Strict):
    coefficients = fields.Dict(
        fields.String(),
        fields.List(fields.Nested(StatedCoefficientSchema)),
        metadata=about("By item, as a fit reports them. An effect that is left out is 0."),
    )
    probabilities = Value(
        "By item and then by profile of its attributes: each score's probability, or that of a right answer.", depth=3
    )
    guess = Value(
        "The chance of passing a step with none of its attributes: one, or by item, with a list for its steps. Under "
        "`nida`, by attribute.",
        depth=2,
    )
    slip = Value("The chance of failing a step with all of its attributes. It is given as `guess` is.", depth=2)
    pi = Value("R-RUM's pi*, the chance of passing a step with all of its attributes. Given as `guess` is.", depth=2)
    r = Value("R-RUM's r*, the factor for each attribute that is lacking. Given as `pi` is, or then by attribute.", 3)


def profile_weights(design: Design, weights: Mapping[str, float] | None, where: str) -> Floats:
    """(profiles,) scaled to sum to 1. A profile that is left out has none."""
    if weights is None:
        return design.allowed / design.allowed.sum()
    found, width = np.zeros(len(design.allowed)), len(design.attributes)
    for label, weight in weights.items():
        at = f"{where}.{label}"
        if len(label) != width or label.strip("01"):
            raise InputError(f"{where} names {label!r}. Write a profile as {width} digits, each 0 or 1.", at)
        profile = int(label[::-1], 2)
        if weight < 0:
            raise InputError(f"{at} is {weight:g}. A weight cannot be negative.", at)
        if weight and not design.allowed[profile]:
            raise InputError(f"The hierarchy rules out profile {label}. Remove it from {where}.", at)
        found[profile] = weight
    if not found.any():
        raise InputError(f"{where} gives no profile a weight above 0. Give at least one.", where)
    return found / found.sum()


def coefficients(design: Design, stated: Json, rng: Random, where: str) -> Floats:
    """(design.size,) with NaN for the items of which nothing is stated. Distributions are drawn from `rng`."""
    found = np.full(design.size, np.nan)
    forms = [form for form in FORMS if any(key in stated for key in form)]
    if not forms:
        return found
    reader = Reader(design, stated, rng, where)
    reader.check_names(forms)
    sharing: dict[tuple[int, ...], list[Wanted]] = {}
    for item in design.items:
        form = reader.form_of(item, forms)
        if form == ("guess", "slip") and item.shape.rule.shares == "attributes":
            found[list(item.columns)] = reader.by_attribute(item)
        elif form:
            wanted = reader.read(item, form)
            if item.shape.rule.shares:
                sharing.setdefault(item.attributes if item.shape.rule.shares == "steps" else (), []).append(wanted)
            else:
                solve([wanted], found)
    for group in sharing.values():
        for item, _, at in group:
            if not np.isnan(found[list(item.columns)]).all():
                raise InputError(f"Under rule 'nida', guess and slip already set item {item.name!r}. Remove {at}.", at)
        solve(group, found)
    return found
