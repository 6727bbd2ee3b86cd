"""A blueprint's request: its schema, and the typed form in which workers read it."""

from typing import Any, Self

import msgspec
from marshmallow import fields, validate

from cogdx.common import limits
from cogdx.common.types import Json
from cogdx.io.model_schemas import FitReference, ModelSchema
from cogdx.io.parameters.values import OneOrMany
from cogdx.io.reading import QMatrixField
from cogdx.io.request_fields import Strict, about, choice, seed, whole
from cogdx.simulation.item_parameters import ParametersSchema
from cogdx.simulation.profile_weights import ProfileChoice, ProfilesField

LENGTH = 200
"""The longest test. Up to here no likelihood underflows, and a count of copies fits in a byte."""
TARGET_LENGTH = 100
"""The longest test that is tried for a target, unless the request gives `length`."""
METHODS = ("exchange", "paper", "evaluate")
OBJECTIVES = ("mean", "worst", "weighted", "profile")


def minutes_field(description: str) -> fields.Float:
    return fields.Float(validate=validate.Range(0.01, 10_000), metadata=about(description))


def _names(description: str, **settings: Any) -> fields.List:
    return fields.List(fields.String(), metadata=about(description), **settings)


class CombinationsSchema(Strict):
    attributes = _names("The attributes' names.", required=True, validate=validate.Length(1, limits.EXACT_ATTRIBUTES))
    max_attributes = whole(1, limits.EXACT_ATTRIBUTES, "The most attributes that one item measures: 3 by default.")
    forbidden = fields.List(
        fields.List(fields.String(), validate=validate.Length(min=2, error="Name two or more, or use never_alone.")),
        validate=validate.Length(max=limits.CANDIDATES),
        metadata=about("Sets of attributes that no item may hold together."),
    )
    never_alone = _names("Attributes for which no item of their own can be written.")
    top_score = whole(1, limits.TOP_SCORE, "Every item's top score: 1 by default.")


class ItemsSchema(ModelSchema, ParametersSchema):
    """The model that the candidates are assumed to follow, and their parameters."""


class ConstraintsSchema(Strict):
    min_measures = OneOrMany(
        whole(0, LENGTH, ""),
        ("object",),
        "The fewest items that measure an attribute: one number, or by attribute. It is 3 by default, where that "
        "can be met.",
    )
    max_measures = OneOrMany(
        whole(0, LENGTH, ""), ("object",), "The most items that measure an attribute: one number, or by attribute."
    )
    mix = fields.Dict(
        fields.Integer(validate=validate.Range(1, limits.EXACT_ATTRIBUTES)),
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
    use = _names("The candidates that may be used. All may by default.", validate=validate.Length(min=1))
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
    constraints = fields.Nested(ConstraintsSchema, metadata=about("What the test must hold, and what it may not."))
    method = choice(
        METHODS,
        "`exchange`, the default, searches. `paper` is Su & Henson's best of many random draws. `evaluate` takes the "
        "candidates themselves as the test.",
    )
    restarts = whole(1, 64, "Under `exchange`, the independent searches: 4 by default, and 1 past 11 attributes.")
    draws = whole(2, 100_000, "Under `paper`, the random blueprints: 4,000 by default.")
    persons = whole(20, 100_000, "The sample on which the test will be calibrated: 500 by default.")
    seed = seed()


class CombinationRule(msgspec.Struct, frozen=True):
    """What `CombinationsSchema` loads."""

    attributes: list[str]
    max_attributes: int = 3
    forbidden: list[list[str]] = []
    never_alone: list[str] = []
    top_score: int = 1


class ContentLimits(msgspec.Struct, frozen=True):
    """What `ConstraintsSchema` loads."""

    min_measures: int | dict[str, int] = {}
    max_measures: int | dict[str, int] = {}
    mix: dict[int, int | list[int]] = {}
    max_copies: int | None = None
    max_uses: int | None = None
    required: list[str] = []


class BlueprintSpec(msgspec.Struct, frozen=True, kw_only=True):
    """A `BlueprintRequest` with its references resolved and its defaults filled in."""

    candidates: Json | None = None
    combinations: CombinationRule | None = None
    calibration: Json | None = None
    """The model document of candidates whose parameters are known, as a bank's are."""
    is_bank: bool = False
    use: list[str] | None = None
    items: Json = {}
    profiles: ProfileChoice = None
    length: int | None = None
    minutes: float | None = None
    item_minutes: float | list[float] | dict[str, float] | None = None
    target: float | None = None
    objective: str | None = None
    attribute_weights: dict[str, float] | None = None
    constraints: ContentLimits = msgspec.field(default_factory=ContentLimits)
    method: str = "exchange"
    restarts: int | None = None
    draws: int = 4_000
    persons: int | None = None
    seed: int = 1
    default_measures: int = 0
    """How often an attribute is measured unless the request says otherwise. `find_start` settles it."""
    start: list[int] | None = None
    """The counts of the shortest blueprint that meets the constraints, from `find_start`."""
    structure: str | None = None
    warnings: list[str] = []
    """Jobs that an earlier release queued hold all candidates in `calibration`, with their structure and warnings."""

    @classmethod
    def from_dict(cls, spec: Json) -> Self:
        return msgspec.convert(spec, cls, str_keys=True)

    @property
    def longest(self) -> int:
        """The most items that the test may have."""
        return self.length or (TARGET_LENGTH if self.target else LENGTH)

    @property
    def sample_size(self) -> int:
        """The number of persons on whom the test will be calibrated."""
        return self.persons or 500
