"""Do a fit's verdict, flags and mastery errors say only what the data support?

    python -m benchmarks.verdicts [--replications 20] [--seed S] [--shared ../shared] [PART...]

The parts are `generated`, `real`, `attributes`, `items` and `errors`. The seed is fresh unless it is given.
"""

import argparse
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import cogdx
from benchmarks.well_built import POPULATIONS, generate

SIZES = ((25, 3), (25, 4), (25, 6), (60, 4), (60, 7), (150, 5), (500, 3), (500, 10), (2000, 3), (2000, 7))
"""Persons and attributes."""
PASSING = ("guide", "trusted")
REAL = (("ecpe", "q", "lcdm"), ("fraction", "q", "dina"), ("students", "q", "lcdm"), ("timss11", "q-domains", "lcdm"))


def level(responses, q_matrix):
    return cogdx.fit(responses, q_matrix).result.verdict.level


def shown(levels):
    return ", ".join(f"{count} {name}" for name, count in Counter(levels).most_common())


def generated(rng, replications, _):
    """Each test is fitted with its own Q-matrix, and with its rows shuffled."""
    print("| Persons | Attributes | Top score | Own passes:", " | ".join(POPULATIONS), "| Shuffled passes |")
    for (persons, attributes), top in product(SIZES, (1, 2)):
        own, shuffled = dict.fromkeys(POPULATIONS, 0), 0
        for population, _ in product(POPULATIONS, range(replications)):
            test = generate(rng, persons, attributes, population, top)
            own[population] += level(*test.inputs()) in PASSING
            shuffled += level(*test.inputs(rng.permutation(test.needs))) in PASSING
        shares = " | ".join(f"{count / replications:.0%}" for count in own.values())
        print(f"| {persons} | {attributes} | {top} | {shares} | {shuffled} of {3 * replications} |", flush=True)


def real(rng, replications, shared):
    print("| Test | Own Q-matrix | Shuffled |")
    for name, q_name, rule in REAL:
        responses, q_matrix = (pd.read_csv(shared / "data" / name / f"{file}.csv") for file in ("responses", q_name))
        orders = [q_matrix["item"], *(rng.permutation(q_matrix["item"]) for _ in range(replications))]
        fits = [cogdx.fit(responses, q_matrix.assign(item=order), model={"rule": rule}) for order in orders]
        own, *shuffled = (fit.result.verdict.level for fit in fits)
        print(f"| {name} | {own} | {shown(shuffled)} |", flush=True)


def nobody_has_the_last(profiles):
    profiles[:, -1] = False


def the_last_two_are_one(profiles):
    profiles[:, -1] = profiles[:, -2]


def attributes(rng, replications, _):
    """One of four attributes is not what the Q-matrix takes it for."""
    print("| Fault | Persons | Verdicts |")
    for change, persons in product((nobody_has_the_last, the_last_two_are_one), (28, 100, 250, 500, 2000)):
        levels = [level(*generate(rng, persons, 4, change=change).inputs()) for _ in range(replications)]
        print(f"| {change.__name__.replace('_', ' ')} | {persons} | {shown(levels)} |", flush=True)


def coin_toss_flags(rng, persons, replications):
    """(2, 2) the shares of coin-toss items and of good ones that are flagged, and that are serious."""
    found = []
    for _ in range(replications):
        test = generate(rng, persons, 4)
        position = rng.integers(len(test.needs))
        test.scores[:, position] = rng.integers(2, size=persons)
        for item in cogdx.fit(*test.inputs(), report=["item_fit"]).result.items:
            found.append((item.name == f"i{position}", bool(item.flags), item.severity == "serious"))
    found = np.array(found)
    return np.array([found[found[:, 0], 1:].mean(axis=0), found[~found[:, 0], 1:].mean(axis=0)])


def items(rng, replications, _):
    print("| Persons | Coin toss flagged | serious | Good items flagged | serious |")
    for persons in (28, 100, 500):
        shares = coin_toss_flags(rng, persons, 10 * replications)
        print(f"| {persons} |", " | ".join(f"{share:.1%}" for share in shares.ravel()), "|", flush=True)


def rate_errors(rng, persons, attributes, replications):
    """The mastery rates' mean standard error, their true root mean square error, and the 95% intervals' coverage."""
    gaps, errors = [], []
    for _ in range(replications):
        test = generate(rng, persons, attributes)
        found = cogdx.fit(*test.inputs(), report=["standard_errors"]).result.attributes
        gaps += [each.mastery - rate for each, rate in zip(found, test.rates, strict=True)]
        errors += [each.mastery_se for each in found]
    return np.mean(errors), np.sqrt(np.mean(np.square(gaps))), np.mean(np.abs(gaps) < 1.96 * np.array(errors))


def errors(rng, replications, _):
    print("| Persons | Attributes | Mean error of a mastery rate | True | Binomial | Coverage |")
    for persons, count in ((28, 4), (60, 4), (150, 5), (500, 7), (1000, 4)):
        claimed, true, covered = rate_errors(rng, persons, count, 5 * replications)
        print(
            f"| {persons} | {count} | {claimed:.3f} | {true:.3f} | {0.5 / persons**0.5:.3f} | {covered:.1%} |",
            flush=True,
        )


def main():
    parts = {part.__name__: part for part in (generated, real, attributes, items, errors)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--replications", type=int, default=20)
    parser.add_argument("--seed", type=int, default=np.random.default_rng().integers(10**9))
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}")
    for name in arguments.parts:
        print()
        parts[name](np.random.default_rng(arguments.seed), arguments.replications, arguments.shared)


if __name__ == "__main__":
    main()
