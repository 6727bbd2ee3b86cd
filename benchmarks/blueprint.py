"""The blueprint search beside the faster peer's refit of Su & Henson's test, in CPU seconds on one thread.

Run `python -m benchmarks.blueprint`, with an Rscript that has jsonlite and CDM or GDINA on PATH.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import cogdx
from benchmarks import peers
from cogdx.blueprints.accuracy import Evaluator, ExactAccuracy
from cogdx.blueprints.pool import Pool
from cogdx.common import bits, threads
from cogdx.io.parameters import stated
from cogdx.io.reading import read_q_matrix
from cogdx.model.calibration import Calibration
from cogdx.model.data import QMatrix
from cogdx.model.design import build_design
from cogdx.model.specification import Model
from cogdx.simulation.generation import draw_sample

PAPER, CANDIDATES = peers.SHARED / "papers/su-k7-q.csv", peers.SHARED / "papers/su-k7-candidates.csv"
DRAWS = 4_000
SEARCHES = {
    "unconstrained": ({}, 0.92154),
    "at most two copies": ({"max_copies": 2}, 0.90707),
    "the paper's mix": ({"mix": {1: 10, 2: 4, 3: 6}}, 0.8947),
}


def rrum(q_matrix: QMatrix, pi: object, r: object) -> Calibration:
    design = build_design(q_matrix, Model.from_dict({"rule": "rrum"}))
    coefficients = stated.coefficients(design, {"pi": pi, "r": r}, None, "")
    return Calibration(design, coefficients, stated.profile_weights(design, None, "")[None])


def peer_refit(peer: str, samples: int = 5) -> float:
    """The peer's median time to fit R-RUM to 500 persons who took the paper's test."""
    table = pd.read_csv(PAPER, index_col=0)
    truth, seconds = rrum(read_q_matrix(table), 0.85, 0.2), []
    with tempfile.TemporaryDirectory() as name:
        table.to_csv(Path(name) / "q.csv")
        for seed in range(samples):
            responses = draw_sample(truth, 500, np.random.default_rng(seed))[0].responses
            pd.DataFrame(responses.answers.dense(), columns=responses.items).to_csv(
                Path(name) / "responses.csv", index=False
            )
            if not (timing := peers.time_fit(Path(name), peer, {"rule": "rrum"})):
                raise SystemExit(f"{peer} did not run. Check that R has jsonlite too.")
            seconds.append(timing["cpu_seconds"])
    return float(np.median(seconds))


def bank_of(items: int, attributes: int, seed: int) -> Calibration:
    """R-RUM items of one to three attributes, with pi* from 0.7 to 0.95 and each r* from 0.1 to 0.6."""
    rng, names = np.random.default_rng(seed), tuple(f"a{k + 1}" for k in range(attributes))
    masks = {f"i{j + 1}": int((1 << rng.choice(attributes, rng.integers(1, 4), False)).sum()) for j in range(items)}
    pi = {item: rng.uniform(0.7, 0.95) for item in masks}
    r = {item: {names[k]: rng.uniform(0.1, 0.6) for k in bits.members(mask)} for item, mask in masks.items()}
    return rrum(QMatrix(names, {item: (mask,) for item, mask in masks.items()}), pi, r)


def best_random_draw(bank: Calibration, length: int, draws: int) -> float:
    """The draws are ranked on common random numbers, and the first twenty again on many more."""
    pool, rng = Pool(bank), np.random.default_rng(0)
    coarse, fine = (Evaluator(ExactAccuracy(pool), 0, persons, (persons,)) for persons in (2**10, 2**16))
    drawn = [np.bincount(rng.choice(len(pool), length, False), minlength=len(pool)) for _ in range(draws)]
    drawn.sort(key=lambda counts: -coarse.accuracy(counts, False)[:, :-1].mean())
    return max(fine.accuracy(counts, False)[:, :-1].mean() for counts in drawn[:20])


def timed(**request: object) -> tuple[dict, float]:
    start = time.process_time()
    return cogdx.blueprint(**request).to_dict(), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="searches of each problem on the paper's candidates")
    seeds = parser.parse_args().seeds
    threads.set_threads(1)
    threadpool_limits(1)
    refits = {peer: peer_refit(peer) for peer in ("CDM", "GDINA") if peers.is_installed(peer)}
    if not refits:
        raise SystemExit("Put an Rscript that has CDM or GDINA on PATH.")
    print("One refit:", ", ".join(f"{peer} {seconds:.2f} s" for peer, seconds in refits.items()), flush=True)
    refit, met = min(refits.values()), []
    timed(**cogdx.jobs.kinds.KINDS["blueprint"].example)

    def report(passed: bool, line: str) -> None:
        met.append(passed)
        print(f"{'ok  ' if passed else 'MISS'} {line}", flush=True)

    exact = timed(candidates=PAPER, method="evaluate")[0]["accuracy"]["mean"]
    report(round(exact, 7) == 0.8878213, f"The paper's blueprint: {exact:.7f}")
    for name, (constraints, goal) in SEARCHES.items():
        runs = [timed(candidates=CANDIDATES, length=20, constraints=constraints, seed=n + 1) for n in range(seeds)]
        least, slowest = min(result["accuracy"]["mean"] for result, _ in runs), max(seconds for _, seconds in runs)
        report(
            least >= goal and slowest < 5 * refit,
            f"Search, {name}: at least {least:.7f} over {seeds} seeds, in at most {slowest:.2f} s "
            f"({slowest / refit:.1f} refits)",
        )
    result, seconds = timed(candidates=CANDIDATES, length=20, method="paper", draws=DRAWS)
    table = ", ".join(f"{key} {figure:.4f}" for key, figure in result["paper"]["scores"]["mean"].items())
    report(
        DRAWS * refit / seconds >= 50,
        f"The paper's {DRAWS:,} refits: {seconds:.1f} s, {DRAWS * refit / seconds:.0f} times faster; {table}; "
        f"the winner's accuracy is {result['accuracy']['mean']:.4f}",
    )
    bank = bank_of(500, 10, seed=1)
    (result, seconds), random = timed(bank=bank, length=40), best_random_draw(bank, 40, DRAWS)
    report(
        seconds < 60 * refit and result["accuracy"]["mean"] > random,
        f"40 of 500 items, 10 attributes: {result['accuracy']['mean']:.4f} (se "
        f"{result['accuracy']['standard_errors']['mean']:.4f}) in {seconds:.1f} s ({seconds / refit:.0f} refits); "
        f"the best of {DRAWS:,} random draws has {random:.4f}",
    )
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
