"""Model documents: `cogdx.document.dump(fit.outcome.calibration)` gives a calibration as JSON."""

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io import document
from cogdx.io.document import load
from cogdx.model.calibration import Calibration

__all__ = ["dump", "load"]


def dump(calibration: Calibration | None) -> Json:
    """A calibration as a model document, which can be saved as JSON and passed wherever a fit is asked for.

    Args:
        calibration: A result's `outcome.calibration`.

    Raises:
        InputError: It is None, because the job made no calibration.
    """
    if calibration is None:
        raise InputError("This result has no calibration to write. Pass the `outcome.calibration` of a fit.")
    return document.dump(calibration)
