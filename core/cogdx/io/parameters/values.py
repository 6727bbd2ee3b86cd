"""A parameter as a request states it: a number or a distribution, for everything or by name."""

from typing import Any, cast

import numpy as np
from marshmallow import ValidationError, fields

from cogdx.common.errors import InputError
from cogdx.common.types import Floats, Json
from cogdx.io.request_fields import about

DISTRIBUTIONS = {"normal": ("mean", "sd"), "lognormal": ("mean", "sd"), "uniform": ("low", "high"), "beta": ("a", "b")}
LARGEST = 1e6

Random = np.random.Generator | None
"""What distributions are drawn from. With None, a distribution is an error."""


def normal(mean: float, sd: float) -> Json:
    return {"distribution": "normal", "mean": mean, "sd": sd}


def uniform(low: float, high: float) -> Json:
    return {"distribution": "uniform", "low": low, "high": high}


def is_distribution(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("distribution"), str)


def is_by_name(value: Any) -> bool:
    return isinstance(value, dict) and not is_distribution(value)


def draw(value: Any, count: int, rng: Random, where: str) -> Floats:
    """(count,) copies of a number, or draws from a distribution. `where` is the value's path, for errors."""
    if not is_distribution(value):
        if isinstance(value, dict | list):
            raise InputError(f"{where} is {value!r}. Give one number or one distribution there.", where)
        return np.full(count, float(value))
    if rng is None:
        raise InputError(f"{where} is a distribution, and nothing is drawn here. Give a number.", where)
    name = value["distribution"]
    drawn = getattr(rng, name)(*(value[key] for key in DISTRIBUTIONS[name]), count)
    if count and not np.abs(drawn).max() <= LARGEST:
        raise InputError(f"{where} drew a number that is too large, beyond {LARGEST:,.0f}. Narrow it.", where)
    return drawn


def draw_by_name(value: Any, names: list[str], rng: Random, where: str) -> Floats:
    """(names,) numbers, from one value for all the names or from a value for each."""
    if not is_by_name(value):
        return draw(value, len(names), rng, where)
    if value.keys() != set(names):
        raise InputError(f"{where} names {', '.join(value) or 'nothing'}. Name exactly {', '.join(names)}.", where)
    return np.concatenate([draw(value[name], 1, rng, f"{where}.{name}") for name in names])


class OneOrMany(fields.Field[Any]):
    """A field for one number. It also takes a list if "array" is in `forms`, and numbers by name if "object" is."""

    def __init__(self, one: fields.Field[Any], forms: tuple[str, ...], description: str) -> None:
        number: Json = {"type": "integer" if isinstance(one, fields.Integer) else "number"}
        shapes = {"array": {"items": number}, "object": {"additionalProperties": number}}
        self.one, self.forms = one, forms
        super().__init__(metadata=about(description, oneOf=[number, *({"type": f, **shapes[f]} for f in forms)]))

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> Any:
        if isinstance(value, dict) and "object" in self.forms:
            return fields.Dict(fields.String(), self.one).deserialize(value)
        if isinstance(value, list | tuple) and "array" in self.forms:
            return fields.List(self.one).deserialize(value)
        return self.one.deserialize(value)


class ParameterField(fields.Field[Any]):
    """A field for a number or a distribution, nested in at most `depth` lists and objects."""

    def __init__(self, description: str, depth: int = 0) -> None:
        self.depth = depth
        kinds = ["number", "object", "array"] if depth else ["number", "object"]
        super().__init__(metadata=about(description, oneOf=[{"type": kind} for kind in kinds]))

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> Any:
        if is_distribution(value):
            return _distribution(value)
        if not self.depth or not isinstance(value, dict | list | tuple):
            return _number(value)
        inner = ParameterField("", self.depth - 1)
        if isinstance(value, dict):
            return fields.Dict(values=inner).deserialize({str(key): each for key, each in value.items()})
        return fields.List(inner).deserialize(value)


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        raise ValidationError(
            'Give a number, or a distribution such as {"distribution": "normal", "mean": 0, "sd": 1}.'
        )
    if not -LARGEST <= cast(float, value) <= LARGEST:
        raise ValidationError(f"Give a number between {-LARGEST:,.0f} and {LARGEST:,.0f}.")
    return float(value)


def _distribution(value: Json) -> Json:
    name = value["distribution"]
    if name not in DISTRIBUTIONS:
        raise ValidationError(f"{name!r} is not a distribution. Use one of: {', '.join(DISTRIBUTIONS)}.")
    keys = DISTRIBUTIONS[name]
    if value.keys() != {"distribution", *keys}:
        raise ValidationError(f"A {name} distribution takes `{keys[0]}` and `{keys[1]}`, and nothing else.")
    first, second = (_number(value[key]) for key in keys)
    if name == "uniform" and first > second:
        raise ValidationError("`low` is above `high`. Swap them.")
    if name == "beta" and min(first, second) <= 0:
        raise ValidationError("`a` and `b` must be above 0.")
    if keys[1] == "sd" and second < 0:
        raise ValidationError("`sd` must not be negative.")
    return {"distribution": name, keys[0]: first, keys[1]: second}
