"""A fit: calibrate one model, classify every person, and say how good the model and the test are."""

from collections.abc import Sequence
from dataclasses import replace

from marshmallow import fields, validate

from cogdx.common.errors import InputError, blame
from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.estimation.fit_plan import Plan, plan
from cogdx.estimation.fitting import estimate, unconstrained
from cogdx.estimation.sizes import memory_needed, path_memory
from cogdx.io import document, reading
from cogdx.io.model_schemas import EstimationSchema, ModelSchema, Thresholds
from cogdx.io.request_fields import Strict, about, choice, whole
from cogdx.io.score_settings import with_score_settings
from cogdx.io.sources import Sources
from cogdx.jobs.covariates import check_covariates, fit_covariates
from cogdx.jobs.kind import Fanout, Kind, Outcome, Part, Request
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, Sample, check_attributes
from cogdx.model.specification import Estimation, Model
from cogdx.scoring.classify import THRESHOLD, classify, thresholds_of
from cogdx.scoring.deferred_profiles import classify_or_defer
from cogdx.statistics import costs, result_tables
from cogdx.statistics.assembly.fit_report import build_result
from cogdx.statistics.assembly.fit_statistics import ReportSettings
from cogdx.statistics.fit_result import REPORTS, FitResult
from cogdx.statistics.resampling import bootstrap
from cogdx.statistics.resampling.refits import Refits, with_replicate_errors
from cogdx.statistics.survey_design import check_clusters


class OnResponses(Strict):
    """What every kind that fits a model takes."""

    responses = reading.ResponsesField(required=True)
    q_matrix = reading.QMatrixField(required=True)
    read = fields.Nested(reading.ReadSchema)
    model = fields.Nested(ModelSchema)
    estimation = fields.Nested(EstimationSchema)


class Fitting(OnResponses):
    """What the kinds that return fits take."""

    thresholds = Thresholds()
    report = fields.List(
        choice(REPORTS, "A statistic."),
        metadata=about("The statistics to compute, whatever they cost; `[]` for none. By default, all that are cheap."),
    )
    calls_by_group = fields.Boolean(
        metadata=about(
            "Let the mastery rates of a person's group inform their calls, so that the same answers can get another "
            "profile in another group. Off by default."
        )
    )
    calls_by_covariates = fields.Boolean(
        metadata=about(
            "Let a person's covariates inform their calls, here and in later scores, so that the same answers can get "
            "another profile. Off by default."
        )
    )
    expected_mastery = fields.Dict(
        fields.String(),
        fields.Float(validate=validate.Range(0, 1)),
        metadata=about("The mastery rates that experts expect, by attribute, to show beside the estimates."),
    )


class FitRequest(Fitting):
    bootstrap = whole(20, 10_000, "Take standard errors from this many resamples of the persons, or of their clusters.")


def read_request(request: Json, sources: Sources) -> tuple[Json, Sample, Calibration | None]:
    """The request's settings, its sample and its starting calibration. `check_model` checks the model."""
    spec = {key: value for key, value in request.items() if key not in ("responses", "q_matrix")}
    sample = reading.read_sample(request["responses"], request["q_matrix"], spec.get("read", {}), sources)
    _check_occasions(spec, sample.responses)
    check_clusters(sample.responses)
    settings, start, attributes = spec.get("estimation", {}), None, sample.q_matrix.attributes
    if "start" in settings:
        with blame("estimation.start"):
            start = sources.calibration(settings["start"])
        spec["estimation"] = {**settings, "start": document.dump(start)}
    thresholds_of(attributes, spec.get("thresholds", THRESHOLD))
    check_attributes(spec.get("expected_mastery", ()), attributes, "expected_mastery")
    return spec, sample, start


def _check_occasions(spec: Json, responses: Responses) -> None:
    if responses.occasions is None:
        if "transitions" in spec.get("model", {}):
            remedy = "Name their column in read.occasion."
            raise InputError(f"model.transitions is about change between occasions. {remedy}", "read.occasion")
        return
    if not responses.counted_rows()[responses.occasions == 0].any():
        raise InputError(
            f"Nobody answered anything at the first occasion, {responses.occasion_names[0]!r}. Remove its rows.",
            "read.occasion",
        )


def check_model(spec: Json, sample: Sample, start: Calibration | None) -> int:
    """Raises InputError if the spec's model does not suit the sample. Returns the peak bytes of its fit."""
    return _peak_memory(spec, plan(sample, *settings_of(spec), start), sample.responses)


def _peak_memory(spec: Json, planned: Plan, responses: Responses) -> int:
    design, groups = planned.design, max(len(responses.group_names), 1)
    rows, for_paths = len(responses.answers), path_memory(planned, groups)
    for_covariates = check_covariates(spec, planned, responses)
    if not planned.is_exact:
        return costs.approximate_memory(design, rows, len(responses.answers.scores), groups) + for_paths
    fitting = memory_needed(design, rows, groups, len(responses.answers.scores))
    return fitting + max(costs.memory_needed(design, responses, spec.get("report")), for_covariates) + for_paths


def fit_sample(
    spec: Json, sample: Sample, progress: Progress, criteria: bool = False, planned: Plan | None = None
) -> Outcome[FitResult]:
    """Fit, classify and report. With `criteria`, AIC, BIC and CAIC are computed whatever `report` says."""
    asked, thresholds = spec.get("report"), spec.get("thresholds", THRESHOLD)
    model, estimation = settings_of(spec)
    fitted = estimate(sample, model, estimation, start_of(spec), progress, planned=planned)
    is_asked = costs.criteria_are_cheap(fitted.parameters, fitted.persons) if asked is None else "criteria" in asked
    with_criteria = criteria or fitted.is_unconstrained_ml or is_asked
    ml = unconstrained(fitted, progress) if with_criteria and fitted.calibration.is_exact else None
    covariates = fit_covariates(fitted.calibration, sample.responses, progress) if sample.responses.covariates else None
    if covariates and covariates.converged and spec.get("calls_by_covariates"):
        fitted = replace(fitted, calibration=replace(fitted.calibration, covariates=covariates.effects))
    progress({"stage": "classifying"})
    classified = _to_classify(spec, sample.responses)
    profiles = classify_or_defer(fitted.calibration, classified, thresholds)
    settings = ReportSettings(
        asked, thresholds_of(profiles.attributes, thresholds), spec.get("expected_mastery", {}), classified, bool(ml)
    )
    result = build_result(fitted, ml, sample, model, profiles, settings, progress, covariates)
    if sample.responses.replicates and result.standard_errors:
        result = with_replicate_errors(result, Refits(sample, model, estimation, fitted.calibration), progress)
    return Outcome(result, with_score_settings(fitted.calibration, spec, sample), profiles)


def _to_classify(spec: Json, responses: Responses) -> Responses:
    """Without their groups, persons are classified by the pooled profile weights, and so by their answers alone."""
    if responses.groups is None or spec.get("calls_by_group"):
        return responses
    return replace(responses, groups=None, group_names=())


def prepare(request: Json, sources: Sources) -> Request:
    spec, sample, start = read_request(request, sources)
    if "bootstrap" in spec and "report" in spec:
        # The outer product is what tells which estimates the data do not determine.
        spec["report"] = [*spec["report"], "standard_errors"]
    planned = plan(sample, *settings_of(spec), start)
    if "bootstrap" in spec:
        _check_bootstrap(planned, sample.responses)
    return Request(spec, sample, _peak_memory(spec, planned, sample.responses), planned)


def _check_bootstrap(planned: Plan, responses: Responses) -> None:
    if not planned.is_exact:
        raise InputError(
            "bootstrap needs exact inference. Under approximate inference items borrow from each other, and resamples "
            "would understate their errors. Remove it, or fit a part that has up to 16 attributes.",
            "bootstrap",
        )
    if responses.replicates:
        raise InputError(
            "bootstrap cannot be used with replicate weights, which are the survey's own resamples. Remove it.",
            "bootstrap",
        )
    if planned.histories:
        raise InputError(
            "bootstrap cannot be used with read.occasion. Remove it: the standard errors already treat each person's "
            "occasions as one observation.",
            "bootstrap",
        )


def run(request: Request, progress: Progress) -> Outcome[FitResult] | Fanout:
    assert request.sample
    outcome = fit_sample(request.spec, request.sample, progress, planned=request.plan)
    if "bootstrap" not in request.spec:
        return outcome
    assert outcome.calibration
    state = {"result": outcome.result.to_dict(), "calibration": document.dump(outcome.calibration)}
    return Fanout(bootstrap.split(request.spec["bootstrap"]), state)


def run_part(request: Request, state: Json, part: Json, progress: Progress) -> Outcome[Json]:
    assert request.sample
    refits = Refits(request.sample, *settings_of(request.spec), document.load(state["calibration"]))
    return Outcome(bootstrap.replicate(refits, part, progress))


def merge(request: Request, state: Json, parts: Sequence[Part], progress: Progress) -> Outcome[FitResult]:
    assert request.sample
    calibration, sums = document.load(state["calibration"]), [part.result for part in parts if part.result]
    refits = Refits(request.sample, *settings_of(request.spec), calibration)
    result = bootstrap.with_errors(FitResult.from_dict(state["result"]), refits, request.spec["bootstrap"], sums)
    progress({"stage": "classifying"})
    classified = _to_classify(request.spec, request.sample.responses)
    profiles = classify(calibration, classified, request.spec.get("thresholds", THRESHOLD))
    return Outcome(result, calibration, profiles)


def settings_of(spec: Json) -> tuple[Model, Estimation]:
    return Model.from_dict(spec.get("model", {})), Estimation.from_dict(spec.get("estimation", {}))


def start_of(spec: Json) -> Calibration | None:
    settings = spec.get("estimation", {})
    return document.load(settings["start"]) if "start" in settings else None


KIND = Kind(
    name="fit",
    route="fits",
    summary="Calibrate a model and classify every person.",
    request=FitRequest,
    result=FitResult,
    example={
        "responses": {
            "items": ["i1", "i2", "i3"],
            "persons": ["p1", "p2", "p3", "p4", "p5"],
            "scores": [[1, 2, 1], [None, 0, 0], [0, 0, 1], [1, 1, 0], [1, 2, 1]],
        },
        "q_matrix": {"attributes": ["add", "carry"], "items": {"i1": [1, 0], "i2": [[1, 0], [0, 1]], "i3": [0, 1]}},
    },
    prepare=prepare,
    run=run,
    tables=result_tables.of_fit,
    inputs=("responses", "q_matrix"),
    run_part=run_part,
    merge=merge,
)
