"""The statistics of a fit by exact inference, each computed if it was asked for and its cost allows."""

from functools import cached_property

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace
from scipy.special import stdtrit

from cogdx.common.display import count, listing
from cogdx.common.progress import Progress
from cogdx.common.threads import one_thread
from cogdx.common.types import Floats, Json
from cogdx.estimation.fitting import Estimate
from cogdx.model.data import Responses
from cogdx.scoring.profiles import Profiles
from cogdx.statistics import costs
from cogdx.statistics.assembly.fit_statistics import FitStatistics, ReportSettings
from cogdx.statistics.covariates.covariate_likelihood import CovariateFit
from cogdx.statistics.covariates.regression import regression
from cogdx.statistics.fit_result import (
    ErrorMethod,
    ItemPair,
    Method,
    ModelFit,
    Omission,
    Population,
    Statistic,
)
from cogdx.statistics.goodness import m2, pairs
from cogdx.statistics.goodness.design_effect import design_effect
from cogdx.statistics.goodness.item_fit import ItemFits, item_fits
from cogdx.statistics.goodness.q_support import coherence, q_matrix_support
from cogdx.statistics.level_shares import call_counts
from cogdx.statistics.matrices import plain
from cogdx.statistics.observed import Observed
from cogdx.statistics.population_summary import population
from cogdx.statistics.precision import information
from cogdx.statistics.precision.coordinates import OCCUPIED, Coordinates
from cogdx.statistics.precision.figures import Errors
from cogdx.statistics.precision.standard_errors import ARBITRARY, error_method, standard_errors
from cogdx.statistics.regression_result import Regression
from cogdx.statistics.reliability import Reliability, reliability
from cogdx.statistics.survey_design import Clustered

FEW_DF = 30


class ExactStatistics(FitStatistics[Observed, Profiles]):
    """What is too costly is recorded as omitted."""

    def __init__(
        self, fitted: Estimate, responses: Responses, profiles: Profiles, settings: ReportSettings, progress: Progress
    ) -> None:
        observed = Observed(fitted.calibration, responses)
        super().__init__(fitted, observed, profiles, settings, progress)
        self.groups, self.sizes = len(fitted.calibration.weights), (observed.persons, observed.scorer.classes)
        self._persons = "effective persons" if observed.weighted or self.sampling.is_complex else "persons"
        self.residuals: pairs.Residuals | None = None
        self._m2: m2.M2 | None = None
        if self.is_asked("criteria") and not settings.has_criteria:
            sizes = f"{count(fitted.parameters, 'parameter')} and {count(fitted.persons, 'person')}"
            self.omit("criteria", "The fit for AIC, BIC and CAIC", sizes)

    def model_fit(self, unconstrained: Estimate | None) -> ModelFit:
        fitted, residuals = self.fitted, self.residuals
        # Profiles that the test cannot tell apart have one weight between them.
        surplus = max(self.design.structure.parameter_count - (self.observed.scorer.classes - 1), 0)
        criteria: Json = unconstrained.criteria() if unconstrained else {}
        return replace(
            super().model_fit(unconstrained),
            identified_parameters=fitted.parameters - self.groups * surplus,
            ml_deviance=unconstrained.deviance if unconstrained else None,
            ml_converged=unconstrained.converged if unconstrained else None,
            **criteria,
            **self._m2._asdict() if self._m2 else {},
            srmsr=residuals.srmsr if residuals else None,
            chance_srmsr=residuals.chance_srmsr if residuals else None,
            design_effect=residuals.design_effect if residuals and self.sampling.is_complex else None,
        )

    def errors_and_method(self) -> tuple[Errors, Method] | None:
        """None if they are too costly."""
        observed, prior = self.observed, self.fitted.prior
        shares = np.array(observed.calibration.group_shares)[:, None]
        occupied = int((observed.scorer.weights[: self.groups] * shares * observed.persons >= OCCUPIED).sum())
        size = self.design.size + (self.groups * len(self.design.structure.terms) or occupied - self.groups)
        cost = costs.standard_errors(self.design, *self.sizes, size)
        if not self.affords("standard_errors", "The table of standard errors", count(size, "parameter"), cost):
            return None
        errors = standard_errors(self.covariance, bool(prior), self.sampling)
        if isinstance(self.sampling, Clustered):
            return errors, "clustered"
        return errors, "sandwich" if observed.weighted or self.sampling.is_complex else "outer_product"

    def standard_errors(self) -> tuple[Errors, ErrorMethod] | None:
        if not (found := self.errors_and_method()):
            return None
        (errors, method), prior, anchors = found, self.fitted.prior, self.fitted.estimation.anchors
        outlying = prior.items.outlying_columns() if prior else set()
        widened = [item.name for item in self.design.items if not outlying.isdisjoint(item.columns)]

        incomplete = [
            repr(item.name)
            for item, own in zip(self.design.items, errors.items, strict=True)
            if np.isnan(own).any() and item.name not in anchors
        ]
        incomplete += [
            f"the mastery of {self.design.attributes[k]!r}" for k in np.flatnonzero(np.isnan(errors.mastery))
        ]
        of_rates = errors.groups[self.links.has_rate.ravel()[: len(errors.groups)]]
        if np.isnan(of_rates).any() or np.isnan(errors.structure).any():
            incomplete.append("the groups' rates or the structure's parameters")
        if incomplete:
            remedy = "" if prior else " The default method, `map`, keeps estimates finite."
            self.warnings.append(
                f"Some standard errors are null for {listing(incomplete)}: those estimates are at a boundary, or the "
                f"data do not determine them.{remedy}"
            )
        if anchors:
            self.warnings.append("Anchor items are held at their values, so their standard errors are null.")
        record = error_method(method, self.sampling, tuple(widened))
        if (df := record.df) is not UNSET and df < FEW_DF:
            self.warnings.append(
                f"The standard errors' degrees of freedom are only {df:.3g}, so a 95% interval reaches "
                f"{stdtrit(df, 0.975):.2f} of them to each side, and not 1.96. The tests allow for that."
            )
        return errors, record

    def item_fit(self) -> tuple[ItemFits, tuple[ItemPair, ...]]:
        names = list(self.design.item_names)
        cause = f"{count(len(names), 'item')} and {count(self.sizes[1], 'profile')}"
        with_rmsea = self.affords("item_fit", "Item RMSEA", cause, costs.item_rmsea(self.design, *self.sizes))
        residuals = self.pair_residuals("item_fit", "The table of item pairs")
        fits = item_fits(self.observed, with_rmsea, residuals)
        if residuals:
            fits.key_z[:] /= np.sqrt(residuals.design_effect)
            fits.chance_rmsea[:] *= np.sqrt(residuals.design_effect)
        if residuals and len(residuals.z):
            if alone := [repr(names[j]) for j in np.flatnonzero(np.isnan(fits.pair_p))]:
                self.warnings.append(
                    f"The item-pair test is null for {listing(alone)}: too few persons answered it with another item."
                )
            if len(residuals.z) > pairs.MOST_LISTED:
                self.warnings.append(
                    f"Of {len(residuals.z):,} item pairs, the {pairs.MOST_LISTED:,} largest residuals are listed."
                )
        if unseen := [
            f"{name!r} ({', '.join(map(str, scores))})"
            for name, answered, scores in zip(names, fits.answered, fits.unseen_scores, strict=True)
            if answered and scores
        ]:
            self.warnings.append(
                f"Nobody got these scores: {listing(unseen)}. The data cannot fix the steps to and from such a score. "
                "Check the scoring, or merge it with a neighbour."
            )
        return fits, residuals.largest(names) if residuals else ()

    def m2(self) -> bool:
        """Whether M2 was affordable. `model_fit` reports it."""
        if not self.pair_residuals("m2", "M2"):
            return False
        moments = m2.Moments(self.observed, self._sums)
        booklets = sum([len(each.answered) for each in moments.booklets.values()])
        cost = costs.m2(self.design, moments.size, self.sizes[1], self.groups, booklets)
        cause = f"{moments.size:,} means and products of scores, and {count(self.sizes[1], 'profile')}"
        if not self.affords("m2", "M2", cause, cost):
            return False
        self._m2, enough = m2.m2(self._coordinates, moments), f"{m2.LEAST_PERSONS} {self._persons} or more"
        if not moments.size:
            self.warnings.append(f"M2 and RMSEA2 are null: no item was answered by {enough}.")
        elif not self._m2:
            self.warnings.append(
                "M2 and RMSEA2 are null: the model can fit all the means and products of scores that rest on "
                f"{enough}. It takes more items, or a simpler model, to test it."
            )
        return True

    def reliability(self) -> Reliability:
        """The accuracy presumes that the Q-matrix is right, so that is tested too, if `item_fit` has not done so."""
        if "item_fit" not in self.computed:
            self.pair_residuals("reliability", "The test of the Q-matrix")
        observed = self.observed
        if self.classified is not observed.responses:
            observed = Observed(observed.calibration, self.classified)
            observed.on_block = self.observed.on_block
        return reliability(observed, self.profiles)

    def call_counts(self) -> Floats:
        return call_counts(self.profiles, self.observed.weights)

    def bounded_rates(self) -> Floats:
        """(2, attributes) the least and the most that each mastery rate can be."""
        return self.rates[1:]

    def population(self) -> Population:
        found = population(self.observed, self.profiles)
        bounds = zip(self.design.attributes, *self.bounded_rates(), strict=True)
        if arbitrary := [f"{name!r} ({low:.2f} to {high:.2f})" for name, low, high in bounds if high - low > ARBITRARY]:
            self.warnings.append(
                f"The test cannot tell some profiles apart, so it only bounds the mastery of {listing(arbitrary)}. "
                "Such a rate has no standard error, and its correlations and reliability assume an even split. Add an "
                "item that needs that attribute alone."
            )
        if alike := [" with ".join(map(repr, each.attributes)) for each in found.correlations if each.may_be_one]:
            self.warnings.append(
                f"Attributes that correlate at 0.95 or more may be one: {listing(alike)}. Consider merging them."
            )
        if any(each.tetrachoric is None for each in found.correlations):
            self.warnings.append(
                "Some correlations are null, because everybody or nobody has mastered an attribute, or nobody met it."
            )
        return found

    def regression(self, covariates: CovariateFit) -> Regression | None:
        """It is computed whatever `report` says, since naming covariates asks for it."""
        self.observed.on_block = covariates.likelihood.observed.on_block
        is_linked = (self.links.has_rate == self.observed.met).all(axis=0)
        has_rate = is_linked & (np.ptp(self.rates[1:], axis=0) <= ARBITRARY)
        with one_thread():
            found, warnings = regression(covariates, self.covariance, self.sampling, has_rate)
        self.warnings += warnings
        return found

    @cached_property
    def covariance(self) -> information.Covariance:
        return information.covariance(self._coordinates, self.fitted.prior, self.sampling)

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates(self.observed, self.fitted.estimation.anchors)

    @cached_property
    def _sums(self) -> pairs.PairSums:
        return pairs.pair_sums(self.observed, design_effect(self.observed, self.sampling))

    def pair_residuals(self, name: Statistic, title: str) -> pairs.Residuals | None:
        cost = costs.item_pairs(self.design, *self.sizes, self.groups)
        if not self.residuals and self.affords(name, title, count(len(self.design.items), "item"), cost):
            self.residuals = pairs.residuals(self.observed, self._sums)
            self.support = q_matrix_support(self.design.q_matrix, self.residuals)
            self.coherence = plain(coherence(self.design.q_matrix, self.residuals))
            if self.residuals.srmsr is None:
                self.warnings.append(
                    f"SRMSR and the item-pair tests are null: no two items vary among 4 {self._persons} who answered "
                    "both."
                )
        return self.residuals

    def affords(self, name: Statistic, title: str, cause: str, cost: costs.Cost) -> bool:
        """Whether to compute a statistic. If not, the omission is recorded."""
        if cost.is_cheap(*self.sizes) if self.asked is None else cost.is_possible:
            return True
        self.omit(name, title, cause, cost.is_possible)
        return False

    def omit(self, name: Statistic, title: str, cause: str, is_possible: bool = True) -> None:
        """Record that a statistic was too costly."""
        if is_possible:
            reason = f"It is too costly for the default report with {cause}."
            how = f'Ask for it with report: ["{name}"].'
        else:
            reason = f"With {cause} it needs more than the limit of 4 GB or an hour of computing."
            how = "Fit fewer items, attributes or groups at a time."
        self.omitted.append(Omission(name, reason, how))
        self.warnings.append(f"{title} was left out. {reason} {how}")
