"""Whole curricula: prediction and speed beside a neural model, and approximate inference against the truth.

python -m benchmarks.curriculum platforms --peers PYTHON    # PYTHON has torch, EduCDM, pandas and scikit-learn
python -m benchmarks.curriculum platforms                   # cogdx alone, beside the peers' recorded figures
python -m benchmarks.curriculum agreement                   # approximate calls against exact ones
python -m benchmarks.curriculum honesty                     # claimed against true accuracy
python -m benchmarks.curriculum size                        # ten million answers: memory, and time against a tenth
python -m benchmarks.curriculum live                        # one pupil's live score against ECPE's
python -m benchmarks.curriculum verdicts                    # right, half-shuffled and shuffled Q-matrices

Times are CPU seconds on one thread. `--quick` takes a tenth of the persons or a single replication.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import cogdx
from benchmarks.peers import ONE_THREAD
from benchmarks.timing import least_times
from cogdx.common.threads import set_threads
from tests.curriculum import logs
from tests.service.server import Server
from tests.shared import SHARED

RECORDED = {
    "assist09": {"kancd": (0.7703, 0.538, 22.6), "ridge": (0.7782, 0.524, 0.8)},
    "junyi": {"kancd": (0.7887, 0.525, 209.0), "ridge": (0.8193, 0.469, 1.8)},
}
"""The peers' AUC, log loss and seconds on another machine. A ratio to these times is only an estimate."""

_FIT = """
import json, re, sys, time, cogdx
from cogdx.common.threads import set_threads
set_threads(1)
cogdx.fit(sys.argv[1] + "/warm-responses.csv", sys.argv[1] + "/warm-q.csv")
start = time.process_time()
fit = cogdx.fit(sys.argv[1] + "/responses.csv", sys.argv[1] + "/q.csv")
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([time.process_time() - start, int(peak) / 1024, fit.result.estimation.iterations]))
"""


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|")


def platforms(options: argparse.Namespace) -> None:
    """cogdx's time is that of a default `fit` from the compressed files, with its whole report."""
    head("Data", "Model", "AUC", "Log loss", "Seconds", "Times faster than KaNCD", "Seconds to predict")
    for name in options.data:
        folder = SHARED / "data" / name
        responses, q_matrix, held = (folder / f"{file}.csv.gz" for file in ("responses", "q", "held-out"))
        peers = {peer: _peer(options.peers, folder, peer) for peer in ("kancd", "ridge")}
        for peer, (auc, log_loss, seconds) in peers.items():
            row(name, peer + ("" if options.peers else ", recorded"), f"{auc:.4f}", f"{log_loss:.4f}", seconds, "", "")
        for levels in options.levels:
            fitting = partial(cogdx.fit, responses, q_matrix, model={"levels": levels} if levels > 2 else None)
            predicting = partial(cogdx.predict, responses, fitting(), held)
            found = predicting().result.held_out
            assert found.answers == len(pd.read_csv(held)), "Some held-out answers were not predicted."
            seconds, more = least_times(fitting, predicting, runs=1 if options.quick else 3)
            figures = f"{found.auc:.4f}", f"{found.log_loss:.4f}", f"{seconds:.2f}"
            row(name, f"cogdx, {levels} levels", *figures, f"{peers['kancd'][2] / seconds:.1f}", f"{more:.2f}")


def _peer(python: str | None, folder: Path, peer: str) -> tuple[float, float, float]:
    if not python:
        return RECORDED[folder.name][peer]
    command = [python, SHARED / "peer/neural.py", folder, peer]
    found = json.loads(subprocess.check_output(command, env=os.environ | ONE_THREAD).splitlines()[-1])
    return found["auc"], found["log_loss"], found["cpu_seconds"]


def agreement(options: argparse.Namespace) -> None:
    """Everybody answers four items on each attribute, of which half need two attributes."""
    head("Attributes", "Calls equal", "Largest gap in mastery", "Right, exact", "Right, approximate", "Seconds of each")
    for attributes in (8, 10) if options.quick else (8, 10, 12, 15):
        log = logs.generate(1000, attributes, items_each=4, met=attributes, answers_each=4, paired=0.5)
        frames, seconds = [], []
        for inference in ("exact", "approximate"):
            settings = {"model": {"structure": "sequential"}, "estimation": {"inference": inference}, "report": []}
            start = time.process_time()
            frames.append(cogdx.fit(log.responses, log.q_matrix, **settings).profiles)
            seconds.append(f"{time.process_time() - start:.2f}")
        exact, approximate = (frame.filter(like="mastery_").to_numpy() for frame in frames)
        equal, gap = ((exact >= 0.5) == (approximate >= 0.5)).mean(), np.abs(exact - approximate).max()
        right = (f"{logs.true_calls(log, frame)[0].mean():.3f}" for frame in frames)
        row(attributes, f"{equal:.2%}", f"{gap:.2f}", *right, ", ".join(seconds))


def honesty(options: argparse.Namespace) -> None:
    """With 100 attributes, of which each person meets 15."""
    head("Persons", "Items", "Answers to an item", "Answers on an attribute", "Claimed", "True", "Gap")
    for persons, items_each, answers_each in ((3000, 10, 4), (3000, 10, 2), (1000, 60, 4)):
        figures = []
        for seed in range(1 if options.quick else 3):
            log = logs.generate(persons, 100, items_each, 15, answers_each, seed=seed)
            right, claimed = logs.true_calls(log, cogdx.fit(log.responses, log.q_matrix, report=[]).profiles)
            figures.append((claimed.mean(), right.mean()))
        claim, truth = np.mean(figures, axis=0)
        sizes = persons, 100 * items_each, round(persons * 15 * answers_each / 100 / items_each), answers_each
        row(*sizes, f"{claim:.3f}", f"{truth:.3f}", f"{claim - truth:+.3f}")


def size(options: argparse.Namespace) -> None:
    """A whole process reads a long CSV file and fits: 500 attributes, 20,000 items and 100 answers for each person."""
    head("Answers", "Seconds", "Iterations", "Peak MB", "Times the row before")
    before = None
    with tempfile.TemporaryDirectory() as folder:
        _write(logs.generate(200, 20), Path(folder, "warm-responses.csv"), Path(folder, "warm-q.csv"))
        for persons in (1_000, 10_000) if options.quick else (10_000, 100_000):
            _write(logs.generate(persons, 500, 40, 20, 5), Path(folder, "responses.csv"), Path(folder, "q.csv"))
            output = subprocess.check_output([sys.executable, "-c", _FIT, folder], env=os.environ | ONE_THREAD)
            seconds, peak, iterations = json.loads(output)
            row(
                f"{100 * persons:,}",
                f"{seconds:.1f}",
                iterations,
                f"{peak:,.0f}",
                f"{seconds / before:.1f}" if before else "",
            )
            before = seconds


def _write(log: logs.Log, responses: Path, q_matrix: Path) -> None:
    log.responses.to_csv(responses, index=False)
    log.q_matrix.to_csv(q_matrix, index=False)


def live(options: argparse.Namespace) -> None:
    """Requests go one after another, and the time is the API processes' own. The pupil has 200 answers."""
    head("Test", "Attributes", "Items", "Answers", "CPU a request", "Of ECPE's rate")
    settings = {"workers": 1, "api_processes": 1, "max_requests_per_second": 10**6}
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "home"), **settings) as server:
        requests, first = {}, None
        for name in ("ecpe", *options.data):
            files = [next((SHARED / "data" / name).glob(f"{file}.csv*")) for file in ("responses", "q")]
            fit = cogdx.fit(*files, report=[])
            model = server.post("/v1/models", json=cogdx.document.dump(fit.outcome.calibration)).json()["id"]
            items = _items_met(files[0]) if name != "ecpe" else [item.name for item in fit.result.items]
            person = {"items": items, "persons": ["p1"], "scores": [[j % 3 % 2 for j in range(len(items))]]}
            sizes = name, len(fit.result.attributes), len(fit.result.items), len(items)
            requests[sizes] = partial(server.post, f"/v1/fits/{model}/scores", json={"responses": person})
        times = 100 if options.quick else 500
        repeated = [lambda send=send: [send().raise_for_status() for _ in range(times)] for send in requests.values()]
        for sizes, seconds in zip(requests, least_times(*repeated, clock=partial(_api_seconds, server)), strict=True):
            first = first or seconds
            row(*sizes, f"{seconds / times * 1e6:,.0f} µs", f"{first / seconds:.2f}")


def _items_met(responses: Path) -> list[str]:
    """The items of the first person who answered 200 or more."""
    answers = pd.read_csv(responses)
    return answers["item"][answers.groupby("id")["item"].transform("size") >= 200][:200].tolist()


def _api_seconds(server: Server) -> float:
    pids = server.children(server.pids("api")[0])
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def verdicts(options: argparse.Namespace) -> None:
    """1,000 persons meet 8 of 40 attributes."""
    head("Q-matrix", "Verdicts")
    found: dict[str, Counter[str]] = {}
    for seed in range(3 if options.quick else 20):
        responses, right, _ = logs.generate(1000, 40, answers_each=8, seed=seed)
        moved = right["item"].str[1:].astype(int) % 2 == 0
        cases = {
            "right": (responses, right),
            "half shuffled": (responses, pd.concat([right[~moved], logs.shuffled(right[moved], seed)])),
            "shuffled": (responses, logs.shuffled(right, seed)),
            "right, with random answers": (
                responses.assign(score=np.random.default_rng(seed).permutation(responses["score"])),
                right,
            ),
        }
        for name, data in cases.items():
            found.setdefault(name, Counter())[cogdx.fit(*data).result.verdict.level] += 1
    for name, levels in found.items():
        row(name, ", ".join(f"{times} {level}" for level, times in levels.most_common()))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (platforms, agreement, honesty, size, live, verdicts)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--peers", metavar="PYTHON", help="Time the peers too, with this interpreter.")
    parser.add_argument("--data", nargs="+", default=list(RECORDED), choices=RECORDED)
    parser.add_argument("--levels", nargs="+", type=int, default=[2, 5])
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    set_threads(1)
    for part in options.parts:
        parts[part](options)
