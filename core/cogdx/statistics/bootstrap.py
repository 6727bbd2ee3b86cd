"""Bootstrap standard errors: refit resamples of the persons, each from the estimates, and see how the figures vary."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from msgspec import structs

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Json
from cogdx.estimation.fitting import estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.specification import Estimation, Model
from cogdx.statistics import estimates, figures, standard_errors
from cogdx.statistics.figures import Errors
from cogdx.statistics.fit_result import ErrorMethod, FitResult, ItemReport
from cogdx.statistics.item_fit import ItemFits
from cogdx.statistics.matrices import plain, ratio
from cogdx.statistics.observed import Observed

MOST_PARTS = 40
INFINITE = 12.0
"""A logit or a log this far from 0 stands for an infinite one."""


def split(replications: int) -> list[Json]:
    """The parts of the job, each a range of replications."""
    parts = min(replications // 5, MOST_PARTS)
    edges = [replications * part // parts for part in range(parts + 1)]
    return [{"first": first, "end": end} for first, end in pairwise(edges)]


def replicate(
    sample: Sample, model: Model, estimation: Estimation, calibration: Calibration, part: Json, progress: Progress
) -> Json:
    """Run one part's replications. Persons are drawn within their groups, and keep their weights.

    For each figure it returns a count, and the sums of the refits' shifts from the estimate and of their squares.
    """
    observed, items = Observed(calibration, sample.responses), estimates.items(calibration)
    members = [observed.rows[observed.groups[observed.rows] == group] for group in range(len(calibration.weights))]
    centre = _figures(items, calibration, observed)
    sums, largest, done = np.zeros((3, len(centre))), np.zeros(len(centre)), 0
    for index in range(part["first"], part["end"]):
        progress({"stage": "bootstrap", "done": index - part["first"], "total": part["end"] - part["first"]})
        rng = np.random.default_rng([estimation.seed, index])
        rows = np.concatenate([rng.choice(own, len(own)) for own in members])
        resample = replace(sample, responses=sample.responses.take(rows))
        try:
            refit = estimate(resample, model, replace(estimation, starts=1), calibration, with_draws=False)
        except InputError:  # every item came out constant
            continue
        if refit.converged:
            values = _figures(items, refit.calibration, observed)
            shifts = np.nan_to_num(values - centre)
            sums += np.isfinite(values), shifts, shifts**2
            largest, done = np.fmax(largest, np.abs(values)), done + 1
    return {"replications": done, "sums": sums.tolist(), "largest": largest.tolist()}


def with_errors(result: FitResult, calibration: Calibration, replications: int, parts: Sequence[Json]) -> FitResult:
    """The result with the standard errors of the parts that succeeded in place of its own."""
    done, warnings = sum([part["replications"] for part in parts]), list(result.warnings)
    if done < replications / 2:
        warnings.append(
            f"Only {done} of {replications} bootstrap replications converged, so their standard errors are not "
            "given. Raise estimation.max_iterations, or use a simpler model."
        )
        return structs.replace(result, warnings=warnings)
    errors, has_infinite = _errors(result, calibration, parts)
    if done < replications:
        warnings.append(f"{replications - done} of {replications} bootstrap replications failed or did not converge.")
    if has_infinite:
        warnings.append(
            "Some coefficients were infinite in a bootstrap replication, so their standard errors are null. The "
            "default method, `map`, keeps estimates finite."
        )
    widened = result.standard_errors.widened if result.standard_errors else ()
    has_rate = np.array([[rate is not None for rate in group.mastery.values()] for group in result.groups])
    attributes = zip(result.attributes, plain(errors.mastery), strict=True)
    return structs.replace(
        result,
        standard_errors=ErrorMethod("bootstrap", done, replications - done, widened),
        attributes=[structs.replace(attribute, mastery_se=se) for attribute, se in attributes],
        groups=estimates.groups(calibration, errors.groups, has_rate),
        structure=estimates.structure_parameters(calibration, errors.structure, has_rate),
        items=estimates.items(calibration, errors.items, ItemFits.of(result.items)),
        warnings=warnings,
    )


def _errors(result: FitResult, calibration: Calibration, parts: Sequence[Json]) -> tuple[Errors, bool]:
    """The standard deviations of the refits' figures, and whether a coefficient lost its error by being infinite."""
    count, shifts, squares = np.sum([part["sums"] for part in parts], axis=0)
    spreads = np.sqrt(ratio(squares - ratio(shifts**2, count), count - 1, np.nan).clip(0))
    analytic, method, has_infinite = Errors.of(result).arrays, result.standard_errors, False
    if method:
        # Refits stay where they start in a direction that the data leave open, so an error that was null stays null.
        spreads[np.isnan(np.concatenate(analytic))] = np.nan
    edges = np.cumsum([len(each) for each in analytic])[:-1]
    *by_item, mastery, groups, structure = np.split(spreads, edges)
    infinite = np.split(np.max([part["largest"] for part in parts], axis=0) > INFINITE, edges)
    for j, (item, found) in enumerate(zip(calibration.design.items, by_item, strict=True)):
        found[found < 1e-9] = np.nan
        if result.estimation.method == "ml" and standard_errors.is_unbounded(item.shape):
            has_infinite |= bool(np.isfinite(found[infinite[j]]).any())
            found[infinite[j]] = np.nan
        if method and item.name in method.widened:
            # Every resample is pulled alike by the prior, so their spread does not show the pull.
            by_item[j] = np.maximum(found, analytic[j])
    return Errors(by_item, mastery, groups, structure), has_infinite


def _figures(wanted: Sequence[ItemReport], calibration: Calibration, observed: Observed) -> Floats:
    """The figures in the order of `Errors.arrays`. A wanted item that a resample left out has NaN."""
    found = {item.name: figures.of_item(item) for item in estimates.items(calibration)}
    by_item = [found[item.name] if item.name in found else figures.of_item(item) * np.nan for item in wanted]
    by_group = [rate for group in estimates.groups(calibration) for rate in group.mastery.values()]
    parameters = [each.estimate for each in estimates.structure_parameters(calibration)]
    return np.concatenate(
        [*by_item, estimates.mastery_rates(calibration, observed)[0], np.array([*by_group, *parameters], float)]
    )
