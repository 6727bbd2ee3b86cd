"""Each person's continuous ability, on which persons are matched in addition to their profile.

Mastery is all or nothing, and real ability is not: the masters of a stronger group are stronger than the masters of a
weaker one. Matched on profiles alone, every item would seem to favour the stronger group.

Ability comes from a linear factor model of the scores, with one factor for each attribute:

    score of item j = its mean in the person's group + loadings[j] @ factors + error

The loadings are the attributes' mean effects in the diagnosis model, and the rest follows by the method of moments. An
ability is the best linear predictor of an item's true score from the person's other answers. It regresses towards the
mean of the person's own group, as in Kelley's formula. A raw total would not do, since at equal totals the persons of
the stronger group are still the abler ones.
"""

from collections.abc import Collection

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Floats, Ints
from cogdx.diagnostics.score_moments import score_moments
from cogdx.statistics.matrices import ratio
from cogdx.statistics.observed import Observed

MIN_UNIQUENESS = 0.2
"""The least share of an item's variance that is taken as error, so that no one item settles an ability."""
PRIOR_PERSONS = 20
"""A group's variance is shrunk towards the pooled one, as if this many more persons had that."""


class AbilityModel:
    """The factor model of a sample, whose groups are those of the calibration."""

    def __init__(self, observed: Observed) -> None:
        self.loadings = _mean_effects(observed)
        """(items, attributes)"""
        self.answered, self.means, pairs, covariances = score_moments(observed)
        """(groups, items) the weight of the persons who answered, and their mean score."""
        variances = covariances.diagonal() + 1e-9
        root = _factor_root(self.loadings / np.sqrt(variances)[:, None], pairs, covariances, variances)
        self.standardized = self.loadings @ root
        """(items, attributes) the loadings on factors that are independent and have a variance of 1."""
        self.errors = np.maximum(variances - (self.standardized**2).sum(axis=1), MIN_UNIQUENESS * variances)
        """(items,) the error variances."""
        self.spreads = self._spreads(observed)
        """(groups,) the variance of the factors in each group."""

    def _spreads(self, observed: Observed) -> Floats:
        """Regress each group's products of scores on those that the pooled model implies, over all pairs of items."""
        implied = self.standardized @ self.standardized.T * (1 - np.eye(len(self.errors)))
        weights = implied / np.outer(self.errors, self.errors)
        seen, expected = np.zeros((2, len(self.means)))
        for block in observed.blocks():
            answered = block.scores >= 0
            deviations = (block.scores - self.means[block.group]) * answered
            seen[block.group] += block.weights @ (deviations @ weights * deviations).sum(axis=1)
            expected[block.group] += block.weights @ (answered @ (weights * implied) * answered).sum(axis=1)
        prior = PRIOR_PERSONS * expected.sum() / observed.persons
        return ratio(seen + prior, expected + prior, 1.0).clip(0.1)

    def group_offsets(self, freed: Collection[int]) -> Floats:
        """(groups, items) how far each group's ability moves an item's mean, judged by the items that are not freed.

        It is the weighted least-squares fit of `means[g, j] = difficulty[j] + loadings[j] @ group_factors[g]`.
        """
        weights = self.answered / self.errors * np.isin(range(len(self.errors)), list(freed), invert=True)
        weighted = weights[:, None] * self.loadings.T
        # Given the difficulties, each group's factors are a regression of their own, which is substituted.
        to_factors = np.linalg.pinv(weighted @ self.loadings, rtol=1e-10, hermitian=True) @ weighted
        normal = np.diag(weights.sum(axis=0)) - np.tensordot(weighted, to_factors, ((0, 1), (0, 1)))
        residuals = self.means - (to_factors @ self.means[..., None])[..., 0] @ self.loadings.T
        difficulties = np.linalg.lstsq(normal, (weights * residuals).sum(axis=0), rcond=1e-10)[0]
        offsets = (to_factors @ (self.means - difficulties)[..., None])[..., 0] @ self.loadings.T
        return offsets - ratio((self.answered * offsets).sum(axis=0), self.answered.sum(axis=0))

    def within_group(self, scores: Ints, group: int) -> Floats:
        """(persons, items) each item's true score less the group's mean, predicted from the person's other answers."""
        answered, loadings = scores >= 0, self.standardized
        deviations, size = (scores - self.means[group]) * answered, loadings.shape[1]
        outer = (loadings[:, None] * loadings[..., None]).reshape(len(loadings), -1)
        precisions = (answered[:1] if answered.all() else answered) / self.errors
        posterior_covariances = np.linalg.inv(
            np.eye(size) / self.spreads[group] + (precisions @ outer).reshape(-1, size, size)
        )
        factors = (posterior_covariances @ (deviations / self.errors @ loadings)[..., None])[..., 0]
        leverages = posterior_covariances.reshape(len(precisions), -1) @ outer.T * precisions
        return (factors @ loadings.T - leverages * deviations) / (1 - leverages)


def _mean_effects(observed: Observed) -> Floats:
    """(items, attributes) the slopes of each item's mean score on its attributes, over the population's profiles."""
    design, calibration = observed.design, observed.calibration
    profiles = np.arange(len(design.allowed))
    loadings = np.zeros((len(design.items), len(design.attributes)))
    for row, item, table in zip(loadings, design.items, calibration.probabilities, strict=True):
        roots = np.sqrt(np.bincount(radix.reduce(profiles, item.attributes, design.levels), calibration.pooled_weights))
        digits = np.c_[np.ones(len(table)), radix.fractions(item.shape.levels)]
        means = table @ np.arange(table.shape[1])
        row[list(item.attributes)] = np.linalg.lstsq(digits * roots[:, None], means * roots, rcond=1e-3)[0][1:]
    return loadings


def _factor_root(loadings: Floats, pairs: Floats, covariances: Floats, variances: Floats) -> Floats:
    """A root of the factors' covariance matrix that best fits the correlations between different items."""
    size, weights = loadings.shape[1], pairs * (1 - np.eye(len(pairs)))
    correlations = covariances / np.sqrt(np.outer(variances, variances))
    outer = (loadings[:, None] * loadings[..., None]).reshape(len(loadings), -1)
    normal = (outer.T @ weights @ outer).reshape([size] * 4).swapaxes(1, 2).reshape(size**2, -1)
    fitted = np.linalg.lstsq(normal, (loadings.T @ (weights * correlations) @ loadings).ravel())[0]
    values, axes = np.linalg.eigh(fitted.reshape(size, size))
    return axes * np.sqrt(values.clip(0))
