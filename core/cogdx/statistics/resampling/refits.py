"""Standard errors from refits, each from the estimates: to resamples, or under a survey's replicate weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import structs

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Floats
from cogdx.estimation.fitting import estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, Sample
from cogdx.model.specification import Estimation, Model
from cogdx.statistics.assembly import estimates
from cogdx.statistics.assembly.fit_report import with_population_errors
from cogdx.statistics.fit_result import FitResult, ItemReport, Method
from cogdx.statistics.goodness.item_fit import ItemFits
from cogdx.statistics.matrices import plain
from cogdx.statistics.observed import Observed
from cogdx.statistics.population_summary import tetrachorics, upper_halves
from cogdx.statistics.precision import figures, standard_errors
from cogdx.statistics.precision.figures import Errors
from cogdx.statistics.survey_design import sampling_of

INFINITE = 12.0
"""A logit or a log this far from 0 stands for an infinite one."""


@dataclass(frozen=True)
class Refits:
    """A fit that is to be repeated on other responses."""

    sample: Sample
    model: Model
    estimation: Estimation
    calibration: Calibration

    @cached_property
    def observed(self) -> Observed:
        return Observed(self.calibration, self.sample.responses)

    @cached_property
    def _items(self) -> Sequence[ItemReport]:
        return estimates.items(self.calibration)

    @cached_property
    def group_figures(self) -> slice:
        """Where the groups' rates are among the figures."""
        attributes = len(self.calibration.design.attributes)
        first = sum([len(figures.of_item(item)) for item in self._items]) + attributes
        return slice(first, first + attributes * len(self.calibration.group_names))

    def refitted(self, responses: Responses) -> Floats | None:
        """The figures of a fit to these responses, or None if it fails, or if they hold nobody of some group."""
        groups, weights = responses.groups, responses.weights
        if groups is not None and not np.bincount(groups, weights, len(responses.group_names)).all():
            return None
        sample, settings = replace(self.sample, responses=responses), replace(self.estimation, starts=1)
        try:
            refit = estimate(sample, self.model, settings, self.calibration, with_draws=False)
        except InputError:  # every item came out constant
            return None
        return self.figures(refit.calibration) if refit.converged else None

    def figures(self, calibration: Calibration) -> Floats:
        """In the order of `Errors.arrays`. An item that a refit left out has NaN."""
        found = {item.name: figures.of_item(item) for item in estimates.items(calibration)}
        by_item = [found[item.name] if item.name in found else figures.of_item(item) * np.nan for item in self._items]
        by_group = [rate for group in estimates.groups(calibration) for rate in group.mastery.values()]
        parameters = [each.estimate for each in estimates.structure_parameters(calibration)]
        # The groups keep their shares, as they do in every other kind of error.
        pooled = np.array(self.calibration.group_shares) @ calibration.weights
        return np.concatenate(
            [
                *by_item,
                estimates.mastery_rates(calibration, self.observed)[0],
                np.array([*by_group, *parameters], float),
                pooled[calibration.design.allowed],
                tetrachorics(pooled, upper_halves(self.calibration)),
            ]
        )


class Spreads(NamedTuple):
    """How the refits varied."""

    errors: Floats
    """(figures,)"""
    largest: Floats
    """(figures,) each one's greatest size in any refit."""
    group_covariance: Floats
    used: int
    failed: int


def with_replicate_errors(result: FitResult, refits: Refits, progress: Progress) -> FitResult:
    """The result with errors by the survey's own formula, in place of its linear approximation to them."""
    responses = refits.sample.responses
    assert responses.replicates
    columns, full = responses.replicates.weights.T, replace(responses, replicates=None)
    # `map` learns a slightly different prior from a warm start, which must not pass for sampling error.
    centre = refits.refitted(full)
    squares, largest = np.zeros((2, 1))
    rates = []
    for done, weights in enumerate(columns):
        progress({"stage": "standard_errors", "done": done, "total": len(columns)})
        if centre is None or (values := refits.refitted(replace(full, weights=np.ascontiguousarray(weights)))) is None:
            break
        squares, largest = squares + (values - centre) ** 2, np.fmax(largest, np.abs(values))
        rates.append((values - centre)[refits.group_figures])
    if len(rates) < len(columns):
        warning = (
            "A refit under the replicate weights did not converge, or left a group empty. So the standard errors come "
            "from a linear approximation to the replicates. Raise estimation.max_iterations, or merge small groups."
        )
        return structs.replace(result, warnings=(*result.warnings, warning))
    factor = responses.replicates.factor
    spreads = Spreads(np.sqrt(factor * squares), largest, factor * np.transpose(rates) @ rates, len(columns), 0)
    return with_spreads(result, refits, spreads, "replicate_weights")


def with_spreads(result: FitResult, refits: Refits, spreads: Spreads, method: Method) -> FitResult:
    """The result with these errors in place of its own."""
    calibration, warnings = refits.calibration, list(result.warnings)
    errors, has_infinite = _errors(result, calibration, spreads)
    if has_infinite:
        warnings.append(
            "Some coefficients were infinite in a replication, so their standard errors are null. The default method, "
            "`map`, keeps estimates finite."
        )
    sampling = sampling_of(refits.observed)
    own = result.standard_errors or standard_errors.error_method(method, sampling)
    has_rate = np.array([[rate is not None for rate in group.mastery.values()] for group in result.groups])
    attributes = zip(result.attributes, plain(errors.mastery), strict=True)
    result = structs.replace(
        result,
        standard_errors=structs.replace(own, method=method, replications=spreads.used, failed=spreads.failed),
        attributes=[structs.replace(attribute, mastery_se=se) for attribute, se in attributes],
        groups=estimates.groups(calibration, errors.groups, has_rate),
        structure=estimates.structure_parameters(calibration, errors.structure, has_rate),
        items=estimates.items(calibration, errors.items, ItemFits.of(result.items)),
        warnings=warnings,
    )
    return with_population_errors(result, calibration, errors, sampling)


def _errors(result: FitResult, calibration: Calibration, spreads: Spreads) -> tuple[Errors, bool]:
    """The spreads as errors, and whether a coefficient lost its error by being infinite."""
    analytic, method, has_infinite = Errors.of(result).arrays, result.standard_errors, False
    errors = np.where(spreads.errors < 1e-9, np.nan, spreads.errors)
    if method:
        # Refits stay where they start in a direction that the data leave open, so an error that was null stays null.
        errors[np.isnan(np.concatenate(analytic))] = np.nan
    edges = np.cumsum([len(each) for each in analytic])[:-1]
    *by_item, mastery, groups, structure, profiles, correlations = np.split(errors, edges)
    infinite = np.split(spreads.largest > INFINITE, edges)
    for j, (item, found) in enumerate(zip(calibration.design.items, by_item, strict=True)):
        if result.estimation.method == "ml" and standard_errors.is_unbounded(item.shape):
            has_infinite |= bool(np.isfinite(found[infinite[j]]).any())
            found[infinite[j]] = np.nan
        if method and item.name in method.widened:
            # Every refit is pulled alike by the prior, so their spread does not show the pull.
            by_item[j] = np.maximum(found, analytic[j])
    return Errors(by_item, mastery, groups, structure, profiles, correlations, spreads.group_covariance), has_infinite
