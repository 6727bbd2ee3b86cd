"""A comparison: fit several models to one sample, rank them, and test those that are nested."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, cast

from marshmallow import ValidationError, fields, validate

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.estimation.fitting import plan
from cogdx.io.model_schemas import ModelSchema
from cogdx.io.request_fields import about
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, Request
from cogdx.jobs.kinds import fit
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.specification import EFFECTS, LINKS, NAMED_MODELS, Q_LEVELS, Model
from cogdx.statistics import result_tables
from cogdx.statistics.fit_result import FitResult
from cogdx.statistics.model_comparison import ComparisonResult, Fitted, compare

MOST_MODELS = 100
ALL_MODELS = [
    {"link": link, "q_level": q, "effects": effects} for link, q, effects in product(LINKS, Q_LEVELS, EFFECTS)
]


class Models(fields.Field[list[Json]]):
    """A list of models, or "all"."""

    _list = fields.List(fields.Nested(ModelSchema), validate=validate.Length(1, MOST_MODELS))

    def __init__(self) -> None:
        listed = {
            "type": "array",
            "items": {"$ref": "#/components/schemas/Model"},
            "minItems": 1,
            "maxItems": MOST_MODELS,
        }
        metadata = about(
            'The candidates, each as `model` is written; or "all", the default, for the twelve of three links, two Q '
            "levels and free or equal effects. A candidate takes from `model` whatever it does not say.",
            oneOf=[{"type": "string", "enum": ["all"]}, listed],
        )
        super().__init__(metadata=metadata)

    def _deserialize(self, value: Any, attr: Any, data: Any, **_: Any) -> list[Json]:
        if value == "all":
            return ALL_MODELS
        if not isinstance(value, list | tuple):
            raise ValidationError('Give a list of models, or "all".')
        return cast(list[Json], self._list.deserialize(value))


class ComparisonRequest(fit.Fitting):
    models = Models()


def prepare(request: Json, sources: Sources) -> Request:
    """A candidate that does not suit the sample is left to fail alone, unless none suits it."""
    spec, sample, start = fit.read_request(request, sources)
    common = spec.pop("model", {})
    spec["models"] = [
        _completed(own, common, f"models.{place}") for place, own in enumerate(spec.get("models", ALL_MODELS))
    ]
    # Building a design can be slow, so the other candidates are left to `memory`, which a worker calls.
    return Request(spec, sample, next(_peaks(spec, sample, start)))


def memory(request: Request) -> int:
    assert request.sample
    return max(_peaks(request.spec, request.sample, fit.start_of(request.spec)))


def _peaks(spec: Json, sample: Sample, start: Calibration | None) -> Iterator[int]:
    """The peak bytes of each candidate that suits the sample. If none does, the first one's fault is raised."""
    faults = []
    for model in spec["models"]:
        try:
            yield fit.check_model({**spec, "model": model}, sample, start)
        except InputError as fault:
            faults.append(fault)
    if len(faults) == len(spec["models"]):
        raise faults[0]


def run(request: Request, progress: Progress) -> Fanout:
    return Fanout([{"model": model} for model in request.spec["models"]])


def run_part(request: Request, state: Json, part: Json, progress: Progress) -> Outcome[FitResult]:
    assert request.sample
    return fit.fit_sample({**request.spec, **part}, request.sample, progress, criteria=True)


def merge(request: Request, state: Json, parts: Sequence[Part], progress: Progress) -> Outcome[ComparisonResult]:
    spec, sample = request.spec, request.sample
    assert sample
    if not any(part.result for part in parts):
        raise InputError(f"No candidate could be fitted. The first failed so: {parts[0].error}", "models")
    models = [Model.from_dict(model) for model in spec["models"]]
    estimation, start = fit.settings_of(spec)[1], fit.start_of(spec)
    outcomes = [
        Fitted(part.id, plan(sample, model, estimation, start)[0], FitResult.from_dict(part.result))
        if part.result
        else str(part.error)
        for model, part in zip(models, parts, strict=True)
    ]
    return Outcome(compare(models, outcomes))


def _completed(own: Json, common: Json, where: str) -> Json:
    """A candidate with the choices of the request's `model` filled in, except those that define a named model."""
    defined = NAMED_MODELS.get(own.get("rule", ""), {})
    model = {**{key: value for key, value in common.items() if key not in defined}, **own}
    try:
        Model.from_dict(model)
    except InputError as fault:
        raise InputError(f"{where} contradicts itself. {fault.detail}", where) from None
    return model


KIND = Kind(
    name="comparison",
    route="comparisons",
    summary="Fit several models, rank them by AIC, BIC and CAIC, and test those that are nested.",
    request=ComparisonRequest,
    result=ComparisonResult,
    example={**fit.KIND.example, "models": [{"link": "continuation"}, {"link": "cumulative"}]},
    prepare=prepare,
    run=run,
    tables=result_tables.of_comparison,
    inputs=fit.KIND.inputs,
    run_part=run_part,
    merge=merge,
    memory=memory,
)
