"""The columns that mastery is regressed on, and the persons who have them all."""

from dataclasses import dataclass

import numpy as np

from cogdx.common.display import count, listing
from cogdx.common.errors import InputError, LimitError
from cogdx.common.types import Floats, Ints
from cogdx.model.covariates import Term, term_matrix
from cogdx.model.data import Covariate, Responses
from cogdx.scoring.posterior import person_weights

MOST_TERMS = 100
LEAST_PERSONS, PERSONS_PER_TERM = 20, 5
"""With fewer in all, or for each coefficient, the estimates are far from normal."""
COLLINEAR = 1e-9
"""A term is a combination of the earlier ones if they leave less than this share of its variance unexplained."""


@dataclass(frozen=True)
class Regressors:
    rows: Ints
    """The persons who count and have every covariate."""
    terms: tuple[Term, ...]
    matrix: Floats
    """(rows, 1 + terms) the intercept, and then what each term adds to the earlier ones, as `_orthogonal` gives it."""
    to_units: Floats
    """(1 + terms, 1 + terms) it turns coefficients of `matrix` into those of the covariates as they were given."""
    aliased: tuple[Term, ...]
    """The terms that were left out, being constant or a combination of the earlier ones."""
    warnings: tuple[str, ...]


def regressors_of(responses: Responses, weights: Floats | None = None) -> Regressors:
    """Raises InputError if the covariates allow no regression. `weights` are the fit's, once it has left items out."""
    covariates, size = responses.covariates, len(responses.answers)
    counts = (person_weights(responses, np.arange(len(responses.items))) if weights is None else weights) > 0
    gaps = {each.name: np.isnan(each.values) & counts for each in covariates}
    rows = np.flatnonzero(counts & ~np.any(list(gaps.values()), axis=0))
    lacking = listing([f"{name!r} ({own.sum():,})" for name, own in gaps.items() if own.any()])
    every = [term for each in covariates for term in _terms(each, rows)]
    if len(every) > MOST_TERMS:
        raise LimitError(
            f"The covariates make {len(every):,} coefficients for each attribute, and the limit is {MOST_TERMS}. Merge "
            "categories, or name a column of schools in read.cluster instead.",
            "read.covariates",
        )
    if len(rows) < (least := max(LEAST_PERSONS, PERSONS_PER_TERM * (len(every) + 1))):
        raise InputError(
            f"A regression with {len(every) + 1} coefficients for each attribute needs at least {least} persons who "
            f"have every covariate, and there are {len(rows)}. {f'Values are missing in {lacking}. ' * bool(lacking)}"
            "Name fewer covariates, or merge categories.",
            "read.covariates",
        )
    raw = term_matrix(every, covariates, size)[rows, 1:]
    kept = _independent(raw)
    aliased = tuple(term for j, term in enumerate(every) if j not in kept)
    if not kept:
        raise InputError(
            f"No covariate varies among the persons who count: {listing([repr(each.name) for each in covariates])}. "
            "Name columns in which they differ.",
            "read.covariates",
        )
    warnings = []
    if lacking:
        warnings.append(
            f"The regression leaves out {count(int(counts.sum()) - len(rows), 'person')} with no value in {lacking}."
        )
    if aliased:
        warnings.append(
            f"These have no coefficient, being constant or a combination of the covariates before them: "
            f"{listing(list(map(described, aliased)))}. The others' coefficients include what they share with these."
        )
    terms = tuple(every[j] for j in kept)
    return Regressors(rows, terms, *_orthogonal(raw[:, kept], terms), aliased, tuple(warnings))


def described(term: Term) -> str:
    return repr(term.covariate) if term.category is None else f"{term.covariate!r} = {term.category!r}"


def _terms(covariate: Covariate, rows: Ints) -> list[Term]:
    """The reference is the first category that somebody in the regression has. Alone, it is a constant term."""
    if not covariate.categories or not len(rows):
        return [Term(covariate.name)]
    reference, *others = (covariate.categories[j] for j in np.unique(covariate.values[rows]).astype(int))
    return [Term(covariate.name, category, reference) for category in others or [reference]]


def _orthogonal(columns: Floats, terms: tuple[Term, ...]) -> tuple[Floats, Floats]:
    """`Regressors.matrix` and `to_units`. A number gets a standard deviation of 1, and a category keeps its own.

    A prior on these coefficients is as weak for the small difference between two like covariates as for either.
    """
    means, sds = columns.mean(axis=0), columns.std(axis=0)
    standard = (columns - means) / sds
    root = np.linalg.cholesky(standard.T @ standard / len(standard))
    rotation = np.linalg.inv(root).T * np.where([term.category is None for term in terms], 1, sds)
    to_units = np.eye(1 + len(terms))
    to_units[0, 1:], to_units[1:, 1:] = -means / sds @ rotation, rotation / sds[:, None]
    return np.column_stack([np.ones(len(standard)), standard @ rotation]), to_units


def _independent(columns: Floats) -> list[int]:
    """The columns that vary, and that are no combination of those before them."""
    centred = columns - columns.mean(axis=0)
    varies = np.ptp(columns, axis=0) > 1e-12 * np.abs(columns).max(axis=0)
    centred /= np.where(varies, np.abs(centred).max(axis=0), np.inf)
    left = centred.T @ centred
    whole, kept = left.diagonal().copy(), []
    for j in np.flatnonzero(varies).tolist():
        if left[j, j] > COLLINEAR * whole[j]:
            kept.append(j)
            left -= np.outer(left[j], left[j]) / left[j, j]
    return kept
