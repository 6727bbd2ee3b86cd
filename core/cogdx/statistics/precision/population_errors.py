"""Standard errors of the profile weights, and of the attributes' correlations."""

import numpy as np
from scipy.special import ndtr, ndtri

from cogdx.common.types import Floats, Ints
from cogdx.statistics.matrices import share_errors
from cogdx.statistics.population_summary import tetrachorics, upper_halves
from cogdx.statistics.precision.coordinates import OCCUPIED, Coordinates
from cogdx.statistics.precision.information import Covariance

CHUNK = 2048
"""How many profiles are handled at a time."""


def weight_gradients(coordinates: Coordinates, values: Floats) -> tuple[Ints, Floats]:
    """The coordinates of the profile weights, and the derivatives by them of the means of (functions, profiles) values.

    The means are over the whole population, with the groups' shares taken as fixed.
    """
    calibration, scorer = coordinates.observed.calibration, coordinates.observed.scorer
    gradients = []
    for group, (own, share) in enumerate(zip(coordinates.weights, calibration.group_shares, strict=True)):
        weights = calibration.weights[group] * share
        if own.profile_slopes is None:
            by_class = scorer.class_sums(values * weights)[:, own.classes]
            gradients.append(by_class - np.outer(values @ weights, scorer.weights[group, own.classes]))
        else:
            gradients.append(values * weights @ own.profile_slopes)
    return coordinates.weight_columns, np.hstack(gradients)


def profile_errors(covariance: Covariance) -> Floats:
    """(allowed profiles,) NaN for one that nobody has, or whose weight is an arbitrary part of its class's."""
    coordinates = covariance.coordinates
    observed, calibration = coordinates.observed, coordinates.observed.calibration
    is_known, class_of = calibration.pooled_weights * observed.persons >= OCCUPIED, observed.scorer.class_of
    if observed.design.structure.is_saturated:
        is_known &= np.bincount(class_of + 1)[class_of + 1] == 1
    errors, known = np.full(len(is_known), np.nan), np.flatnonzero(is_known)
    for profiles in np.split(known, range(CHUNK, len(known), CHUNK)):
        gradients = [
            share * calibration.weights[group, profiles, None] * coordinates.log_weight_slopes(group, profiles)
            for group, share in enumerate(calibration.group_shares)
        ]
        errors[profiles] = covariance.errors(coordinates.weight_columns, np.hstack(gradients))
    return share_errors(errors[observed.design.allowed])


def correlation_errors(covariance: Covariance) -> Floats:
    """(pairs of attributes,) by the delta method. NaN for a correlation of 1 or -1, which is at a boundary."""
    calibration = covariance.coordinates.observed.calibration
    upper = upper_halves(calibration)
    first, second = np.triu_indices(upper.shape[1], 1)
    r, cuts = tetrachorics(calibration.pooled_weights, upper), ndtri(calibration.pooled_weights @ upper)
    known = np.flatnonzero(np.abs(r) < 1 - 1e-6)
    a, b, h, k, r = upper[:, first[known]], upper[:, second[known]], cuts[first[known]], cuts[second[known]], r[known]
    spread = np.sqrt(1 - r**2)
    density = np.exp(-(h * h - 2 * r * h * k + k * k) / (2 * spread**2)) / (2 * np.pi * spread)
    # The share with both is a bivariate normal probability, so these are its derivatives by the two rates and by r.
    values = (a * b - a * ndtr((k - r * h) / spread) - b * ndtr((h - r * k) / spread)) / density.clip(1e-100)
    errors = np.full(len(first), np.nan)
    errors[known] = covariance.errors(*weight_gradients(covariance.coordinates, values.T))
    return share_errors(errors)
