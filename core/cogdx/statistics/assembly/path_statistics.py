"""The statistics of a fit over occasions, in which a person has several rows that are not independent.

The population's figures describe the first occasion, and `growth` the others. The items' fit rests on all *sittings*,
each of which is judged against the profile weights of its own occasion.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from msgspec import structs

from cogdx.common import limits, radix
from cogdx.common.display import count
from cogdx.common.progress import Progress
from cogdx.common.types import Floats
from cogdx.estimation.fitting import Estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses
from cogdx.model.histories import Histories, histories_of, numbered
from cogdx.model.transitions import MOST_OCCASIONS
from cogdx.scoring.paths import path_scorer_of
from cogdx.scoring.profiles import Profiles
from cogdx.statistics import costs
from cogdx.statistics.answered import Answered, effective_persons, is_weighted
from cogdx.statistics.assembly.approximate_statistics import ApproximateStatistics
from cogdx.statistics.assembly.exact_statistics import ExactStatistics
from cogdx.statistics.assembly.fit_statistics import ReportSettings
from cogdx.statistics.fit_result import ItemPair, Method, ModelFit, Omission
from cogdx.statistics.goodness.item_fit import ItemFits
from cogdx.statistics.growth.occasion_links import occasion_links
from cogdx.statistics.growth.path_information import PathCoordinates, path_covariance, simulated_copies
from cogdx.statistics.growth.rates import growth_report
from cogdx.statistics.growth_result import GrowthReport, OccasionReport
from cogdx.statistics.level_shares import call_counts
from cogdx.statistics.matrices import ratio
from cogdx.statistics.precision.figures import Errors
from cogdx.statistics.precision.information import Covariance
from cogdx.statistics.precision.standard_errors import ARBITRARY, standard_errors
from cogdx.statistics.reliability import Reliability
from cogdx.statistics.survey_design import sampling_of

NO_M2 = Omission(
    "m2",
    "Its distribution needs independent rows, and a person's occasions are not.",
    "Fit one occasion alone for M2. SRMSR and the item pairs are over all occasions.",
)


class Panel:
    """A fit with its persons' rows over the occasions: what the report needs under either kind of inference."""

    def __init__(self, fitted: Estimate, responses: Responses, profiles: Profiles) -> None:
        self.fitted, self.responses, self.profiles = fitted, responses, profiles
        self.histories, self.answered = histories_of(responses), Answered(fitted.calibration, responses)
        self.first_rows = np.flatnonzero(self.histories.occasions == self.histories.occasions[self.answered.rows].min())
        self.links = occasion_links(self.answered, self.histories, fitted.estimation.anchors)
        self.warnings = list(self.links.warnings)
        if len(self.histories.names) > MOST_OCCASIONS:
            self.warnings.append(f"`growth` is over the first {MOST_OCCASIONS} occasions. The rates rest on all.")

    def occasions(self) -> tuple[OccasionReport, ...]:
        names = self.histories.names
        persons = np.bincount(self.histories.occasions[self.answered.rows], minlength=len(names))
        return tuple(map(OccasionReport, names[:MOST_OCCASIONS], persons))

    def reliability(self, whole: float) -> Reliability:
        """The accuracy is over all sittings. A second sitting is another occasion here, so there is no consistency."""
        profiles, first = self.profiles, self.first_rows
        counted = self.answered.weights[:, None] * (profiles.answered > 0)
        accuracy = ratio((counted * profiles.call_probabilities).sum(axis=0), counted.sum(axis=0), np.nan)
        called = ratio((counted * profiles.is_master)[first].sum(axis=0), counted[first].sum(axis=0), np.nan)
        return Reliability(np.append(accuracy, whole).clip(max=1), np.full(len(accuracy) + 1, np.nan), called)

    def call_counts(self) -> Floats:
        return call_counts(self.profiles.take(self.first_rows), self.answered.weights[self.first_rows])

    def with_persons(self, fit: ModelFit) -> ModelFit:
        """The fit with the effective number of persons, in place of that of rows."""
        return structs.replace(fit, effective_persons=effective_persons(self.fitted.patterns.weights))


class ExactPathStatistics(ExactStatistics):
    """Its `observed` is the first occasion."""

    def __init__(self, panel: Panel, settings: ReportSettings, progress: Progress) -> None:
        fitted, rows = panel.fitted, panel.first_rows
        first = replace(panel.responses.take(rows), occasions=None)
        super().__init__(fitted, first, panel.profiles.take(rows), settings, progress)
        self.panel = panel
        persons = replace(panel.responses.take(fitted.patterns.rows), occasions=None)
        self.sampling = sampling_of(Answered(fitted.calibration, persons))
        self._covariance: Covariance | None = None
        self.settings = settings
        # The links between occasions have warned of every group at every occasion.
        self.links = self.links._replace(warnings=[])

    @cached_property
    def sittings(self) -> ExactStatistics:
        """The statistics with each row as a person. Only those that hold for repeated persons too are taken from it."""
        calibration, responses = _by_occasion(self.panel.answered, self.panel.histories)
        fitted = replace(self.fitted, calibration=calibration)
        found = ExactStatistics(fitted, responses, self.panel.profiles, self.settings, self.progress)
        found.warnings, found.omitted = self.warnings, self.omitted
        return found

    def bounded_rates(self) -> Floats:
        """An attribute that is first met later has no first rate, which `occasion_links` warns of."""
        return self.rates[1:] * self.observed.met.any(axis=0)

    def growth(self) -> GrowthReport:
        is_arbitrary = np.ptp(self.bounded_rates(), axis=0) > ARBITRARY
        return growth_report(self.fitted.calibration, self.panel.links, self._covariance, is_arbitrary, self.sampling)

    def model_fit(self, unconstrained: Estimate | None) -> ModelFit:
        return self.panel.with_persons(super().model_fit(unconstrained))

    def errors_and_method(self) -> tuple[Errors, Method] | None:
        fitted, panel = self.fitted, self.panel
        coordinates = PathCoordinates(self.sittings.observed, self.observed, fitted.estimation.anchors)
        copies = simulated_copies(fitted.persons, coordinates.size)
        cost = costs.standard_errors(self.design, fitted.persons * max(copies, 1), self.sizes[1], coordinates.size)
        if not self.affords(
            "standard_errors", "The table of standard errors", count(coordinates.size, "parameter"), cost
        ):
            return None
        self._covariance = path_covariance(coordinates, fitted, panel.responses, panel.histories, self.sampling)
        errors = standard_errors(self._covariance, has_prior=False)
        if self.sampling.is_complex:
            return errors, "clustered"
        if is_weighted(fitted.patterns.weights):
            return errors, "sandwich"
        return errors, "expected_information" if copies else "outer_product"

    def item_fit(self) -> tuple[ItemFits, tuple[ItemPair, ...]]:
        self.sittings.observed.on_block = self.observed.on_block
        found = self.sittings.item_fit()
        self._adopt_pairs()
        return found

    def m2(self) -> bool:
        self.omitted.append(NO_M2)
        if self.asked is not None:
            self.warnings.append(f"M2 was left out. {NO_M2.reason} {NO_M2.how}")
        return False

    def reliability(self) -> Reliability:
        if "item_fit" not in self.computed:
            self.sittings.pair_residuals("reliability", "The test of the Q-matrix")
            self._adopt_pairs()
        return self.panel.reliability(self._all_right())

    def _adopt_pairs(self) -> None:
        own = self.sittings
        self.residuals, self.support, self.coherence = own.residuals, own.support, own.coherence

    def _all_right(self) -> float:
        """The chance that every call of a sitting is right."""
        panel, paths = self.panel, path_scorer_of(self.fitted.calibration)
        digits = radix.digits(self.design.levels)
        profiles, weights, total = panel.profiles, panel.answered.weights, 0.0
        for rows, posterior in paths.posteriors(self.classified, panel.histories, True, False):
            self.observed.on_block()
            for k, levels in enumerate(digits.T):
                posterior *= (levels == profiles.calls[rows, k, None]) | (profiles.answered[rows, k, None] == 0)
            total += weights[rows] @ posterior.sum(axis=1)
        return float(total / weights.sum())


class ApproximatePathStatistics(ApproximateStatistics):
    """Its `observed` is all sittings."""

    def __init__(self, panel: Panel, settings: ReportSettings, progress: Progress) -> None:
        super().__init__(panel.fitted, panel.responses, panel.profiles, settings, progress)
        self.panel = panel

    def growth(self) -> GrowthReport:
        return growth_report(self.fitted.calibration, self.panel.links)

    def model_fit(self, unconstrained: Estimate | None) -> ModelFit:
        return self.panel.with_persons(super().model_fit(unconstrained))

    def reliability(self) -> Reliability:
        self.test_q_matrix()
        return self.panel.reliability(np.nan)

    def call_counts(self) -> Floats:
        return self.panel.call_counts()


def _by_occasion(answered: Answered, histories: Histories) -> tuple[Calibration, Responses]:
    """Each sitting as a person, and each group at each occasion as a group. Past the limit, late occasions are one.

    Their profile weights are the posteriors of those who came, who may well be unlike those who did not.
    """
    calibration, paths = answered.calibration, path_scorer_of(answered.calibration)
    most = limits.GROUPS // len(calibration.weights)
    kept, cells = np.unique(answered.groups * most + histories.occasions.clip(max=most - 1), return_inverse=True)
    counts, names = np.tile(1e-12 * calibration.design.allowed, (len(kept), 1)), numbered(len(kept))
    for rows, posterior in paths.posteriors(answered.responses, histories, False, False):
        counts += (np.arange(len(kept))[:, None] == cells[rows]) * answered.weights[rows] @ posterior
    sizes = counts.sum(axis=1)
    cross_section = Calibration(
        calibration.design, calibration.coefficients, counts / sizes[:, None], names, tuple(sizes / sizes.sum())
    )
    return cross_section, replace(answered.responses, groups=cells, group_names=names, occasions=None)
