"""The unconstrained maximum-likelihood fits on which validation, selection and the DIF test make their tests."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

from cogdx.common.progress import Progress
from cogdx.common.records import Record, doc
from cogdx.estimation.fitting import Estimate, estimate, unconstrained
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.specification import Estimation, Model


class MaximumLikelihood(Record):
    """The deviance and the information criteria of an unconstrained `ml` fit. Lower criteria are better."""

    ml_deviance: Annotated[float, doc("Minus twice the log-likelihood.")]
    parameters: Annotated[int, doc("The number of free coefficients and profile weights.")]
    aic: Annotated[float, doc("Akaike's information criterion.")]
    bic: Annotated[float, doc("The Bayesian information criterion.")]
    caic: Annotated[float, doc("The consistent AIC.")]

    @classmethod
    def of(cls, fitted: Estimate) -> Self:
        return cls(fitted.deviance, fitted.parameters, **fitted.criteria())


@dataclass(frozen=True)
class MlFits:
    """The fit of the model that the user stated, and the means to fit variants of it."""

    stated: Estimate
    start: Calibration
    """The best optimum under the user's own estimator, from which every refit starts. It fixes what the attributes
    mean, and under `map` it is off the boundaries, from which EM is slow to return."""
    progress: Progress

    def refit(self, sample: Sample, model: Model, tolerance: float | None = None) -> Estimate:
        """Fit another Q-matrix or model."""
        settings = self.stated.estimation
        settings = replace(settings, starts=1, tolerance=tolerance or settings.tolerance)
        return estimate(sample, model, settings, self.start, self.progress)


def fit_stated(
    sample: Sample, model: Model, estimation: Estimation, start: Calibration | None, progress: Progress
) -> MlFits:
    """Fit as a fit does on the way to its `ml_deviance`, so that the two agree even where there are many optima."""
    first = estimate(sample, model, estimation, start, progress, with_draws=False)
    stated = replace(unconstrained(first, progress), starts=first.starts, agreeing_starts=first.agreeing_starts)
    return MlFits(stated, first.calibration, progress)
