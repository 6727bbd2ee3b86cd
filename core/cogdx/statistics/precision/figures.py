"""The figures of a fit that have standard errors, as flat arrays. Their errors are held in the same order."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cogdx.common.types import Floats
from cogdx.statistics.fit_result import FitResult, ItemReport


@dataclass(frozen=True)
class Errors:
    """The standard errors of a fit, with NaN for a figure that has none."""

    items: list[Floats]
    """For each item, in the order of `of_item`."""
    mastery: Floats
    """(attributes,)"""
    groups: Floats
    """(groups x attributes,) of the groups' mastery rates."""
    structure: Floats
    """(groups x parameters,) of the population structure's parameters."""
    profiles: Floats
    """(allowed profiles,) of their weights."""
    correlations: Floats
    """(pairs of attributes,)"""
    group_covariance: Floats | None = None
    """The covariance of the groups' rates, which their tests need and no result holds."""

    @classmethod
    def of(cls, result: FitResult) -> "Errors":
        """The errors that a result reports."""
        pairs = len(result.attributes) * (len(result.attributes) - 1) // 2
        return cls(
            [errors_of_item(item) for item in result.items],
            np.array([each.mastery_se for each in result.attributes], float),
            np.array([(each.mastery_se or {}).get(name) for each in result.groups for name in each.mastery], float),
            np.array([each.se for each in result.structure], float),
            np.array([(result.profiles_se or {}).get(label) for label in result.profiles], float),
            np.array(
                [each.se for each in result.population.correlations] if result.population else [None] * pairs, float
            ),
        )

    @property
    def arrays(self) -> list[Floats]:
        return [*self.items, self.mastery, self.groups, self.structure, self.profiles, self.correlations]


def of_item(item: ItemReport) -> Floats:
    """An item's coefficients, then the score probabilities of each of its profiles, then its guess, slip and IDI."""
    chances = _by_score(item, "probabilities")
    return np.array([*(each.estimate for each in item.coefficients), *chances, item.guess, item.slip, item.idi])


def errors_of_item(item: ItemReport) -> Floats:
    if item.probabilities_se is None:
        return np.full_like(of_item(item), np.nan)
    errors = [*(each.se for each in item.coefficients), *_by_score(item, "probabilities_se")]
    return np.array([*errors, item.guess_se, item.slip_se, item.idi_se], float)


def _by_score(item: ItemReport, field: Literal["probabilities", "probabilities_se"]) -> list[float | None]:
    """By profile and then by score. An item's options are its scores in the model, the wrong ones first."""
    if not item.options:
        return [figure for row in getattr(item, field).values() for figure in row]
    options = sorted(item.options, key=lambda option: option.is_right)
    return [getattr(option, field)[profile] for profile in item.probabilities for option in options]
