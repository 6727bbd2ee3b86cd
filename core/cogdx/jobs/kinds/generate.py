"""Generated data: one sample, and the truth behind it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np
from marshmallow import fields

from cogdx.common import limits
from cogdx.common.errors import LimitError
from cogdx.common.progress import Progress
from cogdx.common.records import Record, doc
from cogdx.common.types import Ints, Json, Tables
from cogdx.diagnostics.validation.q_results import QMatrixReport
from cogdx.estimation.sizes import memory_needed
from cogdx.io.export import q_matrix_rows, to_csv
from cogdx.io.model_report import ModelReport
from cogdx.io.model_schemas import ModelSchema
from cogdx.io.request_fields import about, whole
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.model.data import Sample
from cogdx.model.design import Design
from cogdx.model.specification import DEFAULT_STRUCTURE, Model
from cogdx.simulation.study_request import MOST_REPLICATIONS
from cogdx.simulation.truth import Truth, TruthSchema, TruthSpec, resolve_truth
from cogdx.statistics.assembly import estimates
from cogdx.statistics.costs import approximate_memory
from cogdx.statistics.fit_result import ItemReport
from cogdx.statistics.growth.rates import growth_of
from cogdx.statistics.growth_result import AttributeGrowth

MOST_ANSWERS = 100_000_000
MOST_LEVELS = 200_000_000
"""The most persons x attributes."""


class GenerationRequest(TruthSchema):
    model = fields.Nested(ModelSchema, metadata=about("The model that generates the data."))
    persons = whole(1, limits.PERSONS, "The sample size. It is 500 by default.")
    replication = whole(1, MOST_REPLICATIONS, "Which sample of a study with the same seed to give: 1 by default.")


class GenerationSpec(TruthSpec, frozen=True, kw_only=True):
    """A `GenerationRequest` with its references resolved and its defaults filled in."""

    model: Json = msgspec.field(default_factory=dict)
    persons: int = 500
    replication: int = 1

    def generating_model(self) -> Model:
        return self.read_model(self.model_choices(self.model))


class TrueAttribute(Record):
    """An attribute's true mastery rates, at the first occasion if there are several."""

    name: Annotated[str, doc("The attribute's name.")]
    mastery: Annotated[float, doc("The share of the population that has mastered it.")]
    sample: Annotated[float, doc("The share of the generated persons who have mastered it.")]


class GenerationResult(Record):
    """The truth behind a generated sample."""

    persons: Annotated[int, doc("The sample size.")]
    missing: Annotated[float, doc("The share of answers that are missing.")]
    seed: Annotated[int, doc("The seed from which the sample was drawn.")]
    replication: Annotated[int, doc("Which sample of that seed this is.")]
    model: Annotated[ModelReport, doc("The generating model.")]
    q_matrix: QMatrixReport
    attributes: Annotated[tuple[TrueAttribute, ...], doc("The attributes, in the order of a profile's digits.")]
    profiles: Annotated[Mapping[str, float], doc("The true weight of each profile that the hierarchy allows.")]
    items: Annotated[tuple[ItemReport, ...], doc("The true probabilities and coefficients, in the form of a fit's.")]
    warnings: Annotated[tuple[str, ...], doc("What needs attention.")]
    growth: Annotated[
        tuple[AttributeGrowth, ...], doc("The true growth, in the form of a fit's, if there are occasions.")
    ] = ()


def prepare(request: Json, sources: Sources) -> Request:
    """Check names and sizes. The design and parameters are left to `run`, since a short request can make them slow."""
    stored, q_matrix = resolve_truth(request, "model", sources)
    spec = GenerationSpec.from_dict(stored)
    spec.generating_model()
    if (answers := spec.persons * spec.occasions * spec.coverage.answers_each(q_matrix)) > MOST_ANSWERS:
        raise LimitError(
            f"That is {answers:,} answers, and the limit is {MOST_ANSWERS:,}. Ask for fewer persons, or give each "
            "fewer items with attributes_met and answers_per_attribute.",
            "persons",
        )
    if (levels := spec.persons * spec.occasions * len(q_matrix.attributes)) > MOST_LEVELS:
        raise LimitError(
            f"The true profiles would have {levels:,} digits, and the limit is {MOST_LEVELS:,}. Ask for fewer persons.",
            "persons",
        )
    return Request(stored, memory=spec.sample_bytes(q_matrix, spec.persons))


def peak_memory(request: Request) -> int:
    spec = GenerationSpec.from_dict(request.spec)
    truth = Truth(spec, spec.generating_model())
    return request.memory + (
        memory_needed(truth.design, 0) if truth.is_exact else approximate_memory(truth.design, 0, 0, 1)
    )


def run(request: Request, progress: Progress) -> Outcome[GenerationResult]:
    progress({"stage": "generating"})
    spec = GenerationSpec.from_dict(request.spec)
    truth = Truth(spec, spec.generating_model())
    calibration = truth.calibration(spec.replication)
    sample, profiles = truth.sample(calibration, spec.replication, spec.persons)
    answers, names = sample.responses.answers, truth.design.attributes
    cells = len(answers) * answers.width
    in_population = np.minimum(np.array(calibration.group_shares) @ estimates.top_level_rates(calibration), 1)
    occasions = sample.responses.occasions
    first = profiles if occasions is None else profiles[occasions == occasions.min()]
    in_sample = (first == np.array(truth.design.levels, np.int8) - 1).mean(axis=0)
    result = GenerationResult(
        persons=spec.persons,
        missing=(cells - len(answers.scores)) / cells,
        seed=spec.seed,
        replication=spec.replication,
        model=ModelReport.from_dict(truth.design.model.to_dict()),
        q_matrix=QMatrixReport.from_dict(spec.q_matrix),
        attributes=tuple(map(TrueAttribute, names, in_population, in_sample)),
        profiles=estimates.profiles(calibration),
        items=estimates.items(calibration),
        warnings=(),
        growth=growth_of(calibration),
    )
    progress({"stage": "writing"})
    files = {
        "true_profiles.csv": _profiles_csv(truth.design, sample, profiles),
        "q.csv": to_csv(q_matrix_rows(spec.q_matrix)),
    }
    if calibration.is_exact:
        # The weights were given or drawn, so no structure's parameters stand behind them.
        design = replace(truth.design, model=replace(truth.design.model, structure=DEFAULT_STRUCTURE))
        calibration = replace(calibration, design=design, structure_parameters=None)
    return Outcome(result, calibration, sample=sample, files=files)


def tables(result: GenerationResult) -> Tables:
    growth = [
        {"attribute": each.attribute, "occasion": at, "mastery": mastery, "gain": gain, "loss": loss}
        for each in result.growth
        for at, (mastery, gain, loss) in enumerate(
            zip(each.mastery, (None, *each.gain), (None, *each.loss), strict=True), 1
        )
    ]
    return {
        "sample": [{key: getattr(result, key) for key in ("persons", "missing", "seed", "replication")}],
        "attributes": [each.to_dict() for each in result.attributes],
        **({"growth": growth} if growth else {}),
        "coefficients": [
            {"item": item.name, "category": each.category, "term": " & ".join(each.term), "value": each.estimate}
            for item in result.items
            for each in item.coefficients
        ],
        "profiles": [{"profile": label, "weight": weight} for label, weight in result.profiles.items()],
    }


def _profiles_csv(design: Design, sample: Sample, profiles: Ints) -> bytes:
    digits = dict(zip(design.attributes, profiles.T, strict=True))
    tops = zip(design.attributes, design.levels, strict=True)
    columns = {f"master_{name}": (digits[name] == count - 1).astype(np.int8) for name, count in tops}
    for name, own in zip(design.attributes, design.level_names, strict=False):
        columns[f"level_{name}"] = np.array(own, object)[digits[name]]
    responses = sample.responses
    if responses.occasions is not None:
        columns = {"occasion": np.array(responses.occasion_names, object)[responses.occasions], **columns}
    return to_csv({"person": np.array(responses.persons, object), **columns})


KIND = Kind(
    name="generation",
    route="generations",
    summary="Generate responses to a test, with the true profiles and parameters.",
    request=GenerationRequest,
    result=GenerationResult,
    example={
        "q_matrix": {"attributes": ["add", "carry"], "items": {"i1": [1, 0], "i2": [[1, 0], [0, 1]], "i3": [1, 1]}},
        "model": {"rule": "dina"},
        "parameters": {"guess": 0.2, "slip": {"distribution": "uniform", "low": 0.05, "high": 0.15}},
        "profiles": "uniform",
        "persons": 50,
    },
    prepare=prepare,
    run=run,
    tables=tables,
    inputs=("q_matrix",),
    memory=peak_memory,
)
