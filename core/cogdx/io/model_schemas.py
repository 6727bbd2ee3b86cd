"""The parts of a request that say which model to fit, how to fit it, and where to call a person a master."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from marshmallow import ValidationError, fields, validate

from cogdx.common import limits
from cogdx.io.request_fields import Strict, about, choice, seed, whole
from cogdx.model.specification import EFFECTS, INFERENCES, LINKS, Q_LEVELS, RULE_NAMES
from cogdx.model.structures import STRUCTURES
from cogdx.model.transitions import TRANSITIONS


class FitReference(fields.Raw):
    """A calibration that `Sources.calibration` resolves."""

    def __init__(self, description: str, **settings: Any) -> None:
        super().__init__(metadata=about(description, type="string"), **settings)


class Thresholds(fields.Field[float | dict[str, float]]):
    """One mastery cut, or one for each named attribute."""

    _cut = fields.Float(validate=validate.Range(0, 1, min_inclusive=False, max_inclusive=False))

    def __init__(self, **settings: Any) -> None:
        cut = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
        metadata = about(
            "The probability from which a person is called a master: one number, or one for each attribute by name. "
            "The default is 0.5.",
            oneOf=[cut, {"type": "object", "additionalProperties": cut}],
        )
        super().__init__(metadata=metadata, **settings)

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> float | dict[str, float]:
        if isinstance(value, Mapping):
            return fields.Dict(fields.String(), self._cut).deserialize(value)
        return self._cut.deserialize(value)


class LevelsField(fields.Field[Any]):
    """A number of levels or a list of their names, for all attributes or for each named one."""

    _remedy = f"Give a number of levels from 2 to {limits.LEVELS}, or a list of that many different names."
    _name = fields.String(validate=validate.Length(1, 64))

    def __init__(self) -> None:
        count = {"type": "integer", "minimum": 2, "maximum": limits.LEVELS}
        names = {"type": "array", "items": {"type": "string"}, "minItems": 2, "maxItems": limits.LEVELS}
        metadata = about(
            f"An attribute's ordered levels: a number from 2 to {limits.LEVELS}, or their names from the lowest up. "
            "Give one for all attributes, or one for each by name. The default is 2, or what the Q-matrix implies.",
            oneOf=[count, names, {"type": "object", "additionalProperties": {"oneOf": [count, names]}}],
        )
        super().__init__(metadata=metadata)

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> Any:
        if isinstance(value, Mapping):
            return fields.Dict(fields.String(), fields.Function(deserialize=self._scale)).deserialize(value)
        return self._scale(value)

    def _scale(self, value: Any) -> int | list[str]:
        if isinstance(value, list | tuple):
            names = [self._name.deserialize(name.strip() if isinstance(name, str) else name) for name in value]
            if 2 <= len(set(names)) == len(names) <= limits.LEVELS:
                return names
        elif isinstance(value, Integral) and 2 <= int(value) <= limits.LEVELS:
            return int(value)
        raise ValidationError(self._remedy)


class ItemModelSchema(Strict):
    rule = choice(RULE_NAMES, "The rule, which says what effects a step has, or a named model. The default is `lcdm`.")
    link = choice(LINKS, "How the steps make the scores of a graded item. The default is `continuation`.")
    q_level = choice(
        Q_LEVELS,
        "Whether each step needs its own attributes (`category`, the default) or all of the item's (`item`).",
    )
    effects = choice(
        EFFECTS, "Whether each step of an item has its own effects (`free`, the default) or all share them (`equal`)."
    )


class ModelSchema(ItemModelSchema):
    items = fields.Dict(
        fields.String(),
        fields.Nested(ItemModelSchema),
        metadata=about("The choices in which single items differ from the rest, by the item's name."),
    )
    hierarchy = fields.List(
        fields.List(fields.String(), validate=validate.Length(equal=2)),
        metadata=about("Pairs of `[prerequisite, dependent]` attributes. Profiles that break one are ruled out."),
    )
    structure = choice(STRUCTURES, "The model of the profile weights. The default is `saturated`.")
    levels = LevelsField()
    transitions = choice(
        TRANSITIONS,
        "With `read.occasion`, how profiles change. Under `markov`, the default, each attribute is gained and lost by "
        "its own rates at each step. `pooled` has the same rates at every step. `saturated` gives every path of "
        "profiles its own weight.",
    )


class EstimationSchema(Strict):
    method = choice(("map", "ml"), "`map`, the default, adds a weak prior; `ml` is marginal maximum likelihood.")
    inference = choice(
        INFERENCES,
        "`exact` sums over all profiles, and is the default up to 65,536 of them. `approximate` passes messages, with "
        "one trait over the attributes.",
    )
    seed = seed()
    monotone = fields.Boolean(
        metadata=about(
            "Whether one more attribute may never lower the chance of passing a step. By default this holds under "
            "`map` and not under `ml`."
        )
    )
    stop = choice(
        ("optimum", "paper"),
        "`optimum`, the default, searches from several starts with acceleration. `paper` is plain EM from one start, "
        "with a tolerance of 0.01 and at most 1,000 iterations.",
    )
    tolerance = fields.Float(
        validate=validate.Range(1e-12, 10), metadata=about("Stop when the deviance moves by less than this.")
    )
    max_iterations = whole(1, 100_000, "The most iterations from one start. The default is 5,000.")
    starts = whole(1, 1_000, "The number of starts. By default, more are tried while their optima disagree.")
    start = FitReference("A fit whose parameters are the starting values.")
    anchors = fields.List(fields.String(), metadata=about("The items that are held at their values in `start`."))
