"""True profile weights: uniform, given, higher-order, independent, or a fit's."""

from typing import Any

import numpy as np
from marshmallow import ValidationError, fields

from cogdx.common import radix
from cogdx.common.errors import InputError
from cogdx.common.types import Floats, Json
from cogdx.io.model_schemas import FitReference
from cogdx.io.parameters import stated, values
from cogdx.io.parameters.values import ParameterField, normal
from cogdx.io.request_fields import Strict, about
from cogdx.io.sources import Sources
from cogdx.model.design import Design

GAO = {"intercept": normal(0, 1), "slope": {"distribution": "lognormal", "mean": 0, "sd": 1}}
ABILITIES = np.linspace(-6, 6, 241)
"""The grid of abilities. It is finer than estimation needs, since a lognormal slope may be very steep."""
NAMED: Json = {
    "uniform": None,
    "higher_order": {"higher_order": {}},
    "independent": {"independent": values.uniform(0.3, 0.7)},
}
"""The populations that a request may give by name, each written out."""
ProfileChoice = str | Json | None
"""A request's `profiles`: a name, weights by profile, an object with one kind of population, or nothing."""


class HigherOrderSchema(Strict):
    intercept = ParameterField("The intercept: one for all, or by attribute. It is normal(0, 1) by default.", depth=1)
    slope = ParameterField("The slope: one for all, or by attribute. It is lognormal(0, 1) by default.", depth=1)


class PopulationChoiceSchema(Strict):
    higher_order = fields.Nested(HigherOrderSchema)
    independent = ParameterField(
        "Each attribute's mastery rate: one, or by attribute. Lower levels share the rest equally.", depth=1
    )
    fit = FitReference("A fit of the same attributes.")


class ProfilesField(fields.Field[Any]):
    """Loads a `ProfileChoice`, which may still refer to a fit. Pass that to `resolve_profiles`."""

    def __init__(self, default: str) -> None:
        metadata = about(
            "How common each profile is: `uniform`, `higher_order`, `independent`, weights such as "
            '`{"00": 3, "11": 1}`, `{"higher_order": {"intercept", "slope"}}`, `{"independent": rates}` or '
            '`{"fit": id}`. '
            f"By default, {default}.",
            oneOf=[{"type": "string", "enum": list(NAMED)}, {"type": "object"}],
        )
        super().__init__(metadata=metadata)

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> Any:
        if isinstance(value, str) and value in NAMED:
            return value
        if not isinstance(value, dict):
            raise ValidationError(f"Give an object, or one of: {', '.join(NAMED)}.")
        if len(value) == 1 and not str(*value).isdigit():
            return PopulationChoiceSchema().load(value)
        return fields.Dict(fields.String(), fields.Float()).deserialize(value)


def resolve_profiles(profiles: ProfileChoice, attributes: tuple[str, ...], sources: Sources) -> ProfileChoice:
    """The same choice as plain JSON, with a fit's pooled weights in place of its id, in the order of `attributes`."""
    if not (isinstance(profiles, dict) and "fit" in profiles):
        return profiles
    calibration = sources.calibration(profiles["fit"])
    own = calibration.design.attributes
    if not calibration.is_exact:
        raise InputError(
            "profiles.fit was fitted by approximate inference, so it has no profile weights. To generate from it, give "
            "it as parameters.fit.",
            "profiles.fit",
        )
    if set(own) != set(attributes):
        raise InputError(
            f"profiles.fit has the attributes {', '.join(own)}, not {', '.join(attributes)}. Use a fit with the same "
            "ones.",
            "profiles.fit",
        )
    held = np.flatnonzero(calibration.pooled_weights)
    order, levels = [own.index(name) for name in attributes], calibration.design.levels
    labels, moved = radix.labels(tuple(levels[k] for k in order)), radix.reduce(held, order, levels)
    return {labels[p]: w for p, w in zip(moved.tolist(), calibration.pooled_weights[held].tolist(), strict=True)}


def draw_weights(design: Design, profiles: ProfileChoice, rng: np.random.Generator, where: str) -> Floats:
    """(profiles,) true weights from what `resolve_profiles` returns, with 0 for those that the hierarchy rules out.

    With None, the model's structure says how they are drawn.
    """
    if profiles is None and (profiles := design.structure.simulated_as) is None:
        return design.structure.random_weights(rng)
    population = NAMED[profiles] if isinstance(profiles, str) else profiles
    names = list(design.attributes)
    if population and "higher_order" in population:
        intercepts, slopes = _draw_lines(population["higher_order"], names, rng, where)
        chances = list(map(_by_ability, intercepts, slopes, design.levels))
        weights = _mixture(chances, np.exp(-(ABILITIES**2) / 2))
    elif population and "independent" in population:
        pairs = zip(_draw_rates(population["independent"], names, rng, where), design.levels, strict=True)
        weights = _mixture([np.array([[(1 - p) / (n - 1)] * (n - 1) + [p]]) for p, n in pairs], np.ones(1))
    else:
        return stated.profile_weights(design, population, where)
    weights *= design.allowed
    if not weights.any():
        raise InputError(f"The hierarchy rules out every profile that {where} gives. Change one of them.", where)
    return weights / weights.sum()


def draw_trait(design: Design, profiles: ProfileChoice, rng: np.random.Generator, where: str) -> Floats:
    """Where the profiles are too many to have weights, the parameters of the trait that stands for them."""
    population = NAMED[profiles or "higher_order"] if not isinstance(profiles, dict) else profiles
    names, (owners, levels) = list(design.attributes), radix.steps(design.levels)
    counts = np.array(design.levels)[owners]
    if population is None:
        return np.append(np.log(counts - levels), np.zeros(len(names)))
    if "higher_order" in population:
        intercepts, slopes = _draw_lines(population["higher_order"], names, rng, where)
        return np.append(intercepts[owners] + np.log(counts - levels), slopes)
    if "independent" in population:
        rates = _draw_rates(population["independent"], names, rng, where)[owners].clip(1e-9, 1 - 1e-9)
        each_lower = (1 - rates) / (counts - 1)
        return np.append(np.log((1 - levels * each_lower) / each_lower), np.zeros(len(names)))
    raise InputError(f"These profiles are too many to have weights. Give {where} as one of: {', '.join(NAMED)}.", where)


def _draw_lines(given: Json, names: list[str], rng: np.random.Generator, where: str) -> list[Floats]:
    """Each attribute's intercept, and its slope."""
    return [values.draw_by_name((GAO | given)[key], names, rng, f"{where}.higher_order.{key}") for key in GAO]


def _draw_rates(given: Any, names: list[str], rng: np.random.Generator, where: str) -> Floats:
    rates = values.draw_by_name(given, names, rng, f"{where}.independent")
    if np.abs(rates - 0.5).max() > 0.5:
        raise InputError(f"{where}.independent gives a rate that is not from 0 to 1. Correct it.", where)
    return rates


def _by_ability(intercept: float, slope: float, levels: int) -> Floats:
    """(abilities, levels) the chance of each level. Where intercept + slope x ability is 0, the chances are equal."""
    logits = intercept + ABILITIES[:, None] * slope + np.log(np.arange(levels - 1, 0, -1))
    passes, ones = 0.5 + 0.5 * np.tanh(logits / 2), np.ones((len(ABILITIES), 1))
    return np.hstack([ones, passes.cumprod(axis=1)]) * np.hstack([1 - passes, ones])


def _mixture(chances: list[Floats], shares: Floats) -> Floats:
    """(profiles,) weights of a mixture, in each of whose components the attributes are independent.

    `chances` holds (components, levels) for each attribute. The attributes are taken in two halves, so that no array of
    components x profiles is needed.
    """

    def products(part: list[Floats]) -> Floats:
        table = np.ones((len(shares), 1))
        for own in part:
            table = (own[:, :, None] * table[:, None]).reshape(len(shares), -1)
        return table

    half = len(chances) // 2
    return (products(chances[half:]).T * shares @ products(chances[:half])).ravel()
