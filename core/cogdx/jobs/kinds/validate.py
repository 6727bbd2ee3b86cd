"""Q-matrix validation: the q-vectors that the data suggest, with the evidence for each."""

from marshmallow import fields
from marshmallow.validate import Range

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Json, Tables
from cogdx.diagnostics import peak_memory
from cogdx.diagnostics.ml_fits import fit_stated
from cogdx.diagnostics.validation.q_results import ValidationResult
from cogdx.diagnostics.validation.q_validation import ValidationSettings, validate
from cogdx.io.export import q_matrix_rows, to_csv
from cogdx.io.request_fields import about, whole
from cogdx.io.sources import Sources
from cogdx.jobs.kind import Kind, Outcome, Request
from cogdx.jobs.kinds import fit
from cogdx.jobs.kinds.diagnostic_requests import read_request, significance_level, warned_of_unused_columns
from cogdx.model.levels import level_counts


class ValidationRequest(fit.OnResponses):
    pvaf = fields.Float(
        validate=Range(0.5, 1),
        metadata=about(
            "No attribute is added to a q-vector that accounts for this share of variance. 0.95 by default."
        ),
    )
    alpha = significance_level("The significance level of the Wald tests. 0.01 by default.")
    rounds = whole(1, 50, "The most times that the q-vectors are judged, each from a new fit. 10 by default.")


def prepare(request: Json, sources: Sources) -> Request:
    spec, sample, start = read_request(request, sources)
    sample = warned_of_unused_columns(sample)
    if max(level_counts(sample.q_matrix, fit.settings_of(spec)[0].levels)) > 2:
        raise InputError(
            "A Q-matrix is validated for attributes of two levels. Validate it with 0s and 1s and without "
            "model.levels, and judge the levels by a fit's item statistics or with `compare`.",
            "q_matrix" if sample.q_matrix.needed_levels else "model.levels",
        )
    memory = fit.check_model({**spec, "report": []}, sample, start)
    return Request(
        spec, sample, memory + peak_memory.of_validation(sample, spec.get("rounds", ValidationSettings.rounds))
    )


def run(request: Request, progress: Progress) -> Outcome[ValidationResult]:
    spec, sample = request.spec, request.sample
    assert sample
    model, estimation = fit.settings_of(spec)
    settings = ValidationSettings(**{key: spec[key] for key in ("pvaf", "alpha", "rounds") if key in spec})
    result = validate(fit_stated(sample, model, estimation, fit.start_of(spec), progress), sample, model, settings)
    return Outcome(result, files={"suggested_q.csv": to_csv(q_matrix_rows(result.suggested_q_matrix.to_dict()))})


def tables(result: ValidationResult) -> Tables:
    vectors = result.q_vectors
    rows = [
        {
            "item": each.item,
            "step": each.step,
            "stated": " & ".join(each.stated),
            "suggested": " & ".join(each.suggested),
            "stated_pvaf": each.stated_pvaf,
            "suggested_pvaf": each.suggested_pvaf,
            "power": each.power,
        }
        for each in vectors
    ]
    found: Tables = {
        "changes": [row for row, each in zip(rows, vectors, strict=True) if each.changed],
        "fit": [{"q_matrix": name, **figures.to_dict()} for name, figures in result.fit.items()],
        "q_vectors": rows,
        "tests": [{"item": each.item, "step": each.step, **test.to_dict()} for each in vectors for test in each.tests],
        "mesa": [
            {"item": each.item, "step": each.step, **point.to_dict(), "attributes": " & ".join(point.attributes)}
            for each in vectors
            for point in each.mesa
        ],
        "suggested_q_matrix": q_matrix_rows(result.suggested_q_matrix.to_dict()),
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
