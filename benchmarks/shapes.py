"""Fresh seeds, wide shapes and small samples beside both peers: `python -m benchmarks.shapes [WORD ...] [--seed S]`.

Both sides are timed as in `benchmarks.cases`. Some fits would take a peer an hour, so it is stopped at `--patience`
times our time, and its row then gives a bound.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import cogdx
from benchmarks import peers
from benchmarks.cases import frames, time_ours
from cogdx.common import threads

SHAPES = {  # attributes, items, persons, top score, share missing, and the model
    "200 items": (6, 200, 3000, 1, 0, {}),
    "12 attributes": (12, 48, 3000, 1, 0, {}),
    "15 attributes, DINA": (15, 60, 2000, 1, 0, {"rule": "dina"}),
    "7 categories": (4, 20, 3000, 6, 0, {}),
    "7 categories, adjacent": (4, 20, 3000, 6, 0, {"link": "adjacent"}),
    "90% missing": (6, 200, 5000, 1, 0.9, {}),
    "R-RUM": (7, 35, 3000, 1, 0, {"rule": "rrum"}),
    "A-CDM": (5, 30, 1000, 1, 0, {"rule": "acdm"}),
    "cumulative, equal effects": (5, 20, 3000, 3, 0, {"link": "cumulative", "effects": "equal"}),
    "300 persons": (4, 20, 300, 1, 0, {}),
    "5 attributes, 100 persons": (5, 20, 100, 1, 0, {}),
    "8 attributes, 300 persons": (8, 24, 300, 1, 0, {}),
    "10 attributes, 500 persons": (10, 40, 500, 1, 0, {}),
}
GENERATED = ("gao-k5-continuation", "gao-k7-continuation", "large")
SUBSAMPLES = {  # the data set, and the most persons to take from one of its booklets
    "fraction, 150 persons": ("fraction", 150),
    "fraction, 300 persons": ("fraction", 300),
    "timss11, one booklet": ("timss11", 400),
}
LEAST_PATIENCE = 20
"""Seconds, in which a peer that takes 5 or less ends all of its runs."""
LOADING = 2
"""Seconds that R may take to start and read the files."""


def draw(folder: Path, seed: int, attributes: int, items: int, persons: int, top: int, missing: float) -> Path:
    """A test whose steps need one to three attributes, with a random `school` for each person."""
    rng, lines = np.random.default_rng(seed), [",".join(["item", "category", *(f"a{k}" for k in range(attributes))])]
    for j in range(items):
        for step in range(top):
            needs = {
                j % attributes,
                *rng.choice(attributes, 0 if j < attributes else rng.integers(3 if top == 1 else 2)),
            }
            lines.append(",".join([f"i{j}", str(step + 1), *(str(int(k in needs)) for k in range(attributes))]))
    folder.mkdir()
    (folder / "q.csv").write_text("\n".join(lines))
    made = cogdx.generate(folder / "q.csv", persons=persons, missing=missing, seed=seed)
    made.responses.assign(school=rng.integers(2, size=persons)).to_csv(folder / "responses.csv", index=False)
    return folder


def subsample(folder: Path, seed: int, data: str, persons: int) -> Path:
    """Some of those who answered the same items as a random person. So few give a likelihood with many optima."""
    responses, q = frames(peers.folder_of(data))
    scores = responses[q["item"]]
    items = scores.sample(random_state=seed).dropna(axis=1).columns
    scores = scores[items].dropna(thresh=len(items) - 2).sample(frac=1, random_state=seed)[:persons]
    q = q[q["item"].isin(items)]
    folder.mkdir()
    scores.astype("Int64").to_csv(folder / "responses.csv", index=False)
    q.loc[:, (q != 0).any()].to_csv(folder / "q.csv", index=False)
    return folder


def samples(scratch: Path, seed: int, words: list[str]) -> Iterator[tuple[str, Path, dict]]:
    for name in (*GENERATED, *SHAPES, *SUBSAMPLES):
        if words and not any(word in name for word in words):
            continue
        if name in GENERATED:
            yield name, peers.generated(name, seed), {}
        elif name in SUBSAMPLES:
            yield name, subsample(scratch / name, seed, *SUBSAMPLES[name]), {}
        else:
            *sizes, model = SHAPES[name]
            yield name, draw(scratch / name, seed, *sizes), model


def beside(peer: str, folder: Path, model: dict, seconds: float, deviance: float, patience: float) -> str:
    """Times faster, and our deviance less the peer's."""
    if not peers.is_installed(peer):
        return "not installed"
    limit = max(patience * seconds, LEAST_PATIENCE)
    try:
        theirs = peers.time_fit(folder, peer, model, timeout=limit + LOADING)
    except subprocess.TimeoutExpired:
        return f"over {limit / seconds:,.0f}"
    return f"{theirs['cpu_seconds'] / seconds:,.0f} ({deviance - theirs['deviance']:,.1f})" if theirs else "fails"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the samples whose names hold one of these")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--patience", type=float, default=30)
    arguments = parser.parse_args()
    threads.set_threads(1)
    threadpool_limits(1)
    print("| Sample | `ml` ms | Default over `ml` | Beside GDINA | Beside CDM |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, folder, model in samples(Path(scratch), arguments.seed, arguments.words):
            seconds, deviance = time_ours(frames(folder), model, "ml", [])
            default = time_ours(frames(folder), model, "map", [])[0]
            cells = [beside(peer, folder, model, seconds, deviance, arguments.patience) for peer in ("GDINA", "CDM")]
            print(f"| {name} | {1e3 * seconds:,.1f} | {default / seconds:.1f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
