"""A calibration with transitions applied to persons' rows, each of which then informs the others."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cogdx.common.caching import once_per_object
from cogdx.common.types import Floats, Ints
from cogdx.engine import path_kernels
from cogdx.engine.forward_backward import make_slots
from cogdx.engine.path_inference import posterior_batches
from cogdx.engine.path_kernels import Paths
from cogdx.model.calibrated_transitions import tables_with_draws
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.histories import Histories, histories_of
from cogdx.scoring.posterior import covariate_posteriors, posterior_blocks, scorer_of


class PathScorer:
    """The transitions laid out for the kernels. Get it from `path_scorer_of`. Its posteriors are over all profiles."""

    def __init__(self, calibration: Calibration) -> None:
        assert calibration.transitions
        self.scorer = scorer_of(calibration)
        self.transitions, self.chain = calibration.transitions, calibration.transitions.chain
        tables = tables_with_draws(calibration)
        self.tables = tables.reshape(*tables.shape[:2], -1)
        """(versions, groups, entries), with the versions of `Scorer.versions` and the groups of `Scorer.weights`."""

    @cached_property
    def estimates(self) -> tuple[Floats, Floats, Floats]:
        """As `versions`, without the draws."""
        return self.scorer.probabilities[None], self.scorer.profile_weights[None], self.tables[:1]

    @cached_property
    def versions(self) -> tuple[Floats, Floats, Floats]:
        """The items' probabilities, the first occasion's profile weights and the tables, for each version."""
        scorer, (probabilities, by_class) = self.scorer, self.scorer.versions
        weights = scorer.profile_weights * (by_class / scorer.weights)[..., scorer.class_of]
        return probabilities, np.ascontiguousarray(weights), self.tables

    def pack(self, responses: Responses, histories: Histories, weights: Floats | None = None) -> Paths:
        """Pack the persons whose (persons,) weight is above 0, or else everybody."""
        scorer, weights = self.scorer, np.ones(histories.count) if weights is None else weights
        groups, columns = histories.largest(scorer.groups(responses)), np.arange(len(scorer.spans))
        return histories.pack(scorer.align(responses), weights, groups, columns, scorer.spans, self.transitions)

    def posteriors(
        self, responses: Responses, histories: Histories, averaged: bool, filtered: bool
    ) -> Iterator[tuple[Ints, Floats]]:
        """Yields rows, in no particular order, with their (rows, profiles) posteriors."""
        assert self.chain.steps or not filtered, "Only a Markov chain can be filtered."
        paths, model = self.pack(responses, histories), self.versions if averaged else self.estimates
        for runs, posterior, _ in posterior_batches(self.scorer.tree, paths, self.chain, *model, filtered):
            rows = paths.blocks.rows[paths.starts[runs.start] : paths.starts[runs.stop]]
            yield rows[rows >= 0], posterior.mT[rows >= 0]

    def expect(self, responses: Responses, weights: Floats) -> tuple[Floats, Floats, float]:
        """The expected counts by place, the first occasion's by group and profile, and the log-likelihood.

        Each person counts with the largest of their rows' `weights`.
        """
        histories = histories_of(responses, self.transitions)
        paths = self.pack(responses, histories, histories.largest(weights))
        memory = self.scorer.make_scratch(), make_slots(self.chain, int(np.diff(paths.starts).max(initial=1)))
        model = self.scorer.probabilities, self.scorer.profile_weights, self.tables[0]
        by_place, by_profile, _, loglik = path_kernels.expect(
            self.scorer.tree, paths, self.chain, 0, len(paths.starts) - 1, *model, *memory
        )
        return by_place, by_profile, loglik


@once_per_object
def path_scorer_of(calibration: Calibration) -> PathScorer:
    """For an exact calibration that has transitions."""
    return PathScorer(calibration)


def paths_of(calibration: Calibration, responses: Responses) -> PathScorer | None:
    """None if there are no transitions or no occasions. Each row is then scored alone, as at the first occasion."""
    return path_scorer_of(calibration) if calibration.transitions and responses.occasions is not None else None


def row_posteriors(calibration: Calibration, responses: Responses) -> Iterator[tuple[Ints, Floats]]:
    """Yields rows, in any order, with the (rows, classes) posteriors by which `classify` would call them."""
    if paths := paths_of(calibration, responses):
        for rows, posterior in paths.posteriors(responses, histories_of(responses, paths.transitions), True, False):
            yield rows, paths.scorer.class_sums(posterior)
    elif calibration.covariates and responses.covariates:
        for rows, posterior in covariate_posteriors(calibration, responses):
            yield rows, scorer_of(calibration).class_sums(posterior)
    else:
        for run, posterior, _ in posterior_blocks(calibration, responses, averaged=True):
            yield np.arange(run.start, run.stop), posterior
