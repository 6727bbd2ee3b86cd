"""How often the diagnostics say more than the data support: `python -m benchmarks.diagnostic_verdicts [PART ...]`.

validate  the verdict on a right, a partly wrong and a shuffled Q-matrix, by sample size
real      the verdict on real tests whose Q-matrix is shuffled (needs ../shared)
dif       fair and unfair items flagged where ability is continuous, and the verdict on small groups
select    how often a rule is chosen, and how often it is of the right kind, by sample size
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

import cogdx
from benchmarks import diagnostic_cases as cases
from benchmarks.continuous_abilities import Study
from benchmarks.diagnostic_truths import ranged_model
from cogdx.io.reading import Upload, read_q_matrix
from cogdx.model.data import QMatrix
from cogdx.model.rules import RULES
from tests.shared import shared_path

FIRST_SEED = 1001
"""The tests, and the trials by which the methods were chosen, take seeds from 0."""
GAPS = {
    "three abilities": Study(),
    "one ability": Study(correlation=1),
    "20,000 persons": Study(20_000),
    "a gap in one ability": Study(4_000, gaps=(0, (1, 0, 0)), correlation=0.5),
    "a wider spread too": Study(4_000, spread=1.3),
    "guessing": Study(4_000, guess=0.2),
    "graded items": Study(4_000, steps=3),
    "booklets": Study(4_000, booklets=6),
    "weights": Study(4_000, weighted=True),
    "three groups": Study(4_500, gaps=(0, 0.5, 1)),
    "three items a logit harder for the stronger": Study(shift=1),
    "three items a logit easier for the stronger": Study(shift=-1),
}


def shuffled(q_matrix: QMatrix, seed: int) -> QMatrix:
    """The items' q-vectors, dealt out again among the items with equally many steps."""
    rng, items = np.random.default_rng([6, seed]), dict(q_matrix.items)
    for steps in {len(each) for each in items.values()}:
        names = [name for name, each in q_matrix.items.items() if len(each) == steps]
        items.update(zip(names, [q_matrix.items[names[j]] for j in rng.permutation(len(names))], strict=True))
    return QMatrix(q_matrix.attributes, items)


def level(case: cases.Case, q_matrix: QMatrix) -> str:
    return cogdx.validate(**replace(case, q_matrix=q_matrix).request()).result.verdict.level


def tally(levels: list[str]) -> str:
    return " / ".join(str(levels.count(name)) for name in ("supported", "changes", "cannot_tell"))


def validate(seeds: range) -> None:
    print("Supported / changes / cannot tell")
    print("| Test | Persons | Right | A tenth wrong | Shuffled |\n|---|---|---|---|---|")
    for test in ("0/1", "continuation"):
        for persons in (30, 100, 300, 1_000, 2_000):
            rows = []
            for seed in seeds:
                case = cases.corrupted(test, seed, persons)
                right = case.model.design.q_matrix
                rows.append([level(case, each) for each in (right, case.q_matrix, shuffled(right, seed))])
            print(f"| {test} | {persons:,} |", " | ".join(map(tally, zip(*rows, strict=True))), "|", flush=True)


def real(seeds: range) -> None:
    print("Supported / changes / cannot tell\n| Data | Persons | Shuffled |\n|---|---|---|")
    for name, sizes in (("ecpe", (100, 500, 2_922)), ("fraction", (100, 536))):
        responses = pd.read_csv(shared_path(f"data/{name}/responses.csv"))
        q_matrix = read_q_matrix(Upload("q.csv", shared_path(f"data/{name}/q.csv").read_bytes()))
        for persons in sizes:
            requests = ((responses.sample(persons, random_state=n), shuffled(q_matrix, n).to_dict()) for n in seeds)
            levels = [cogdx.validate(*each).result.verdict.level for each in requests]
            print(f"| {name} | {persons:,} | {tally(levels)} |", flush=True)


def dif(seeds: range) -> None:
    print("| A gap of one SD, with | Fair items flagged | Unfair items flagged |\n|---|---|---|")
    for name, study in GAPS.items():
        items = [item for seed in seeds for item in cogdx.dif(**study.request(seed)).result.items]
        flags = ([item.flagged for item in items if (item.name in study.shifted_items) == own] for own in (False, True))
        print(f"| {name} |", " | ".join(f"{np.mean(each):.1%}" if each else "" for each in flags), "|", flush=True)
    print("\n| Fair items; a group of 1,000 and one of | Verdicts |\n|---|---|")
    for size in (10, 25, 100, 300, 1_000):
        samples = (cases.shifted("0/1", seed, share=0) for seed in seeds)
        requests = (case.request(responses=case.responses[: 1_000 + size], read={"group": "group"}) for case in samples)
        print(
            f"| {size:,} | {dict(Counter(cogdx.dif(**each).result.verdict.level for each in requests))} |", flush=True
        )


def select(seeds: range) -> None:
    print("| Persons | Items given a reduced rule | Of those, of the right kind |\n|---|---|---|")
    for persons in (30, 100, 300, 2_000):
        tested, right = 0, []
        for seed in seeds:
            case = cases.mixed("0/1", seed, persons=persons, draw=ranged_model)
            for item in cogdx.select(**case.request(report=[])).result.selection.items:
                tested += bool(item.rules)
                if RULES[item.rule].is_reduced:
                    right.append(RULES[item.rule].terms == RULES[case.truth[item.name]].terms)
        print(f"| {persons:,} | {len(right) / tested:.1%} | {sum(right)} of {len(right)} |", flush=True)


PARTS = {"validate": validate, "real": real, "dif": dif, "select": select}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="All by default.")
    parser.add_argument("--replications", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    for part in options.parts or PARTS:
        PARTS[part](range(options.first_seed, options.first_seed + options.replications))
