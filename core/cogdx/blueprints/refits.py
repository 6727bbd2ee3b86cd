"""Accuracy when the parameters are estimated from a sample: Su & Henson's search, and the loss to expect."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogdx.blueprints.exchange import KEPT
from cogdx.blueprints.problem import Problem, Stream
from cogdx.common import bits
from cogdx.common.errors import InputError, LimitError
from cogdx.common.progress import Progress
from cogdx.common.types import Floats, Ints, Json
from cogdx.estimation.fitting import estimate
from cogdx.jobs.kind import Fanout
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.model.specification import Estimation
from cogdx.scoring.classify import classify
from cogdx.simulation.sampling import draw_sample

PERSONS = 500
DRAWS = 4_000
PARTS = 40
REPLICATIONS = 8
CELLS = 2**29
"""Persons x profiles in one refit."""
UNASKED_CELLS = 2**21
"""The same, for refits that the request did not ask for."""
PAPER_CELLS = 2**35
"""The same, over all of the paper's draws."""


def check_size(problem: Problem) -> None:
    cells, is_paper = _cells(problem), problem.spec["method"] == "paper"
    if cells > CELLS:
        raise LimitError(
            f"persons x profiles is {cells:,}, past the limit of {CELLS:,}. Give fewer persons.", "persons"
        )
    if is_paper and (total := cells * problem.spec.get("draws", DRAWS)) > PAPER_CELLS:
        raise LimitError(
            f"draws x persons x profiles is {total:,}, past the limit of {PAPER_CELLS:,}. Give fewer draws, or use "
            "the default method.",
            "draws",
        )


def persons_of(problem: Problem) -> int:
    return problem.spec.get("persons", PERSONS)


def losses(problem: Problem, counts: Ints, progress: Progress) -> Floats | None:
    """(replications, attributes + 1) what the default estimator's calls lose to those from the true parameters.

    Both call the same persons, and an attribute's call counts with its true posterior probability, so a few
    replications are enough. None if that would take long and `persons` was not given.
    """
    if "persons" not in problem.spec and _cells(problem) > UNASKED_CELLS:
        return None
    truth, attributes = problem.pool.calibration_of(counts), len(problem.pool.attributes)
    replications = int(np.clip(UNASKED_CELLS // _cells(problem), 3, REPLICATIONS))
    found = np.zeros((replications, attributes + 1))
    for number, loss in enumerate(found):
        progress({"stage": "calibrating", "done": number, "total": replications})
        rng = np.random.default_rng([problem.seed, Stream.REFIT, number])
        sample, profiles = draw_sample(truth, persons_of(problem), rng)
        known, calls = classify(truth, sample.responses), _refit(problem, truth, sample, Estimation(starts=1), progress)
        changed = bits.digits(known.profile ^ calls, attributes)
        loss[:-1] = (changed * np.abs(2 * known.mastery - 1)).mean(0)
        loss[-1] = (known.profile == profiles).mean() - (calls == profiles).mean()
    return found


def split(problem: Problem) -> Fanout:
    draws = problem.spec.get("draws", DRAWS)
    size = max(-(-draws // PARTS), 50)
    return Fanout([{"first": first, "end": min(first + size, draws)} for first in range(0, draws, size)])


def run_part(problem: Problem, part: Json, progress: Progress) -> Json:
    """Some of the paper's draws: each one's shares of right calls, and the best few blueprints."""
    pool, constraints, length = problem.pool, problem.constraints(), problem.longest
    scores, blueprints = [], []
    for draw in range(part["first"], part["end"]):
        progress({"stage": "refitting", "done": draw - part["first"], "total": part["end"] - part["first"]})
        rng = np.random.default_rng([problem.seed, Stream.PAPER, draw])
        drawn = np.bincount(rng.choice(len(pool), length, replace=not problem.spec["is_bank"]), minlength=len(pool))
        counts = constraints.nearest(drawn, rng)
        blueprints.append(problem.start if counts is None else counts)
        truth = pool.calibration_of(blueprints[-1])
        sample, profiles = draw_sample(truth, persons_of(problem), rng)
        wrong = _refit(problem, truth, sample, Estimation("ml", stop="paper"), progress) ^ profiles
        scores.append([*(1 - bits.digits(wrong, len(pool.attributes)).mean(0)), (wrong == 0).mean()])
    values = problem.objective.value(np.array(scores))
    best = [[float(values[n]), blueprints[n].tolist()] for n in np.argsort(-values, kind="stable")[:KEPT]]
    return {"scores": np.array(scores).tolist(), "best": best}


def merge(problem: Problem, results: Sequence[Json]) -> tuple[list[Ints], Json]:
    """The blueprints that scored highest, and the paper's table."""
    best = sorted((each for result in results for each in result["best"]), key=lambda each: -each[0])
    scores = np.concatenate([result["scores"] for result in results])

    def summary(shares: Floats) -> Json:
        figures = shares.mean(), shares.min(), shares.max(), shares.std(ddof=min(len(shares) - 1, 1))
        return dict(zip(("mean", "least", "most", "sd"), map(float, figures), strict=True))

    table = {
        "draws": len(scores),
        "persons": persons_of(problem),
        "score": best[0][0],
        "scores": {
            "mean": summary(scores[:, :-1].mean(1)),
            "attributes": dict(zip(problem.pool.attributes, map(summary, scores[:, :-1].T), strict=True)),
            "profile": summary(scores[:, -1]),
        },
    }
    distinct = dict.fromkeys(tuple(counts) for _, counts in best)
    return [np.array(counts) for counts in distinct][:KEPT], table


def _refit(problem: Problem, truth: Calibration, sample: Sample, estimation: Estimation, progress: Progress) -> Ints:
    """Each person's calls."""
    if (sample.responses.scores == sample.responses.scores[0]).all():
        raise InputError("Every simulated person gave the same answers, so nothing can be calibrated.", "profiles")
    model = replace(truth.design.model, structure=problem.spec["structure"])
    fitted = estimate(sample, model, estimation, progress=lambda _: progress({"stage": "refitting"}))
    return classify(fitted.calibration, sample.responses).profile


def _cells(problem: Problem) -> int:
    return persons_of(problem) * len(problem.pool.weights)
