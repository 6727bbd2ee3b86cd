"""An assessment of 700 attributes and 100,100 items, through the service: `python -m benchmarks.large_assessment`."""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd

from tests.curriculum.item_bank import ANSWERS_EACH, MET, Bank, reversed_key, send
from tests.service.platforms import Assessment, one
from tests.service.server import Server


def report(step: str, started: float, outcome: str = "") -> None:
    print(f"| {step} | {time.perf_counter() - started:.2f} | {outcome} |", flush=True)


def run(test: Assessment, step: str) -> None:
    started = time.perf_counter()
    job = test.client.wait(test.post("/calibrations", 202)["id"], seconds=3600)
    assert job["status"] == "succeeded", job["error"]
    result, outcome = job["result"], job["result"]["status"]
    if drift := result["drift"]:
        outcome += f", {drift['reclassified']['calls']:.1%} of calls change"
    report(step, started, outcome + "".join(f", {each['gate']} {each['item'] or ''}" for each in result["reasons"]))


def measure(server: Server, bank: Bank) -> None:
    print("| Step | Seconds | Outcome |\n|---|--:|---|")
    pupils, started = len(bank.needs) * 10 // (MET * ANSWERS_EACH), time.perf_counter()
    test = Assessment(server, **bank.definition())
    report(f"Define {bank.attributes} attributes and {len(bank.needs):,} items", started)
    first, started = bank.answers(pupils), time.perf_counter()
    send(test, first)
    report(f"Append {len(first):,} answers", started)
    run(test, "The first run")
    for step in ("The first score", "A score with a next item"):
        started = time.perf_counter()
        test.post("/scores", responses=one("ann", {"i1": 1, "i2": 0}), next_items=1)
        report(step, started)
    started = time.perf_counter()
    test.answer("p1", {"i1": 1}, attempt=1, next_items=1)
    report("An append with a next item", started)
    send(test, bank.answers(pupils // 10, ability=1))
    run(test, "A tenth more pupils, one standard deviation stronger")
    send(test, bank.answers_after_learning(pupils // 2), attempt=2)
    run(test, "Half the pupils learn, and make a second attempt")
    send(test, pd.concat([bank.answers(pupils // 10), reversed_key(bank.answers(150, homework=7), 7)]))
    run(test, "A tenth more, and 150 answers to `i7` with its key reversed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attributes", type=int, default=700)
    parser.add_argument("--levels", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "home"), workers=1) as server:
        measure(server, Bank(options.attributes, 143, options.levels, seed=1001))
