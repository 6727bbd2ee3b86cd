"""Parts of requests that several kinds share, and the one way to load a request."""

from functools import cache
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.model.specification import EFFECTS, LINKS, NAMED_MODELS, Q_LEVELS, RULES, STRUCTURES


def about(description: str, **more: Any) -> Json:
    """A field's metadata, as OpenAPI and the command line's help show it."""
    return {"description": description, **more}


def choice(options: Any, description: str, **settings: Any) -> fields.String:
    return fields.String(validate=validate.OneOf(tuple(options)), metadata=about(description), **settings)


def whole(least: int, most: int, description: str, **settings: Any) -> fields.Integer:
    return fields.Integer(strict=True, validate=validate.Range(least, most), metadata=about(description), **settings)


def seed(**settings: Any) -> fields.Integer:
    return whole(0, 2**53, "The same seed gives the same result. 1 by default.", **settings)


class Strict(Schema):
    """An unknown field is an error."""

    error_messages = {"unknown": "Unknown field. Correct its name or remove it."}  # noqa: RUF012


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
            "The probability from which a person is called a master: one, or by attribute. 0.5 by default.",
            oneOf=[cut, {"type": "object", "additionalProperties": cut}],
        )
        super().__init__(metadata=metadata, **settings)

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> float | dict[str, float]:
        if isinstance(value, dict):
            return fields.Dict(fields.String(), self._cut).deserialize(value)
        return self._cut.deserialize(value)


class ItemModelSchema(Strict):
    rule = choice({**RULES, **NAMED_MODELS}, "Which effects a step has, or a named model. `lcdm` by default.")
    link = choice(LINKS, "How steps make the scores of a graded item. `continuation` by default.")
    q_level = choice(Q_LEVELS, "With `item`, every step needs all of the item's attributes. `category` by default.")
    effects = choice(EFFECTS, "With `equal`, an item's steps share their effects. `free` by default.")


class ModelSchema(ItemModelSchema):
    items = fields.Dict(fields.String(), fields.Nested(ItemModelSchema), metadata=about("Overrides, by item."))
    hierarchy = fields.List(
        fields.List(fields.String(), validate=validate.Length(equal=2)),
        metadata=about("Pairs of `[prerequisite, dependent]` attributes. Profiles that break one are ruled out."),
    )
    structure = choice(STRUCTURES, "The model of the profile weights. `saturated` by default.")


class EstimationSchema(Strict):
    method = choice(("map", "ml"), "`map`, the default, adds a weak prior; `ml` is marginal maximum likelihood.")
    seed = seed()
    monotone = fields.Boolean(metadata=about("One more attribute never lowers a step. By default on under `map` only."))
    stop = choice(
        ("optimum", "paper"),
        "`optimum`, the default, searches from several starts with acceleration. `paper` is plain EM from one start, "
        "with a tolerance of 0.01 and at most 1,000 iterations.",
    )
    tolerance = fields.Float(
        validate=validate.Range(1e-12, 10), metadata=about("Stop when the deviance moves by less than this.")
    )
    max_iterations = whole(1, 100_000, "The most iterations from one start. 5,000 by default.")
    starts = whole(1, 1_000, "The number of starts. By default, more are tried while their optima disagree.")
    start = FitReference("A fit whose parameters are the starting values.")
    anchors = fields.List(fields.String(), metadata=about("Items that are held at their values in `start`."))


@cache
def _instance(schema: type[Schema]) -> Schema:
    return schema()


def load(schema: type[Schema], request: Any) -> Json:
    """Check a request against its schema. Raises InputError, naming the fields at fault."""
    try:
        return _instance(schema).load(request)
    except ValidationError as error:
        faults = _faults(error.messages, ())
        detail = " ".join(f"{path or 'The request'}: {message}" for path, message in faults[:10])
        raise InputError(detail, faults[0][0] or None) from None


def _faults(messages: Any, path: tuple[str, ...]) -> list[tuple[str, str]]:
    if not isinstance(messages, dict):
        return [(".".join(path), " ".join(map(str, messages)))]
    # marshmallow files a whole object's faults under "_schema", and a mapping's under "value".
    return [
        fault
        for key, inner in messages.items()
        for fault in _faults(inner, path if key == "_schema" or (key == "value" and path) else (*path, str(key)))
    ]
