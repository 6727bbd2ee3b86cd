"""False alarms and power of the drift gate, with its default settings: `python -m benchmarks.drift`."""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.continuous_abilities import Study
from cogdx.io import request_fields
from cogdx.io.reading import read_sample
from cogdx.jobs.in_process import LocalSources
from cogdx.jobs.recalibration.gates import GatesSchema
from cogdx.jobs.recalibration.run import Run, recalibrate
from cogdx.model.answers import Answers
from cogdx.model.data import Responses, Sample
from tests.live.worlds import draw, truth, with_scores

FIRST_SEED = 1001
"""The tests, and the trials by which the method was chosen, take seeds from 0."""
COHORTS = {
    "no gap": Study(4_000, gaps=(0, 0)),
    "1 SD stronger": Study(4_000),
    "1 SD weaker": Study(4_000, gaps=(0, -1)),
    "1 SD stronger, 10,000 each": Study(20_000),
    "1 SD stronger, graded items": Study(4_000, steps=3),
    "1 SD stronger, booklets": Study(4_000, booklets=6),
    "no gap, three items a logit harder": Study(4_000, gaps=(0, 0), shift=1),
    "1 SD stronger, three items a logit harder": Study(4_000, shift=1),
}


def run(samples: list[Sample], earlier: Run | None = None) -> Run:
    """Calibrate on all the samples, of which the last is new."""
    answers = Answers.stack([sample.responses.answers for sample in samples])
    is_new = answers.rows() >= len(answers) - len(samples[-1].responses.answers)
    spec = {"gates": request_fields.load(GatesSchema, {})}
    return recalibrate(with_scores(samples[0], answers.dense()), is_new, spec, earlier and earlier.as_live())


def drifted_items(study: Study, seed: int) -> set[str]:
    """Those that are named when the study's first group is calibrated, and its second then answers."""
    request = study.request(seed)
    sample = read_sample(request["responses"], request["q_matrix"], request["read"], LocalSources())
    both = sample.responses
    old, new = (
        replace(sample, responses=Responses(both.items, (), both.answers.take(np.flatnonzero(both.groups == g))))
        for g in (0, 1)
    )
    return set(run([old, new], run([old])).report.drift.drifted)


def continuous(replications: int) -> None:
    print("| New cohort | Stable items named | Changed items named |\n|---|---|---|")
    for name, study in COHORTS.items():
        named = [drifted_items(study, FIRST_SEED + n) for n in range(replications)]
        changed = set(study.shifted_items)
        stable = np.mean([len(each - changed) for each in named]) / (study.items - len(changed))
        found = f"{np.mean([len(each & changed) for each in named]) / len(changed):.1%}" if changed else ""
        print(f"| {name} | {stable:.1%} | {found} |", flush=True)


def discrete(replications: int) -> None:
    """A night of 500 persons who follow the model, on 20 items and 3 attributes."""
    rng = np.random.default_rng(FIRST_SEED)
    nights = {
        "none": (truth(i1=0.2), None),
        "none, mastery .5 to .8": (truth(0.8, i1=0.2), None),
        "guess .20 to .35": (truth(i1=0.35), None),
        "guess .20 to .45": (truth(i1=0.45), None),
        "guess .20 to .45, mastery .5 to .8": (truth(0.8, i1=0.45), None),
        "key reversed": (truth(i1=0.2), "i1"),
    }
    print("| Live calibration | Change in item 1 | It is named | Another is | Held |\n|---|---|---|---|---|")
    for persons in (500, 5000):
        found = {name: [] for name in nights}
        for _ in range(replications):
            earlier = draw(truth(i1=0.2), persons, rng)
            first = run([earlier])
            for name, (world, reverse) in nights.items():
                second = run([earlier, draw(world, 500, rng, reverse)], first)
                drifted = set(second.report.drift.drifted)
                found[name].append(("i1" in drifted, bool(drifted - {"i1"}), bool(second.reasons)))
        for name, outcomes in found.items():
            print(f"| {persons:,} persons | {name} |", " | ".join(f"{s:.1%}" for s in np.mean(outcomes, axis=0)), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=200, help="The continuous cohorts take a tenth as many.")
    count = parser.parse_args().replications
    discrete(count)
    continuous(max(count // 10, 1))
