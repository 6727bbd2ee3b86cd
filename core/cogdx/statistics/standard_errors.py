"""Standard errors of what a result reports, in the order of `figures`."""

import numpy as np

from cogdx.common import bits
from cogdx.common.types import Floats, Ints
from cogdx.model import links
from cogdx.model.shape import Shape
from cogdx.statistics.coordinates import Coordinates, log_slopes
from cogdx.statistics.figures import Errors
from cogdx.statistics.information import Covariance

BOUNDARY = 1e-6
"""A probability this near to 0 or 1 has an infinite logit, and no normal distribution."""
INFINITE = 100.0
"""A larger error of a logit or a log belongs to an estimate that has run off. A probability's must be under 1."""
ARBITRARY = 0.005
"""A mastery rate whose bounds are further apart hangs on a convention, and has no error."""


def standard_errors(covariance: Covariance) -> Errors:
    return Errors(item_errors(covariance), mastery_errors(covariance), *_group_errors(covariance))


def item_errors(covariance: Covariance) -> list[Floats]:
    """For each item, the errors of its figures: NaN for one that is infinite, unidentified or held."""
    coordinates, errors = covariance.coordinates, dict[int, Floats]()
    calibration = coordinates.observed.calibration
    for shape, positions, columns in calibration.design.batches:
        coefficients = calibration.coefficients[columns]
        chances, slopes = log_slopes(shape, coefficients, np.flatnonzero(shape.allowed))
        slopes *= chances[..., None]
        marks = np.arange(chances.shape[-1]) / len(shape.steps)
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
        errors.update(zip(positions, found, strict=True))
    return [errors[j] for j in range(len(errors))]


def is_unbounded(shape: Shape) -> bool:
    """Whether its reported coefficients are logits or logs."""
    return shape.rule.scale != "identity" and not shape.rule.reports_probabilities


def mastery_errors(covariance: Covariance) -> Floats:
    """(attributes,) the errors of the mastery rates, with the groups' shares taken as fixed."""
    coordinates = covariance.coordinates
    calibration = coordinates.observed.calibration
    gradients = [share * _mastery_gradients(coordinates, group) for group, share in enumerate(calibration.group_shares)]
    columns: Ints = np.arange(calibration.design.size, coordinates.size)
    errors = covariance.errors(columns, np.hstack(gradients))
    return np.where(errors < 1, errors, np.nan)


def _group_errors(covariance: Covariance) -> tuple[Floats, Floats]:
    """The errors of the groups' mastery rates, and of the structure's parameters."""
    coordinates, rates, parameters = covariance.coordinates, [], []
    calibration, summaries = coordinates.observed.calibration, coordinates.observed.scorer.summary[0]
    for group, own in enumerate(coordinates.weights):
        columns = np.arange(own.span.start, own.span.stop)
        if calibration.structure_parameters is not None:
            errors = covariance.errors(columns, np.eye(len(columns)))
            parameters.append(np.where(errors < INFINITE, errors, np.nan))
        if calibration.group_names:
            errors = covariance.errors(columns, _mastery_gradients(coordinates, group))
            held = summaries[group, :, : len(errors)]
            split = coordinates.observed.scorer.weights[group] @ ((held > 0) & (held < 1)) * (own.slopes is None)
            rates.append(np.where((errors > 0) & (errors < 1) & (split <= ARBITRARY), errors, np.nan))
    return np.ravel(rates), np.ravel(parameters)


def _mastery_gradients(coordinates: Coordinates, group: int) -> Floats:
    """(attributes, the group's coordinates)"""
    calibration, scorer = coordinates.observed.calibration, coordinates.observed.scorer
    attributes = len(calibration.design.attributes)
    if calibration.structure_parameters is None:
        held, weights = scorer.summary[0][group, :, :attributes], scorer.weights[group]
        return ((held - weights @ held).T * weights)[:, coordinates.weights[group].classes]
    weights, slopes = calibration.design.structure.weights_and_jacobian(calibration.structure_parameters[group])
    return bits.digits(np.arange(len(weights)), attributes).T * weights @ slopes


def _reported_gradients(shape: Shape, coefficients: Floats) -> Floats:
    """(items, reported terms, coefficients)."""
    if not shape.rule.reports_probabilities:
        return np.broadcast_to(shape.expansion, (len(coefficients), *shape.expansion.shape))
    passes = links.probabilities(shape.model.link, shape.rule.scale, links.predictors(shape, coefficients))[0]
    slopes = links.pass_slopes(shape, passes)[..., None] * shape.matrix
    return shape.readout @ slopes.reshape(len(coefficients), -1, len(shape.terms))
