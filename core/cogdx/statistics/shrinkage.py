"""Finds coefficients that the learned prior does not suit, and widens their errors to allow for its pull.

One sharp item among many dull ones is pulled towards them by several times its posterior standard deviation.
"""

from dataclasses import replace

import numpy as np

from cogdx.estimation import prior
from cogdx.statistics.information import Covariance

DOUBT, CONFLICT = 2.0, 2.5
"""Between these distances from the prior's mean, an error goes from trusting the prior to doing without it. They are
in standard deviations of an estimate whose true value was drawn from that prior."""
INFORMED = 0.2
"""The least share of the prior's variance that the data must remove. With less, only a constraint moves an estimate."""


def widened(covariance: Covariance, normals: prior.Normals) -> tuple[Covariance, list[str]]:
    """The errors, moved towards the mean squared errors if such coefficients had no prior; and their items' names.

    Taking one's prior away is a rank-one change to the inverse, and one Newton step then shows how far it had pulled.
    """
    coordinates = covariance.coordinates
    design, coefficients = coordinates.observed.design, coordinates.observed.calibration.coefficients
    kinds = np.where(coordinates.held, -1, prior.kinds_of(design))
    # The last entries are for coefficients with no prior, which never conflict.
    gaps, variances = coefficients - np.append(normals.means, 0)[kinds], np.append(normals.variances, 0)[kinds]
    suspect = (kinds >= 0) & (gaps**2 > DOUBT**2 * INFORMED * variances)
    roots, names = {}, []
    for item, basis in zip(design.items, coordinates.bases, strict=True):
        columns = list(item.columns)
        for place in np.flatnonzero(suspect[columns]):
            column, with_all = columns[place], basis[place] @ covariance.matrix[columns]
            removed = variances[column] - with_all[columns] @ basis[place]
            if removed > INFORMED * variances[column] and gaps[column] ** 2 > DOUBT**2 * removed:
                share = min((abs(gaps[column]) / removed**0.5 - DOUBT) / (CONFLICT - DOUBT), 1)
                roots[column] = with_all * np.sqrt(share * (removed + gaps[column] ** 2)) / removed
                names.append(item.name)
    if not roots:
        return covariance, []
    stacked = np.array(list(roots.values()))
    return replace(covariance, matrix=covariance.matrix + stacked.T @ stacked), list(dict.fromkeys(names))
