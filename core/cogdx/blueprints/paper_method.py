"""Su & Henson's search: draw many blueprints at random, calibrate each on a simulated sample, and keep the best."""

from collections.abc import Sequence

import numpy as np

from cogdx.blueprints.blueprint_problem import KEPT, BlueprintProblem, Stream
from cogdx.blueprints.blueprint_result import DrawScores, PaperDraws, ScoreSpread
from cogdx.blueprints.calibration_loss import refit
from cogdx.common import bits
from cogdx.common.progress import Progress
from cogdx.common.records import Record
from cogdx.common.types import Floats, Ints
from cogdx.model.specification import Estimation
from cogdx.simulation.generation import draw_sample

PARTS = 40


class ScoredDraws(Record):
    """What one part of the search found."""

    scores: tuple[tuple[float, ...], ...]
    """For each draw, the share of right calls on each attribute and then on whole profiles."""
    best: tuple[tuple[float, tuple[int, ...]], ...]
    """The objective's value and the counts of the best few draws."""


def split(draws: int) -> list[range]:
    """The numbers of the draws in each part."""
    size = max(-(-draws // PARTS), 50)
    return [range(first, min(first + size, draws)) for first in range(0, draws, size)]


def score_draws(problem: BlueprintProblem, numbers: range, progress: Progress) -> ScoredDraws:
    spec, pool, constraints = problem.spec, problem.pool, problem.requirements.constraints()
    scores, blueprints = [], []
    for done, number in enumerate(numbers):
        progress({"stage": "refitting", "done": done, "total": len(numbers)})
        rng = np.random.default_rng([spec.seed, Stream.PAPER, number])
        drawn = np.bincount(rng.choice(len(pool), spec.longest, replace=not spec.is_bank), minlength=len(pool))
        counts = constraints.repair(drawn, rng)
        blueprints.append(problem.start if counts is None else counts)
        truth = pool.calibration_of(blueprints[-1])
        sample, profiles = draw_sample(truth, spec.sample_size, rng)
        wrong = refit(problem, truth, sample, Estimation("ml", stop="paper"), progress) ^ profiles
        scores.append((*(1 - bits.digits(wrong, len(pool.attributes)).mean(0)), (wrong == 0).mean()))
    values = problem.objective.value(np.array(scores))
    best = tuple((values[n], tuple(blueprints[n])) for n in np.argsort(-values, kind="stable")[:KEPT])
    return ScoredDraws(tuple(scores), best)


def merge(problem: BlueprintProblem, parts: Sequence[ScoredDraws]) -> tuple[list[Ints], PaperDraws]:
    """The blueprints that scored highest, and a summary of all the draws."""
    best = sorted((each for part in parts for each in part.best), key=lambda each: -each[0])
    scores = np.concatenate([part.scores for part in parts])
    by_attribute = dict(zip(problem.pool.attributes, map(_spread, scores[:, :-1].T), strict=True))
    spreads = DrawScores(_spread(scores[:, :-1].mean(1)), by_attribute, _spread(scores[:, -1]))
    distinct = list(dict.fromkeys(counts for _, counts in best))[:KEPT]
    return list(map(np.array, distinct)), PaperDraws(len(scores), problem.spec.sample_size, best[0][0], spreads)


def _spread(shares: Floats) -> ScoreSpread:
    return ScoreSpread(shares.mean(), shares.min(), shares.max(), shares.std(ddof=min(len(shares) - 1, 1)))
