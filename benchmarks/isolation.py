"""One tenant does its worst, in several ways, while another scores, appends and has a job running.

python -m benchmarks.isolation                          # on the embedded default
.ci/with-services python -m benchmarks.isolation        # on Redis and PostgreSQL

The other tenant's live score must keep within 10 times its idle 99th percentile, its append of one person within a
second, and its job must never be restarted.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from cogdx.jobs import kinds
from tests.service.server import DATABASE_URL, Client, Server

QUIZ = kinds.KINDS["fit"].example
PERSON = {"responses": {"items": QUIZ["responses"]["items"], "persons": ["p"], "scores": [[1, 2, 0]]}}
ATTRIBUTES = list("abcdefghijklmnop")


def q_matrix(items, attributes):
    return {"items": {f"i{j}": [int(k == j % attributes) for k in range(attributes)] for j in range(items)}}


def scores(persons, items):
    return np.random.default_rng(0).integers(0, 2, (persons, items), np.uint8)


class Neighbour:
    """The tenant that does its worst. Each way goes on for `seconds` at least, and returns its replies' statuses."""

    def __init__(self, url, key, seconds, persons):
        self.url, self.key, self.seconds, self.persons = url, key, seconds, persons
        self.client = Client(url, key)

    def _repeat(self, send, clients):
        deadline = time.monotonic() + self.seconds

        def keep_sending(_):
            client, statuses = Client(self.url, self.key), []
            while time.monotonic() < deadline:
                statuses.append(send(client).status_code)
            return statuses

        with ThreadPoolExecutor(clients) as pool:
            return [status for statuses in pool.map(keep_sending, range(clients)) for status in statuses]

    def _hold(self, requests):
        with ExitStack() as stack:
            for text in requests:
                stack.enter_context(self.client.socket(text))
            time.sleep(self.seconds)
        return []

    def _cancel_all(self):
        for status in ("queued", "running"):
            for job in self.client.get(f"/v1/jobs?status={status}&limit=1000").json()["jobs"]:
                self.client.delete(f"/v1/jobs/{job['id']}")

    def idle(self):
        return self._hold([])

    def _append(self, items, **body):
        path = "/v1/assessments/large"
        replies = [self.client.put(path, json={"q_matrix": q_matrix(items, 4)})]
        replies += [self.client.post(f"{path}/responses", **body), self.client.delete(path)]
        return [reply.status_code for reply in replies]

    def large_csv_append(self):
        """65 MB for 100,000 persons."""
        text = np.full((self.persons, 640), ord(","), np.uint8)
        text[:, 1::2] = scores(self.persons, 320) + ord("0")
        lines = [",".join(["id", *q_matrix(320, 4)["items"]]).encode()]
        lines += [b"p%d%s" % (n, row.tobytes()) for n, row in enumerate(text)]
        files = {"responses": ("large.csv", b"\n".join(lines))}
        return self._append(320, files=files, data={"spec": '{"profiles": false}'})

    def large_json_append(self):
        """49 MB for 100,000 persons."""
        responses = {"items": list(q_matrix(160, 4)["items"]), "scores": scores(self.persons, 160).tolist()}
        responses["persons"] = [f"p{n}" for n in range(self.persons)]
        return self._append(160, json={"responses": responses, "profiles": False})

    def costly_blueprints(self):
        """Four with very many candidates, and four whose constraints cannot be met."""
        combinations = {"attributes": ATTRIBUTES, "max_attributes": 4}
        wide = {"combinations": {**combinations, "top_score": 20}, "length": 40, "items": {"rule": "lcdm"}}
        impossible = {"combinations": combinations, "length": 40, "constraints": {"max_copies": 1, "min_measures": 11}}
        with ThreadPoolExecutor(8) as pool:
            sent = pool.map(
                lambda body: Client(self.url, self.key).post("/v1/blueprints", json=body), [wide, impossible] * 4
            )
            time.sleep(self.seconds)
            statuses = [reply.status_code for reply in sent]
        self._cancel_all()
        return statuses

    def costly_live_scores(self):
        """At 16 attributes and with next items: 1,000 persons, which are refused, and 100, which are not."""
        items = q_matrix(48, 16)
        model = self.client.submit("models", json={"version": 1, "q_matrix": items, "guess": 0.2, "slip": 0.1})

        def send(client, persons):
            responses = {"items": list(items["items"])[:40], "scores": scores(persons, 40).tolist()}
            return client.post(f"/v1/fits/{model}/scores", json={"responses": responses, "next_items": 1})

        return [send(self.client, 1000).status_code, *self._repeat(lambda client: send(client, 100), clients=4)]

    def stalled_connections(self):
        """260 with no key, half of them in their headers and half in their body."""
        start = "POST /v1/fits HTTP/1.1\r\nHost: localhost\r\n"
        return self._hold([start, f"{start}Content-Length: 9999\r\n\r\n{{"] * 130)

    def full_queue_and_waiting_slots(self):
        jobs = [self.client.submit("probes", json={"seconds": 600}) for _ in range(200)]
        headers = f"Host: localhost\r\nAuthorization: Bearer {self.key}\r\nPrefer: wait=300"
        self._hold([f"GET /v1/jobs/{jobs[0]} HTTP/1.1\r\n{headers}\r\n\r\n"] * 500)
        self._cancel_all()
        return [202] * len(jobs)

    def many_reports(self):
        """Twenty clients read a fit's report again and again."""
        report = self.client.run("fits", json=QUIZ)["downloads"]["report.html"]
        return self._repeat(lambda client: client.get(report), clients=20)

    def erasing_nobody(self):
        return self._repeat(lambda client: client.delete("/v1/persons/nobody"), clients=1)


WAYS = [name for name in vars(Neighbour) if not name.startswith("_")]


def misbehave(way, *arguments):
    return Counter(getattr(Neighbour(*arguments), way)())


def time_until(done, send, pause):
    """The milliseconds of each request, and how many failed."""
    times, failed = [], 0
    while not done():
        started = time.perf_counter()
        failed += not send().ok
        times.append((time.perf_counter() - started) * 1000)
        time.sleep(pause)
    return times, failed


def observe(server, key, fit, disturbance):
    """What the well-behaved tenant sees until the disturbance is over."""
    scorer, appender = server.client(key), server.client(key)
    with ThreadPoolExecutor() as pool:
        scoring = pool.submit(
            time_until, disturbance.done, lambda: scorer.post(f"/v1/fits/{fit}/scores", json=PERSON), 0.01
        )
        appends, failed = time_until(
            disturbance.done, lambda: appender.post("/v1/assessments/quiz/responses", json=PERSON), 0.1
        )
    live, refused = scoring.result()
    return {
        "neighbour's replies": dict(disturbance.result()),
        "scores": len(live),
        "score p99 ms": round(np.percentile(live, 99), 1),
        "slowest score ms": round(max(live)),
        "slowest append ms": round(max(appends)),
        "errors": failed + refused,
    }


def run(ways, seconds, persons, folder):
    # The neighbour has a process of its own, or its work would hold up the clients that are timed.
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with process, Server(folder / "home", probes=True, api_processes=2, lease_seconds=4) as server:
        key, neighbours_key = server.new_keys("school", "neighbour")
        client = server.client(key)
        fit = client.run("fits", json=QUIZ)["id"]
        assert client.put("/v1/assessments/quiz", json={"q_matrix": QUIZ["q_matrix"]}).ok
        job = client.running(client.submit("probes", json={"seconds": 3600, "hang": True}))["id"]
        seen = {}
        # The first pass only warms the processes up.
        for way, length in [("idle", 1), ("idle", seconds), *((way, seconds) for way in ways)]:
            disturbance = process.submit(misbehave, way, server.url, neighbours_key, length, persons)
            seen[way] = observe(server, key, fit, disturbance)
            seen[way]["times idle"] = round(seen[way]["score p99 ms"] / seen["idle"]["score p99 ms"], 1)
        [(attempts,)] = server.sql("SELECT attempt FROM jobs WHERE id = :id AND status = 'running'", id=job)
    return {
        "backend": "Redis and PostgreSQL" if DATABASE_URL else "embedded",
        "while the neighbour does": seen,
        "wrong": {
            "slow scores": [way for way, each in seen.items() if each["times idle"] > 10],
            "slow appends": [way for way, each in seen.items() if each["slowest append ms"] > 1000],
            "errors": sum(each["errors"] for each in seen.values()),
            "restarts": attempts - 1,
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=WAYS[1:], default=WAYS[1:], help="the ways to try")
    parser.add_argument("--seconds", type=float, default=10, help="the least time of each way")
    parser.add_argument("--persons", type=int, default=100_000, help="the persons of a large append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report = run(arguments.only, arguments.seconds, arguments.persons, Path(scratch))
    print(json.dumps(report, indent=2))
    raise SystemExit(any(report["wrong"].values()))
