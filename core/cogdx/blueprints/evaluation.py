"""Evaluates the chosen blueprints on fresh draws, and builds the result."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import asdict

from cogdx.blueprints.accuracy import Evaluator, affordable_persons, standard_error
from cogdx.blueprints.blueprint_problem import BlueprintProblem, Stream
from cogdx.blueprints.blueprint_request import LENGTH
from cogdx.blueprints.blueprint_result import (
    Accuracy,
    AccuracyFigures,
    AccuracyTarget,
    Blueprint,
    BlueprintItem,
    BlueprintQMatrix,
    BlueprintResult,
    Calibrated,
    LengthAccuracy,
    PaperDraws,
    RunnerUp,
)
from cogdx.blueprints.calibration_loss import calibration_losses
from cogdx.blueprints.local_search import LocalSearch
from cogdx.blueprints.requirements import COPY_FIELDS, MEASURES
from cogdx.common import bits
from cogdx.common.display import count, listing
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints
from cogdx.statistics import identifiability

EXACT_CELLS = 2**30
"""The most answer patterns x profiles that a reported figure sums over: under a second."""
LENGTHS = 12
"""About how many lengths the curve of accuracy has."""


def evaluate(
    problem: BlueprintProblem,
    blueprints: Sequence[Ints],
    progress: Progress,
    paper: PaperDraws | None = None,
    search_warnings: Sequence[str] = (),
) -> BlueprintResult:
    """The result for these blueprints, of which the best comes first."""
    pool, spec, minutes = problem.pool, problem.spec, problem.requirements.minutes
    progress({"stage": "confirming"})
    evaluator = _evaluator(problem, EXACT_CELLS, 2**17)
    measured = [(counts, evaluator.accuracy(counts)) for counts in blueprints]
    if not paper and all(len(batches) == 1 for _, batches in measured):
        # The search may have had to simulate these. Exact figures hold no luck, so they may settle the order.
        measured.sort(key=lambda each: -problem.objective.rank(each[1][0]))
    (winner, batches), *others = measured
    best, alike = _blueprint(problem, winner, batches), _indistinguishable(problem, winner)
    measures = dict(zip(pool.attributes, (winner @ problem.requirements.measures).tolist(), strict=True))
    calibrated, why_not = _calibrated(problem, winner, batches, progress)
    warnings = _warnings(problem, winner, best, measures, alike)

    def surplus(counts: Ints) -> tuple[str, ...]:
        return tuple(np.repeat(np.array(pool.names, object), counts.clip(0)))

    def item(name: str, j: int) -> BlueprintItem:
        attributes = tuple(pool.attributes[k] for k in pool.design.items[j].attributes)
        return BlueprintItem(name, pool.names[j], attributes, None if minutes is None else minutes[j])

    return BlueprintResult(
        **asdict(best),
        method=spec.method,
        objective=problem.objective.name,
        items=tuple(item(name, j) for name, j in pool.items_of(winner).items()),
        measures=measures,
        calibrated=calibrated,
        distinguishes_profiles=not alike,
        indistinguishable=alike,
        identifiability=identifiability.check(pool.q_matrix_of(winner), pool.model_of(winner)),
        runners_up=tuple(
            RunnerUp(
                **asdict(_blueprint(problem, counts, own)),
                added=surplus(counts - winner),
                removed=surplus(winner - counts),
            )
            for counts, own in others
        ),
        by_length=_by_length(problem, winner, best.accuracy, progress),
        target=AccuracyTarget(spec.target, best.accuracy.objective >= spec.target) if spec.target else None,
        paper=paper,
        warnings=(*warnings, *problem.warnings, *why_not, *search_warnings),
    )


def _evaluator(problem: BlueprintProblem, cells: int, persons: int) -> Evaluator:
    drawn = affordable_persons(problem.pool, cells // 4, persons)
    return Evaluator(problem.exact, cells / len(problem.pool.weights), drawn, (problem.spec.seed, Stream.REPORT))


def _blueprint(problem: BlueprintProblem, counts: Ints, batches: Floats) -> Blueprint:
    q_matrix, minutes = problem.pool.q_matrix_of(counts).to_short_dict(), problem.requirements.minutes
    total = None if minutes is None else round(float(counts @ minutes), 6)
    return Blueprint(int(counts.sum()), total, BlueprintQMatrix.from_dict(q_matrix), _accuracy(problem, batches))


def _accuracy(problem: BlueprintProblem, batches: Floats, losses: Floats | None = None) -> Accuracy:
    """The mean of (batches, attributes + 1) accuracies, less that of (replications, attributes + 1) losses."""
    parts = [batches] if losses is None else [batches, -losses]
    accuracy = np.sum([part.mean(0) for part in parts], 0).clip(0, 1)
    attributes, objective = problem.pool.attributes, problem.objective
    worst = int(accuracy[:-1].argmin())

    def columns(each: Floats) -> Floats:
        value = each[..., worst] if objective.name == "worst" else objective.value(each)
        return np.stack([each[..., :-1].mean(-1), each[..., worst], each[..., -1], value, *each.T[:-1]], -1)

    def named(figures: Floats) -> AccuracyFigures:
        mean, least, profile, value, *each = figures.tolist()
        return AccuracyFigures(mean, dict(zip(attributes, each, strict=True)), least, profile, value)

    exact = losses is None and len(batches) == 1
    errors = np.linalg.norm([standard_error(columns(part)) for part in parts], axis=0)
    return Accuracy(**asdict(named(columns(accuracy))), exact=exact, standard_errors=None if exact else named(errors))


def _calibrated(
    problem: BlueprintProblem, counts: Ints, batches: Floats, progress: Progress
) -> tuple[Calibrated | None, list[str]]:
    """The accuracy after calibration, or else a warning of why there is none."""
    try:
        losses = calibration_losses(problem, counts, progress)
    except InputError as error:
        return None, [f"The accuracy after calibration is left out. {error.detail}"]
    if losses is None:
        return None, ["The accuracy after calibration is slow with so many attributes. Give `persons` to ask for it."]
    accuracy = _accuracy(problem, batches, losses)
    return Calibrated(**asdict(accuracy), persons=problem.spec.sample_size, replications=len(losses)), []


def _indistinguishable(problem: BlueprintProblem, counts: Ints) -> tuple[tuple[str, ...], ...]:
    profiles, classes = problem.pool.classes(counts)
    labels, shared = bits.labels(len(problem.pool.attributes)), np.flatnonzero(np.bincount(classes) > 1)
    return tuple(tuple(labels[profile] for profile in profiles[classes == each][:8]) for each in shared[:10])


def _by_length(
    problem: BlueprintProblem, winner: Ints, accuracy: Accuracy, progress: Progress
) -> tuple[LengthAccuracy, ...]:
    length = int(winner.sum())
    longest = min(length + max(length // 2, 3), LENGTH)
    step, evaluator = -(-longest // LENGTHS), _evaluator(problem, 2**26, 2**15)
    search = LocalSearch(problem, problem.requirements.constraints(longest, only=COPY_FIELDS), progress)
    return tuple(
        LengthAccuracy(size, accuracy if size == length else _accuracy(problem, evaluator.accuracy(counts)))
        for size, counts in enumerate(search.forward_selection(winner), 1)
        if (size - length) % step == 0
    )


def _warnings(
    problem: BlueprintProblem, winner: Ints, best: Blueprint, measures: dict[str, int], alike: Sequence[Sequence[str]]
) -> Iterator[str]:
    if (target := problem.spec.target) and best.accuracy.objective < target:
        which = "This test reaches" if problem.spec.method == "evaluate" else "The best test found reaches"
        yield (
            f"{which} {best.accuracy.objective:.4f} with {count(best.length, 'item')}, short of the "
            f"target of {target:g}. Allow a longer test, add better items, or lower the target."
        )
    if broken := problem.requirements.constraints().violated(winner):
        wanted = list(dict.fromkeys(f"{limit.words} ({limit.field})" for limit in broken))
        yield f"The test does not have {listing(wanted)}."
    if alike:
        first, second, *_ = alike[0]
        yield (
            f"The test cannot tell some profiles apart, such as {first} and {second}. An item that measures only an "
            "attribute on which they differ would."
        )
    if unmeasured := [repr(name) for name, times in measures.items() if not times]:
        yield (
            f"No item measures {listing(unmeasured)}, so nobody would get a call there. The accuracy counts a guess "
            "from the other attributes and the population in its place."
        )
    if few := [repr(name) for name, times in measures.items() if 0 < times < MEASURES]:
        yield (
            f"Fewer than {MEASURES} items measure {listing(few)}, so the items' parameters may not be identified. "
            "Lengthen the test, or measure fewer attributes."
        )
