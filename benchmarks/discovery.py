"""How often `cogdx.discover` finds the Q-matrix, and whether its probabilities and verdicts mean what they say.

    python -m benchmarks.discovery [PART ...] [--samples N] [--first-seed N]

The parts are recovery, number, probabilities and verdicts. Times are CPU seconds.
"""

import argparse
import time
from collections import Counter
from itertools import pairwise

import numpy as np

import cogdx
from benchmarks import discovery_cases as cases

MIXED = {"mixed": True, "correlation": 0.5}
DESIGNS = {"DINA": {}, "mixed rules, correlated": MIXED}


def timed(function, *arguments, **request):
    started = time.process_time()
    return function(*arguments, **request).result, time.process_time() - started


def recovery(seeds: range) -> None:
    """Beside each discovery, the true Q-matrix is fitted with no statistics: by default, and under DINA."""
    warm = cases.with_attributes(0)
    cogdx.discover(warm.scores, attributes=5), cogdx.fit(*warm), cogdx.fit(*warm, model={"rule": "dina"})
    for name, design in DESIGNS.items():
        right, ratios = [], []
        for seed in seeds:
            case = cases.with_attributes(seed, **design)
            result, seconds = timed(cogdx.discover, case.scores, attributes=5)
            fits = [timed(cogdx.fit, *case, model=model, report=[])[1] for model in (None, {"rule": "dina"})]
            right.append(cases.right_cells(result, case.q_matrix).mean())
            ratios.append([seconds, seconds / fits[0], seconds / fits[1]])
        print(f"{name}: whole matrix in {right.count(1)} of {len(seeds)}, {np.mean(right):.2%} of cells")
        for label, own in zip(("seconds", "in default fits", "in DINA fits"), np.transpose(ratios), strict=True):
            print(f"  {label}: median {np.median(own):.2f}, most {own.max():.2f}")


def number(seeds: range) -> None:
    """The true number runs from 3 to 7 with the seed."""
    for name, design in DESIGNS.items():
        found = []
        for seed in seeds:
            case = cases.with_attributes(seed, attributes=(true := 3 + seed % 5), **design)
            result, seconds = timed(cogdx.discover, case.scores, attributes=[2, 8])
            found.append((true, result.attributes, seconds))
        misses = [(true, chosen) for true, chosen, _ in found if true != chosen]
        seconds = np.mean([each[2] for each in found])
        print(f"{name}: {len(seeds) - len(misses)} of {len(seeds)} in {seconds:.1f} s; true and chosen: {misses}")


def probabilities(seeds: range) -> None:
    """The share of entries that are right, among those that are given a probability in each range."""
    for persons in (100, 250, 500, 1000):
        claimed, right, levels = [np.zeros(0)], [np.zeros(0)], Counter()
        for seed in seeds:
            case = cases.with_attributes(seed, persons, **MIXED)
            result = cogdx.discover(case.scores, attributes=5).result
            levels[result.verdict.level] += 1
            if result.expected_wrong_cells is not None:
                claimed.append(cases.claims(result, case.q_matrix).ravel())
                right.append(cases.right_cells(result, case.q_matrix).ravel())
        claimed, right = np.concatenate(claimed), np.concatenate(right)
        wrong = f"{(1 - claimed).sum():.0f} cells expected to be wrong, and {(1 - right).sum():.0f} were"
        print(f"{persons} persons: {dict(levels)}; {wrong}")
        for low, high in pairwise((0, 0.7, 0.9, 0.99, 1.01)):
            if (own := (claimed >= low) & (claimed < high)).any():
                print(f"  {own.sum():5} cells: claimed {claimed[own].mean():.3f}, right {right[own].mean():.3f}")


def verdicts(seeds: range) -> None:
    samples = {
        "noise": cases.noise,
        "25 persons, 5 attributes": lambda seed: cases.with_attributes(seed, 25).scores,
        "one attribute": lambda seed: cases.with_attributes(seed, attributes=1).scores,
        "2PL": cases.one_ability,
        "3PL": lambda seed: cases.one_ability(seed, guess=0.2),
        "3PL, 5,000 persons": lambda seed: cases.one_ability(seed, 5000, guess=0.2),
    }
    for name, draw in samples.items():
        levels = Counter(cogdx.discover(draw(seed), attributes=[2, 8]).result.verdict.level for seed in seeds)
        print(f"{name}: {dict(levels)}")


PARTS = {"recovery": recovery, "number": number, "probabilities": probabilities, "verdicts": verdicts}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=2000)
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](range(options.first_seed, options.first_seed + options.samples))
