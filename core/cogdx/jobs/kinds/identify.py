"""The checks of a Q-matrix that need no data."""

from marshmallow import fields

from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.io import reading
from cogdx.io.result_fields import many, one
from cogdx.io.schemas import ModelSchema, Strict
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.model.design import build_design
from cogdx.model.specification import Model
from cogdx.statistics import identifiability
from cogdx.statistics.results import Identifiability


class IdentificationRequest(Strict):
    q_matrix = reading.QMatrixField(required=True)
    model = fields.Nested(ModelSchema)


class IdentificationResult(Identifiability):
    model = one(ModelSchema, "The model, with its defaults filled in.")
    warnings = many(fields.String, "What needs attention.")


def prepare(request: Json, sources: Sources) -> Request:
    q_matrix, model = reading.read_q_matrix(request["q_matrix"], sources), request.get("model", {})
    build_design(q_matrix, Model.from_dict(model))  # raises for a model that does not suit the Q-matrix
    return Request({"q_matrix": q_matrix.to_dict(), "model": model})


def run(request: Request, progress: Progress) -> Outcome:
    model = Model.from_dict(request.spec["model"])
    found = identifiability.findings(reading.read_q_matrix(request.spec["q_matrix"]), model)
    return Outcome({**found, "model": model.to_dict(), "warnings": identifiability.warnings(found)})


def tables(result: Json) -> Tables:
    return {
        "verdict": [{key: result[key] for key in ("verdict", "complete", "reason")}],
        "attributes": identifiability.by_attribute(result),
    }


KIND = Kind(
    name="identification",
    route="identifications",
    summary="Check a Q-matrix before any data: completeness, and whether the model is identified.",
    request=IdentificationRequest,
    result=IdentificationResult,
    example={
        "q_matrix": {
            "attributes": ["add", "carry"],
            "items": {"i1": [1, 0], "i2": [0, 1], "i3": [1, 1], "i4": [1, 0], "i5": [1, 1]},
        },
        "model": {"rule": "dina"},
    },
    prepare=prepare,
    run=run,
    tables=tables,
    inputs=("q_matrix",),
    immediate=True,
)
