"""Calibration: from a sample and a model to estimates.

`estimate` builds an `Objective`, and under `map` has `prior` learn its prior. `Multistart` then runs several `EmRun`s.
Each calls `Objective.iterate`, which is the compiled loop, `engine.em.iterate`. Last, `uncertainty` draws around the
best. The words unit, cell, class, place and point are defined in the docstring of `cogdx.engine`.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import log

from cogdx.common.progress import Progress, no_progress
from cogdx.engine.inference import ExactInference
from cogdx.estimation import transfer
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.fit_plan import Plan, plan
from cogdx.estimation.multistart import Multistart
from cogdx.estimation.objective import Objective
from cogdx.estimation.path_population import by_person, follow_persons
from cogdx.estimation.patterns import Patterns, find_patterns
from cogdx.estimation.population import PopulationModel, ProfileWeights
from cogdx.estimation.prior import LearnedPrior, learn_prior
from cogdx.estimation.readout import calibration_at
from cogdx.estimation.sizes import parameter_count
from cogdx.estimation.starts import Starts
from cogdx.estimation.trait_population import TraitPopulation
from cogdx.estimation.uncertainty import draw_calibrations
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.design import Design
from cogdx.model.specification import Estimation, Model

TOLERANCE = 1e-5
TOLERANCE_BY_PARAMETER = 1e-3
"""That of approximate inference. Sampling error alone puts the estimates about 1 for each parameter from the truth."""
MAX_ITERATIONS = 5_000
MANY_PROFILES, APPROXIMATE_STARTS = 16_384, 2
"""From this many profiles, an exact fit begins with this many starts of message passing."""
PAPER_TOLERANCE = 0.01
PAPER_ITERATIONS = 1_000


@dataclass(frozen=True)
class Estimate:
    """A calibration, and how the fit that found it went."""

    calibration: Calibration
    estimation: Estimation
    deviance: float
    """At the estimates, without the prior."""
    parameters: int
    converged: bool
    iterations: int
    """Those that the best start took."""
    starts: int
    agreeing_starts: int
    prior: LearnedPrior | None
    """The prior that `map` learned, or None under `ml`."""
    left_out: dict[str, str]
    """Items that say nothing about anybody, and why."""
    patterns: Patterns
    population: PopulationModel

    @property
    def persons(self) -> int:
        """The number who have an answer and a weight above 0."""
        return self.patterns.persons

    @property
    def is_unconstrained_ml(self) -> bool:
        return self.estimation.method == "ml" and not self.estimation.is_monotone

    @property
    def penalties(self) -> dict[str, float]:
        """What each information criterion charges for a parameter."""
        return {"aic": 2, "bic": log(self.persons), "caic": log(self.persons) + 1}

    def criteria(self) -> dict[str, float]:
        """AIC, BIC and CAIC. They mean something only for an estimate that `unconstrained` returns."""
        return {name: self.deviance + self.parameters * penalty for name, penalty in self.penalties.items()}


def estimate(
    sample: Sample,
    model: Model,
    estimation: Estimation,
    start: Calibration | None = None,
    progress: Progress = no_progress,
    *,
    planned: Plan | None = None,
    population: PopulationModel | None = None,
    with_draws: bool = True,
) -> Estimate:
    """Fit the model to the sample.

    With a `start`, only that start is tried, unless `estimation.starts` asks for more. A caller that already has the
    `plan` for these arguments passes it as `planned`. Under `map` the calibration carries draws where its uncertainty
    matters. A caller that will classify nobody by it turns `with_draws` off.
    """
    design, left_out, is_exact, histories = planned or plan(sample, model, estimation, start)
    patterns = find_patterns(design, sample.responses)
    population = population or (ProfileWeights(design) if is_exact else TraitPopulation(design, patterns.group_count))
    if histories:
        patterns = by_person(patterns, histories, sample.responses.weights)
        fit = partial(_estimate, patterns=patterns, estimation=estimation, start=start, progress=progress)
        population, pilot = follow_persons(
            population, histories, patterns.group_count, is_exact, lambda p: fit(p).calibration
        )
        start = pilot or start
    searched = _search_approximately(design, patterns, estimation, progress) if is_exact and not start else None
    start = searched.calibration if searched else start
    found = _estimate(population, patterns, estimation, start, progress, with_draws)
    if searched:
        found = replace(found, starts=searched.starts, agreeing_starts=searched.agreeing_starts)
    unused = tuple((name, len(sample.q_matrix.items[name])) for name in left_out)
    return _with_left_out(found, left_out, unused)


def unconstrained(fitted: Estimate, progress: Progress = no_progress) -> Estimate:
    """The maximum of the likelihood alone that is reached from `fitted`. Criteria and tests of a model need it."""
    if fitted.is_unconstrained_ml:
        return fitted
    start = fitted.calibration
    settings = replace(fitted.estimation, method="ml", monotone=False, starts=1)
    found = _estimate(fitted.population, fitted.patterns, settings, start, progress)
    return _with_left_out(found, fitted.left_out, start.unused)


def _with_left_out(found: Estimate, left_out: dict[str, str], unused: tuple[tuple[str, int], ...]) -> Estimate:
    return replace(found, left_out=left_out, calibration=replace(found.calibration, unused=unused)) if unused else found


def _search_approximately(
    design: Design, patterns: Patterns, estimation: Estimation, progress: Progress
) -> Estimate | None:
    """With many profiles, the search over starts runs by message passing, and exact inference only finishes its best.

    That suits `map`, whose profile weights stay near one trait. Free weights under `ml` have optima of their own.
    """
    is_usual = estimation.method == "map" and estimation.stop != "paper" and estimation.starts is None
    if design.profile_count < MANY_PROFILES or any(design.prerequisites) or not is_usual:
        return None
    under_trait = replace(design, model=replace(design.model, structure="higher_order"))
    settings = Estimation(seed=estimation.seed, monotone=estimation.monotone, tolerance=1.0, starts=APPROXIMATE_STARTS)
    return _estimate(TraitPopulation(under_trait, patterns.group_count), patterns, settings, None, progress)


def _estimate(
    population: PopulationModel,
    patterns: Patterns,
    estimation: Estimation,
    start: Calibration | None,
    progress: Progress,
    with_draws: bool = False,
) -> Estimate:
    paper, monotone = estimation.stop == "paper", estimation.is_monotone
    max_iterations = estimation.max_iterations or (PAPER_ITERATIONS if paper else MAX_ITERATIONS)
    objective = Objective(population, patterns, estimation)
    is_exact = isinstance(objective.inference, ExactInference)
    usual_tolerance = TOLERANCE if is_exact else TOLERANCE_BY_PARAMETER * objective.layout.free
    tolerance = estimation.tolerance or (PAPER_TOLERANCE if paper else usual_tolerance)
    starts = Starts(objective)
    point = starts.default() if start is None else transfer.point_near(starts, start, estimation.anchors)

    def report(run: EmRun) -> None:
        progress({"stage": "fitting", "iteration": run.iterations, "deviance": run.deviance})

    learned, first = learn_prior(objective, point, bool(start), report) if estimation.method == "map" else (None, None)
    if first is None or paper:
        first = EmRun(objective, first.point if first else point, 1 if start else 3, accelerated=not paper)
    search = Multistart(starts, tolerance, max_iterations, report)
    found = search.run(first, estimation.starts or (1 if paper or start or not is_exact else None), estimation.seed)
    best = found.best
    calibration = calibration_at(objective, best.point)
    # Most rules fit as well with an attribute's two labels swapped. Masters must be those who score higher.
    if is_exact and not (monotone or paper or start) and (swapped := transfer.reversed_attributes(calibration)):
        point = transfer.point_near(starts, calibration, (), swapped)
        relabelled = search.finish(EmRun(objective, point, plain_steps=1))
        if relabelled.loss < best.loss + 0.1:
            best, calibration = relabelled, calibration_at(objective, relabelled.point)
    if with_draws and learned:
        draws = draw_calibrations(objective, learned.items, best.point, starts.totals.sum(), estimation.seed, progress)
        calibration = replace(calibration, draws=draws)
    return Estimate(
        calibration=calibration,
        estimation=estimation,
        deviance=best.deviance,
        parameters=parameter_count(population.design, patterns.group_count, estimation.anchors)
        + (calibration.transitions.logits.size if calibration.transitions else 0),
        converged=best.converged,
        iterations=found.best.iterations,
        starts=found.starts,
        agreeing_starts=found.agreeing,
        prior=learned,
        left_out={},
        patterns=patterns,
        population=population,
    )
