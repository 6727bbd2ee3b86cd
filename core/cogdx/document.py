"""Model documents: `cogdx.document.dump(fit.outcome.calibration)` gives a calibration as JSON."""

from cogdx.io.document import dump, load

__all__ = ["dump", "load"]
