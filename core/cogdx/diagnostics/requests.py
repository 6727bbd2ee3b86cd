"""Reading a question's request."""

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.sources import Sources
from cogdx.jobs.kinds import fit
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample


def read_request(request: Json, sources: Sources) -> tuple[Json, Sample, Calibration | None]:
    if request.get("estimation", {}).get("anchors"):
        raise InputError(
            "Anchors are held at their values, and these tests need every item's estimated. Remove them.",
            "estimation.anchors",
        )
    return fit.read_request(request, sources)
