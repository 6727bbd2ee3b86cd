"""Standard errors of what a result reports, in the order of `figures`."""

import numpy as np
from msgspec import UNSET
from scipy.linalg import block_diag

from cogdx.common import radix
from cogdx.common.types import Floats
from cogdx.model import links
from cogdx.model.shape import Shape
from cogdx.statistics.fit_result import ErrorMethod, Method
from cogdx.statistics.matrices import share_errors
from cogdx.statistics.precision import rate_errors
from cogdx.statistics.precision.coordinates import Coordinates, log_slopes
from cogdx.statistics.precision.figures import Errors
from cogdx.statistics.precision.information import Covariance
from cogdx.statistics.precision.population_errors import correlation_errors, profile_errors
from cogdx.statistics.survey_design import Clustered, Sampling

BOUNDARY = 1e-6
"""A probability this near to 0 or 1 has an infinite logit, and no normal distribution."""
INFINITE = 100.0
"""A larger error of a logit or a log belongs to an estimate that has run off. A probability's must be under 1."""
ARBITRARY = 0.005
"""A mastery rate whose bounds are further apart hangs on a convention, and has no error."""


def standard_errors(covariance: Covariance, has_prior: bool, sampling: Sampling | None = None) -> Errors:
    """The errors of everything that a fit reports. Maximum likelihood keeps to the outer product in any sample."""
    coordinates = covariance.coordinates
    observed, scorer, groups = coordinates.observed, coordinates.observed.scorer, len(coordinates.weights)
    shares = np.hstack(list(map(np.diag, observed.rate_shares)))
    if has_prior and observed.persons < rate_errors.PERSONS_PER_PARAMETER * coordinates.size:
        among_rates = rate_errors.small_sample_covariance(covariance, sampling or Sampling(observed))
        overall = np.sqrt((shares @ among_rates * shares).sum(axis=1))
        by_group = np.sqrt(among_rates.diagonal()).reshape(groups, -1)
    else:
        columns = coordinates.weight_columns
        slopes = block_diag(*(_mastery_gradients(coordinates, group) for group in range(groups)))
        errors = covariance.errors(columns, np.vstack([shares @ slopes, slopes])).reshape(1 + groups, -1)
        overall, by_group = errors[0], errors[1:]
        among_rates = slopes @ covariance.matrix[np.ix_(columns, columns)] @ slopes.T
    if observed.design.structure.is_saturated:
        held = scorer.masters[:groups]
        by_group[np.einsum("gc,gck->gk", scorer.weights[:groups], (held > 0) & (held < 1)) > ARBITRARY] = np.nan
    overall[~observed.met.any(axis=0)] = np.nan
    overall, by_group = share_errors(overall), share_errors(by_group[: len(observed.calibration.group_names)])
    correlations = correlation_errors(covariance)
    correlations[np.isnan(overall[np.array(np.triu_indices(len(overall), 1))]).any(axis=0)] = np.nan
    return Errors(
        item_errors(covariance),
        overall,
        by_group.ravel(),
        _structure_errors(covariance),
        profile_errors(covariance),
        correlations,
        among_rates,
    )


def error_method(method: Method, sampling: Sampling, widened: tuple[str, ...] = ()) -> ErrorMethod:
    """A result's record of how its errors were computed, with what it says of a survey's design."""
    clusters = sampling.sums.shape[0] if isinstance(sampling, Clustered) else UNSET
    return ErrorMethod(method, None, None, widened, clusters, round(sampling.df, 2) if sampling.is_complex else UNSET)


def item_errors(covariance: Covariance) -> list[Floats]:
    """For each item, the errors of its figures: NaN for one that is infinite, unidentified or held."""
    coordinates, by_batch = covariance.coordinates, []
    calibration = coordinates.observed.calibration
    for shape, positions, columns in calibration.design.batches:
        coefficients = calibration.coefficients[columns]
        chances, slopes = log_slopes(shape, coefficients, np.flatnonzero(shape.allowed))
        slopes *= chances[..., None]
        marks = shape.marks / shape.marks[-1]
        guess, success = (marks @ slopes[:, [0, -1]]).transpose(1, 0, 2)
        gradients = np.concatenate(
            [
                _reported_gradients(shape, coefficients),
                slopes.reshape(len(positions), -1, len(shape.terms)),
                np.stack([guess, success, success - guess], axis=1),
            ],
            axis=1,
        )
        found = covariance.errors(columns, gradients @ np.array([coordinates.bases[j] for j in positions]))
        reported = len(shape.reported)
        unbounded = np.arange(found.shape[1]) < (reported if is_unbounded(shape) else 0)
        found[(found > np.where(unbounded, INFINITE, 1)) | (found < 1e-9)] = np.nan
        values = np.hstack([chances.reshape(len(positions), -1), chances[:, [0, -1]] @ marks])
        found[:, reported:-1][np.minimum(values, 1 - values) < BOUNDARY] = np.nan
        by_batch.append(found)
    return calibration.design.by_item(by_batch)


def is_unbounded(shape: Shape) -> bool:
    """Whether its reported coefficients are logits or logs."""
    return shape.rule.scale != "identity" and not shape.rule.reports_probabilities


def _structure_errors(covariance: Covariance) -> Floats:
    own = [each.columns for each in covariance.coordinates.weights if each.slopes is not None]
    errors = np.ravel([covariance.errors(columns, np.eye(len(columns))) for columns in own])
    return np.where(errors < INFINITE, errors, np.nan)


def _mastery_gradients(coordinates: Coordinates, group: int) -> Floats:
    """(attributes, the group's coordinates) the derivatives of its mastery rates."""
    calibration, scorer, own = coordinates.observed.calibration, coordinates.observed.scorer, coordinates.weights[group]
    if own.profile_slopes is None:
        held, weights = scorer.masters[group], scorer.weights[group]
        return ((held - weights @ held).T * weights)[:, own.classes]
    return radix.at_top(calibration.design.levels).T * calibration.weights[group] @ own.profile_slopes


def _reported_gradients(shape: Shape, coefficients: Floats) -> Floats:
    """(items, reported terms, coefficients)."""
    if not shape.rule.reports_probabilities:
        return np.broadcast_to(shape.expansion, (len(coefficients), *shape.expansion.shape))
    passes = links.probabilities(shape.model.link, shape.rule.scale, links.predictors(shape, coefficients))[0]
    slopes = links.pass_slopes(shape, passes)[..., None] * shape.matrix
    return shape.readout @ slopes.reshape(len(coefficients), -1, len(shape.terms))
