"""Calibration: from a sample and a model to estimates."""

from dataclasses import dataclass, replace
from math import log

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress, no_progress
from cogdx.common.types import Json
from cogdx.engine.packing import score_ranges
from cogdx.engine.problem import Climb, Patterns, Problem, find_patterns
from cogdx.engine.readout import calibration_at
from cogdx.estimation import prior, transfer
from cogdx.estimation.search import Search
from cogdx.estimation.starts import Starts
from cogdx.model import structure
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
    calibration: Calibration
    estimation: Estimation
    deviance: float
    """At the estimates, without the prior."""
    parameters: int
    converged: bool
    iterations: int
    """Of the winning start."""
    starts: int
    agreeing_starts: int
    normals: prior.Normals | None
    """Under `map`."""
    left_out: dict[str, str]
    """Items that say nothing about anybody, and why."""
    patterns: Patterns

    @property
    def persons(self) -> int:
        """Those who have an answer, and a weight above 0."""
        return self.patterns.persons

    @property
    def is_unconstrained_ml(self) -> bool:
        return self.estimation.method == "ml" and not self.estimation.is_monotone

    def criteria(self) -> Json:
        """AIC, BIC and CAIC. They mean something only for an estimate that `unconstrained` returns."""
        penalties = {"aic": 2, "bic": log(self.persons), "caic": log(self.persons) + 1}
        return {name: self.deviance + self.parameters * penalty for name, penalty in penalties.items()}


def plan(
    sample: Sample, model: Model, estimation: Estimation, start: Calibration | None = None
) -> tuple[Design, dict[str, str]]:
    """The design, and the items that it leaves out. Raises InputError for all that can be seen without fitting."""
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
    return design, left_out


def estimate(
    sample: Sample,
    model: Model,
    estimation: Estimation,
    start: Calibration | None = None,
    progress: Progress = no_progress,
) -> Estimate:
    """With a `start`, only that start is tried, unless `estimation.starts` asks for more."""
    design, left_out = plan(sample, model, estimation, start)
    found = _estimate(design, find_patterns(design, sample.responses), estimation, start, progress)
    unused = tuple((name, len(sample.q_matrix.items[name])) for name in left_out)
    return _noting(found, left_out, unused)


def unconstrained(fitted: Estimate, progress: Progress = no_progress) -> Estimate:
    """The maximum of the likelihood alone that is reached from `fitted`. Criteria and tests of a model need it."""
    if fitted.is_unconstrained_ml:
        return fitted
    start = fitted.calibration
    settings = replace(fitted.estimation, method="ml", monotone=False, starts=1)
    found = _estimate(start.design, fitted.patterns, settings, start, progress)
    return _noting(found, fitted.left_out, start.unused)


def parameter_count(design: Design, groups: int = 1, anchors: tuple[str, ...] = ()) -> int:
    held = {column for item in design.items if item.name in anchors for column in item.columns}
    count = design.size - len(held) + groups * structure.parameter_count(design)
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
    for_each_profile = 4_000 * groups + 16 * len(structure.terms(design))
    tables = sum([len(item.shape.allowed) * (item.top_score + 1) for item in design.items])
    matrices = sum([8 * len(s.allowed) * len(s.steps) * len(s.reported) for s, _, _ in design.batches])
    return persons * for_each_person + (for_each_profile << attributes) + 1_000 * tables + 4 * matrices


def _noting(found: Estimate, left_out: dict[str, str], unused: tuple[tuple[str, int], ...]) -> Estimate:
    return replace(found, left_out=left_out, calibration=replace(found.calibration, unused=unused)) if unused else found


def _estimate(
    design: Design, patterns: Patterns, estimation: Estimation, start: Calibration | None, progress: Progress
) -> Estimate:
    paper, monotone = estimation.stop == "paper", estimation.is_monotone
    tolerance = estimation.tolerance or (PAPER_TOLERANCE if paper else TOLERANCE)
    most = estimation.max_iterations or (PAPER_ITERATIONS if paper else MAX_ITERATIONS)
    problem = Problem(design, patterns, monotone, estimation.method == "ml" and not monotone, estimation.anchors)
    starts = Starts(problem)
    point = starts.plain() if start is None else transfer.point_near(starts, start, estimation.anchors)

    def report(climb: Climb) -> None:
        progress({"stage": "fitting", "iteration": climb.iterations, "deviance": climb.deviance})

    normals, settled = None, start is not None
    if estimation.method == "map":
        normals, learned = prior.learn(problem, point, report)
        if learned is not None:
            point, settled = learned, True
    first = Climb(problem, point, plain=1 if settled else 3, accelerated=not paper)
    count = estimation.starts or (1 if paper or start else None)
    search = Search(starts, tolerance, most, report)
    found = search.run(first, count, estimation.seed)
    best = found.best
    calibration = calibration_at(problem, best.point)
    # Most rules fit as well with an attribute's two labels swapped. Masters must be those who score higher.
    if not (monotone or paper or start) and (swapped := transfer.reversed_attributes(calibration)):
        turned = search.finish(Climb(problem, transfer.point_near(starts, calibration, (), swapped), plain=1))
        if turned.loss < best.loss + 0.1:
            best, calibration = turned, calibration_at(problem, turned.point)
    return Estimate(
        calibration,
        estimation,
        best.deviance,
        parameter_count(design, patterns.group_count, estimation.anchors),
        best.converged,
        found.best.iterations,
        found.starts,
        found.agreeing,
        normals,
        {},
        patterns,
    )
