"""Runs a study's replications: each draws one sample, and fits every model to it."""

import logging
from dataclasses import replace
from math import isfinite

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.records import Record
from cogdx.common.types import Json
from cogdx.estimation.fit_plan import is_exact, with_trait
from cogdx.estimation.fitting import Estimate, estimate, unconstrained
from cogdx.estimation.path_population import check_transitions
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.design import Design, build_design
from cogdx.model.histories import numbered
from cogdx.model.specification import Estimation, Model
from cogdx.scoring.deferred_profiles import AnyProfiles, classify_or_defer
from cogdx.scoring.profiles import Profiles
from cogdx.simulation.growth_study import growth_recovery
from cogdx.simulation.recovery import ReplicationFit, call_accuracy, item_errors
from cogdx.simulation.study_request import StudySpec
from cogdx.simulation.truth import Truth, model_at


class FailedFit(Record):
    error: str


Replication = list[ReplicationFit | FailedFit]
"""One sample's figures, with an entry for each fitted model."""


def load_replication(stored: list[Json]) -> Replication:
    return [(FailedFit if "error" in each else ReplicationFit).from_dict(each) for each in stored]


class Arm:
    """One generating model of a study, and the models that are fitted to its samples."""

    def __init__(self, spec: StudySpec, index: int) -> None:
        self.spec = spec
        generating, self.models = spec.models(index)
        with model_at(f"generate.{index}"):
            self.truth = Truth(spec, generating)

    def fitted_designs(self) -> list[Design]:
        designs = []
        for position, model in enumerate(self.models):
            with model_at(f"fit.{position}"):
                q_matrix = self.truth.design.q_matrix
                exact = is_exact(q_matrix, model, Estimation.from_dict(self.spec.estimation))
                designs.append(build_design(q_matrix, model if exact else with_trait(model)))
                if self.spec.occasions > 1:
                    check_transitions(designs[-1], numbered(self.spec.occasions), exact)
                if designs[-1].levels != self.truth.design.levels:
                    raise InputError(
                        "model.levels differs from that of the generating model, so its calls cannot be checked "
                        "against the truth. Give both the same levels.",
                        "model.levels",
                    )
        return designs

    def replicate(self, persons: int, number: int, progress: Progress) -> Replication:
        """Draw the sample of this size and replication number, and fit every model to it."""
        try:
            truth = self.truth.calibration(number)
            sample, profiles = self.truth.sample(truth, number, persons)
        except InputError as error:
            return [FailedFit(error.detail)] * len(self.models)
        known = call_accuracy(self._classify(truth, sample), profiles) if self.spec.target else {}
        shared: Json = {f"known_{key}": known.get(key) for key in ("pccr", "accuracy")}
        fits: Replication = []
        for model in self.models:
            try:
                fitted, figures = self._fit(model, truth, sample, progress)
                found = self._classify(fitted.calibration, sample)
                if fitted.calibration.transitions and isinstance(found, Profiles):
                    figures |= growth_recovery(truth, fitted, sample, found, progress)
                fits.append(ReplicationFit(**figures, **call_accuracy(found, profiles), **shared))
            except InputError as error:
                fits.append(FailedFit(error.detail))
            except (ArithmeticError, ValueError) as error:
                logging.getLogger("cogdx").exception("Replication %s at %s persons failed", number, persons)
                fits.append(FailedFit(f"The fit failed with {type(error).__name__}."))
        return fits

    def _fit(self, model: Model, truth: Calibration, sample: Sample, progress: Progress) -> tuple[Estimate, Json]:
        fitted = estimate(sample, model, Estimation.from_dict(self.spec.estimation), None, progress)
        figures = {key: getattr(fitted, key) for key in ("converged", "iterations", "deviance")}
        figures |= {"items_left_out": len(fitted.left_out), **item_errors(truth, fitted.calibration)}
        if self.spec.criteria and len(self.models) > 1:
            figures |= unconstrained(fitted, progress).criteria()
        if not all(map(isfinite, figures.values())):
            raise InputError("The fit gave a figure that is not finite.")
        return fitted, figures

    def _classify(self, calibration: Calibration, sample: Sample) -> AnyProfiles:
        """Without their groups, as a fit classifies persons by default."""
        responses = replace(sample.responses, groups=None, group_names=())
        return classify_or_defer(calibration, responses, self.spec.thresholds)
