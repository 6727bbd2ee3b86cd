"""A comparison: fit several models to one sample, rank them, and test those that are nested."""

from collections.abc import Sequence
from typing import Any, cast

from marshmallow import ValidationError, fields, validate

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.estimation.fitting import plan
from cogdx.io.schemas import ModelSchema, about
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, Request
from cogdx.jobs.kinds import fit
from cogdx.model.specification import NAMED_MODELS, Model
from cogdx.statistics import comparison, result_tables
from cogdx.statistics.results import ComparisonResult

MOST_MODELS = 100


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
            return comparison.twelve()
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
        _completed(own, common, f"models.{place}") for place, own in enumerate(spec.get("models", comparison.twelve()))
    ]
    peaks, faults = [], []
    for model in spec["models"]:
        try:
            peaks.append(fit.check_model({**spec, "model": model}, sample, start))
        except InputError as fault:
            faults.append(fault)
    if not peaks:
        raise faults[0]
    return Request(spec, sample, max(peaks))


def run(request: Request, progress: Progress) -> Fanout:
    return Fanout([{"model": model} for model in request.spec["models"]])


def run_part(request: Request, state: Json, part: Json, progress: Progress) -> Outcome:
    assert request.sample
    return fit.fit_model({**request.spec, **part}, request.sample, progress, criteria=True)


def merge(request: Request, state: Json, parts: Sequence[Part], progress: Progress) -> Outcome:
    spec, sample = request.spec, request.sample
    assert sample
    models = [Model.from_dict(model) for model in spec["models"]]
    candidates = [_candidate(*each) for each in zip(comparison.names_of(models), models, parts, strict=True)]
    fitted = [each for each in candidates if each["id"]]
    if not fitted:
        raise InputError(f"No candidate could be fitted. The first failed so: {parts[0].error}", "models")
    results = [part.result for part in parts if part.result]
    estimation, start = fit.settings_of(spec)[1], fit.start_of(spec)
    designs = [
        plan(sample, model, estimation, start)[0] for model, part in zip(models, parts, strict=True) if part.result
    ]
    best, weighted = comparison.rank(fitted), results[0]["weighted"]
    result = {
        "persons": results[0]["persons"],
        "weighted": weighted,
        "models": candidates,
        "best": best,
        "tests": comparison.likelihood_ratios(fitted, designs, weighted),
        "reading": sample.reading,
        "warnings": _warnings(candidates, results),
    }
    return Outcome(result)


def _completed(own: Json, common: Json, where: str) -> Json:
    """What defines a named model is not taken from `model`."""
    defined = NAMED_MODELS.get(own.get("rule", ""), {})
    model = {**{key: value for key, value in common.items() if key not in defined}, **own}
    try:
        Model.from_dict(model)
    except InputError as fault:
        raise InputError(f"{where} contradicts itself. {fault.detail}", where) from None
    return model


def _candidate(name: str, model: Model, part: Part) -> Json:
    result = part.result
    return {
        "id": part.id if result else None,
        "name": name,
        "model": model.to_dict(),
        "fit": result["fit"] if result else None,
        "converged": result["estimation"]["converged"] and result["fit"]["ml_converged"] if result else None,
        "rank": None,
        "delta": None,
        "error": part.error,
    }


def _warnings(candidates: list[Json], results: list[Json]) -> list[str]:
    """What every candidate warns of is about the data."""
    found = [each for each in results[0]["warnings"] if all(each in result["warnings"] for result in results)]
    found += [f"Candidate {each['name']!r} failed: {each['error']}" for each in candidates if not each["id"]]
    found += [
        f"Candidate {each['name']!r} did not converge, so it may rank too low. Raise estimation.max_iterations."
        for each in candidates
        if each["converged"] is False
    ]
    if results[0]["weighted"]:
        found.append("With weights, the criteria favour larger models somewhat, and likelihood ratios have no p-value.")
    return found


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
)
