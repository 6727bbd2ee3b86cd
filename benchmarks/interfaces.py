"""Every job kind and statistic through the library, HTTP and the command line: `python -m benchmarks.interfaces`.

Times are wall-clock, warm, on all cores, from CSV files to the whole result. HTTP is the embedded default, from the
upload to the finished job, and the command line is a whole process. Data are drawn afresh from `--seed`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cogdx
from benchmarks import peers
from benchmarks.shapes import SHAPES, draw
from benchmarks.timing import wall_time
from cogdx.io import document
from cogdx.jobs import kinds
from cogdx.statistics.fit_result import REPORTS
from tests.service.server import Server

ML = {"estimation": {"method": "ml"}, "report": []}
INSTALLED = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
"""An installed package has its bytecode, so a checkout is allowed to keep its own."""
RSCRIPT_FIT = (
    "library({peer}); a <- commandArgs(TRUE); x <- read.csv(a[1])[, -1]; q <- read.csv(a[2])[, -1]; f <- {call}"
)


class Job(NamedTuple):
    name: str
    command: str
    files: dict[str, Path]
    spec: dict


def files_in(folder: Path) -> dict[str, Path]:
    return {"responses": folder / "responses.csv", "q_matrix": folder / "q.csv"}


def jobs(scratch: Path, seed: int) -> Iterator[Job]:
    small, large = peers.generated("gao-k5-adjacent", seed), peers.generated("large", seed)
    adjacent = {"model": {"link": "adjacent"}}
    for size, folder, model in [("2,000 x 20", small, adjacent), ("100,000 x 40", large, {})]:
        files, saved = files_in(folder), scratch / f"{folder.name}.json"
        yield Job(f"fit {size}, ml, no report", "fit", files, model | ML)
        yield Job(f"fit {size}, no report", "fit", files, model | {"report": []})
        for statistic in REPORTS:
            yield Job(f"fit {size}, {statistic}", "fit", files, model | {"report": [statistic]})
        yield Job(f"fit {size}, defaults", "fit", files, model)
        saved.write_text(json.dumps(document.dump(cogdx.fit(**files, **model, report=[]).outcome.calibration)))
        yield Job(f"score {size}", "score", {"responses": files["responses"], "model": saved}, {})
        yield Job(f"validate {size}", "validate", files, model)
        yield Job(f"select {size}", "select", files, model | {"report": []})
    files, q_matrix = files_in(small), {"q_matrix": small / "q.csv"}
    yield Job("fit 2,000 x 20, 200 resamples", "fit", files, adjacent | {"bootstrap": 200})
    yield Job("compare 2,000 x 20, twelve models", "compare", files, {})
    grouped = files_in(draw(scratch / "groups", seed, 5, 30, 2000, 1, 0))
    yield Job("dif 2,000 x 30", "dif", grouped, {"read": {"group": "school"}})
    yield Job("identify 20 items", "identify", q_matrix, {})
    yield Job("generate 100,000 x 20", "generate", q_matrix, {"persons": 100_000})
    yield Job("simulate 100 samples of 1,000", "simulate", q_matrix, {"persons": [1000], "replications": 100})
    candidates = {"candidates": peers.SHARED / "papers/su-k7-candidates.csv"}
    yield Job(
        "blueprint 20 of 16", "blueprint", candidates, {"length": 20, "items": {"rule": "rrum", "pi": 0.85, "r": 0.2}}
    )
    for command in ("screen", "forms"):
        yield Job(command, command, {}, kinds.KINDS[command].example)
    for name, (*sizes, model) in SHAPES.items():
        files = files_in(draw(scratch / name, seed, *sizes))
        yield Job(f"fit {name}, ml, no report", "fit", files, {"model": model} | ML)
        yield Job(f"fit {name}, defaults", "fit", files, {"model": model})


def through_library(job: Job) -> None:
    getattr(cogdx, job.command)(**job.files, **job.spec)


def through_http(job: Job, server: Server) -> None:
    files = {name: (path.name, path.read_bytes()) for name, path in job.files.items()}
    body = {"files": files, "data": {"spec": json.dumps(job.spec)}} if files else {"json": job.spec}
    reply = server.post(f"/v1/{kinds.KINDS[job.command].route}", headers={"Prefer": "wait=180"}, **body)
    assert reply.json().get("status") == "succeeded", reply.text[:500]


def through_command(job: Job) -> None:
    command = [Path(sys.executable).with_name("cogdx"), job.command, *job.files.values(), "--spec", "-", "--json"]
    subprocess.run(command, input=json.dumps(job.spec).encode(), capture_output=True, check=True, env=INSTALLED)


def beside_the_peers(server: Server) -> None:
    job = Job("ECPE", "fit", files_in(peers.folder_of("ecpe")), {})
    case = peers.cases()["ecpe-lcdm-report"]
    peer = peers.time_case(case)
    print(
        f"\nECPE with its default report, from upload to result: {wall_time(lambda: through_http(job, server)):.3f} s"
    )
    print(f"{case['peer_to_beat']}'s report case, warm: {peer['cpu_seconds']:.3f} s", "(estimate)" * peer["estimated"])
    for rule, peer, call in [
        ("lcdm", "GDINA", "GDINA(x, q, verbose = 0)"),
        ("lcdm", "CDM", "gdina(x, q, progress = FALSE)"),
        ("dina", "GDINA", 'GDINA(x, q, model = "DINA", verbose = 0)'),
        ("dina", "CDM", "din(x, q, progress = FALSE)"),
    ]:
        if peers.is_installed(peer):
            script = ["Rscript", "-e", RSCRIPT_FIT.format(peer=peer, call=call), *job.files.values()]
            options = {"capture_output": True, "check": True, "env": os.environ | peers.ONE_THREAD}
            theirs = wall_time(partial(subprocess.run, script, **options), seconds=3)
            full, bare = (
                wall_time(partial(through_command, job._replace(spec={"model": {"rule": rule}} | spec)), seconds=3)
                for spec in ({}, {"report": []})
            )
            print(f"Whole process, {rule}: cogdx {full:.2f} s, or {bare:.2f} s with no report; {peer} {theirs:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose names hold one of these")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch) / "home") as server:
        timed = set()
        print("| Job | Library | HTTP | Command |\n|---|--:|--:|--:|")
        for job in jobs(Path(scratch), arguments.seed):
            timed.add(job.command)
            if not arguments.words or any(word in job.name for word in arguments.words):
                ways = through_library, partial(through_http, server=server), through_command
                seconds = [wall_time(partial(way, job), runs=1, seconds=1) for way in ways]
                print(f"| {job.name} |", " | ".join(f"{each:.3f}" for each in seconds), "|", flush=True)
        assert timed == set(kinds.KINDS), "A kind has no job here."
        beside_the_peers(server)


if __name__ == "__main__":
    main()
