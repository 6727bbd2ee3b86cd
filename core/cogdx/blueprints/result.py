"""What is reported of the chosen blueprints."""

from collections.abc import Sequence

import numpy as np

from cogdx.blueprints import refits
from cogdx.blueprints.accuracy import Gauge, affordable, standard_error
from cogdx.blueprints.exchange import SHARED_STREAM
from cogdx.blueprints.problem import COPIES, MEASURES, Problem, Stream
from cogdx.blueprints.schemas import LENGTH
from cogdx.blueprints.search import Search
from cogdx.common import bits
from cogdx.common.display import count, listing
from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints, Json, Tables
from cogdx.io.export import q_matrix_rows
from cogdx.statistics import identifiability

EXACT_CELLS = 2**30
"""The most answer patterns x profiles that a reported figure sums over: under a second."""
LENGTHS = 12
"""About how many lengths the curve of accuracy has."""


def describe(problem: Problem, blueprints: Sequence[Ints], progress: Progress, paper: Json | None = None) -> Json:
    """The blueprints come best first."""
    pool, spec = problem.pool, problem.spec
    progress({"stage": "confirming"})
    gauge = _gauge(problem, EXACT_CELLS, 2**17)
    measured = [(counts, gauge.accuracy(counts)) for counts in blueprints]
    if not paper and all(len(batches) == 1 for _, batches in measured):
        # The search may have had to simulate these. Exact figures hold no luck, so they may settle the order.
        measured.sort(key=lambda each: -problem.objective.rank(each[1][0]))
    (winner, batches), *others = measured
    accuracy, warnings = _accuracy(problem, batches), list(spec["warnings"])
    alike = _indistinguishable(problem, winner)
    target = spec.get("target")
    result = {
        "method": spec["method"],
        "objective": problem.objective.name,
        **_outline(problem, winner),
        "items": [
            {
                "name": name,
                "candidate": pool.names[j],
                "attributes": [pool.attributes[k] for k in pool.design.items[j].attributes],
                "minutes": None if problem.minutes is None else float(problem.minutes[j]),
            }
            for name, j in pool.items_of(winner).items()
        ],
        "measures": dict(zip(pool.attributes, (winner @ pool.measures).tolist(), strict=True)),
        "accuracy": accuracy,
        "calibrated": _calibrated(problem, winner, batches, warnings, progress),
        "distinguishes_profiles": not alike,
        "indistinguishable": alike,
        "identifiability": identifiability.findings(pool.q_matrix_of(winner), pool.model_of(winner)),
        "runners_up": [
            {
                **_outline(problem, counts),
                "accuracy": _accuracy(problem, own),
                "added": np.repeat(np.array(pool.names, object), (counts - winner).clip(0)).tolist(),
                "removed": np.repeat(np.array(pool.names, object), (winner - counts).clip(0)).tolist(),
            }
            for counts, own in others
        ],
        "by_length": _by_length(problem, winner, accuracy, progress),
        "target": None if target is None else {"accuracy": target, "reached": accuracy["objective"] >= target},
        "paper": paper,
    }
    return {**result, "warnings": _warnings(problem, winner, result) + warnings}


def tables(result: Json) -> Tables:
    accuracy, calibrated = result["accuracy"], result["calibrated"] or {}
    errors = accuracy["standard_errors"] or {}

    def rows(name: str, key: str, attribute: str | None = None) -> Json:
        figures = [each.get(key) for each in (accuracy, errors, calibrated)]
        known, se, estimated = (each if each is None or attribute is None else each[attribute] for each in figures)
        items = result["length"] if attribute is None else result["measures"][attribute]
        return {"attribute": name, "items": items, "accuracy": known, "se": se, "calibrated": estimated}

    def brief(entry: Json, *keys: str) -> Json:
        figures = {key: entry["accuracy"][key] for key in ("mean", "worst", "profile", "objective")}
        se = (entry["accuracy"]["standard_errors"] or {}).get("objective")
        return {**{key: entry[key] for key in keys}, **figures, "se": se}

    found = {
        "accuracy": [
            *(rows(name, "attributes", name) for name in accuracy["attributes"]),
            rows("(mean)", "mean"),
            rows("(whole profile)", "profile"),
        ],
        "q_matrix": q_matrix_rows(result["q_matrix"]),
        "runners_up": [brief(entry, "added", "removed") for entry in result["runners_up"]],
        "by_length": [brief(entry, "length") for entry in result["by_length"]],
    }
    if not result["paper"]:
        return found
    scores = result["paper"]["scores"]
    named = [*scores["attributes"].items(), ("(mean)", scores["mean"]), ("(whole profile)", scores["profile"])]
    return {**found, "draws": [{"attribute": name, **figures} for name, figures in named]}


def _gauge(problem: Problem, cells: int, persons: int) -> Gauge:
    pool = problem.pool
    drawn = affordable(pool, cells // 4, persons)
    return Gauge(problem.exact, cells / len(pool.weights), drawn, (problem.seed, Stream.REPORT))


def _outline(problem: Problem, counts: Ints) -> Json:
    q_matrix = problem.pool.q_matrix_of(counts).to_short_dict()
    minutes = None if problem.minutes is None else round(float(counts @ problem.minutes), 6)
    return {"length": int(counts.sum()), "minutes": minutes, "q_matrix": q_matrix}


def _accuracy(problem: Problem, batches: Floats, losses: Floats | None = None) -> Json:
    """From (batches, attributes + 1) accuracies, less the independent (replications, attributes + 1) losses."""
    parts = [batches] if losses is None else [batches, -losses]
    accuracy = np.sum([part.mean(0) for part in parts], 0).clip(0, 1)
    attributes, objective = problem.pool.attributes, problem.objective
    worst = int(accuracy[:-1].argmin())

    def columns(each: Floats) -> Floats:
        value = each[..., worst] if objective.name == "worst" else objective.value(each)
        return np.stack([each[..., :-1].mean(-1), each[..., worst], each[..., -1], value, *each.T[:-1]], -1)

    def named(figures: Floats) -> Json:
        mean, least, profile, value, *each = figures.tolist()
        by_attribute = dict(zip(attributes, each, strict=True))
        return {"mean": mean, "attributes": by_attribute, "worst": least, "profile": profile, "objective": value}

    exact = losses is None and len(batches) == 1
    errors = np.linalg.norm([standard_error(columns(part)) for part in parts], axis=0)
    return {**named(columns(accuracy)), "exact": exact, "standard_errors": None if exact else named(errors)}


def _calibrated(
    problem: Problem, counts: Ints, batches: Floats, warnings: list[str], progress: Progress
) -> Json | None:
    try:
        losses = refits.losses(problem, counts, progress)
    except InputError as error:
        warnings.append(f"The accuracy after calibration is left out. {error.detail}")
        return None
    if losses is None:
        warnings.append("The accuracy after calibration is slow with so many attributes. Give `persons` to ask for it.")
        return None
    return {**_accuracy(problem, batches, losses), "persons": refits.persons_of(problem), "replications": len(losses)}


def _indistinguishable(problem: Problem, counts: Ints) -> list[list[str]]:
    profiles, classes = problem.pool.classes(counts)
    labels, shared = bits.labels(len(problem.pool.attributes)), np.flatnonzero(np.bincount(classes) > 1)
    return [[labels[profile] for profile in profiles[classes == each][:8]] for each in shared[:10]]


def _by_length(problem: Problem, winner: Ints, accuracy: Json, progress: Progress) -> list[Json]:
    length = int(winner.sum())
    longest = min(length + max(length // 2, 3), LENGTH)
    step, gauge = -(-longest // LENGTHS), _gauge(problem, 2**26, 2**15)
    search = Search(problem, problem.constraints(longest, only=COPIES), SHARED_STREAM, progress)
    return [
        {"length": size, "accuracy": accuracy if size == length else _accuracy(problem, gauge.accuracy(counts))}
        for size, counts in enumerate(search.growth(winner), 1)
        if (size - length) % step == 0
    ]


def _warnings(problem: Problem, winner: Ints, result: Json) -> list[str]:
    warnings = []
    if result["target"] and not result["target"]["reached"]:
        which = "This test reaches" if result["method"] == "evaluate" else "The best test found reaches"
        warnings.append(
            f"{which} {result['accuracy']['objective']:.4f} with {count(result['length'], 'item')}, short of the "
            f"target of {result['target']['accuracy']:g}. Allow a longer test, add better items, or lower the target."
        )
    if broken := problem.constraints().broken(winner):
        wanted = list(dict.fromkeys(f"{limit.words} ({limit.field})" for limit in broken))
        warnings.append(f"The test does not have {listing(wanted)}.")
    if result["indistinguishable"]:
        first, second, *_ = result["indistinguishable"][0]
        warnings.append(
            f"The test cannot tell some profiles apart, such as {first} and {second}. An item that measures only an "
            "attribute on which they differ would."
        )
    if few := [repr(name) for name, times in result["measures"].items() if times < MEASURES]:
        warnings.append(
            f"Fewer than {MEASURES} items measure {listing(few)}, so the items' parameters may not be identified. "
            "Lengthen the test, or measure fewer attributes."
        )
    return warnings
