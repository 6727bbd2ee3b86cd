"""A study's request and result."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from cogdx.common import limits
from cogdx.common.types import Json
from cogdx.io.result_fields import by_name, flag, integer, many, number, one, text
from cogdx.io.schemas import EstimationSchema, ModelSchema, Strict, Thresholds, about, choice, whole
from cogdx.model.shape import KINDS
from cogdx.simulation.truth import TruthSchema
from cogdx.statistics.comparison import CRITERIA

MOST_MODELS = 24
MOST_SIZES = 24
MOST_REPLICATIONS = 10_000


class StudyEstimationSchema(EstimationSchema):
    class Meta:
        exclude = ("start", "anchors")


class MostError(fields.Field[Any]):
    _one = fields.Float(validate=validate.Range(0, min_inclusive=False))

    def __init__(self) -> None:
        forms = [{"type": "number"}, {"type": "object", "additionalProperties": {"type": "number"}}]
        super().__init__(metadata=about("The largest RMSE: one for every kind of effect, or by kind.", oneOf=forms))

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> Any:
        by_kind = fields.Dict(fields.String(validate=validate.OneOf(KINDS)), self._one, validate=validate.Length(min=1))
        return (by_kind if isinstance(value, dict) else self._one).deserialize(value)


def _share(description: str) -> fields.Float:
    return fields.Float(validate=validate.Range(0, 1), metadata=about(description))


class StudyTargetSchema(Strict):
    pccr = _share("The least share of profiles that are wholly right.")
    accuracy = _share("The least share of attributes called right.")
    rmse = MostError()
    probability_rmse = _share("The largest RMSE of the items' score probabilities.")

    @validates_schema
    def _check_any(self, target: Json, **_: Any) -> None:
        if not target:
            raise ValidationError(f"Give at least one of: {', '.join(self.fields)}.")


def _models(description: str) -> fields.List[Any]:
    return fields.List(
        fields.Nested(ModelSchema), validate=validate.Length(1, MOST_MODELS), metadata=about(description)
    )


class SimulationRequest(TruthSchema):
    generate = _models("The models that generate data. The default model by default.")
    fit = _models("The models that are fitted to every sample. By default, the one that generated it.")
    inherit = fields.Boolean(
        metadata=about("A fitted model takes the choices that it leaves out from the generating one. Off by default.")
    )
    persons = fields.List(
        whole(1, limits.PERSONS, "A sample size."),
        validate=validate.Length(1, MOST_SIZES),
        metadata=about("The sample sizes. 500 by default."),
    )
    replications = whole(1, MOST_REPLICATIONS, "Samples for each generating model and size. 100 by default.")
    estimation = fields.Nested(StudyEstimationSchema)
    thresholds = Thresholds()
    criteria = fields.Boolean(
        metadata=about("Count the choices of AIC, BIC and CAIC, which under `map` takes a further fit. On by default.")
    )
    target = fields.Nested(StudyTargetSchema, metadata=about("Find the smallest sample that reaches all of these."))


def _by(keys: Any, description: str) -> fields.Dict:
    key = fields.String(validate=validate.OneOf(keys) if keys else None)
    return fields.Dict(key, fields.Float(allow_none=True), required=True, metadata=about(description))


class RecoverySchema(Schema):
    converged = number("The share of fits that converged. The others count in every figure too.")
    iterations = number("Their mean.")
    pccr = number("The share of profiles that are wholly right.")
    accuracy = number("The share of attributes called right.")
    attributes = _by((), "That share, by attribute.")
    known = _by(("pccr", "accuracy"), "With a target: what the true parameters give, and no sample can beat.")
    bias = _by(KINDS, "True less estimated, by kind of effect. Null for a kind that the fitted model lacks.")
    rmse = _by(KINDS, "Over all coefficients of the kind and all replications.")
    probability_rmse = number("Of the score probabilities. It compares across models, right or wrong.")
    selected = _by(CRITERIA, "The share of samples in which each criterion chose this model among those fitted.")


class FailureSchema(Schema):
    reason = text("Why they failed.")
    count = integer("How many failed so.")


class ModelPairSchema(Schema):
    generate = one(ModelSchema, "The model that generated the samples.")
    fit = one(ModelSchema, "The model that was fitted to them.")
    label = by_name(fields.String, "Short names of `generate` and `fit`.")


class ConditionSchema(ModelPairSchema, RecoverySchema):
    persons = integer("The sample size.")
    replications = integer("Those that were fitted.")
    failed = integer("Those that were not.")
    failures = many(FailureSchema, "The commonest reasons.")
    compared = integer("The replications behind `selected`: those in which every model was fitted.")
    with_items_left_out = integer("Replications in which an item had one score only, and so no estimates.")
    holds_truth = flag(
        "Whether the fitted items can have the true probabilities. If not, bias and RMSE are null.", null=True
    )
    se = one(RecoverySchema, "The Monte Carlo standard error of each figure.")


class SamplePlanSchema(ModelPairSchema):
    persons = integer("The smallest sample tried that reaches the target.", null=True)
    clearly = integer("The smallest that reaches it by two standard errors.", null=True)
    obstacle = choice(
        ("sample", "test", "model", "failures"),
        "Why none does: the samples are too small, even the true parameters miss the target, the fitted model does "
        "not hold the truth, or fits failed.",
        allow_none=True,
        required=True,
    )


class SimulationResult(Schema):
    replications = integer("As requested.")
    seed = integer("As requested.")
    method = text("The estimator.")
    conditions = many(ConditionSchema, "By generating model, fitted model and size.")
    target = one(StudyTargetSchema, "As requested.", null=True)
    plan = many(SamplePlanSchema, "With a target: for each pair of models.")
    warnings = many(fields.String, "What needs attention.")
