"""What the profile weights say: the commonest profiles, the attributes' correlations, and what cannot be told apart."""

from itertools import combinations

import numpy as np
from scipy.special import ndtri

from cogdx.common import radix
from cogdx.common.types import Bools, Floats
from cogdx.model.calibration import Calibration
from cogdx.scoring.profiles import Profiles
from cogdx.statistics.fit_result import AttributeCorrelation, CommonProfile, Population, ProfileSet
from cogdx.statistics.matrices import plain
from cogdx.statistics.observed import Observed

COMMONEST = 10
MOST_SETS, MOST_LABELS = 100, 64
ONE_ATTRIBUTE = 0.95
"""Attributes with at least this tetrachoric correlation may be one."""
EMPTY = 1e-9
"""A smaller share of the population is none."""
ANGLES = 2048
"""Steps of the integral behind a tetrachoric correlation, which is then right to about 1e-5."""
_EDGES = np.linspace(-np.pi / 2, np.pi / 2, ANGLES + 1)
_SINES = np.sin((_EDGES[1:] + _EDGES[:-1]) / 2)
_EXPONENTS = np.array([_SINES, np.full(ANGLES, -0.5)]) / (1 - _SINES**2)
"""At each step, the factors of the cuts' product and of their sum of squares in the log of the integrand."""


def population(observed: Observed, profiles: Profiles) -> Population:
    calibration, scorer = observed.calibration, observed.scorer
    labels, weights = radix.labels(observed.design.levels), calibration.pooled_weights
    counts = np.bincount(
        profiles.profile[(observed.weights > 0) & profiles.is_complete], minlength=len(labels)
    ).tolist()
    allowed = np.flatnonzero(observed.design.allowed)
    commonest = allowed[np.argsort(-weights[allowed], kind="stable")[:COMMONEST]].tolist()
    running = weights[commonest].cumsum().clip(0, 1).tolist()
    sizes = np.bincount(scorer.class_of + 1)[1:]
    heaviest = np.argsort(-scorer.weights[-1], kind="stable")
    return Population(
        counts={label: count for label, count in zip(labels, counts, strict=True) if count},
        commonest=tuple(
            CommonProfile(labels[c], weights[c], total, counts[c]) for c, total in zip(commonest, running, strict=True)
        ),
        correlations=correlations(calibration, np.asarray(observed.met.any(axis=0))),
        classes=scorer.classes,
        indistinguishable=tuple(
            ProfileSet(
                profiles=tuple(labels[profile] for profile in np.flatnonzero(scorer.class_of == c)[:MOST_LABELS]),
                size=sizes[c],
                weight=scorer.weights[-1, c],
            )
            for c in heaviest[sizes[heaviest] > 1][:MOST_SETS]
        ),
    )


def correlations(calibration: Calibration, met: Bools) -> tuple[AttributeCorrelation, ...]:
    """`met` is (attributes,) whether anybody met each. One that nobody did has no correlations."""
    design, weights, upper = calibration.design, calibration.pooled_weights, upper_halves(calibration)
    names, needs = design.attributes, design.prerequisites
    first, second = np.triu_indices(len(names), 1)
    rates, values = weights @ upper, tetrachorics(weights, upper)
    values[~(met[first] & met[second])] = np.nan
    found = []
    for (a, b), value in zip(combinations(range(len(names)), 2), plain(values), strict=True):
        # A prerequisite empties one cell and so makes the correlation 1. Then only the other cell says anything.
        apart = (needs[a] >> b | needs[b] >> a) & 1 and abs(rates[a] - rates[b]) > 1 - ONE_ATTRIBUTE
        may_be_one = value is not None and value >= ONE_ATTRIBUTE and not apart
        found.append(AttributeCorrelation((names[a], names[b]), value, may_be_one))
    return tuple(found)


def upper_halves(calibration: Calibration) -> Floats:
    """(profiles, attributes) 1 from the level that comes nearest to halving the population, and 0 below it."""
    levels = calibration.design.levels
    reached, owners = radix.reached(levels), radix.steps(levels)[0]
    imbalance = abs(calibration.pooled_weights @ reached - 0.5)
    return reached[:, [np.where(owners == k, imbalance, 1).argmin() for k in range(len(levels))]].astype(float)


def tetrachorics(weights: Floats, upper: Floats) -> Floats:
    """(pairs of attributes,) under these profile weights, with the cuts of `upper_halves`."""
    both, (first, second) = upper.T * weights @ upper, np.triu_indices(upper.shape[1], 1)
    return tetrachoric(both.diagonal()[first], both.diagonal()[second], both[first, second])


def tetrachoric(first: Floats, second: Floats, both: Floats) -> Floats:
    """The correlations, from the shares who master each of two attributes and both. NaN if a share is 0 or 1."""
    # As the correlation sin(angle) goes from -1 to 1, the share with both rises from its least to its most, at a
    # rate that is the bivariate normal density at the cuts (Plackett 1954).
    rates = np.clip([first, second], EMPTY, 1 - EMPTY)
    (h, k), least, most = ndtri(rates), (rates.sum(axis=0) - 1).clip(0), rates.min(axis=0)
    risen = np.zeros((len(both), ANGLES + 1))
    np.exp(np.column_stack([h * k, h * h + k * k]) @ _EXPONENTS).cumsum(axis=1, out=risen[:, 1:])
    targets = (both - least) / (most - least) * risen[:, -1]
    r = np.sin(np.array([np.interp(target, own, _EDGES) for target, own in zip(targets, risen, strict=True)], float))
    r[np.minimum(first, second) - both < EMPTY] = 1
    r[np.minimum(both, 1 - first - second + both) < EMPTY] = -1
    r[np.min([first, second, 1 - first, 1 - second], axis=0) < EMPTY] = np.nan
    return r
