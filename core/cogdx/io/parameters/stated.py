"""Coefficients and profile weights from stated parameters, in the forms that results and papers give them.

The coefficients are solved from each item's predictors, and refused unless they give back what was stated.
"""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from marshmallow import EXCLUDE, Schema, fields

from cogdx.common import radix
from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Floats, Json
from cogdx.io.parameters.item_forms import FORMS, Form, FormReader
from cogdx.io.parameters.predictors import StatedItem, solve
from cogdx.io.parameters.values import ParameterField, Random
from cogdx.io.request_fields import Strict, about, whole
from cogdx.model.design import Design, Item

DOCUMENT_WORK = 2**31
"""The most operations spent on solving a model document, which the service reads within a request: about a second."""
SYSTEM_CELLS = 2**26
"""The most equations x unknowns in one system, which is held whole in memory."""


class StatedCoefficientSchema(Schema):
    class Meta:
        unknown = EXCLUDE  # so that a result's coefficients can be pasted, standard errors and all

    category = whole(1, 1_000, "The step, counted from 1. It is 1 by default.", load_default=1)
    term = fields.List(
        fields.String(), required=True, metadata=about("The effect's attributes. An intercept has none.")
    )
    estimate = fields.Float(required=True, metadata=about("The coefficient's value."))


class StatedSchema(Strict):
    coefficients = fields.Dict(
        fields.String(),
        fields.List(fields.Nested(StatedCoefficientSchema)),
        metadata=about("Each item's coefficients, as a fit reports them. An effect that is left out is 0."),
    )
    probabilities = ParameterField(
        "By item and then by profile of its attributes: each score's probability, that of a right answer, or each "
        "option's by name.",
        depth=3,
    )
    guess = ParameterField(
        "The chance of passing a step with none of its attributes. Give one value, or values by item with a list for "
        "an item's steps. Under `nida`, give values by attribute.",
        depth=2,
    )
    slip = ParameterField(
        "The chance of failing a step with all of its attributes. It is given as `guess` is.", depth=2
    )
    pi = ParameterField(
        "R-RUM's pi*, the chance of passing a step with all of its attributes. It is given as `guess` is.", depth=2
    )
    r = ParameterField(
        "R-RUM's r*, the factor for each attribute that is lacking. It is "
        "given as `pi` is, and may be split further by attribute.",
        depth=3,
    )


def profile_weights(design: Design, weights: Mapping[str, float] | None, where: str) -> Floats:
    """(profiles,) weights that sum to 1. A profile that is left out has 0, and None gives equal weights."""
    if weights is None:
        return design.allowed / design.allowed.sum()
    found, profile_of = np.zeros(len(design.allowed)), {label: c for c, label in enumerate(radix.labels(design.levels))}
    for label, weight in weights.items():
        at, profile = f"{where}.{label}", profile_of.get(label)
        if profile is None:
            each = f"at most those of {next(reversed(profile_of))}" if design.has_levels else "each 0 or 1"
            raise InputError(f"{where} names {label!r}. Write a profile as {len(design.levels)} digits, {each}.", at)
        if weight < 0:
            raise InputError(f"{at} is {weight:g}. A weight cannot be negative.", at)
        if weight and not design.allowed[profile]:
            raise InputError(f"The hierarchy rules out profile {label}. Remove it from {where}.", at)
        found[profile] = weight
    if not found.any():
        raise InputError(f"{where} gives no profile a weight above 0. Give at least one.", where)
    return found / found.sum()


def coefficients(design: Design, stated: Json, rng: Random, where: str, most_work: float = DOCUMENT_WORK) -> Floats:
    """(design.size,) coefficients from what `StatedSchema` loads, with NaN for the items that it does not state."""
    found = np.full(design.size, np.nan)
    forms = [form for form in FORMS if any(key in stated for key in form)]
    if not forms:
        return found
    reader = FormReader(design, stated, rng, where)
    reader.check_names(forms)
    chosen = [(item, form) for item in design.items if (form := reader.form_of(item, forms))]
    _check_size((item for item, form in chosen if not _is_by_attribute(item, form)), most_work, where)
    sharing: dict[Hashable, list[StatedItem]] = {}
    solved: dict[Hashable, Item] = {}
    for item, form in chosen:
        if _is_by_attribute(item, form):
            found[list(item.columns)] = reader.by_attribute(item)
            continue
        own = reader.read(item, form)
        if item.shape.rule.shares:
            sharing.setdefault(_system_of(item), []).append(own)
            continue
        first = solved.setdefault((item.shape, own.predictors.tobytes(), own.is_stated.tobytes()), item)
        if first is item:
            solve([own], found)
        else:
            found[list(item.columns)] = found[list(first.columns)]
    for group in sharing.values():
        for item, _, at, _ in group:
            if not np.isnan(found[list(item.columns)]).all():
                rule = item.shape.model.rule
                raise InputError(
                    f"Under rule {rule!r}, guess and slip already set item {item.name!r}. Remove {at}.", at
                )
        solve(group, found)
    return found


def _is_by_attribute(item: Item, form: Form) -> bool:
    return "guess" in form and item.shape.rule.shares == "attributes"


def _system_of(item: Item) -> Hashable:
    """A key that is the same for the items that share coefficients, and so are solved together."""
    return {None: item.name, "steps": item.attributes, "attributes": ()}[item.shape.rule.shares]


def _check_size(items: Iterable[Item], most_work: float, where: str) -> None:
    systems: dict[Hashable, list[Item]] = {}
    for item in items:
        systems.setdefault(_system_of(item), []).append(item)
    work = 0
    for group in systems.values():
        equations = sum(item.top_score * len(item.shape.allowed) for item in group)
        unknowns = len({column for item in group for column in item.columns})
        if equations * unknowns > SYSTEM_CELLS:
            raise LimitError(
                f"The stated items that share coefficients with {group[0].name!r} make {equations:,} equations in "
                f"{unknowns:,} unknowns, and the limit on their product is {SYSTEM_CELLS:,}. State fewer of them, or "
                "use a rule under which items share nothing.",
                where or None,
            )
        # The operations in a least-squares solution. The constant allows for setting up each equation.
        work += equations * (unknowns + 24) ** 2
        if work > most_work:
            raise LimitError(
                f"Solving the stated items for their coefficients would pass the limit of {most_work:,} operations at "
                f"item {group[0].name!r}. Give the items that have many attributes a simpler rule, or give their "
                "coefficients in `parameters`, as an exported model does.",
                where or None,
            )
