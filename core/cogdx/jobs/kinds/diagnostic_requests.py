"""What the requests for a validation, a selection and a DIF test have in common."""

from dataclasses import replace

from marshmallow import fields, validate

from cogdx.common import limits
from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Json
from cogdx.estimation.fit_plan import is_exact
from cogdx.io.request_fields import about
from cogdx.io.sources import Sources
from cogdx.jobs.kinds import fit
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample


def significance_level(description: str) -> fields.Float:
    return fields.Float(validate=validate.Range(1e-9, 0.5), metadata=about(description))


def read_request(request: Json, sources: Sources) -> tuple[Json, Sample, Calibration | None]:
    """Read it as a fit's request, but refuse anchors, occasions and approximate inference."""
    if "occasion" in request.get("read", {}):
        raise InputError(
            "These tests need independent rows, and a person's occasions are not. Send one occasion's rows, without "
            "read.occasion. Over all occasions, `fit` tests the Q-matrix and the items, and `compare` ranks rules.",
            "read.occasion",
        )
    if request.get("estimation", {}).get("anchors"):
        raise InputError(
            "Anchors are held at their values, and these tests need every item's estimated. Remove them.",
            "estimation.anchors",
        )
    spec, sample, start = fit.read_request(request, sources)
    if sample.q_matrix.options:
        raise InputError(
            "These tests need ordered scores, and cannot take a Q-matrix by option. Give each item one row, its right "
            "option's, and mark the choices with read.key. `fit` shows whom each option draws.",
            "q_matrix",
        )
    if not is_exact(sample.q_matrix, *fit.settings_of(spec)):
        is_chosen = "inference" in spec.get("estimation", {})
        raise LimitError(
            f"These tests need exact inference, which takes up to {limits.PROFILES:,} profiles: "
            f"{limits.EXACT_ATTRIBUTES} attributes of two levels. "
            + ("Remove estimation.inference. " if is_chosen else "Give a Q-matrix of one unit's items and attributes. ")
            + "For a whole curriculum, `fit` tests the Q-matrix and the keys, and `compare` ranks rules.",
            "estimation.inference" if is_chosen else "q_matrix",
        )
    return spec, sample, start


def warned_of_unused_columns(sample: Sample, uses_covariates: bool = False) -> Sample:
    """The sample with a warning of what these tests leave out: a survey's design, and perhaps covariates."""
    responses, warnings = sample.responses, list(sample.warnings)
    if responses.clusters is not None or responses.replicates:
        warnings.append(
            "These tests take the persons as sampled one by one, and not by the clusters or replicate weights. Their "
            "p-values are too small if `fit` finds a `design_effect` well above 1."
        )
    if responses.covariates and not uses_covariates:
        warnings.append("The covariates are not used here. `fit` regresses mastery on them.")
        responses = replace(responses, covariates=())
    return replace(sample, responses=responses, warnings=tuple(warnings))
