"""Generated data: one sample, and the truth behind it."""

from dataclasses import replace

import numpy as np
from marshmallow import Schema, fields

from cogdx.common import bits, limits
from cogdx.common.errors import LimitError
from cogdx.common.progress import Progress
from cogdx.common.types import Ints, Json, Tables
from cogdx.io.export import q_matrix_rows, to_csv
from cogdx.io.result_fields import by_name, free_form, integer, many, number, one
from cogdx.io.schemas import ModelSchema, whole
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.model.data import MISSING, Sample
from cogdx.simulation.schemas import MOST_REPLICATIONS
from cogdx.simulation.truth import Truth, TruthSchema, resolve
from cogdx.statistics import describe

PERSONS = 500
MOST_ANSWERS = 100_000_000


class GenerationRequest(TruthSchema):
    model = fields.Nested(ModelSchema)
    persons = whole(1, limits.PERSONS, "The sample size. 500 by default.")
    replication = whole(1, MOST_REPLICATIONS, "Gives that sample of a study with the same seed. 1 by default.")


class GenerationResult(Schema):
    persons = integer("The sample size.")
    missing = number("The share of answers that are missing.", null=False)
    seed = integer("As requested.")
    replication = integer("As requested.")
    model = one(ModelSchema, "The model, with its defaults filled in.")
    q_matrix = free_form("As a request writes it.")
    attributes = many(fields.Dict, "Each `name`, its true `mastery` rate, and the `sample`'s.")
    profiles = by_name(fields.Float, "The true weights.")
    items = many(fields.Dict, "The true `probabilities` and `coefficients`, as in a fit.")
    warnings = many(fields.String, "What needs attention.")


def prepare(request: Json, sources: Sources) -> Request:
    spec: Json = {"model": {}, "persons": PERSONS, "replication": 1, **resolve(request, "model", sources)}
    design = Truth.of(spec, spec["model"]).calibration(spec["replication"]).design
    answers = spec["persons"] * len(design.items)
    if answers > MOST_ANSWERS:
        raise LimitError(
            f"That is {answers:,} answers, and the limit is {MOST_ANSWERS:,}. Ask for fewer persons.", "persons"
        )
    return Request(spec, memory=3 * answers + spec["persons"] * (250 + 12 * len(design.attributes)))


def run(request: Request, progress: Progress) -> Outcome:
    spec = request.spec
    truth = Truth.of(spec, spec["model"])
    progress({"stage": "generating"})
    calibration = truth.calibration(spec["replication"])
    sample, profiles = truth.sample(calibration, spec["replication"], spec["persons"])
    scores, names = sample.responses.scores, truth.design.attributes
    shares = np.array([calibration.pooled_weights, np.bincount(profiles, None, 1 << len(names)) / len(profiles)])
    rates = shares @ bits.digits(np.arange(shares.shape[1]), len(names))
    result: Json = {
        "persons": len(profiles),
        "missing": np.count_nonzero(scores == MISSING) / scores.size,
        "seed": spec.get("seed", 1),
        "replication": spec["replication"],
        "model": truth.design.model.to_dict(),
        "q_matrix": sample.q_matrix.to_dict(),
        "attributes": [
            {"name": name, "mastery": min(rate, 1.0), "sample": min(drawn, 1.0)}
            for name, (rate, drawn) in zip(names, rates.T.tolist(), strict=True)
        ],
        "profiles": describe.profiles(calibration),
        "items": describe.items(calibration),
        "warnings": [],
    }
    progress({"stage": "writing"})
    files = {"true_profiles.csv": _profiles_csv(sample, profiles), "q.csv": to_csv(q_matrix_rows(result["q_matrix"]))}
    # The weights were given or drawn, so no structure's parameters stand behind them.
    design = replace(truth.design, model=replace(truth.design.model, structure="saturated"))
    return Outcome(result, replace(calibration, design=design), sample=sample, files=files)


def tables(result: Json) -> Tables:
    return {
        "sample": [{key: result[key] for key in ("persons", "missing", "seed", "replication")}],
        "attributes": result["attributes"],
        "coefficients": [
            {
                "item": item["name"],
                "category": each["category"],
                "term": " & ".join(each["term"]),
                "value": each["estimate"],
            }
            for item in result["items"]
            for each in item["coefficients"]
        ],
        "profiles": [{"profile": label, "weight": weight} for label, weight in result["profiles"].items()],
    }


def _profiles_csv(sample: Sample, profiles: Ints) -> bytes:
    names = sample.q_matrix.attributes
    columns = {f"master_{name}": (profiles >> k & 1).astype(np.int8) for k, name in enumerate(names)}
    return to_csv({"person": np.array(sample.responses.persons, object), **columns})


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
)
