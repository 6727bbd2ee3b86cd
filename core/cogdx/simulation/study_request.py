"""A study's request: its schema, and the typed form in which workers read it."""

from typing import Any

import msgspec
from marshmallow import ValidationError, fields, validate, validates_schema

from cogdx.common import limits
from cogdx.common.types import Json
from cogdx.io.model_schemas import EstimationSchema, ModelSchema, Thresholds
from cogdx.io.parameters.values import OneOrMany
from cogdx.io.request_fields import Strict, about, whole
from cogdx.model.rules import KINDS
from cogdx.model.specification import NAMED_MODELS, Model
from cogdx.scoring.classify import THRESHOLD
from cogdx.simulation.study_result import PlanTarget
from cogdx.simulation.truth import TruthSchema, TruthSpec, model_at

MOST_MODELS = 24
MOST_SIZES = 24
MOST_REPLICATIONS = 10_000


class StudyEstimationSchema(EstimationSchema):
    class Meta:
        exclude = ("start", "anchors")


def _share(description: str) -> fields.Float:
    return fields.Float(validate=validate.Range(0, 1), metadata=about(description))


class StudyTargetSchema(Strict):
    pccr = _share("The least share of profiles that are wholly right.")
    accuracy = _share("The least share of attributes called right.")
    rmse = OneOrMany(
        fields.Float(validate=validate.Range(0, min_inclusive=False)),
        ("object",),
        "The largest RMSE of coefficients: one for every kind of effect, or by kind. They are the generating model's "
        "if it is fitted. Any other model must recover the score probabilities as well as that takes.",
    )
    probability_rmse = _share("The largest RMSE of the items' score probabilities. It suits any models.")
    power = _share("With occasions, the least power to find that the groups differ or, with none, a change.")

    @validates_schema
    def _check_any(self, target: Json, **_: Any) -> None:
        if not target:
            raise ValidationError(f"Give at least one of: {', '.join(self.fields)}.")
        if isinstance(by_kind := target.get("rmse"), dict) and not (by_kind and by_kind.keys() <= set(KINDS)):
            raise ValidationError(f"Give one number, or a number for any of: {', '.join(KINDS)}.", "rmse")


def _models(description: str) -> fields.List[Any]:
    return fields.List(
        fields.Nested(ModelSchema), validate=validate.Length(1, MOST_MODELS), metadata=about(description)
    )


class SimulationRequest(TruthSchema):
    generate = _models("The models that generate data. Without it, the default model does.")
    fit = _models("The models that are fitted to every sample. By default, the one that generated it.")
    inherit = fields.Boolean(
        metadata=about("If true, a fitted model takes the choices that it leaves out from the generating one.")
    )
    persons = fields.List(
        whole(1, limits.PERSONS, "A sample size."),
        validate=validate.Length(1, MOST_SIZES),
        metadata=about("The sample sizes. There is one, of 500, by default."),
    )
    replications = whole(1, MOST_REPLICATIONS, "The samples for each generating model and size: 100 by default.")
    estimation = fields.Nested(StudyEstimationSchema, metadata=about("How every model is fitted."))
    thresholds = Thresholds()
    criteria = fields.Boolean(
        metadata=about("If false, AIC, BIC and CAIC are left out, which spares `map` a further fit.")
    )
    target = fields.Nested(StudyTargetSchema, metadata=about("Find the smallest sample that reaches all of these."))


class StudySpec(TruthSpec, frozen=True, kw_only=True):
    """A `SimulationRequest` with its references resolved and its defaults filled in."""

    generate: tuple[Json, ...] = ({},)
    fit: tuple[Json, ...] = ({},)
    inherit: bool = False
    persons: tuple[int, ...] = (500,)
    replications: int = 100
    estimation: Json = msgspec.field(default_factory=dict)
    thresholds: float | dict[str, float] = THRESHOLD
    criteria: bool = True
    target: PlanTarget | None = None

    def models(self, arm: int) -> tuple[Model, list[Model]]:
        """The generating model at this position in `generate`, and the models that are fitted to its samples."""
        choices = self.model_choices(self.generate[arm])
        with model_at(f"generate.{arm}"):
            generating = self.read_model(choices)
        inherited, fitted = {**choices, **vars(generating.default)}, []
        for position, own in enumerate(self.fit):
            named = NAMED_MODELS.get(own.get("rule", ""), {})
            with model_at(f"fit.{position}"):
                fitted.append(self.read_model({**inherited, **named, **own} if self.inherit else own))
        return generating, fitted
