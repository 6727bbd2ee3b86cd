"""Q-matrix validation: the q-vectors that the data suggest, with the evidence for each."""

from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.diagnostics import costs
from cogdx.diagnostics.requests import read_request
from cogdx.diagnostics.schemas import ValidationRequest, ValidationResult
from cogdx.io.export import q_matrix_rows, to_csv
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.kinds import fit
from cogdx.statistics import describe


def prepare(request: Json, sources: Sources) -> Request:
    spec, sample, start = read_request(request, sources)
    memory = fit.check_model({**spec, "report": []}, sample, start)
    return Request(spec, sample, memory + costs.of_validation(sample, spec.get("rounds", costs.ROUNDS)))


def run(request: Request, progress: Progress) -> Outcome:
    from cogdx.diagnostics.validation import Settings, validate

    spec, sample = request.spec, request.sample
    assert sample
    model, estimation = fit.settings_of(spec)
    settings = Settings(**{key: spec[key] for key in ("pvaf", "alpha", "rounds") if key in spec})
    found, fitted = validate(sample, model, estimation, fit.start_of(spec), settings, progress)
    result = describe.on_sample(fitted, sample, model, found)
    return Outcome(result, files={"suggested_q.csv": to_csv(q_matrix_rows(result["suggested_q_matrix"]))})


def tables(result: Json) -> Tables:
    vectors = result["q_vectors"]
    rows = [
        {
            **{key: each[key] for key in ("item", "step")},
            **{key: " & ".join(each[key]) for key in ("stated", "suggested")},
            **{key: each[key] for key in ("stated_pvaf", "suggested_pvaf")},
        }
        for each in vectors
    ]
    found = {
        "changes": [row for row, each in zip(rows, vectors, strict=True) if each["changed"]],
        "fit": [{"q_matrix": name, **figures} for name, figures in result["fit"].items()],
        "q_vectors": rows,
        "tests": [{"item": each["item"], "step": each["step"], **test} for each in vectors for test in each["tests"]],
        "mesa": [
            {"item": each["item"], "step": each["step"], **point, "attributes": " & ".join(point["attributes"])}
            for each in vectors
            for point in each["mesa"]
        ],
        "suggested_q_matrix": q_matrix_rows(result["suggested_q_matrix"]),
    }
    return {name: rows for name, rows in found.items() if rows}


KIND = Kind(
    name="validation",
    route="validations",
    summary="Suggest better q-vectors from the data, with the evidence for each. Your Q-matrix is not changed.",
    request=ValidationRequest,
    result=ValidationResult,
    example=fit.KIND.example,
    prepare=prepare,
    run=run,
    tables=tables,
    inputs=fit.KIND.inputs,
)
