"""Persons' covariates as the columns of a regression, and how they shift the weights of profiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Floats
from cogdx.model.data import Covariate


class Term(NamedTuple):
    """A column of a regression: a numeric covariate, or whether a categorical one has this category."""

    covariate: str
    category: str | None = None
    reference: str | None = None


def term_matrix(terms: Sequence[Term], covariates: Sequence[Covariate], rows: int) -> Floats:
    """(rows, 1 + terms) with the intercept first. It has NaN for a missing value, or a category that no term knows."""
    by_name, matrix = {each.name: each for each in covariates}, np.full((rows, 1 + len(terms)), np.nan)
    matrix[:, 0] = 1
    for j, (name, category, reference) in enumerate(terms, 1):
        if (own := by_name.get(name)) is None or bool(own.categories) != (category is not None):
            continue
        if category is None:
            matrix[:, j] = own.values
            continue
        known = {reference} | {term.category for term in terms if term.covariate == name}
        coded = [float(each == category) if each in known else np.nan for each in own.categories]
        matrix[:, j] = np.array([*coded, np.nan])[np.nan_to_num(own.values, nan=-1).astype(int)]
    return matrix


def pair_products(levels: tuple[int, ...]) -> Floats:
    """(profiles, pairs of attributes) the products of their levels, each of which runs from -1/2 to 1/2."""
    centred, (first, second) = radix.fractions(levels) - 0.5, np.triu_indices(len(levels), 1)
    return centred[:, first] * centred[:, second]


@dataclass(frozen=True, eq=False)
class CovariateEffects:
    """What covariates add to the log weight of each profile: a log-linear model around the population's weights."""

    terms: tuple[Term, ...]
    effects: Floats
    """(`radix.steps`, 1 + terms) on the log odds of each step, with the other attributes held constant."""
    pairs: Floats
    """(pairs of attributes,) the change in their association, part of which the covariates explain."""

    def tilted(self, posterior: Floats, matrix: Floats, levels: tuple[int, ...]) -> Floats:
        """(persons, profiles) posteriors under the population's weights, revised by their rows of a `term_matrix`.

        A person who lacks a covariate keeps theirs.
        """
        logs = np.nan_to_num(matrix @ self.effects.T @ radix.reached(levels).T + pair_products(levels) @ self.pairs)
        with np.errstate(divide="ignore"):
            logs += np.log(posterior)
        found = np.exp(logs - logs.max(axis=1, keepdims=True))
        return found / found.sum(axis=1, keepdims=True)
