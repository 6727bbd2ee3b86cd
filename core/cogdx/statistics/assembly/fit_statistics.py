"""The optional statistics of a fit, and what the two kinds of inference share in computing them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from cogdx.common.progress import Progress
from cogdx.common.threads import one_thread
from cogdx.common.types import Floats
from cogdx.estimation.fitting import Estimate
from cogdx.model.data import Responses
from cogdx.scoring.deferred_profiles import AnyProfiles
from cogdx.statistics.answered import Answered, effective_persons
from cogdx.statistics.assembly import estimates
from cogdx.statistics.fit_result import (
    ErrorMethod,
    ItemPair,
    ModelFit,
    Omission,
    Population,
    QMatrixSupport,
    Statistic,
)
from cogdx.statistics.goodness.item_fit import ItemFits
from cogdx.statistics.group_links import group_links
from cogdx.statistics.growth_result import GrowthReport
from cogdx.statistics.precision.figures import Errors
from cogdx.statistics.reliability import Reliability
from cogdx.statistics.survey_design import sampling_of

T = TypeVar("T")
A = TypeVar("A", bound=Answered)
P = TypeVar("P", bound=AnyProfiles)


class ReportSettings(NamedTuple):
    """What the request says about the report."""

    asked: Collection[str] | None
    """The statistics to compute, or None for all that are cheap."""
    thresholds: Floats
    """(attributes,)"""
    expected_mastery: Mapping[str, float]
    classified: Responses
    """The responses as they were classified, which is without their groups unless the request says otherwise."""
    has_criteria: bool = True
    """Whether the unconstrained fit that they need was made."""


class FitStatistics(ABC, Generic[A, P]):
    """It collects the statistics' warnings, and what was computed or left out. One that a subclass lacks is None."""

    def __init__(
        self, fitted: Estimate, observed: A, profiles: P, settings: ReportSettings, progress: Progress
    ) -> None:
        self.fitted, self.observed, self.profiles, self.progress = fitted, observed, profiles, progress
        self.asked, self.classified, self.design = settings.asked, settings.classified, observed.design
        self.computed: list[Statistic] = []
        self.omitted: list[Omission] = []
        self.warnings: list[str] = []
        self.rates = estimates.mastery_rates(fitted.calibration, observed)
        self.links = group_links(observed, fitted.estimation.anchors)
        self.sampling = sampling_of(observed)
        self.support: QMatrixSupport | None = None
        self.contradicted: tuple[tuple[str, str], ...] = ()
        self.coherence: list[float | None] = [None] * len(self.design.attributes)

    def is_asked(self, name: Statistic) -> bool:
        return self.asked is None or name in self.asked

    def run(self, name: Statistic, compute: Callable[[], T]) -> T | None:
        """The statistic, or None if it was not asked for or cannot be had."""
        if not self.is_asked(name):
            return None
        self.observed.on_block = partial(self.progress, {"stage": name})
        self.observed.on_block()
        with one_thread():
            found = compute()
        if found:
            self.computed.append(name)
        return found

    def model_fit(self, unconstrained: Estimate | None) -> ModelFit:
        fitted, effective = self.fitted, effective_persons(self.observed.weights)
        return ModelFit(fitted.deviance, fitted.parameters, fitted.parameters, effective_persons=effective)

    def standard_errors(self) -> tuple[Errors, ErrorMethod] | None:
        return None

    def m2(self) -> bool:
        return False

    def population(self) -> Population | None:
        return None

    def growth(self) -> GrowthReport:
        return GrowthReport()

    @abstractmethod
    def item_fit(self) -> tuple[ItemFits, tuple[ItemPair, ...]]: ...

    @abstractmethod
    def reliability(self) -> Reliability: ...

    @abstractmethod
    def call_counts(self) -> Floats:
        """(attributes, levels) the weighted number of persons who were called at each."""
