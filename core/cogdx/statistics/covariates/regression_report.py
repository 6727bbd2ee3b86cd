"""A regression's estimates as the records of a result, with their tests and warnings."""

from typing import NamedTuple

import numpy as np

from cogdx.common import radix
from cogdx.common.display import listing
from cogdx.common.types import Bools, Floats
from cogdx.model.design import Design
from cogdx.statistics.covariates.regressors import Regressors, described
from cogdx.statistics.regression_result import CovariateTest, Regression, RegressionCoefficient
from cogdx.statistics.wald import t_tests, wald_test

LARGEST_EXPONENT = 700


class Estimates(NamedTuple):
    """The coefficients of all the steps, each step's terms together, in the covariates' own units."""

    values: Floats
    covariance: Floats
    df: Floats
    is_determined: Bools


def regression_report(
    regressors: Regressors, design: Design, found: Estimates, has_rate: Bools, informs_calls: bool
) -> tuple[Regression, list[str]]:
    owners, size = radix.steps(design.levels)[0], 1 + len(regressors.terms)
    is_rated = has_rate[owners].repeat(size)
    warnings = list(regressors.warnings)
    if rateless := [repr(design.attributes[k]) for k in np.flatnonzero(~has_rate)]:
        warnings.append(f"The test does not determine the mastery of {listing(rateless)}, so its regression is null.")
    labels = ["the intercept", *map(described, regressors.terms)]
    lost = np.argwhere((is_rated & ~found.is_determined).reshape(-1, size))
    if named := list(dict.fromkeys(f"{labels[term]} on {design.attributes[owners[step]]!r}" for step, term in lost)):
        warnings.append(
            f"The data do not determine these coefficients, so they are null: {listing(named)}. Either nearly all or "
            "none of some kind of person have mastered the attribute, or that kind has too few persons or clusters, "
            "or one value lies far from the rest. Merge categories, or name fewer covariates."
        )
    found = found._replace(is_determined=found.is_determined & is_rated)
    coefficients, tests = _coefficients(regressors, design, found), _tests(regressors, design, found)
    return Regression(len(regressors.rows), tuple(coefficients), tuple(tests), informs_calls), warnings


def _coefficients(regressors: Regressors, design: Design, found: Estimates) -> list[RegressionCoefficient]:
    errors = np.where(found.is_determined, np.sqrt(found.covariance.diagonal().clip(0)), np.nan)
    figures = zip(found.values, errors, found.df, *t_tests(found.values, errors, found.df), strict=True)
    records = []
    for k, level in zip(*radix.steps(design.levels), strict=True):
        for term in (None, *regressors.terms):
            value, se, df, p, margin = next(figures)
            covariate, category, reference = term or (None, None, None)
            names = design.attributes[k], level, covariate, category, reference
            odds_ratio = np.exp(value) if term and abs(value) < LARGEST_EXPONENT else None
            records.append(
                RegressionCoefficient(*names)
                if np.isnan(se)
                else RegressionCoefficient(*names, value, se, df, p, (value - margin, value + margin), odds_ratio)
            )
        records += [RegressionCoefficient(design.attributes[k], level, *term) for term in regressors.aliased]
    return records


def _tests(regressors: Regressors, design: Design, found: Estimates) -> list[CovariateTest]:
    owners, covariates = radix.steps(design.levels)[0], [term.covariate for term in regressors.terms]
    scopes = [(name, owners == k) for k, name in enumerate(design.attributes)] + [(None, owners >= 0)]
    tests = []
    for covariate in dict.fromkeys(covariates):
        terms = [False, *(each == covariate for each in covariates)]
        for attribute, steps in scopes:
            own = np.flatnonzero(np.outer(steps, terms).ravel() & found.is_determined)
            if len(own) and (
                test := wald_test(found.values[own], found.covariance[np.ix_(own, own)], found.df[own].min())
            ):
                tests.append(CovariateTest(covariate, attribute, test))
    return tests
