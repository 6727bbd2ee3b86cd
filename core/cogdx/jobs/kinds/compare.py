"""A comparison: fit several models to one sample, rank them, and test those that are nested."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product, zip_longest
from typing import Any, cast

from marshmallow import ValidationError, fields, validate

from cogdx.common.display import listing
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.estimation.fit_plan import is_exact, plan
from cogdx.io.model_schemas import ModelSchema
from cogdx.io.request_fields import about
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, Request
from cogdx.jobs.kinds import fit
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Sample
from cogdx.model.specification import EFFECTS, LINKS, NAMED_MODELS, Q_LEVELS, Model
from cogdx.statistics import result_tables
from cogdx.statistics.comparison.cross_validation import Trial, run_trial
from cogdx.statistics.comparison.model_comparison import ComparisonResult, Fitted, compare
from cogdx.statistics.fit_result import FitResult

MOST_MODELS = 100
ALL_MODELS: list[Json] = [
    {"link": link, "q_level": q, "effects": effects} for link, q, effects in product(LINKS, Q_LEVELS, EFFECTS)
]
COMMON_RULES = ("lcdm", "dina", "dino", "llm", "acdm", "rrum")
OPTION_RULES = ("lcdm", "dina")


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
            'The candidates, each as `model` is written; or "all", for the twelve of three links, two Q levels and '
            "free or equal effects. That is the default if an item is graded, and otherwise it is the rules "
            f"{listing(COMMON_RULES, 6)}. A candidate takes from `model` whatever it does not say.",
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
    held_out = fields.Boolean(
        metadata=about(
            "Also fit each candidate to four fifths of the answers, and rank them by how well they predict the rest. "
            "It is on by default, and needed, where inference is approximate, as that gives no AIC or BIC."
        )
    )


def prepare(request: Json, sources: Sources) -> Request:
    """A candidate that does not suit the sample is left to fail alone, unless none suits it."""
    spec, sample, start = fit.read_request(request, sources)
    common = spec.pop("model", {})
    models = spec.get("models") or _default_models(sample.q_matrix)
    spec["models"] = [_completed(own, common, f"models.{place}") for place, own in enumerate(models)]
    # Building a design can be slow, so the other candidates are left to `memory`, which a worker calls.
    return Request(spec, sample, next(_peaks(spec, sample, start)))


def _default_models(q_matrix: QMatrix) -> list[Json]:
    """Without graded items the twelve are all one model, and it is the rules that differ."""
    if any(len(steps) > 1 for steps in q_matrix.marked().items.values()):
        return ALL_MODELS
    return [{"rule": rule} for rule in (OPTION_RULES if q_matrix.options else COMMON_RULES)]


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
    """There is a part for each candidate's fit, and then, if answers are held out, one for each candidate's trial."""
    spec, sample = request.spec, request.sample
    assert sample
    has_criteria = _has_criteria(spec, sample)
    if not (has_criteria or spec.get("held_out", True)):
        raise InputError(
            "Approximate inference gives no AIC or BIC, so only held-out answers can rank these models. Remove "
            "held_out.",
            "held_out",
        )
    fits = [{"model": model} for model in spec["models"]]
    return Fanout(fits + [each | {"trial": True} for each in fits if spec.get("held_out", not has_criteria)])


def _has_criteria(spec: Json, sample: Sample) -> bool:
    """Whether every candidate that suits the sample is fitted by exact inference."""
    for model in spec["models"]:
        with suppress(InputError):
            if not is_exact(sample.q_matrix, *fit.settings_of({**spec, "model": model})):
                return False
    return True


def run_part(request: Request, state: Json, part: Json, progress: Progress) -> Outcome[FitResult] | Outcome[Trial]:
    assert request.sample
    spec = {**request.spec, **part}
    if "trial" in part:
        return Outcome(run_trial(request.sample, *fit.settings_of(spec), fit.start_of(spec), progress))
    return fit.fit_sample(spec, request.sample, progress, criteria=True)


def merge(request: Request, state: Json, parts: Sequence[Part], progress: Progress) -> Outcome[ComparisonResult]:
    spec, sample = request.spec, request.sample
    assert sample
    models = [Model.from_dict(model) for model in spec["models"]]
    estimation, start = fit.settings_of(spec)[1], fit.start_of(spec)
    outcomes: list[Fitted | str] = []
    for model, part, trial in zip_longest(models, parts[: len(models)], parts[len(models) :]):
        if failed := [each for each in (part, trial) if each and not each.result]:
            outcomes.append(str(failed[0].error))
        else:
            design, result = plan(sample, model, estimation, start).design, FitResult.from_dict(part.result)
            outcomes.append(Fitted(part.id, design, result, Trial.from_dict(trial.result) if trial else None))
    if not any(isinstance(each, Fitted) for each in outcomes):
        raise InputError(f"No candidate could be fitted. The first failed so: {outcomes[0]}", "models")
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
    summary="Fit several models, rank them by AIC, BIC, CAIC or held-out answers, and test those that are nested.",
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
