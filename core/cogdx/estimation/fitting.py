"""Calibration: from a sample and a model to estimates.

`estimate` builds an `Objective`, and under `map` has `prior` learn its prior. `Multistart` then runs several `EmRun`s.
Each calls `Objective.iterate`, which is the compiled loop, `engine.em.iterate`. Last, `uncertainty` draws around the
best. The words unit, cell, class, place and point are defined in the docstring of `cogdx.engine`.
"""

from dataclasses import dataclass, replace
from math import log
from typing import NamedTuple

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress, no_progress
from cogdx.engine.inference import Inference, TreeInference
from cogdx.engine.packing import score_ranges
from cogdx.estimation import transfer
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.multistart import Multistart
from cogdx.estimation.objective import Objective
from cogdx.estimation.patterns import Patterns, find_patterns
from cogdx.estimation.prior import LearnedPrior, learn_prior
from cogdx.estimation.readout import calibration_at
from cogdx.estimation.starts import Starts
from cogdx.estimation.uncertainty import draw_calibrations
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix, Sample
from cogdx.model.design import Design, build_design
from cogdx.model.specification import Estimation, Model

TOLERANCE = 1e-5
MAX_ITERATIONS = 5_000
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
    inference: type[Inference]

    @property
    def persons(self) -> int:
        """The number who have an answer and a weight above 0."""
        return self.patterns.persons

    @property
    def is_unconstrained_ml(self) -> bool:
        return self.estimation.method == "ml" and not self.estimation.is_monotone

    def criteria(self) -> dict[str, float]:
        """AIC, BIC and CAIC. They mean something only for an estimate that `unconstrained` returns."""
        penalties = {"aic": 2, "bic": log(self.persons), "caic": log(self.persons) + 1}
        return {name: self.deviance + self.parameters * penalty for name, penalty in penalties.items()}


class Plan(NamedTuple):
    """What will be fitted."""

    design: Design
    left_out: dict[str, str]
    """Items that say nothing about anybody, and why."""


def plan(sample: Sample, model: Model, estimation: Estimation, start: Calibration | None = None) -> Plan:
    """Build the design. Raises InputError for every fault that can be seen without fitting."""
    q_matrix, responses = sample.q_matrix, sample.responses
    ranges = score_ranges(responses.scores, responses.weights)
    left_out = {
        name: "nobody answered it" if highest < 0 else f"everybody who answered it scored {highest}"
        for name, (lowest, highest) in zip(responses.items, ranges, strict=True)
        if (highest < 0 or lowest == highest) and name not in estimation.anchors
    }
    if len(left_out) == len(q_matrix.items) or all(highest < 0 for _, highest in ranges):
        raise InputError(
            "No item has two different scores, so there is nothing to calibrate. Send more persons' responses.",
            "responses",
        )
    if left_out:
        q_matrix = QMatrix(q_matrix.attributes, {n: steps for n, steps in q_matrix.items.items() if n not in left_out})
        model = replace(model, items={name: own for name, own in model.items.items() if name not in left_out})
    design = build_design(q_matrix, model)
    transfer.check(design, start, estimation.anchors)
    return Plan(design, left_out)


def estimate(
    sample: Sample,
    model: Model,
    estimation: Estimation,
    start: Calibration | None = None,
    progress: Progress = no_progress,
    *,
    planned: Plan | None = None,
    inference: type[Inference] = TreeInference,
    with_draws: bool = True,
) -> Estimate:
    """Fit the model to the sample.

    With a `start`, only that start is tried, unless `estimation.starts` asks for more. A caller that already has the
    `plan` for these arguments passes it as `planned`. Under `map` the calibration carries draws where its uncertainty
    matters. A caller that will classify nobody by it turns `with_draws` off.
    """
    design, left_out = planned or plan(sample, model, estimation, start)
    found = _estimate(
        design, find_patterns(design, sample.responses), estimation, start, progress, inference, with_draws
    )
    unused = tuple((name, len(sample.q_matrix.items[name])) for name in left_out)
    return _with_left_out(found, left_out, unused)


def unconstrained(fitted: Estimate, progress: Progress = no_progress) -> Estimate:
    """The maximum of the likelihood alone that is reached from `fitted`. Criteria and tests of a model need it."""
    if fitted.is_unconstrained_ml:
        return fitted
    start = fitted.calibration
    settings = replace(fitted.estimation, method="ml", monotone=False, starts=1)
    found = _estimate(start.design, fitted.patterns, settings, start, progress, fitted.inference)
    return _with_left_out(found, fitted.left_out, start.unused)


def parameter_count(design: Design, groups: int = 1, anchors: tuple[str, ...] = ()) -> int:
    """The number of parameters that a fit estimates."""
    held = {column for item in design.items if item.name in anchors for column in item.columns}
    count = design.size - len(held) + groups * design.structure.parameter_count
    shared = [item for item in design.items if item.shape.rule.shares == "attributes"]
    if shared:
        # The guesses of attributes that only ever occur together are known only by their product.
        rows = np.zeros((len(shared), max(item.top_score for item in shared), design.size))
        for row, item in zip(rows, shared, strict=True):
            row[: item.top_score, list(item.columns)] = item.shape.matrix[0]
        rows[..., list(held)] = 0
        guesses = rows.reshape(-1, design.size)[:, rows.any(axis=(0, 1))]
        count -= guesses.shape[1] - (int(np.linalg.matrix_rank(guesses)) if guesses.size else 0)
    return count


def memory_needed(design: Design, persons: int, groups: int = 1) -> int:
    """A generous estimate of a fit's peak, in bytes."""
    steps, attributes = sum([item.top_score for item in design.items]), len(design.attributes)
    for_each_person = 150 + 2 * len(design.items) + 2 * steps + 12 * attributes
    for_each_profile = 4_000 * groups + 16 * len(design.structure.terms)
    tables = sum([len(item.shape.allowed) * (item.top_score + 1) for item in design.items])
    matrices = sum([8 * len(s.allowed) * len(s.steps) * len(s.reported) for s, _, _ in design.batches])
    return persons * for_each_person + (for_each_profile << attributes) + 1_000 * tables + 4 * matrices


def _with_left_out(found: Estimate, left_out: dict[str, str], unused: tuple[tuple[str, int], ...]) -> Estimate:
    return replace(found, left_out=left_out, calibration=replace(found.calibration, unused=unused)) if unused else found


def _estimate(
    design: Design,
    patterns: Patterns,
    estimation: Estimation,
    start: Calibration | None,
    progress: Progress,
    inference: type[Inference],
    with_draws: bool = False,
) -> Estimate:
    paper, monotone = estimation.stop == "paper", estimation.is_monotone
    tolerance = estimation.tolerance or (PAPER_TOLERANCE if paper else TOLERANCE)
    max_iterations = estimation.max_iterations or (PAPER_ITERATIONS if paper else MAX_ITERATIONS)
    closed_form = estimation.method == "ml" and not monotone
    objective = Objective(design, patterns, monotone, closed_form, estimation.anchors, inference)
    starts = Starts(objective)
    point = starts.default() if start is None else transfer.point_near(starts, start, estimation.anchors)

    def report(run: EmRun) -> None:
        progress({"stage": "fitting", "iteration": run.iterations, "deviance": run.deviance})

    learned, is_warm = None, start is not None
    if estimation.method == "map":
        learned, point = learn_prior(objective, point, report)
        is_warm = True
    first = EmRun(objective, point, plain_steps=1 if is_warm else 3, accelerated=not paper)
    search = Multistart(starts, tolerance, max_iterations, report)
    found = search.run(first, estimation.starts or (1 if paper or start else None), estimation.seed)
    best = found.best
    calibration = calibration_at(objective, best.point)
    # Most rules fit as well with an attribute's two labels swapped. Masters must be those who score higher.
    if not (monotone or paper or start) and (swapped := transfer.reversed_attributes(calibration)):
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
        parameters=parameter_count(design, patterns.group_count, estimation.anchors),
        converged=best.converged,
        iterations=found.best.iterations,
        starts=found.starts,
        agreeing_starts=found.agreeing,
        prior=learned,
        left_out={},
        patterns=patterns,
        inference=inference,
    )
