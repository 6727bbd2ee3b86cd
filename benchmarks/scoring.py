"""Live scoring beside a route that does nothing, and library scoring beside CDM's.

python -m benchmarks.scoring library    # CPU time; needs Rscript with CDM and jsonlite
python -m benchmarks.scoring service    # wall time, so use an idle machine; needs wrk
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import cogdx
from benchmarks.cases import frames
from benchmarks.peers import ONE_THREAD, folder_of, generated
from benchmarks.timing import cpu_time
from cogdx.common import bits
from cogdx.common.threads import set_threads
from cogdx.io import document
from cogdx.simulation.generation import draw_sample
from tests.service.server import Server, until

PERSONS = 100_000

# CDM scores new persons by a fit in which every parameter is fixed. Its bare likelihood routine is timed too, which
# takes each item's probabilities in each profile and leaves the rest to the caller.
_CDM = """
suppressMessages(library(CDM))
folder <- commandArgs(TRUE)[1]
read <- function(name) as.matrix(read.csv(file.path(folder, paste0(name, ".csv"))))
x <- read("scores"); q <- read("q"); right <- read("right"); profiles <- read("profiles"); weights <- c(read("weights"))
delta <- jsonlite::read_json(file.path(folder, "delta.json"), simplifyVector = TRUE, simplifyMatrix = FALSE)
rule <- c(lcdm = "GDINA", dina = "DINA")[[commandArgs(TRUE)[2]]]
least <- function(work) min(replicate(2, sum(system.time(work())[1:2])))
fixed <- function() {
  fit <- gdina(x, q, rule = rule, linkfct = "logit", delta.fixed = delta, attr.prob.fixed = weights,
               delta.init = delta, attr.prob.init = weights,  # or the one E-step would not use the fixed values
               skillclasses = profiles, reduced.skillspace = FALSE, maxit = 1, calc.se = FALSE, progress = FALSE)
  mastery <<- fit$posterior %*% profiles
}
probabilities <- aperm(array(c(1 - right, right), c(dim(right), 2)), c(1, 3, 2))
bare <- function() {
  posterior <- eval_likelihood(x, probabilities, prior = weights, normalization = TRUE)
  list(posterior %*% profiles, max.col(posterior, "first"))
}
figures <- list(fixed = least(fixed), bare = least(bare), mastery = mastery[1:100, ])
cat(jsonlite::toJSON(figures, auto_unbox = TRUE, digits = 12))
"""

_WRK = """
wrk.method, wrk.body, wrk.headers["Content-Type"] = "%s", %s, "application/json"
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("[%%f, %%f, %%d]", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


def library() -> None:
    set_threads(1)
    print(
        "| Test | cogdx | CDM, fixed parameters | Ratio | CDM, bare likelihood | Ratio | Difference |\n"
        + "|---" * 7
        + "|"
    )
    for name, rule in (("ecpe", "lcdm"), ("fraction", "dina"), ("large", "lcdm")):
        responses, q_matrix = frames(folder_of(name))
        calibration = cogdx.fit(responses[:5000], q_matrix, model={"rule": rule}, report=[]).outcome.calibration
        drawn = draw_sample(calibration, PERSONS, np.random.default_rng(1))[0].responses
        frame, model = pd.DataFrame(drawn.answers.dense(), columns=drawn.items), document.dump(calibration)
        mastery = cogdx.score(frame, model).outcome.profiles.mastery
        ours, theirs = cpu_time(lambda: cogdx.score(frame, model)), _score_by_cdm(calibration, frame)  # noqa: B023
        print(
            f"| {name}, {frame.shape[1]} items, {mastery.shape[1]} attributes, {rule} | {ours * 1e3:.0f} ms | "
            + "".join(f"{theirs[way] * 1e3:,.0f} ms | {theirs[way] / ours:.0f} | " for way in ("fixed", "bare"))
            + f"{np.abs(mastery[:100] - theirs['mastery']).max():.0e} |"
        )


def _score_by_cdm(calibration, frame: pd.DataFrame) -> dict:
    design, profiles = calibration.design, np.arange(calibration.weights.shape[1])
    pairs = zip(design.items, calibration.probabilities, strict=True)
    tables = {
        "scores": frame,
        "q": [steps[0] for steps in design.q_matrix.to_dict()["items"].values()],
        "right": [table[bits.reduce(profiles, item.attributes), 1] for item, table in pairs],
        "profiles": bits.digits(profiles, len(design.attributes)),
        "weights": calibration.weights[0],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "score.R").write_text(_CDM)
        delta = [calibration.coefficients[list(item.columns)].tolist() for item in design.items]
        Path(folder, "delta.json").write_text(json.dumps(delta))
        command = [
            "Rscript",
            Path(folder, "score.R"),
            folder,
            design.model.default.rule,
        ]
        return json.loads(subprocess.check_output(command, env=os.environ | ONE_THREAD))


def service(seconds: int, connections: int) -> None:
    settings = {"workers": 1, "api_processes": 2, "max_requests_per_second": 10**6}
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "home"), **settings) as server:
        fit = server.run("fits", files=_files(folder_of("ecpe")))["id"]
        q_matrix = server.get(f"/v1/fits/{fit}/model").json()["q_matrix"]
        server.put("/v1/assessments/ecpe", json={"q_matrix": q_matrix}).raise_for_status()
        server.put("/v1/assessments/ecpe/live", json={"fit": fit}).raise_for_status()
        person = {"items": list(q_matrix["items"]), "persons": ["p1"], "scores": [[j % 3 % 2 for j in range(28)]]}
        body = json.dumps({"responses": person})
        routes = {"/livez": None, f"/v1/fits/{fit}/scores": body, "/v1/assessments/ecpe/scores": body}

        master = server.pids("api")[0]

        def measure(state: str) -> None:
            """The routes take turns, so that they meet the same machine."""
            rounds = [
                [_load(server, path, sent, seconds, connections, master) for path, sent in routes.items()]
                for _ in range(3)
            ]
            figures = [[median(each) for each in zip(*route, strict=True)] for route in zip(*rounds, strict=True)]
            for path, (rate, p99, cpu) in zip(routes, figures, strict=True):
                print(
                    f"| {state} | `{path.replace(fit, '{id}')}` | {rate:,.0f} | {rate / figures[0][0]:.2f} | "
                    f"{p99:.1f} ms | {p99 / figures[0][1]:.1f} | {cpu:.0f} µs |"
                )

        print(
            "| Workers | Route | Requests a second | Of `/livez` | p99 | Times `/livez` | CPU a request |\n"
            + "|---" * 7
            + "|"
        )
        measure("idle")
        spec = json.dumps({"estimation": {"method": "ml", "starts": 1000}})
        long_fit = server.submit("fits", files=_files(generated("large")), data={"spec": spec})
        until(lambda: server.job(long_fit)["status"] == "running")
        measure("fitting")
        assert server.job(long_fit)["status"] == "running"


def _files(folder: Path) -> dict:
    return {"responses": (folder / "responses.csv").read_bytes(), "q_matrix": (folder / "q.csv").read_bytes()}


def _load(
    server: Server, path: str, body: str | None, seconds: int, connections: int, master: int
) -> tuple[float, float, float]:
    """Requests a second, the p99 in milliseconds, and the API's CPU microseconds for each request."""
    script = server.home / "load.lua"
    script.write_text(_WRK % (("POST", json.dumps(body)) if body else ("GET", "nil")))
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, server.url + path]
    before = _api_seconds(server, master)
    rate, p99, errors = json.loads(subprocess.check_output(command).splitlines()[-1])
    assert not errors, f"{errors} requests to {path} failed"
    return rate, p99, (_api_seconds(server, master) - before) / (rate * seconds) * 1e6


def _api_seconds(server: Server, master: int) -> float:
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in server.family()]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats if int(stat[1]) == master) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("library", "service"))
    parser.add_argument("--seconds", type=int, default=3, help="Of each round of load.")
    parser.add_argument("--connections", type=int, default=16)
    options = parser.parse_args()
    if options.part == "service":
        service(options.seconds, options.connections)
    else:
        library()
