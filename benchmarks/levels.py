"""Attributes with levels: the fit against CDM's, and whether the levels' probabilities mean what they say.

python -m benchmarks.levels [speed] [calibration] [--persons-in-all N] [--seed N]
"""

import argparse
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import cogdx
from benchmarks import peers
from benchmarks.timing import cpu_time
from cogdx.common.threads import set_threads

BINS = np.linspace(0.1, 0.9, 9)


class Case(NamedTuple):
    attributes: int
    levels: int
    items: int
    names_levels: bool
    """Whether the Q-matrix says which level an item needs."""
    inference: str = "exact"


CASES = (
    Case(3, 3, 24, False),
    Case(3, 5, 36, False),
    Case(6, 3, 48, False),
    Case(4, 3, 32, True),
    Case(3, 5, 48, True),
    Case(6, 3, 48, False, "approximate"),
    Case(4, 3, 32, True, "approximate"),
)
PERSONS = (30, 200, 2000)


def speed() -> None:
    folder = peers.folder_of("levels")
    paths = folder / "responses.csv", folder / "q.csv"

    def fit():
        return cogdx.fit(*paths, model={"rule": "gdina"}, estimation={"method": "ml"}, report=[])

    seconds, peer = cpu_time(fit), peers.time_fit(folder, "CDM", {"rule": "gdina"})
    print(f"cogdx: deviance {fit().result.fit.deviance:.2f} in {seconds:.3f} s, with reading and classifying")
    print(f"CDM: deviance {peer['deviance']:.2f} in {peer['cpu_seconds']:.2f} s")
    print(f"{peer['cpu_seconds'] / seconds:.0f} times faster")


def draw(rng: np.random.Generator, case: Case, persons: int) -> tuple[np.ndarray, dict, np.ndarray]:
    """Scores, a Q-matrix and the true levels, without the product's code.

    Levels are cut from normal variables that correlate at .5, at cuts that vary in place and spread. Items mix
    conjunctive, disjunctive and additive effects on the logit, with guess and slip from .1 to .3.
    """
    attributes, top = case.attributes, case.levels - 1
    abilities = (rng.normal(size=(persons, 1)) + rng.normal(size=(persons, attributes))) / np.sqrt(2)
    cuts = np.linspace(-1.5, 1.5, top + 2)[1:-1] * rng.uniform(0.6, 1.6, (attributes, 1)) + rng.uniform(
        -0.5, 0.5, (attributes, 1)
    )
    true = (abilities[..., None] > cuts).sum(axis=2)
    scores, q_vectors = np.zeros((persons, case.items), int), np.zeros((case.items, attributes), int)
    for j, vector in enumerate(q_vectors):
        vector[j % attributes] = 1 + j // attributes % top
        if j >= 2 * case.items // 3:
            vector[rng.choice(np.flatnonzero(vector == 0))] = rng.integers(1, top + 1)
        held = (true >= vector if case.names_levels else true / top)[:, vector > 0].astype(float)
        able = (held.prod(axis=1), 1 - (1 - held).prod(axis=1), held.mean(axis=1))[rng.integers(3)]
        low, high = np.log(1 / rng.uniform(0.1, 0.3, 2) - 1) * [-1, 1]
        scores[:, j] = rng.random(persons) < expit(low + (high - low) * able)
    written = q_vectors if case.names_levels else q_vectors.clip(max=1)
    return scores, {"items": {f"i{j}": row for j, row in enumerate(written.tolist())}}, true


def calibration(persons_in_all: int, seed: int) -> None:
    print(
        "| Attributes, levels, items | Q-matrix | Inference | Persons | Samples | Right | Claimed | Mean gap | Worst |"
    )
    print("|---" * 9 + "|")
    for case in CASES:
        for persons in PERSONS:
            rng, claimed, is_true, is_called = np.random.default_rng([seed, persons]), [], [], []
            samples, levels = min(max(persons_in_all // persons, 4), 60), np.arange(case.levels)
            for _ in range(samples):
                scores, q_matrix, true = draw(rng, case, persons)
                responses = {"items": list(q_matrix["items"]), "scores": scores.tolist()}
                settings = {"model": {"levels": case.levels}, "estimation": {"inference": case.inference}}
                profiles = cogdx.fit(responses, q_matrix, report=[], **settings).outcome.profiles
                claimed.append(profiles.level_probabilities)
                is_true.append(true[..., None] == levels)
                is_called.append(profiles.calls[..., None] == levels)
            claimed, is_true, is_called = (np.concatenate(each, axis=None) for each in (claimed, is_true, is_called))
            # The gaps are between the claimed and the true share, within tenths of the claimed probability.
            bins = np.digitize(claimed, BINS)
            sizes = np.bincount(bins)
            gaps = abs(np.bincount(bins, claimed - is_true))
            print(
                f"| {case.attributes}, {case.levels}, {case.items} | {'levels' if case.names_levels else '0 and 1'} "
                f"| {case.inference} | {persons} | {samples} | {is_true[is_called].mean():.3f} "
                f"| {claimed[is_called].mean():.3f} | {gaps.sum() / sizes.sum():.3f} "
                f"| {(gaps / sizes.clip(1))[sizes >= 200].max():.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "calibration"])
    parser.add_argument("--persons-in-all", type=int, default=20_000, help="in each row, over its samples")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    set_threads(1)
    if "speed" in arguments.parts:
        speed()
    if "calibration" in arguments.parts:
        calibration(arguments.persons_in_all, arguments.seed)
