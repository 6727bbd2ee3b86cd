"""Items with options: MC-DINA against CDM's, and what distractors add to the calls.

python -m benchmarks.options [speed] [calls] [--persons-in-all N] [--seed N]
"""

import argparse
import os
import subprocess
from itertools import product

import numpy as np
import pandas as pd

import cogdx
from benchmarks import peers
from benchmarks.timing import cpu_time
from cogdx.common.threads import set_threads

ATTRIBUTES, ITEMS, LABELS = 4, 20, "ABCD"
PEER = """
folder <- commandArgs(TRUE); x <- read.csv(file.path(folder, "responses.csv"))[-1]
q <- read.csv(file.path(folder, "q.csv")); q$item <- match(q$item, names(x)); names(q)[2] <- "categ"
seconds <- sapply(1:3, function(run) system.time(fit <<- CDM::mcdina(x, q, progress = FALSE))[["user.self"]])
cat("", format(fit$deviance, nsmall = 2), min(seconds))
"""


def speed() -> None:
    folder = peers.folder_of("options")
    paths = folder / "responses.csv", folder / "q.csv"

    def fit():
        return cogdx.fit(*paths, model={"rule": "dina"}, estimation={"method": "ml"}, report=[])

    command = ["Rscript", "-e", "; ".join(PEER.strip().splitlines()), folder]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | peers.ONE_THREAD, check=True)
    seconds, (deviance, peer) = cpu_time(fit), map(float, done.stdout.split()[-2:])
    print(f"cogdx: deviance {fit().result.fit.deviance:.2f} in {seconds:.3f} s, with reading and classifying")
    print(f"CDM: deviance {deviance:.2f} in {peer:.2f} s\n{peer / seconds:.0f} times faster")


def draw(rng: np.random.Generator, persons: int, pull: float) -> tuple[pd.DataFrame, dict, np.ndarray]:
    """Choices, each item's q-vectors by option and the true profiles, without the product's code.

    Attributes correlate at .5, and guess and slip run from .1 to .3. A person who errs and has all of a distractor's
    attributes takes the most demanding such distractor with the chance `pull`, and otherwise any. `D` is right.
    """
    true = (rng.normal(size=(persons, 1)) + rng.normal(size=(persons, ATTRIBUTES))) / np.sqrt(2)
    true = true > rng.uniform(-0.5, 0.5, ATTRIBUTES)
    choices, items = {}, {}
    for j in range(ITEMS):
        needed = (j + np.append(0, 1 + rng.permutation(ATTRIBUTES - 1))[: 1 + j % 3]) % ATTRIBUTES
        parts = [[], [], [], needed] if len(needed) == 1 else [[], needed[-1:], needed[:-1], needed]
        vectors = np.array([np.isin(np.arange(ATTRIBUTES), part) for part in parts], int)
        reached = (true @ vectors.T == vectors.sum(axis=1)) * vectors.sum(axis=1)
        is_master, (guess, slip) = reached[:, -1] > 0, rng.uniform(0.1, 0.3, 2)
        is_lured = reached.any(axis=1) & ~is_master & (rng.random(persons) < pull)
        wrong = np.where(is_lured, reached.argmax(axis=1), rng.integers(3, size=persons))
        chosen = np.where(rng.random(persons) < np.where(is_master, 1 - slip, guess), 3, wrong)
        choices[f"i{j}"], items[f"i{j}"] = (
            np.array(list(LABELS))[chosen],
            dict(zip(LABELS, vectors.tolist(), strict=True)),
        )
    return pd.DataFrame(choices), items, true


def calls(persons_in_all: int, seed: int) -> None:
    print("| Pull | Persons | Samples | Marked | By option | By option, `dina` |\n|---|---|---|---|---|---|")
    for pull, persons in product((0.7, 0.0), (25, 100, 1000)):
        rng, found = np.random.default_rng(seed), []
        for _ in range(samples := max(persons_in_all // persons, 4)):
            choices, items, true = draw(rng, persons, pull)
            by_option = {"items": {name: {"options": own} for name, own in items.items()}}
            marked = {"items": {name: own["D"] for name, own in items.items()}}
            for fit in (
                cogdx.fit(choices, marked, read={"key": dict.fromkeys(items, "D")}, report=[]),
                cogdx.fit(choices, by_option, report=[]),
                cogdx.fit(choices, by_option, model={"rule": "dina"}, report=[]),
            ):
                mastery = fit.outcome.profiles.mastery
                found.append([((mastery >= 0.5) == true).mean(), np.maximum(mastery, 1 - mastery).mean()])
        cells = [f"{right:.3f} / {claimed:.3f}" for right, claimed in np.reshape(found, (-1, 3, 2)).mean(axis=0)]
        print(f"| {pull} | {persons:,} | {samples} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "calls"])
    parser.add_argument("--persons-in-all", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    set_threads(1)
    if "speed" in given.parts:
        speed()
    if "calls" in given.parts:
        calls(given.persons_in_all, given.seed)


if __name__ == "__main__":
    main()
