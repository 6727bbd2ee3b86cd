"""Each attribute's mastery regressed on covariates, with errors that allow for all that was estimated before.

To regress calls or posteriors on covariates is biased. They are shrunk towards the whole population, which hides an
effect; and they borrow from correlated attributes, which lends one attribute the effects of the others. No correction
of one attribute at a time undoes the second. So there are three stages:

1. The calibration, without covariates.
2. The covariates' effects on whole profiles, by `covariate_likelihood`.
3. Each attribute's ordinary logistic regression, with mastery replaced by its posterior under stage 2.

A person moves the coefficients through every stage. The sum of the three is their *influence*, and `Sampling` turns the
influences into a covariance.
"""

from typing import NamedTuple

import numpy as np
import scipy
from scipy.linalg import block_diag
from scipy.special import expit

from cogdx.common.types import Bools, Floats
from cogdx.statistics.covariates.covariate_likelihood import CovariateFit, CovariateLikelihood
from cogdx.statistics.covariates.regression_report import Estimates, regression_report
from cogdx.statistics.matrices import ratio
from cogdx.statistics.precision import information
from cogdx.statistics.precision.information import Covariance
from cogdx.statistics.precision.population_errors import weight_gradients
from cogdx.statistics.regression_result import Regression
from cogdx.statistics.survey_design import Sampling
from cogdx.statistics.wald import LEAST_DF

MOST_FROM_PRIOR = 0.15
"""A coefficient is not given if the prior of stage 2 supplies a greater share of its variance."""


def regression(
    fit: CovariateFit, calibration: Covariance, sampling: Sampling, has_rate: Bools
) -> tuple[Regression | None, list[str]]:
    """The result's record and its warnings. `has_rate` is (attributes,) whether the data determine its mastery rate."""
    if not fit.converged:
        return None, ["The regression on the covariates did not converge. Name fewer, or look for outliers in them."]
    informs_calls = calibration.coordinates.observed.calibration.covariates is not None
    return regression_report(
        fit.likelihood.regressors,
        fit.likelihood.observed.design,
        _regress(fit, calibration, sampling),
        has_rate,
        informs_calls,
    )


def _regress(fit: CovariateFit, calibration: Covariance, sampling: Sampling) -> Estimates:
    """Stage 3, and the errors."""
    likelihood, point, curvature, _ = fit
    regressors, (steps, terms) = likelihood.regressors, likelihood.shape
    rows, matrix, size = regressors.rows, regressors.matrix, steps * terms
    weights, stage = sampling.weights[rows], _second_stage(likelihood, point, calibration)
    values = np.array([_logistic(matrix, mastery, weights) for mastery in stage.mastery.T])
    fitted = expit(matrix @ values.T)
    slopes = [np.linalg.pinv(matrix.T * (weights * p * (1 - p)) @ matrix, hermitian=True) for p in fitted.T]

    # The derivatives of the coefficients by the equations of stage 3, by those of stage 2, and by the calibration.
    by_third = block_diag(*(regressors.to_units @ each for each in slopes))
    by_second = by_third @ np.linalg.solve(curvature, stage.mastery_by_effects.T).T
    by_first = by_third @ stage.mastery_by_calibration + by_second @ stage.scores_by_calibration
    influences, from_calibration = np.zeros((2, len(sampling.weights), size))
    residuals = ((stage.mastery - fitted)[:, :, None] * matrix[:, None]).reshape(len(rows), size)
    influences[rows] = residuals @ by_third.T + stage.scores @ by_second.T
    coordinates, by_scores = calibration.coordinates, by_first @ calibration.inverse
    item_slopes = information.slopes_of(coordinates)
    for block in coordinates.observed.blocks():
        from_calibration[block.rows] = (by_scores @ information.score_vectors(coordinates, item_slopes, block)).T

    contributions = (influences + from_calibration).reshape(-1, steps, terms)
    deviations, df = sampling.regression_deviations(rows, matrix, regressors.to_units, contributions)
    deviations, from_prior = deviations.reshape(-1, size), by_second * likelihood.precisions @ by_second.T
    covariance = deviations.T @ deviations + from_prior
    if calibration.prior is not None:
        covariance += by_scores @ calibration.prior @ by_scores.T
    df = np.tile(df, steps)
    is_determined = (from_prior.diagonal() < MOST_FROM_PRIOR * covariance.diagonal()) & (df >= LEAST_DF)
    return Estimates((values @ regressors.to_units.T).ravel(), covariance, df, is_determined)


class _SecondStage(NamedTuple):
    """The derivatives are of weighted sums over the persons: of their scores, or of their mastery times their terms."""

    mastery: Floats
    """(persons, steps) posterior probabilities."""
    scores: Floats
    """(persons, coefficients of stage 2)."""
    mastery_by_effects: Floats
    mastery_by_calibration: Floats
    scores_by_calibration: Floats


def _second_stage(likelihood: CovariateLikelihood, point: Floats, calibration: Covariance) -> _SecondStage:
    """The derivative of a posterior mean by a parameter is the posterior covariance with that parameter's score."""
    coordinates, rows, (steps, terms) = calibration.coordinates, likelihood.regressors.rows, likelihood.shape
    scorer, items, size = coordinates.observed.scorer, coordinates.observed.design.size, steps * terms
    slopes, features = information.slopes_of(coordinates), np.hstack([likelihood.reached, likelihood.pairs])
    mastery, scores = np.empty((len(rows), steps)), np.empty((len(rows), len(point)))
    by_effects, by_items = np.zeros((size, len(point))), np.zeros((len(point), items))
    by_log_weights = np.zeros((2, len(point), len(features)))
    for run in likelihood.runs(point):
        at, weighted = rows.searchsorted(run.block.rows), run.matrix.T * run.block.weights
        mastery[at], scores[at] = run.posterior @ likelihood.reached, likelihood.sums(run, run.posterior - run.prior)
        by_effects += likelihood.covariance(run, run.posterior)[:size]
        by_log_weights += [likelihood.covariance_with_profiles(run, each) for each in (run.posterior, run.prior)]
        for f, feature in enumerate(features.T):
            # A step has a coefficient for each term, and a pair one for the intercept.
            own = slice(f * terms, (f + 1) * terms) if f < steps else slice(size + f - steps, size + f - steps + 1)
            deviations = feature - (run.posterior @ feature)[:, None]
            deviations *= run.posterior
            item_scores = information.item_scores(slopes, items, scorer.class_sums(deviations), run.block.scores)
            by_items[own] += weighted[: own.stop - own.start] @ item_scores.T

    def by_coordinates(log_weights: Floats) -> Floats:
        found = np.zeros((len(point), coordinates.size))
        columns, gradients = weight_gradients(coordinates, ratio(log_weights, scorer.profile_weights[-1]))
        found[:, :items], found[:, columns] = by_items, gradients
        return found

    after, before = by_log_weights
    return _SecondStage(mastery, scores, by_effects, by_coordinates(after)[:size], by_coordinates(after - before))


def _logistic(matrix: Floats, shares: Floats, weights: Floats) -> Floats:
    """The coefficients of a logistic regression whose outcomes are probabilities."""

    def loss(point: Floats) -> tuple[float, Floats]:
        logits = matrix @ point
        losses = np.logaddexp(0, logits) - shares * logits
        return float(weights @ losses), weights * (expit(logits) - shares) @ matrix

    def hessian(point: Floats) -> Floats:
        chances = expit(matrix @ point)
        return matrix.T * (weights * chances * (1 - chances)) @ matrix

    start, options = np.zeros(matrix.shape[1]), {"gtol": 1e-6, "maxiter": 100}
    return np.asarray(
        scipy.optimize.minimize(loss, start, method="trust-exact", jac=True, hess=hessian, options=options).x
    )
