"""How well the default and `ml` predict persons that they were not fitted to: `python -m benchmarks.held_out`."""

import sys

import numpy as np

from benchmarks.peers import SHARED
from cogdx.estimation.fitting import estimate
from cogdx.io.reading import read_sample
from cogdx.jobs.in_process import LocalSources
from cogdx.model.data import Sample
from cogdx.model.specification import Estimation, Model
from cogdx.scoring.counts import expected_counts

DATA_SETS = ("ecpe", "fraction", "students")
SHUFFLES = 10


def splits(persons, folds, rng):
    """Pairs of the rows to fit and the rows to predict. With no folds, 300 persons predict the rest."""
    rows = rng.permutation(persons)
    if not folds:
        return [(rows[:300], rows[300:])]
    return [(np.setdiff1d(rows, fold), fold) for fold in np.array_split(rows, folds)]


def deviance(sample, method, pairs):
    """For each person predicted."""
    total = 0
    for seen, unseen in pairs:
        fitted = estimate(Sample(sample.responses.take(seen), sample.q_matrix), Model(), Estimation(method))
        total += expected_counts(fitted.calibration, sample.responses.take(unseen)).deviance
    return total / sum(len(unseen) for _, unseen in pairs)


def compare(name, folds, shuffles):
    """(shuffles,) deviances of `ml`, and of the default."""
    folder = SHARED / "data" / name
    sample = read_sample(folder / "responses.csv", folder / "q.csv", {}, LocalSources())
    drawn = [splits(len(sample.responses.answers), folds, np.random.default_rng(n)) for n in range(shuffles)]
    return [np.array([deviance(sample, method, pairs) for pairs in drawn]) for method in ("ml", "map")]


def main():
    print("| Data | Fitted on | `ml` | Default | Gain (SE over shuffles) | Shuffles won |\n" + "| --- " * 6 + "|")
    gains = []
    for name in DATA_SETS:
        for folds, share in ((None, "300 persons"), (2, "a half"), (10, "nine tenths")):
            ml, default = compare(name, folds, SHUFFLES)
            gain = ml - default
            gains.append(gain.mean())
            print(
                f"| `{name}` | {share} | {ml.mean():.4f} | {default.mean():.4f} "
                f"| {gain.mean():.4f} ({gain.std(ddof=1) / SHUFFLES**0.5:.4f}) | {(gain > 0).sum()} of {SHUFFLES} |",
                flush=True,
            )
    return int(min(gains) <= 0)


if __name__ == "__main__":
    sys.exit(main())
