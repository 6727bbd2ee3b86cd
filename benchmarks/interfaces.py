"""Every job kind and statistic through each interface: `python -m benchmarks.interfaces`.

Times are wall-clock, warm, on all cores, from CSV files to the whole result. HTTP is the embedded default, from the
upload to the finished job, and the command line is a whole process. The console goes from the upload, by the page that
checks the files, to the first page of results. Data are drawn afresh from `--seed`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import cogdx
from benchmarks import peers
from benchmarks.shapes import SHAPES, draw
from benchmarks.timing import wall_time
from cogdx.io import document
from cogdx.jobs import kinds
from cogdx.statistics.fit_result import REPORTS
from tests.console.visitors import Visitor
from tests.service.platforms import Assessment, ok
from tests.service.server import ROOT, Server

EXAMPLE_Q = ROOT / "examples/q.csv"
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
    form: dict | None = None
    """The same request as fields of the console's form, if it can make it."""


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


def written(folder: Path, responses: pd.DataFrame, q_matrix: pd.DataFrame) -> dict[str, Path]:
    folder.mkdir()
    for table, path in zip((responses, q_matrix), files_in(folder).values(), strict=True):
        table.to_csv(path, index=False)
    return files_in(folder)


def other_designs(scratch: Path, seed: int, persons: int, skills: int) -> Iterator[Job]:
    """Levels, growth, surveys, options and discovery for so many persons, and a curriculum of so many skills."""
    q, draw_from = pd.read_csv(EXAMPLE_Q), partial(cogdx.generate, persons=persons, seed=seed)
    rng, folder = np.random.default_rng(seed), lambda name: scratch / f"{name}-{persons}"

    levels = {"model": {"levels": 3}}
    files = written(folder("levels"), draw_from(q, **levels).responses, q)
    yield Job(f"levels {persons:,}", "fit", files, levels, {"levels": "low, middle, high"})
    files, read = written(folder("growth"), draw_from(q, occasions=3).responses, q), {"occasion": "occasion"}
    yield Job(f"growth {persons:,} x 3", "fit", files, {"read": read}, read)
    survey = draw_from(q).responses.assign(school=np.arange(persons) // 10, hours=rng.normal(size=persons).round(2))
    files, read = written(folder("survey"), survey, q), {"covariates": ["hours"], "cluster": "school"}
    yield Job(f"covariates and clusters {persons:,}", "fit", files, {"read": read})
    rows = [(f"i{j}", "ABCD"[n], n & 1, n >> 1, int(n == 3 and j % 2)) for j in range(20) for n in range(4)]
    options = pd.DataFrame(rows, columns=["item", "option", "add", "carry", "borrow"])
    yield Job(f"options {persons:,}", "fit", written(folder("options"), draw_from(options).responses, options), {}, {})
    files = written(folder("discovery"), draw_from(q, persons=persons // 10 + 300).responses, q)
    yield Job(f"discover {persons // 10 + 300:,}", "discover", {"responses": files["responses"]}, {}, {})

    q = pd.DataFrame([(f"i{j}", f"s{j // 20}") for j in range(20 * skills)], columns=["item", "attribute"])
    log = draw_from(q, persons=20 * skills, attributes_met=10, answers_per_attribute=6).responses
    targets = log.sample(frac=0.1, random_state=seed)
    files = written(folder("curriculum"), log.drop(targets.index), q)
    yield Job(f"curriculum {skills} skills, {len(log):,} answers", "fit", files, {}, {})
    model, asked = folder("model"), folder("targets")
    model.write_text(json.dumps(document.dump(cogdx.fit(**files, report=[]).outcome.calibration)))
    targets.to_csv(asked, index=False)
    yield Job(
        f"predict {len(targets):,}", "predict", {"responses": files["responses"], "fit": model, "targets": asked}, {}
    )


def the_record(server: Server, seed: int, persons: int) -> None:
    """An assessment's events and its persons, beside the library's score of the same sittings. It has no command."""
    made = cogdx.generate(EXAMPLE_Q, persons=persons, occasions=3, seed=seed).responses
    fit = cogdx.fit(made, EXAMPLE_Q, read={"occasion": "occasion"}, model={"transitions": "pooled"}, report=[])
    log = made.melt(["id", "occasion"], var_name="item", value_name="score")
    events = log.rename(columns={"id": "person", "occasion": "attempt"}).to_dict("records")
    calibration, body = fit.outcome.calibration, json.dumps({"events": events})
    test, visitor = (
        Assessment(server, q_matrix=calibration.design.q_matrix.to_dict()).live(calibration),
        Visitor(server),
    )
    ways = {
        "the library's score": lambda: cogdx.score(log, fit, read={"occasion": "occasion"}).profiles,
        "append and score": lambda: ok(server.post(f"{test.path}/responses", data=body)),
        "persons.csv": lambda: server.get(f"{test.path}/persons.csv").raise_for_status(),
        "the console's table": lambda: visitor.get(f"/assessments/{test.name}/class").raise_for_status(),
    }
    # One run each, since a repeated append stores nothing.
    seconds = (f"{name} {wall_time(way, runs=1, seconds=0):.3f} s" for name, way in ways.items())
    print(f"The record of {len(events):,} events:", ", ".join(seconds))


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


def through_console(job: Job, visitor: Visitor) -> None:
    draft = visitor.upload(*(job.files[name].read_bytes() if name in job.files else None for name in files_in(Path())))
    visitor.finished(visitor.send(draft, name=job.name, step=job.command, **job.form))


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
    parser.add_argument("--designs", action="store_true", help="run only `other_designs` and the record")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch) / "home") as server:
        designs = [other_designs(Path(scratch), arguments.seed, *sizes) for sizes in ((200, 30), (30_000, 400))]
        timed, visitor = set(), Visitor(server)
        print("| Job | Library | HTTP | Command | Console |\n|---|--:|--:|--:|--:|")
        for job in chain(() if arguments.designs else jobs(Path(scratch), arguments.seed), *designs):
            timed.add(job.command)
            if not arguments.words or any(word in job.name for word in arguments.words):
                ways = [through_library, partial(through_http, server=server), through_command]
                ways += [] if job.form is None else [partial(through_console, visitor=visitor)]
                seconds = [wall_time(partial(way, job), runs=2, seconds=1) for way in ways]
                print(f"| {job.name} |", " | ".join(f"{each:.3f}" for each in seconds), "|", flush=True)
        for persons in (30, 10_000):
            the_record(server, arguments.seed, persons)
        if not arguments.designs:
            assert timed == set(kinds.KINDS), "A kind has no job here."
            beside_the_peers(server)


if __name__ == "__main__":
    main()
