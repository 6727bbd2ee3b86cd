"""The checks of a Q-matrix that need no data."""

from typing import Annotated

from marshmallow import fields
from msgspec.structs import asdict

from cogdx.common.progress import Progress
from cogdx.common.records import doc
from cogdx.common.types import Json, Tables
from cogdx.estimation.fit_plan import is_exact, with_trait
from cogdx.io import reading
from cogdx.io.model_report import ModelReport
from cogdx.io.model_schemas import ModelSchema
from cogdx.io.request_fields import Strict
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.model.design import build_design
from cogdx.model.specification import Estimation, Model
from cogdx.statistics import identifiability
from cogdx.statistics.identifiability import Identifiability


class IdentificationRequest(Strict):
    q_matrix = reading.QMatrixField(required=True)
    model = fields.Nested(ModelSchema)


class IdentificationResult(Identifiability):
    """What a Q-matrix says about a model before any data."""

    model: Annotated[ModelReport, doc("The model, with its defaults filled in.")]
    warnings: Annotated[tuple[str, ...], doc("What needs attention.")]


def prepare(request: Json, sources: Sources) -> Request:
    q_matrix, model = reading.read_q_matrix(request["q_matrix"], sources), request.get("model", {})
    build_design(q_matrix, Model.from_dict(model))  # raises for a model that does not suit the Q-matrix
    return Request({"q_matrix": q_matrix.to_dict(), "model": model})


def run(request: Request, progress: Progress) -> Outcome[IdentificationResult]:
    q_matrix, model = reading.read_q_matrix(request.spec["q_matrix"]), Model.from_dict(request.spec["model"])
    model = model if is_exact(q_matrix, model, Estimation()) else with_trait(model)
    checks = identifiability.check(q_matrix, model)
    stated, warnings = ModelReport.from_dict(model.to_dict()), tuple(identifiability.warnings_of(checks))
    return Outcome(IdentificationResult(**asdict(checks), model=stated, warnings=warnings))


def tables(result: IdentificationResult) -> Tables:
    return {
        "verdict": [{"verdict": result.verdict, "complete": result.complete, "reason": result.reason}],
        "attributes": identifiability.attribute_rows(result),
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
