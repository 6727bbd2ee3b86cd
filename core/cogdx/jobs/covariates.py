"""The covariates of a fit's request: what they can be combined with, and the second step that they add."""

from functools import partial

from cogdx.common import limits
from cogdx.common.errors import InputError, LimitError
from cogdx.common.progress import Progress
from cogdx.common.threads import one_thread
from cogdx.common.types import Json
from cogdx.estimation.fit_plan import Plan
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.statistics import costs
from cogdx.statistics.covariates.covariate_likelihood import CovariateFit, CovariateLikelihood
from cogdx.statistics.covariates.regressors import regressors_of
from cogdx.statistics.observed import Observed


def check_covariates(spec: Json, planned: Plan, responses: Responses) -> int:
    """Raises InputError if the covariates do not suit the request. Returns the peak bytes of their regression."""
    if spec.get("calls_by_covariates") and not responses.covariates:
        raise InputError("calls_by_covariates needs covariates. Name them in read.covariates.", "calls_by_covariates")
    if spec.get("calls_by_covariates") and spec.get("calls_by_group"):
        raise InputError(
            "calls_by_covariates cannot be used with calls_by_group. Remove that, and name the group's column among "
            "read.covariates.",
            "calls_by_group",
        )
    if not responses.covariates:
        return 0
    if not planned.is_exact:
        raise InputError(
            "read.covariates needs exact inference, since approximate inference has no standard errors to build on. "
            f"Fit a part with up to {limits.EXACT_ATTRIBUTES} attributes, or compare kinds of persons by read.group.",
            "read.covariates",
        )
    terms, groups = 1 + len(regressors_of(responses).terms), len(responses.group_names) or 1
    cost = costs.regression(planned.design, len(responses.answers), terms, groups)
    if not cost.is_possible:
        raise LimitError(
            f"With {planned.design.profile_count:,} profiles and {len(responses.answers):,} persons, the regression "
            "needs more than the limit of 4 GB or an hour of computing. Fit fewer attributes or covariates at a time, "
            "or set model.structure.",
            "read.covariates",
        )
    return int(cost.memory)


def fit_covariates(calibration: Calibration, responses: Responses, progress: Progress) -> CovariateFit:
    observed = Observed(calibration, responses)
    observed.on_block = partial(progress, {"stage": "regression"})
    with one_thread():
        return CovariateLikelihood(observed, regressors_of(responses, observed.weights)).maximize()
