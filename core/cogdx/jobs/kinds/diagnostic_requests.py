"""What the requests for a validation, a selection and a DIF test have in common."""

from marshmallow import fields, validate

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.request_fields import about
from cogdx.io.sources import Sources
from cogdx.jobs.kinds import fit
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample


def significance_level(description: str) -> fields.Float:
    return fields.Float(validate=validate.Range(1e-9, 0.5), metadata=about(description))


def read_request(request: Json, sources: Sources) -> tuple[Json, Sample, Calibration | None]:
    """Read it as a fit's request, but refuse anchors."""
    if request.get("estimation", {}).get("anchors"):
        raise InputError(
            "Anchors are held at their values, and these tests need every item's estimated. Remove them.",
            "estimation.anchors",
        )
    return fit.read_request(request, sources)
