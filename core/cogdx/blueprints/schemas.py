"""A blueprint's request and result."""

from typing import Any

from marshmallow import Schema, fields, validate

from cogdx.common import limits
from cogdx.io.parameters.values import OneOrMany
from cogdx.io.reading import QMatrixField
from cogdx.io.schemas import FitReference, ModelSchema, Strict, about, choice, seed, whole
from cogdx.simulation.parameters import ParametersSchema
from cogdx.simulation.population import ProfilesField
from cogdx.statistics.results import Identifiability

LENGTH = 200
"""The longest test. Up to here no likelihood underflows, and a count of copies fits in a byte."""
METHODS = ("exchange", "paper", "evaluate")
OBJECTIVES = ("mean", "worst", "weighted", "profile")


def minutes_field(description: str) -> fields.Float:
    return fields.Float(validate=validate.Range(0.01, 10_000), metadata=about(description))


def _names(description: str, **settings: Any) -> fields.List:
    return fields.List(fields.String(), metadata=about(description), **settings)


class CombinationsSchema(Strict):
    attributes = _names("The attributes' names.", required=True, validate=validate.Length(1, limits.ATTRIBUTES))
    max_attributes = whole(1, limits.ATTRIBUTES, "The most that one item measures. 3 by default.")
    forbidden = fields.List(
        fields.List(fields.String(), validate=validate.Length(min=2, error="Name two or more, or use never_alone.")),
        validate=validate.Length(max=limits.ITEMS),
        metadata=about("Sets of attributes that no item may hold together."),
    )
    never_alone = _names("Attributes for which no item of their own can be written.")
    top_score = whole(1, limits.TOP_SCORE, "Every item's top score. 1 by default.")


class ItemsSchema(ModelSchema, ParametersSchema):
    """The model that the candidates are assumed to follow, and their parameters."""


class ConstraintsSchema(Strict):
    min_measures = OneOrMany(
        whole(0, LENGTH, ""),
        ("object",),
        "The fewest items that measure an attribute: one number, or by attribute. 3 by default, where that can be met.",
    )
    max_measures = OneOrMany(whole(0, LENGTH, ""), ("object",), "The most that do: one number, or by attribute.")
    mix = fields.Dict(
        fields.Integer(validate=validate.Range(1, limits.ATTRIBUTES)),
        OneOrMany(whole(0, LENGTH, ""), ("array",), "A number of items, or `[least, most]`."),
        metadata=about('How many items measure one, two, ... attributes, such as `{"1": 10, "3": [0, 6]}`.'),
    )
    max_copies = whole(1, LENGTH, "The most items with the same q-vector.")
    max_uses = whole(1, LENGTH, "The most uses of one candidate. An item of a bank is always used at most once.")
    required = _names(
        "Candidates that must be in the test. Repeat a name for more copies.", validate=validate.Length(max=LENGTH)
    )


class BlueprintRequest(Strict):
    candidates = QMatrixField("The q-vectors for which an item can be written, each usable many times.")
    combinations = fields.Nested(CombinationsSchema, metadata=about("A rule that makes the candidates."))
    bank = FitReference("A fit whose calibrated items are the candidates, each usable once.")
    use = _names("Only these of the candidates.", validate=validate.Length(min=1))
    items = fields.Nested(
        ItemsSchema, metadata=about("The assumed model and parameters. By default R-RUM, with pi 0.85 and r 0.2.")
    )
    profiles = ProfilesField("`uniform`, or a bank's own weights")
    length = whole(1, LENGTH, "The number of items. With `target`, the most items, which is 100 by default.")
    minutes = minutes_field("The most time that the test may take.")
    item_minutes = OneOrMany(
        minutes_field(""),
        ("array", "object"),
        "An item's time: one number, a list for items of one, two, ... attributes, or by candidate.",
    )
    target = fields.Float(
        validate=validate.Range(0, 1, min_inclusive=False, max_inclusive=False),
        metadata=about("Find the shortest test whose objective reaches this."),
    )
    objective = choice(
        OBJECTIVES, "The accuracy to raise: the attributes' `mean` (the default), `worst` or `weighted`, or `profile`."
    )
    attribute_weights = fields.Dict(
        fields.String(),
        fields.Float(validate=validate.Range(0, 1e9)),
        metadata=about("For the objective `weighted`, which it implies. An attribute that is left out has 1."),
    )
    constraints = fields.Nested(ConstraintsSchema)
    method = choice(
        METHODS,
        "`exchange`, the default, searches. `paper` is Su & Henson's best of many random draws. `evaluate` takes the "
        "candidates themselves as the test.",
    )
    restarts = whole(1, 64, "Under `exchange`, the independent searches. 4 by default, and 1 past 11 attributes.")
    draws = whole(2, 100_000, "Under `paper`, the random blueprints. 4,000 by default.")
    persons = whole(20, 100_000, "The sample on which the test will be calibrated. 500 by default.")
    seed = seed()


def _by_attribute(description: str) -> fields.Dict:
    return fields.Dict(fields.String(), fields.Float(), metadata=about(description))


def _list_of(description: str) -> fields.List:
    return fields.List(fields.Dict(), metadata=about(description))


class FiguresSchema(Schema):
    mean = fields.Float(metadata=about("Over the attributes."))
    attributes = _by_attribute("By attribute.")
    worst = fields.Float(metadata=about("The least accurate attribute's."))
    profile = fields.Float(metadata=about("For all of a person's calls at once."))
    objective = fields.Float(metadata=about("For the request's objective."))


class AccuracySchema(FiguresSchema):
    exact = fields.Boolean(metadata=about("Summed over every answer pattern, and not simulated."))
    standard_errors = fields.Nested(FiguresSchema, allow_none=True, metadata=about("Null if exact."))


class CalibratedSchema(AccuracySchema):
    persons = fields.Integer()
    replications = fields.Integer()


class BlueprintResult(Schema):
    method = fields.String()
    objective = fields.String()
    length = fields.Integer()
    minutes = fields.Float(allow_none=True)
    q_matrix = fields.Dict(metadata=about("The blueprint, as a fit's request takes it."))
    items = _list_of("Each item's `name`, `candidate`, `attributes` and `minutes`.")
    measures = _by_attribute("How many items measure each attribute.")
    accuracy = fields.Nested(AccuracySchema, metadata=about("The share of right calls, with known parameters."))
    calibrated = fields.Nested(
        CalibratedSchema, allow_none=True, metadata=about("The same, with parameters estimated from `persons`.")
    )
    distinguishes_profiles = fields.Boolean(metadata=about("No two possible profiles answer every item alike."))
    indistinguishable = fields.List(
        fields.List(fields.String()), metadata=about("Up to 10 sets of profiles that do, with up to 8 of each.")
    )
    identifiability = fields.Nested(Identifiability, metadata=about("The checks of its Q-matrix."))
    runners_up = _list_of(
        "Each with `length`, `minutes`, `q_matrix`, `accuracy`, and the candidates `added` and `removed`."
    )
    by_length = _list_of("The `length` and `accuracy` of this blueprint with items taken out or added.")
    target = fields.Dict(allow_none=True, metadata=about("`accuracy`, and whether it was `reached`."))
    paper = fields.Dict(
        allow_none=True,
        metadata=about("`draws`, `persons`, the winner's `score`, and `mean`, `least`, `most` and `sd` in `scores`."),
    )
    warnings = fields.List(fields.String())
