"""A model judged by answers that its fit did not see. It is the one criterion that works at every size."""

from dataclasses import replace

import numpy as np

from cogdx.common.errors import InputError
from cogdx.common.progress import Progress
from cogdx.common.records import Record
from cogdx.common.types import Bools
from cogdx.estimation.fitting import estimate
from cogdx.model.calibration import Calibration
from cogdx.model.data import Responses, Sample
from cogdx.model.specification import Estimation, Model
from cogdx.scoring.prediction import expected_scores
from cogdx.statistics.comparison.held_out import Predicted, PredictiveAccuracy

SHARE = 0.2
"""Of the answers, that is held out."""
BATCHES = 200
"""Losses are summed within this many batches of persons, which give a difference its error and name nobody."""


class Trial(Record):
    """One model's predictions of the held-out answers."""

    accuracy: PredictiveAccuracy
    answers: int
    losses: tuple[float, ...]
    """By batch, the weighted sum of the log losses."""
    weights: tuple[float, ...]
    """By batch, the sum of the weights."""


def run_trial(
    sample: Sample, model: Model, estimation: Estimation, start: Calibration | None, progress: Progress
) -> Trial:
    """Fit the answers that are not held out, and predict those that are. The seed alone decides which they are."""
    responses = sample.responses
    is_held = held_out_answers(responses, estimation.seed)
    if not is_held.any():
        raise InputError("There are too few answers to hold any out. Send more, or set held_out to false.", "held_out")
    given, held = replace(responses, answers=responses.answers.where(~is_held)), responses.answers.where(is_held)
    calibration = estimate(replace(sample, responses=given), model, estimation, start, progress).calibration
    names, q_matrix = calibration.design.item_names, calibration.design.q_matrix
    held = replace(responses, answers=held).select(names).answers
    rows, tops = held.rows(), np.array([len(steps) for steps in q_matrix.marked().items.values()])
    weights = np.ones(len(rows)) if responses.weights is None else responses.weights[rows]
    marks = q_matrix.marks(held.items, held.scores)
    predicted = Predicted(expected_scores(calibration, given, rows, held.items), marks, tops[held.items], weights)
    batches = np.unique(responses.persons, return_inverse=True)[1][rows] % BATCHES
    sums = (np.bincount(batches, values, BATCHES).tolist() for values in (weights * predicted.losses(), weights))
    return Trial(predicted.accuracy(), len(rows), *sums)


def held_out_answers(responses: Responses, seed: int) -> Bools:
    """(answers,) a random share of those that count.

    Each person keeps an answer, and each item keeps two different scores, so that every model can predict them all.
    """
    answers = responses.answers
    counts = np.ones(len(answers), bool) if responses.weights is None else responses.weights > 0
    rows, is_counted = answers.rows(), answers.by_entry(counts)
    is_held = is_counted & (np.random.default_rng(seed).random(len(rows)) < SHARE)
    is_held &= (np.bincount(rows, ~is_held, len(answers)) > 0)[rows]
    varies = (answers.where(is_counted & ~is_held).tally() > 0).sum(axis=1) > 1
    return is_held & varies[answers.items]
