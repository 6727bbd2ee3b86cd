"""The statistics of a fit by approximate inference: those whose cost follows the answers given."""

from functools import cached_property

import numpy as np

from cogdx.common.display import listing
from cogdx.common.progress import Progress
from cogdx.common.types import Floats
from cogdx.estimation.fitting import Estimate
from cogdx.model.data import Responses
from cogdx.scoring.deferred_profiles import AnyProfiles, pieces
from cogdx.statistics.answered import Answered
from cogdx.statistics.assembly.fit_statistics import FitStatistics, ReportSettings
from cogdx.statistics.fit_result import ItemPair, Omission
from cogdx.statistics.goodness.item_fit import ItemFits, approximate_item_fits
from cogdx.statistics.goodness.prerequisites import contradicted_prerequisites
from cogdx.statistics.goodness.sparse_q_support import q_matrix_support
from cogdx.statistics.level_shares import top_shares
from cogdx.statistics.matrices import plain, ratio
from cogdx.statistics.reliability import Reliability

_FIT_A_PART = "Fit a part of the curriculum that has up to 16 attributes."
UNAVAILABLE = (
    Omission(
        "criteria",
        "Approximate inference has no exact likelihood, and a count of parameters overstates items that borrow.",
        "Rank models with `compare`, which holds answers out.",
    ),
    Omission("standard_errors", "They need the exact information of all the parameters together.", _FIT_A_PART),
    Omission("m2", "It needs the table of all pairs of items, as SRMSR does.", "Judge the model with `predict`."),
    Omission(
        "population", "No profile has a weight of its own, and correlations would only restate the trait.", _FIT_A_PART
    ),
)


class ApproximateStatistics(FitStatistics[Answered, AnyProfiles]):
    """What cannot be had is recorded as omitted."""

    def __init__(
        self,
        fitted: Estimate,
        responses: Responses,
        profiles: AnyProfiles,
        settings: ReportSettings,
        progress: Progress,
    ) -> None:
        super().__init__(fitted, Answered(fitted.calibration, responses), profiles, settings, progress)
        self.omitted += [each for each in UNAVAILABLE if self.is_asked(each.statistic)]
        if self.omitted:
            names = [each.statistic for each in self.omitted]
            self.warnings.append(
                f"Inference is approximate, so the report leaves out {listing(names)}. `omitted` gives the reasons."
            )

    def item_fit(self) -> tuple[ItemFits, tuple[ItemPair, ...]]:
        return approximate_item_fits(self.observed), ()

    def reliability(self) -> Reliability:
        """The accuracy presumes the Q-matrix and the hierarchy, so they are tested. Whole profiles have no figures."""
        self.test_q_matrix()
        self.contradicted = contradicted_prerequisites(self.observed)
        table = self._levels_by_call
        calls = table.sum(axis=(1, 2))
        # Two sittings agree as two calls do that are drawn at the same true level (Johnson & Sinharay 2018).
        repeated = ratio((table**2).sum(axis=1), table.sum(axis=1)).sum(axis=1)
        accuracy = ratio(np.einsum("kll->k", table), calls, np.nan).clip(max=1)
        consistency = ratio(repeated, calls, np.nan).clip(max=1)
        called = ratio(top_shares(self.call_counts(), self.design.levels), calls, np.nan).clip(max=1)
        return Reliability(np.append(accuracy, np.nan), np.append(consistency, np.nan), called)

    def test_q_matrix(self) -> None:
        support = q_matrix_support(self.observed)
        self.support, self.coherence = support.q_matrix, plain(support.coherence)

    def call_counts(self) -> Floats:
        return self._levels_by_call.sum(axis=2)

    @cached_property
    def _levels_by_call(self) -> Floats:
        """(attributes, calls, levels) the expected persons, among those who met the attribute."""
        size = max(self.design.levels)
        table = np.zeros((size, len(self.design.attributes) * size))
        for rows, profiles in pieces(self.profiles):
            self.progress({"stage": "classifying", "done": int(rows[0]), "total": len(self.profiles)})
            met = np.nonzero(profiles.answered)
            if profiles.level_probabilities is None:
                chances = np.array([1 - profiles.mastery[met], profiles.mastery[met]])
            else:
                chances = profiles.level_probabilities[met].T
            cells = met[1] * size + profiles.calls[met]
            table += [np.bincount(cells, own, table.shape[1]) for own in chances * self.observed.weights[rows[met[0]]]]
        return table.T.reshape(-1, size, size)
