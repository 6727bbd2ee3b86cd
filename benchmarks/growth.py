"""Growth over occasions: `python -m benchmarks.growth [peer] [year] [classes] [many] [--replications N]`.

`peer` sets the fits of growth2 and growth3 beside TDCM's. `year` sets a pooled fit's filter beside one that knows the
truth. `classes` asks whether what a default fit claims is so, and `many` times it with many attributes and occasions.
The samples are drawn here, without the product's code.
"""

import argparse
import json
import os
import subprocess
from collections import defaultdict
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import cogdx
from benchmarks import peers
from benchmarks.timing import cpu_time
from cogdx.common import threads
from cogdx.model.answers import Answers
from cogdx.model.data import Responses
from cogdx.reports import growth
from cogdx.scoring.classify import classify

READ = {"occasion": "occasion"}


def tdcm(name: str) -> tuple[dict, str]:
    """TDCM's figures, and how its time was had."""
    if peers.is_installed("TDCM"):
        command = ["Rscript", peers.SHARED / "peer/growth.R", peers.folder_of(name)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | peers.ONE_THREAD, check=True)
        return json.loads(done.stdout.splitlines()[-1]), "live"
    recorded = json.loads((peers.SHARED / f"reference/{name}.json").read_text())
    return recorded | {"cpu_seconds": recorded["cpu_seconds"] * peers.machine_factor()}, "estimate"


def peer(_: int) -> None:
    print(
        "| Data | TDCM's s | Ours, ms | Times faster | With the report | Deviance less TDCM's | Largest gap |", end=""
    )
    print(" Profiles right: saturated, default |\n|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in ("growth2", "growth3"):
        data = [pd.read_csv(peers.folder_of(name) / f"{each}.csv") for each in ("responses", "q", "profiles")]
        theirs, how = tdcm(name)

        def fit(data: list = data, **more: object) -> cogdx.Result:
            saturated = {"model": {"transitions": "saturated"}, "estimation": {"method": "ml"}}
            return cogdx.fit(*data[:2], read=READ, **saturated, **more)

        ours, seconds, whole = fit().result, cpu_time(lambda: fit(report=[])), cpu_time(fit)
        gaps = [np.subtract([each.mastery for each in ours.growth], theirs["mastery_by_attribute_and_occasion"])]
        for key in ("gain_first_to_last", "loss_first_to_last"):
            gaps.append(np.subtract([getattr(each, key) for each in ours.growth], theirs[key]))
        truth, calls = data[2].iloc[:, 2:].to_numpy(), [f"master_{each}" for each in data[2].columns[2:]]
        right = [
            (each.profiles[calls] == truth).all(axis=1).mean() for each in (fit(), cogdx.fit(*data[:2], read=READ))
        ]
        print(
            f"| {name} | {theirs['cpu_seconds']:.1f} ({how}) | {1e3 * seconds:.0f} "
            f"| {theirs['cpu_seconds'] / seconds:.0f} | {theirs['cpu_seconds'] / whole:.0f} "
            f"| {ours.fit.deviance - theirs['deviance']:.2f} | {np.abs(np.concatenate(gaps, axis=None)).max():.4f} "
            f"| {right[0]:.3f}, {right[1]:.3f} |"
        )


def draw_paths(
    rng: np.random.Generator, first: np.ndarray, gain: np.ndarray, loss: float, occasions: int
) -> np.ndarray:
    """(occasions, persons, attributes). A `gain` may differ by person."""
    paths = [first]
    for _ in range(occasions - 1):
        paths.append(paths[-1] ^ (rng.random(first.shape) < np.where(paths[-1], loss, gain)))
    return np.array(paths)


def frames(paths: np.ndarray, q: np.ndarray, scores: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    occasion, person = np.divmod(np.arange(len(scores)), paths.shape[1])
    items = [f"i{j}" for j in range(len(q))]
    responses = pd.DataFrame(scores, columns=items).assign(id=[f"p{each}" for each in person], occasion=occasion + 1)
    return responses, pd.DataFrame({"item": items} | {f"a{k}": column for k, column in enumerate(q.T.astype(int))})


def dina(profiles: np.ndarray, q: np.ndarray, guess: np.ndarray | float, slip: np.ndarray | float) -> np.ndarray:
    """(rows, items) the chances of success."""
    return np.where(~profiles.reshape(-1, q.shape[1]) @ q.T, guess, 1 - slip)


def year(replications: int) -> None:
    """500 pupils, three skills going from 16% to 85% over six sittings, each of 6 out of 18 DINA items."""
    single, gain, right = np.eye(3, dtype=bool), 1 - (0.15 / 0.84) ** (1 / 5), []
    q, every = np.vstack([single] * 4 + [~single] * 2), np.array(list(product([False, True], repeat=3)))
    step = np.where(every[:, None], every[None], np.where(every[None], gain, 1 - gain)).prod(axis=2)
    for seed in range(replications // 5):
        rng = np.random.default_rng(seed)
        paths = draw_paths(rng, rng.random((500, 3)) < 0.16, np.array(gain), 0.0, 6)
        scores = (rng.random((3000, 18)) < dina(paths, q, 0.2, 0.1)).astype(int)
        scores[rng.random(scores.shape).argsort(axis=1) >= 6] = -1
        responses, q_matrix = frames(paths, q, np.where(scores < 0, np.nan, scores))
        fit = cogdx.fit(responses, q_matrix, read=READ, model={"rule": "dina", "transitions": "pooled"}, report=[])
        rows = Responses(
            tuple(q_matrix["item"]), list(responses["id"]), Answers.from_dense(scores), occasions=np.arange(3000) // 500
        )
        ours = classify(fit.outcome.calibration, rows, filtered=True).calls[-500:]
        chances, known = dina(every, q, 0.2, 0.1), np.where(every, 0.16, 0.84).prod(axis=1)
        for sitting, own in enumerate(np.split(scores, 6)):
            known = (known @ step if sitting else known) * np.exp(
                (own == 1) @ np.log(chances.T) + (own == 0) @ np.log(1 - chances.T)
            )
        right.append(
            [(ours == paths[-1]).mean(), ((known @ every / known.sum(axis=1)[:, None] >= 0.5) == paths[-1]).mean()]
        )
    (ours, known), worst = np.mean(right, axis=0), np.diff(right).max()
    print(f"Final calls right in {len(right)} years: {ours:.4f}, against {known:.4f}. The widest gap is {worst:.4f}.")


CLASSES = {
    "25 persons, 2 occasions": (25, 2, 0.35, 0.35, 0.08),
    "25 persons, 4 occasions": (25, 4, 0.25, 0.25, 0.08),
    "60 persons, 2 occasions": (60, 2, 0.35, 0.35, 0.08),
    "300 persons, 3 occasions": (300, 3, 0.3, 0.3, 0.08),
    "3,000 persons, 2 occasions": (3000, 2, 0.3, 0.3, 0.08),
    "25 persons, no change": (25, 2, 0.0, 0.0, 0.0),
    "300 persons, no change": (300, 3, 0.0, 0.0, 0.0),
    "120 persons, gains of .2 and .5": (120, 2, 0.2, 0.5, 0.08),
    "300 persons, half learn fast": (300, 2, 0.3, 0.3, 0.08, 0.25),
}
"""The persons, the occasions, the gains of two equal groups, the loss, and by how much gains differ within a group."""


def one_class(
    seed: int, persons: int, occasions: int, gain: float, other_gain: float, loss: float, spread: float = 0.0
) -> dict[str, float]:
    """Four attributes that correlate at .5, and 20 items of which 8 need two, with guess and slip from .1 to .3."""
    rng, single = np.random.default_rng(seed), np.eye(4, dtype=bool)
    q = np.vstack([single] * 3 + [single | np.roll(single, shift, axis=1) for shift in (1, 2)])
    first = rng.normal(size=(persons, 1)) + rng.normal(size=(persons, 4)) > rng.uniform(0, 0.8, 4)
    groups = np.arange(persons) % 2
    gains = np.where(groups, other_gain, gain) + spread * (-1) ** (np.arange(persons) // 2)
    paths = draw_paths(rng, first, gains[:, None], loss, occasions)
    scores = rng.random((occasions * persons, 20)) < dina(paths, q, *rng.uniform(0.1, 0.3, (2, 20)))
    responses, q_matrix = frames(paths, q, scores.astype(int))
    fit = cogdx.fit(responses, q_matrix, read=READ, report=["standard_errors", "reliability"])
    result, calls = fit.result, fit.profiles[[f"master_a{k}" for k in range(4)]].to_numpy()
    with_groups = responses.assign(group=np.tile(groups, occasions))
    test = cogdx.fit(
        with_groups, q_matrix, read=READ | {"group": "group"}, report=["standard_errors"]
    ).result.growth_test

    def covered(key: str, truth: float) -> float:
        return np.mean([low <= truth <= high for each in result.growth for low, high in getattr(each, key)])

    return {
        "Calls right": (calls == paths.reshape(-1, 4)).mean(),
        "Claimed": np.mean([each.accuracy for each in result.attributes]),
        "Gain covered": covered("gain_interval", (gain + other_gain) / 2),
        "Loss covered": covered("loss_interval", loss),
        "Groups differ": test.p < 0.05,
        "Change claimed": any(each.change_p < growth.LEVEL / 4 for each in result.growth),
    }


def classes(replications: int) -> None:
    for number, (name, settings) in enumerate(CLASSES.items()):
        figures = defaultdict(list)
        for seed in range(replications):
            for key, value in one_class(seed, *settings).items():
                figures[key].append(value)
        if not number:
            print(f"| {replications} samples of | {' | '.join(figures)} |\n|---|{'--:|' * len(figures)}")
        print(f"| {name} | {' | '.join(f'{np.mean(each):.3f}' for each in figures.values())} |", flush=True)


def many(_: int) -> None:
    """1,000 persons each answer 40 items at each occasion, from a pool of 5 items for each attribute."""
    print("| Attributes | Occasions | Inference | CPU seconds | Calls right | Claimed | Mean gain (.30) | Loss (.05) |")
    print("|--:|--:|---|--:|--:|--:|--:|--:|")
    for attributes, occasions in ((8, 3), (8, 12), (100, 3), (100, 12)):
        rng, q = np.random.default_rng(1), np.vstack([np.eye(attributes, dtype=bool)] * 5)
        first = rng.normal(size=(1000, 1)) + rng.normal(size=(1000, attributes)) > 0.5
        paths = draw_paths(rng, first, np.array(0.3), 0.05, occasions)
        scores = (rng.random((1000 * occasions, len(q))) < dina(paths, q, 0.2, 0.1)).astype(float)
        scores[rng.random(scores.shape).argsort(axis=1) >= 40] = np.nan
        data = frames(paths, q, scores)
        fit = cogdx.fit(*data, read=READ, report=[])
        seconds, found = cpu_time(partial(cogdx.fit, *data, read=READ, report=[])), fit.result.growth
        mastery = fit.profiles[[f"mastery_a{k}" for k in range(attributes)]].to_numpy()
        print(
            f"| {attributes} | {occasions} | {fit.result.estimation.inference} | {seconds:.1f} "
            f"| {((mastery >= 0.5) == paths.reshape(-1, attributes)).mean():.3f} "
            f"| {np.maximum(mastery, 1 - mastery).mean():.3f} | {np.mean([each.gain for each in found]):.3f} "
            f"| {np.mean([each.loss for each in found]):.3f} |",
            flush=True,
        )


def main() -> None:
    parts = {each.__name__: each for each in (peer, year, classes, many)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="all by default")
    parser.add_argument("--replications", type=int, default=400)
    arguments = parser.parse_args()
    threads.set_threads(1)
    threadpool_limits(1)
    for name in arguments.parts or parts:
        parts[name](arguments.replications)
        print()


if __name__ == "__main__":
    main()
