"""Whether the default fit's probabilities mean what they say, and whether its prior hides an odd item.

python -m benchmarks.probabilities [calls] [classes] [odd] [seeds] [speed] [--first-seed N] [--scale SHARE]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import cogdx
from benchmarks import peers
from benchmarks.timing import cpu_time
from cogdx.common.threads import set_threads

DATA = peers.SHARED / "data"
SIZES = ((25, 3, 15), (25, 4, 20), (25, 10, 40), (60, 4, 20), (150, 5, 25), (500, 7, 30), (500, 10, 40), (2000, 10, 40))
"""Persons, attributes and items."""
DESIGNS = {
    "correlated": ("correlated", False),
    "independent": ("independent", False),
    "chains": ("chains", False),
    "graded": ("correlated", True),
}


def draw_profiles(rng, persons, attributes, population):
    """Attributes that correlate at .5, are independent, or form two unrelated chains."""
    if population == "chains":
        chains = np.array_split(np.arange(attributes), 2)
        return np.hstack([rng.integers(0, len(own) + 1, (persons, 1)) > np.arange(len(own)) for own in chains])
    shared = 0.5 * (population == "correlated")
    common, own = rng.normal(size=(persons, 1)), rng.normal(size=(persons, attributes))
    return shared**0.5 * common + (1 - shared) ** 0.5 * own > rng.uniform(-0.5, 0.5, attributes)


def draw_test(rng, profiles, items, graded=False):
    """Scores and a Q-matrix. Items mix DINA, DINO and additive rules, with guess and slip from .1 to .3."""
    persons, attributes = profiles.shape
    scores, q_vectors = np.zeros((persons, items), int), {}
    for j in range(items):
        if j < max(attributes, items // 3 // attributes * attributes):
            needs = [j % attributes]
        else:
            needs = rng.choice(attributes, rng.choice([1, 2, 3], p=[0.2, 0.5, 0.3]), replace=False)
        held = profiles[:, needs].mean(axis=1)
        able, reached, steps = (held == 1, held > 0, held)[rng.integers(3)], True, 1 + (graded and j % 2)
        for guess, slip in rng.uniform(0.1, 0.3, (steps, 2)):
            reached &= rng.random(persons) < guess + (1 - guess - slip) * able
            scores[:, j] += reached
        q_vectors[f"i{j}"] = [np.isin(range(attributes), needs).astype(int).tolist()] * steps
    return scores, {"attributes": [f"a{k}" for k in range(attributes)], "items": q_vectors}


def fit(scores, q_matrix, **settings):
    return cogdx.fit({"items": list(q_matrix["items"]), "scores": scores.tolist()}, q_matrix, **settings)


def judge(mastery, truth):
    """Of all calls, the share that is right and that is claimed; and of those over 95%, the share that is right."""
    mastery, truth = np.concatenate(mastery), np.concatenate(truth)
    claimed, right = np.maximum(mastery, 1 - mastery), np.where(mastery >= 0.5, truth, 1 - truth)
    return f"{right.mean():.3f} / {claimed.mean():.3f} ({right[claimed > 0.95].mean():.3f})"


def calls(seeds):
    print("| Persons, attributes, items |", *(f"{name} |" for name in DESIGNS))
    for size in SIZES:
        cells = []
        for population, graded in DESIGNS.values():
            mastery, truth = [], []
            for seed in seeds(min(max(25_000 // (size[0] * size[1]), 3), 100)):
                rng = np.random.default_rng([seed, *size])
                truth.append(draw_profiles(rng, *size[:2], population).astype(int))
                mastery.append(fit(*draw_test(rng, truth[-1], size[2], graded), report=[]).outcome.profiles.mastery)
            cells.append(judge(mastery, truth))
        print(f"| {', '.join(map(str, size))} |", *(f"{cell} |" for cell in cells), flush=True)


def classes(seeds):
    """Classes of 28 from real tests, judged by the mastery that the whole sample's fit gives them."""
    for name in ("ecpe", "fraction"):
        responses, q_matrix = pd.read_csv(DATA / name / "responses.csv"), DATA / name / "q.csv"
        whole = cogdx.fit(responses, q_matrix, report=[]).outcome.profiles.mastery
        rows = [np.random.default_rng(seed).choice(len(whole), 28, replace=False) for seed in seeds(100)]
        mastery = [cogdx.fit(responses.iloc[own], q_matrix, report=[]).outcome.profiles.mastery for own in rows]
        print(f"| 28 of {name} | {judge(mastery, [whole[own] for own in rows])} |", flush=True)


def odd(seeds):
    for persons in (28, 100, 500):
        found = []
        for seed in seeds(100):
            rng = np.random.default_rng(seed)
            scores, q_matrix = draw_test(rng, draw_profiles(rng, persons, 4, "correlated"), 20)
            tossed = rng.integers(20)
            scores[:, tossed] = rng.random(persons) < 0.5
            items = fit(scores, q_matrix).to_dict()["items"]
            others = [bool(item["flags"]) for item in items if item is not items[tossed]]
            found.append((items[tossed]["idi"], bool(items[tossed]["flags"]), np.mean(others)))
        idi, flagged, others = np.mean(found, axis=0)
        print(f"| Coin toss, {persons} persons | IDI {idi:.2f} | flagged {flagged:.0%} | others {others:.0%} |")

    for main, unusual in ((5, 1), (5, 3), (3.5, 1), (3, 1), (1, 1)):
        cells = [unusual_item(main, unusual, persons, seeds(200)) for persons in (500, 2000)]
        texts = [f"{estimate:.2f}, covers {covered:.0%} |" for estimate, covered in cells]
        print(f"| {unusual} main effect of {main} among 2s, at 500 and 2,000 |", *texts, flush=True)


def unusual_item(main, unusual, persons, seeds):
    """The mean estimate of a main effect that few of 21 items have, and the share of its 95% intervals that cover."""
    needs, found = np.tile(np.eye(3, dtype=int), (7, 1)), []
    q_matrix = {"attributes": list("abc"), "items": {f"i{j}": row for j, row in enumerate(needs.tolist())}}
    for seed in seeds:
        rng = np.random.default_rng(seed)
        logits = ((rng.random((persons, 3)) < 0.5) @ needs.T - 0.5) * np.where(np.arange(21) < unusual, main, 2.0)
        scores = (rng.logistic(size=logits.shape) < logits).astype(int)
        effect = fit(scores, q_matrix, report=["standard_errors"]).to_dict()["items"][0]["coefficients"][1]
        found.append((effect["estimate"], abs(effect["estimate"] - main) < 1.96 * effect["se"]))
    return np.mean(found, axis=0)


def seeds(seeds):
    files = DATA / "fraction" / "responses.csv", DATA / "fraction" / "q.csv"
    fits = [cogdx.fit(*files, estimation={"seed": seed}, report=[]) for seed in seeds(10)]
    called = np.array([each.outcome.profiles.mastery >= 0.5 for each in fits])
    agreement = (called[:, None] == called).mean(axis=(2, 3))
    deviances = [each.to_dict()["fit"]["deviance"] for each in fits]
    print(f"| fraction | seeds agree on {agreement.min():.1%} of calls | deviances {np.ptp(deviances):.2f} apart |")


def speed(seeds):
    """A default fit with its report, beside the plain G-DINA fit of each R peer. All are CPU times on one thread."""
    set_threads(1)
    for size in (*SIZES, (500, 3, 15), (2000, 3, 15)):
        rng = np.random.default_rng([seeds(1)[0], *size])
        scores, q_matrix = draw_test(rng, draw_profiles(rng, *size[:2], "correlated"), size[2])
        frame = pd.DataFrame(scores, columns=list(q_matrix["items"]))
        rows = pd.DataFrame.from_dict({name: own[0] for name, own in q_matrix["items"].items()}, "index")
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(Path(folder, "responses.csv"), index=False)
            rows.add_prefix("a").to_csv(Path(folder, "q.csv"), index_label="item")
            found = [peers.time_fit(Path(folder), peer, {}) for peer in ("CDM", "GDINA")]
        ours, theirs = cpu_time(partial(cogdx.fit, frame, q_matrix)), min(each["cpu_seconds"] for each in found if each)
        print(f"| {size} | {ours * 1e3:.0f} ms | faster peer {theirs * 1e3:.0f} ms | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (calls, classes, odd, seeds, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--scale", type=float, default=1.0, help="The share of the replications to run.")
    options = parser.parse_args()
    for name in options.studies:
        studies[name](
            lambda count: range(options.first_seed, options.first_seed + max(round(count * options.scale), 2))
        )
