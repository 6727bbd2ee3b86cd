"""The unconstrained `ml` fits on which every question is tested."""

from dataclasses import dataclass, replace

from cogdx.common.progress import Progress
from cogdx.common.types import Json
from cogdx.estimation.fitting import Estimate, estimate, unconstrained
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.specification import Estimation, Model


@dataclass(frozen=True)
class Fits:
    plain: Estimate
    """Of the stated model, with the search's count of starts."""
    basin: Calibration
    """Where the search among starts ended. It has settled what the attributes mean, and under `map` it is off the
    boundaries, from which EM is slow to return."""
    progress: Progress

    def refit(self, sample: Sample, model: Model, tolerance: float | None = None) -> Estimate:
        """For another Q-matrix or model."""
        settings = self.plain.estimation
        settings = replace(settings, starts=1, tolerance=tolerance or settings.tolerance)
        return estimate(sample, model, settings, self.basin, self.progress)


def first_fits(
    sample: Sample, model: Model, estimation: Estimation, start: Calibration | None, progress: Progress
) -> Fits:
    """The way that a fit reaches its `ml_deviance`, so that the two agree even where there are many optima."""
    first = estimate(sample, model, estimation, start, progress)
    plain = unconstrained(first, progress)
    return Fits(replace(plain, starts=first.starts, agreeing_starts=first.agreeing_starts), first.calibration, progress)


def criteria_of(fitted: Estimate) -> Json:
    return {"ml_deviance": fitted.deviance, "parameters": fitted.parameters, **fitted.criteria()}
