"""How often each diagnostic is right, beside the peers: `python -m benchmarks.diagnostics [STUDY ...]`.

Times are the median CPU seconds for a sample, on one thread, from data in memory, the fit included. A peer runs the
first few samples, and our rates and time on those same ones stand beside its own.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import diagnostic_cases as cases
from benchmarks import peers
from benchmarks.diagnostic_truths import ATTRIBUTES, TESTS, ranged_model, true_model
from cogdx.common import bits, threads
from cogdx.model.specification import LINKS

THREE_RULES = cases.RULES[:3]
FIRST_SEED = 1001
"""The tests, and the trials by which the methods were chosen, take seeds from 1."""


class Study(NamedTuple):
    make: Callable[[str, int], cases.Case]
    answer: Callable[[cases.Case], dict]
    judge: Callable[[cases.Case, dict], Counter]
    rates: dict[str, str]
    """Each count, with the count that it is a share of."""
    tests: tuple[str, ...] = TESTS
    peers: tuple[tuple[str, str], ...] = ()
    """Each peer with a test that it can run."""


_REPAIRS = {"repaired": "corrupted", "changed": "sound"}
_IDLE = {**_REPAIRS, "corrupted and idle": "corrupted", "changed and idle": "changed"}
_RULES = {"found": "steps", "found or tied": "steps", **{f"{rule} found": rule for rule in cases.RULES}}
_CLIPPED, _RANGED = partial(cases.corrupted, draw=true_model), partial(cases.mixed, draw=ranged_model)
_GDINA = ("GDINA", "continuation"), ("GDINA", "0/1")
_BOTH = *_GDINA, ("CDM", "0/1")
STUDIES = {
    "validate": Study(cases.corrupted, cases.validate, cases.repairs, _REPAIRS, peers=_GDINA),
    # CDM validates under DINA alone.
    "validate-dina": Study(
        partial(cases.corrupted, rule="dina"),
        partial(cases.validate, model={"rule": "dina"}),
        cases.repairs,
        _REPAIRS,
        ("0/1",),
        (("CDM", "0/1"),),
    ),
    "validate-clipped": Study(_CLIPPED, cases.validate, cases.repairs, _IDLE, ("cumulative",)),
    "validate-clipped-oracle": Study(_CLIPPED, cases.validate_by_oracle, cases.repairs, _IDLE, ("cumulative",)),
    "select-three": Study(
        partial(cases.mixed, rules=THREE_RULES),
        partial(cases.select, rules=THREE_RULES),
        cases.finds,
        {"found": "steps"},
        peers=_BOTH,
    ),
    "select-three-ranged": Study(
        partial(_RANGED, rules=THREE_RULES), partial(cases.select, rules=THREE_RULES), cases.finds, {"found": "steps"}
    ),
    "select": Study(cases.mixed, cases.select, cases.finds, _RULES, peers=_GDINA),
    "select-oracle": Study(cases.mixed, cases.select_by_oracle, cases.finds, {"found": "steps"}),
    "select-ranged": Study(_RANGED, cases.select, cases.finds, _RULES, peers=_GDINA),
    "select-ranged-oracle": Study(_RANGED, cases.select_by_oracle, cases.finds, {"found": "steps"}),
    "links": Study(cases.linked, cases.select_links, cases.finds_links, {"found": "graded"}, LINKS),
    "dif": Study(
        cases.shifted, cases.dif, cases.flags, {"fair flagged": "fair", "shifted flagged": "shifted"}, peers=_BOTH
    ),
}


def run_peer(peer: str, study: str, samples: list[cases.Case]) -> list[dict]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(samples))]
        for folder, case in zip(folders, samples, strict=True):
            folder.mkdir()
            case.responses.to_csv(folder / "responses.csv", index=False)
            items = case.q_matrix.to_dict()["items"].values()
            rows = [(j, t, *row) for j, steps in enumerate(items, 1) for t, row in enumerate(steps, 1)]
            pd.DataFrame(rows, columns=["item", "step", *ATTRIBUTES]).to_csv(folder / "q.csv", index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), peer, study, *folders]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ | peers.ONE_THREAD, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def by_item(study: str, case: cases.Case, answer: list) -> dict:
    """A peer's answer in the form of ours."""
    if study == "dif":
        return dict(zip(case.q_matrix.items, answer, strict=True))
    rows = map(bits.mask_of, answer) if study.startswith("validate") else zip(answer)
    return {name: tuple(islice(rows, len(steps))) for name, steps in case.q_matrix.items.items()}


def describe(study: Study, tallies: list[Counter], seconds: list[float]) -> str:
    total = sum(tallies, Counter())
    rates = [f"{name} {total[name] / total[of]:.1%} of {total[of]}" for name, of in study.rates.items() if total[of]]
    return f"{', '.join(rates)}; {median(seconds):.3f} s"


def run_study(name: str, test: str, replications: int, peer_replications: int) -> None:
    study, tallies, seconds = STUDIES[name], [], []
    study.answer(study.make(test, 0))
    for seed in range(FIRST_SEED, FIRST_SEED + replications):
        case, start = study.make(test, seed), time.process_time()
        answer = study.answer(case)
        seconds.append(time.process_time() - start)
        tallies.append(study.judge(case, answer))
    print(f"{name}, {test}: {describe(study, tallies, seconds)}", flush=True)
    samples = [study.make(test, FIRST_SEED + n) for n in range(min(peer_replications, replications))]
    for peer in (peer for peer, own in study.peers if own == test and samples):
        if not shutil.which("Rscript") or not peers.is_installed(peer):
            print(f"  {peer} is not installed")
            continue
        found = {n: each for n, each in enumerate(run_peer(peer, name, samples)) if each["answer"]}
        print(f"  {peer} answered {len(found)} of {len(samples)}", flush=True)
        if found:
            theirs = [study.judge(samples[n], by_item(name, samples[n], each["answer"])) for n, each in found.items()]
            slow, fast = [each["seconds"] for each in found.values()], [seconds[n] for n in found]
            print(f"    {peer}: {describe(study, theirs, slow)}")
            ours = describe(study, [tallies[n] for n in found], fast)
            print(f"    cogdx: {ours}, {median(slow) / median(fast):.0f} times faster", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"Of {', '.join(STUDIES)}. All by default.")
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--peer-replications", type=int, default=30)
    options = parser.parse_args()
    threads.set_threads(1)
    with threadpool_limits(1):
        for name in options.studies or STUDIES:
            for test in STUDIES[name].tests:
                run_study(name, test, options.replications, options.peer_replications)


if __name__ == "__main__":
    main()
