"""The likelihood of the answers given the covariates, with the items held at their calibration (Bakk & Kuha 2018).

A person's log weight for a profile is the population's plus the *features* of the profile times the person's own
coefficients. The features are the steps that it has reached, whose coefficients are linear in the covariates, and the
products of pairs of attributes, whose coefficients are the same for all.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from cogdx.common import radix
from cogdx.common.types import Floats
from cogdx.model.covariates import CovariateEffects, pair_products
from cogdx.statistics.covariates.regressors import Regressors
from cogdx.statistics.observed import Block, Observed

EFFECT_SD = 4.0
"""The prior's, in logits for a category or a standard deviation. It is there to keep a separated effect finite."""
PAIR_SD = 1.0
"""The same for the change in two attributes' association."""
CELLS = 1 << 19
"""Persons x profiles that are handled at a time."""


class TiltedBlock(NamedTuple):
    """Some persons, with their profile weights tilted by their covariates under one set of coefficients."""

    block: Block
    matrix: Floats
    """(persons, terms) their rows of the regressors."""
    prior: Floats
    """(persons, profiles) given their covariates."""
    posterior: Floats
    """The same, given their answers too."""
    logliks: Floats
    """(persons,) less those without covariates."""


class CovariateFit(NamedTuple):
    """The maximum of a `CovariateLikelihood`."""

    likelihood: "CovariateLikelihood"
    point: Floats
    information: Floats
    """Minus the Hessian, with the prior's."""
    converged: bool

    @property
    def effects(self) -> CovariateEffects:
        """The coefficients in the covariates' own units."""
        regressors, shape = self.likelihood.regressors, self.likelihood.shape
        by_step, by_pair = np.split(self.point, [np.prod(shape)])
        return CovariateEffects(regressors.terms, by_step.reshape(shape) @ regressors.to_units.T, by_pair)


class CovariateLikelihood:
    """Its coefficients are each step's terms, one step after another, and then the pairs'."""

    def __init__(self, observed: Observed, regressors: Regressors) -> None:
        self.regressors, levels = regressors, observed.design.levels
        self.observed = Observed(observed.calibration, replace(observed.responses, groups=None, group_names=()))
        self.observed.on_block = observed.on_block
        self.reached, self.pairs = radix.reached(levels).astype(float), pair_products(levels)
        self.shape = self.reached.shape[1], regressors.matrix.shape[1]
        self.precisions = np.repeat([EFFECT_SD**-2, PAIR_SD**-2], [np.prod(self.shape), self.pairs.shape[1]])

    def maximize(self) -> CovariateFit:
        known: dict[bytes, tuple[float, Floats, Floats]] = {}
        persons = len(self.regressors.rows)

        def at(point: Floats) -> tuple[float, Floats, Floats]:
            if (key := point.tobytes()) not in known:
                known[key] = self._loss(point)
            return known[key]

        found = scipy.optimize.minimize(
            lambda point: at(point)[:2],
            np.zeros(len(self.precisions)),
            method="trust-exact",
            jac=True,
            hess=lambda point: at(point)[2],
            options={"gtol": 1e-4 * persons**0.5, "maxiter": 60, "initial_trust_radius": 2.0},
        )
        information = at(found.x)[2]
        return CovariateFit(self, found.x, information, bool(found.success and np.linalg.eigvalsh(information)[0] > 0))

    def runs(self, point: Floats) -> Iterator[TiltedBlock]:
        observed, (by_step, by_pair) = self.observed, np.split(point, [np.prod(self.shape)])
        rows, scorer, shared = self.regressors.rows, observed.scorer, self.pairs @ by_pair
        weights = scorer.profile_weights[-1]
        for part in np.array_split(rows, -(-len(rows) // max(CELLS // len(weights), 1))):
            for block in observed.blocks(among=part):
                matrix = self.regressors.matrix[rows.searchsorted(block.rows)]
                logs = matrix @ by_step.reshape(self.shape).T @ self.reached.T + shared
                tilts = np.exp(logs - logs.max(axis=1, keepdims=True)) + 1e-150
                by_class = np.vstack([posterior for _, posterior in observed.posteriors(block)])
                prior, posterior = tilts * weights, tilts * scorer.profile_posteriors(by_class)
                before, after = prior.sum(axis=1, keepdims=True), posterior.sum(axis=1, keepdims=True)
                yield TiltedBlock(block, matrix, prior / before, posterior / after, np.log(after / before).ravel())

    def sums(self, run: TiltedBlock, chances: Floats) -> Floats:
        """(persons, coefficients) the features times their terms, summed over these (persons, profiles) chances."""
        by_step = (chances @ self.reached)[:, :, None] * run.matrix[:, None]
        return np.hstack([by_step.reshape(len(chances), -1), chances @ self.pairs])

    def covariance(self, run: TiltedBlock, chances: Floats) -> Floats:
        """(coefficients, coefficients) the covariance of those terms under each person's chances, summed."""
        (steps, terms), weighted = self.shape, run.matrix * run.block.weights[:, None]
        means, by_term = self.sums(run, chances), weighted.T @ chances
        among_steps = np.empty((steps, terms, steps, terms))
        for step, reached in enumerate(self.reached.T):
            both = (chances @ (self.reached * reached[:, None]))[:, :, None] * run.matrix[:, None]
            among_steps[step] = np.tensordot(weighted, both, (0, 0))
        across = ((self.reached.T[:, None] * by_term) @ self.pairs).reshape(steps * terms, self.pairs.shape[1])
        # The first term is the intercept, so its row holds the chances' plain sum.
        among_pairs = self.pairs.T * by_term[0] @ self.pairs
        products = np.block([[among_steps.reshape(steps * terms, -1), across], [across.T, among_pairs]])
        return products - means.T * run.block.weights @ means

    def covariance_with_profiles(self, run: TiltedBlock, chances: Floats) -> Floats:
        """(coefficients, profiles) the covariance of those terms with having each profile, summed likewise."""
        by_term = run.matrix.T * run.block.weights @ chances
        by_step = (self.reached.T[:, None] * by_term).reshape(-1, len(self.reached))
        return np.vstack([by_step, self.pairs.T * by_term[0]]) - self.sums(run, chances).T * run.block.weights @ chances

    def _loss(self, point: Floats) -> tuple[float, Floats, Floats]:
        """Minus the log posterior, with its gradient and its Hessian."""
        loss, gradient, hessian = self.precisions @ point**2 / 2, self.precisions * point, np.diag(self.precisions)
        for run in self.runs(point):
            loss -= run.block.weights @ run.logliks
            gradient -= run.block.weights @ self.sums(run, run.posterior - run.prior)
            hessian += self.covariance(run, run.prior) - self.covariance(run, run.posterior)
        return float(loss), gradient, hessian
