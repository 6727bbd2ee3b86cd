"""Predictions judged by answers that they did not rest on.

The AUC and the calibration count each step of a graded item as one prediction: that the score is at least that step's.
"""

from typing import Annotated, NamedTuple

import numpy as np

from cogdx.common.records import Record, doc
from cogdx.common.types import Bools, Floats, Ints
from cogdx.statistics.matrices import plain, ratio

BINS = 10
LEAST_CHANCE = 1e-15
"""An answer that the model holds impossible counts as this likely, so that the log loss is finite."""


class PredictiveAccuracy(Record):
    """How well some predictions match the true scores."""

    auc: Annotated[
        float | None,
        doc("The chance that a right answer was predicted higher than a wrong one. Null if all are alike."),
    ]
    accuracy: Annotated[float, doc("The share of the answers whose score was the most probable one.")]
    log_loss: Annotated[float, doc("The mean of minus the natural log of the true score's probability.")]


class CalibrationBin(Record):
    """The predictions within one tenth of the range of probabilities."""

    predicted: Annotated[float, doc("Their mean chance of success.")]
    observed: Annotated[float, doc("The share that were successes.")]
    answers: Annotated[int, doc("How many they are. A graded answer counts once for each step.")]


class HeldOut(PredictiveAccuracy):
    """How well the model predicted the targets' true scores."""

    answers: Annotated[int, doc("How many targets were judged. Each has a true score and a prediction.")]
    baseline: Annotated[
        PredictiveAccuracy, doc("The same for predicting by the item alone, with no regard to the person.")
    ]
    gain: Annotated[float, doc("How much lower the log loss is than the baseline's.")]
    gain_se: Annotated[float | None, doc("The standard error of `gain`, over persons. Null with one person.")]
    calibration: Annotated[tuple[CalibrationBin, ...], doc("Predicted against observed success, from low to high.")]


class Predicted(NamedTuple):
    """Answers, with what was predicted of them."""

    chances: Floats
    """(answers, scores) as `expected_scores` gives them."""
    scores: Ints
    top_scores: Ints
    weights: Floats

    def losses(self) -> Floats:
        """(answers,) minus the log of each true score's probability."""
        return -np.log(self.chances[np.arange(len(self.scores)), self.scores].clip(LEAST_CHANCE))

    def steps(self) -> tuple[Floats, Bools, Floats]:
        """For every step of every answer: the chance of reaching it, whether it was reached, and the weight."""
        numbers = np.arange(1, self.chances.shape[1])
        exists = numbers <= self.top_scores[:, None]
        reaching = self.chances[:, :0:-1].cumsum(axis=1)[:, ::-1]
        return reaching[exists], (self.scores[:, None] >= numbers)[exists], self.weights.repeat(self.top_scores)

    def accuracy(self) -> PredictiveAccuracy:
        hits = self.chances.argmax(axis=1) == self.scores
        means = np.average([hits, self.losses()], axis=1, weights=self.weights)
        return PredictiveAccuracy(auc(*self.steps()), *means)


def judge(predicted: Predicted, baseline: Floats, persons: Ints) -> HeldOut:
    """`baseline` holds other chances for the same answers, and `persons` a number for each answer's person."""
    other = predicted._replace(chances=baseline)
    own, gains = predicted.accuracy(), (other.losses() - predicted.losses()) * predicted.weights
    gain, se = clustered_mean(_sums(persons, gains), _sums(persons, predicted.weights))
    bins = _calibration(*predicted.steps())
    return HeldOut(own.auc, own.accuracy, own.log_loss, len(persons), other.accuracy(), gain, se, bins)


def auc(chances: Floats, successes: Bools, weights: Floats) -> float | None:
    """The area under the ROC curve. A tie counts a half."""
    ranks = np.unique(chances, return_inverse=True)[1]
    right, wrong = np.bincount(ranks, weights * successes), np.bincount(ranks, weights * ~successes)
    pairs = right.sum() * wrong.sum()
    return float(right @ (wrong.cumsum() - wrong / 2) / pairs) if pairs else None


def clustered_mean(sums: Floats, sizes: Floats) -> tuple[float, float | None]:
    """A mean and its standard error, from the sums and the sizes of independent clusters."""
    mean, clusters = float(sums.sum() / sizes.sum()), np.count_nonzero(sizes)
    if clusters < 2:
        return mean, None
    return mean, float(np.linalg.norm(sums - mean * sizes) * (clusters / (clusters - 1)) ** 0.5 / sizes.sum())


def _calibration(chances: Floats, successes: Bools, weights: Floats) -> tuple[CalibrationBin, ...]:
    bins = np.minimum(chances * BINS, BINS - 1).astype(int)
    means = (plain(ratio(_sums(bins, weights * own), _sums(bins, weights))) for own in (chances, successes))
    return tuple(CalibrationBin(*row) for row in zip(*means, np.bincount(bins).tolist(), strict=True) if row[-1])


def _sums(groups: Ints, values: Floats) -> Floats:
    return np.bincount(groups, values).astype(float)
