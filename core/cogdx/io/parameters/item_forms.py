"""The forms in which an item may be stated, such as a guess and a slip.

Each form is converted to the item's linear predictors, so that any form works with any rule.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cogdx.common import bits
from cogdx.common.display import listing
from cogdx.common.errors import InputError, field_path
from cogdx.common.types import Bools, Floats, Json
from cogdx.io.parameters import values
from cogdx.io.parameters.predictors import (
    FLOOR,
    ROUNDING,
    StatedItem,
    check_predictors,
    check_probabilities,
    enforce_order,
    is_saturated,
    label_of,
    on_scale,
)
from cogdx.io.parameters.values import Random
from cogdx.model import links
from cogdx.model.design import Design, Item
from cogdx.model.options import OptionShape

Form = tuple[str, ...]
"""The fields that together state an item."""
FORMS: tuple[Form, ...] = (("coefficients",), ("probabilities",), ("guess", "slip"), ("pi", "r"))


@dataclass
class FormReader:
    """Reads the items of `design` from `stated`, which is the request's field at the path `where`."""

    design: Design
    stated: Json
    rng: Random
    where: str
    attribute_values: dict[tuple[str, str], float] = field(default_factory=dict)
    """Each attribute's guess and slip once they are drawn, since items share them."""

    def check_names(self, forms: list[Form]) -> None:
        """Refuse a form that is incomplete, or that names an unknown item."""
        items = self.design.q_matrix.items
        by_attribute = any(item.shape.rule.shares == "attributes" for item in self.design.items)
        for form in forms:
            for key in form:
                at = field_path(self.where, key)
                if key not in self.stated:
                    raise InputError(f"{' and '.join(form)} go together. Give {at} too.", at)
                if len(form) == 1 and not values.is_by_name(self.stated[key]):
                    raise InputError(f"Give {at} by item.", at)
                known = {*items, *(self.design.attributes if by_attribute and "guess" in form else ())}
                for name in self.stated[key] if values.is_by_name(self.stated[key]) else ():
                    if name not in known:
                        raise InputError(
                            f"{at} names {name!r}, which is not in the Q-matrix. Correct the name or remove it.",
                            f"{at}.{name}",
                        )

    def form_of(self, item: Item, forms: list[Form]) -> Form | None:
        """The form that states this item, if any. One that names the item overrides one that is stated for all."""
        named, general = [], []
        for form in forms:
            by_name = [self.stated[key] for key in form if values.is_by_name(self.stated[key])]
            if "guess" in form and item.shape.rule.shares == "attributes":
                if any(item.name in each and item.name not in self.design.attributes for each in by_name):
                    at = field_path(self.where, "guess")
                    raise InputError(
                        f"Under rule {item.shape.model.rule!r}, give {at} and slip by attribute, not by item.", at
                    )
                general.append(form)
            elif not by_name:
                general.append(form)
            elif any(item.name in each for each in by_name):
                named.append(form)
        chosen = named or general
        if len(chosen) > 1:
            first, second = (field_path(self.where, form[0]) for form in chosen[:2])
            raise InputError(f"Both {first} and {second} state item {item.name!r}. Remove one of them.", second)
        return chosen[0] if chosen else None

    def read(self, item: Item, form: Form) -> StatedItem:
        readers = self._from_coefficients, self._from_probabilities, self._from_guess, self._from_pi
        where = self._value_for(form[0], item.name)[1]
        if isinstance(item.shape, OptionShape) and form != ("probabilities",):
            return StatedItem(item, self._of_options(item, item.shape, form, where), where, item.shape.corners)
        predictors = readers[FORMS.index(form)](item, where)
        check_predictors(item, predictors, where)
        is_stated = self._stated_rows(item) if form == ("probabilities",) else item.shape.corners
        return StatedItem(item, predictors, where, is_stated)

    def _stated_rows(self, item: Item) -> Bools:
        """Probabilities are given for every profile of an item's attributes, or for their lowest and top levels."""
        shape, table = item.shape, self.stated["probabilities"][item.name]
        return shape.corners if values.is_by_name(table) and len(table) == shape.corners.sum() else shape.allowed

    def by_attribute(self, item: Item) -> Floats:
        """The item's coefficients under a rule such as NIDA, where all items share each attribute's guess and slip."""
        found = []
        for term in item.shape.terms:
            name = self.design.attributes[item.attributes[term.subset.bit_length() - 1]]
            for key in ("guess", "slip"):
                if (key, name) not in self.attribute_values:
                    self.attribute_values[key, name] = self._draw_probabilities(*self._value_for(key, name), 1)[0]
            guess, slip = (self.attribute_values[key, name] for key in ("guess", "slip"))
            found.append(np.log(guess if term.kind == "intercept" else (1 - slip) / guess))
        return np.array(found)

    def _from_coefficients(self, item: Item, where: str) -> Floats:
        shape, names = item.shape, self._names(item)
        places = {
            (step, frozenset(names[k] for k in bits.members(subset))): place
            for place, (step, subset, _) in enumerate(shape.reported)
        }
        reported, seen = np.zeros(len(places)), set()
        for each in self.stated["coefficients"][item.name]:
            key = each["category"], frozenset(each["term"])
            if key not in places or key in seen:
                fault = "twice" if key in seen else f"which it does not have under rule {shape.model.rule!r}"
                raise InputError(
                    f"{where} gives step {key[0]} the term {each['term']}, {fault}. Correct it or remove it.", where
                )
            seen.add(key)
            reported[places[key]] = each["estimate"]
        for step in range(1, item.top_score + 1):
            if (step, frozenset()) not in seen:
                raise InputError(f"{where} gives step {step} no intercept. Add one, with an empty term.", where)
        sums = shape.reported_matrix @ reported
        if not shape.rule.reports_probabilities:
            return sums
        check_probabilities(item, sums, where)
        return on_scale(shape, sums)

    def _from_probabilities(self, item: Item, where: str) -> Floats:
        shape, table = item.shape, self.stated["probabilities"][item.name]
        scores = np.ones((len(shape.allowed), item.top_score + 1))
        labels = {label_of(item, profile): profile for profile in np.flatnonzero(self._stated_rows(item)).tolist()}
        if not values.is_by_name(table) or table.keys() != labels.keys():
            raise InputError(
                f"{where} must have a row for each profile of {', '.join(self._names(item))}, and no other: "
                f"{listing(list(labels), 8)}.",
                where,
            )
        for label, profile in labels.items():
            row, at = table[label], f"{where}.{label}"
            if options := self.design.q_matrix.options.get(item.name):
                if not isinstance(row, dict) or row.keys() != set(options.labels):
                    raise InputError(
                        f"{at} must give each option's probability by name: {listing(options.labels)}.", at
                    )
                row = [row[option] for option in options.labels]
            if item.top_score == 1 and not isinstance(row, list):
                right = self._draw_probabilities(row, at, 1)[0]
                row = [1 - right, right]
            if not isinstance(row, list) or len(row) != scores.shape[1]:
                raise InputError(f"{at} must list the probabilities of the scores 0 to {item.top_score}.", at)
            scores[profile] = [self._draw_probabilities(each, at, 1)[0] for each in row]
            if abs(scores[profile].sum() - 1) > ROUNDING:
                raise InputError(f"{at} sums to {scores[profile].sum():.4g}. Make it sum to 1.", at)
        return links.predictors_of(shape, scores)

    def _from_guess(self, item: Item, where: str) -> Floats:
        """The main effects are equal, and together raise the probability from the guess to 1 - slip."""
        shape = item.shape
        ends = np.array([self._by_step("guess", item), 1 - self._by_step("slip", item)])
        if shape.model.link == "cumulative":
            ends = ends.cumprod(axis=1)
        low, high = ends if shape.rule.reports_probabilities else on_scale(shape, ends)
        mains = shape.matrix[..., [term.kind == "main" for term in shape.terms]]
        sums = low + mains @ np.linalg.lstsq(mains[-1], high - low)[0]
        if not np.allclose(sums[-1], high, atol=1e-6):
            raise InputError(
                f"The steps of item {item.name!r} share their effects, so they cannot all have this guess and slip. "
                "Give its coefficients, or make its effects free.",
                where,
            )
        predictors = on_scale(shape, sums) if shape.rule.reports_probabilities else sums
        if shape.model.link == "cumulative" and is_saturated(shape):
            return enforce_order(predictors, -np.diff(predictors[[0, -1]]).max(axis=0))
        return predictors

    def _of_options(self, item: Item, shape: OptionShape, form: Form, where: str) -> Floats:
        """Guess and slip are about the right option. Wrong answers go as `OptionShape.chances` says."""
        if form != ("guess", "slip"):
            raise InputError(f"Item {item.name!r} has options. State it by `probabilities`, or guess and slip.", where)
        guess, slip = (self._draw_probabilities(*self._value_for(key, item.name), 1)[0] for key in form)
        return links.predictors_of(shape, shape.chances(guess, slip))

    def _from_pi(self, item: Item, _: str) -> Floats:
        """The probability of passing is pi, times r for each attribute that is lacking."""
        shape, names = item.shape, self._names(item)
        pi = self._by_step("pi", item)
        passes = np.tile(pi.cumprod() if shape.model.link == "cumulative" else pi, (len(shape.allowed), 1))
        value, where = self._value_for("r", item.name)
        if not isinstance(value, list):
            factors = self._check_range(values.draw_by_name(value, names, self.rng, where), where)
        for t, needs in enumerate(map(list, map(bits.members, shape.steps))):
            if isinstance(value, list):
                own, factors = _steps(value, item, where)[t], np.ones(len(names))
                drawn = values.draw_by_name(own, [names[k] for k in needs], self.rng, f"{where}.{t}")
                factors[needs] = self._check_range(drawn, where)
            lacks = 1 - np.divide(*shape.held(t))
            passes[:, t] *= (factors[needs] ** lacks[:, needs]).prod(axis=1)
        return on_scale(shape, passes)

    def _value_for(self, key: str, name: str) -> tuple[Any, str]:
        """What the field `key` states for an item or attribute, and the path of that value."""
        value, where = self.stated[key], field_path(self.where, key)
        if not values.is_by_name(value):
            return value, where
        if name not in value:
            raise InputError(f"{where} has no value for {name!r}. Add one.", where)
        return value[name], f"{where}.{name}"

    def _by_step(self, key: str, item: Item) -> Floats:
        value, where = self._value_for(key, item.name)
        if not isinstance(value, list):
            return self._draw_probabilities(value, where, item.top_score)
        return np.concatenate([self._draw_probabilities(each, where, 1) for each in _steps(value, item, where)])

    def _draw_probabilities(self, value: Any, where: str, count: int) -> Floats:
        return self._check_range(values.draw(value, count, self.rng, where), where)

    def _check_range(self, chances: Floats, where: str) -> Floats:
        for chance in chances.tolist():
            if not 0 <= chance <= 1:
                raise InputError(f"{where} gives {chance:.4g}, which is no probability. Keep it from 0 to 1.", where)
        return chances.clip(FLOOR, 1 - FLOOR)

    def _names(self, item: Item) -> list[str]:
        return [self.design.attributes[k] for k in item.attributes]


def _steps(value: list[Any], item: Item, where: str) -> list[Any]:
    if len(value) != item.top_score:
        raise InputError(
            f"{where} lists {len(value)} values, and item {item.name!r} has {item.top_score} steps. Give one for each "
            "step, or one for all.",
            where,
        )
    return value
