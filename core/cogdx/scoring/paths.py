"""A calibration with transitions applied to persons' rows, each of which then informs the others."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cogdx.common.types import Floats, Ints
from cogdx.engine import path_kernels
from cogdx.engine.forward_backward import make_slots
from cogdx.engine.path_inference import posterior_batches
from cogdx.engine.path_kernels import Paths
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.histories import Histories, histories_of
from cogdx.model.transitions import tables_with_draws

if TYPE_CHECKING:
    from cogdx.scoring.posterior import Scorer


class PathScorer:
    """The transitions laid out for the kernels. Get it as `Scorer.paths`. Its posteriors are over all profiles."""

    def __init__(self, scorer: "Scorer", calibration: Calibration) -> None:
        assert calibration.transitions
        self.scorer, self.transitions, self.chain = scorer, calibration.transitions, calibration.transitions.chain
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
        model = (each[0] for each in self.estimates)
        by_place, by_profile, _, loglik = path_kernels.expect(
            self.scorer.tree, paths, self.chain, 0, len(paths.starts) - 1, *model, *memory
        )
        return by_place, by_profile, loglik
