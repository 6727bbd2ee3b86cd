"""The parts of a request that say which model to fit, how to fit it, and where to call a person a master."""

from collections.abc import Mapping
from typing import Any

from marshmallow import fields, validate

from cogdx.io.request_fields import Strict, about, choice, seed, whole
from cogdx.model.specification import EFFECTS, LINKS, Q_LEVELS, RULE_NAMES
from cogdx.model.structures import STRUCTURES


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


class EstimationSchema(Strict):
    method = choice(("map", "ml"), "`map`, the default, adds a weak prior; `ml` is marginal maximum likelihood.")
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
