"""Jobs and responses are sent while processes are killed and servers go away. Nothing acknowledged may be lost.

python -m benchmarks.faults                          # on the embedded default
.ci/with-services python -m benchmarks.faults        # on Redis and PostgreSQL
"""

import argparse
import itertools
import json
import os
import re
import signal
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import requests

from cogdx.jobs import kinds
from tests.service.backends import Postgres, Redis
from tests.service.server import DATABASE_URL, FINAL, Server, example_files, until

IN_FLIGHT = 6
LEASE = 4
QUIZ = kinds.KINDS["fit"].example


def work():
    """Routes and requests, most of which take long enough to be hit."""
    for seed, rule in enumerate(("lcdm", "dina", "llm", "lcdm", "rrum", "lcdm")):
        yield "fits", {"model": {"rule": rule}, "estimation": {"seed": seed, "starts": 30}}
    yield "comparisons", {"models": [{"rule": rule} for rule in ("dina", "dino", "llm", "lcdm")]}


def send(client, route, spec):
    return client.post(f"/v1/{route}", files=example_files(), data={"spec": json.dumps(spec)})


def fingerprint(client, id):
    """All that a job left, less the ids of its parts."""
    job = client.job(id)
    profiles = client.get(job["downloads"]["profiles.csv"]).text if "profiles.csv" in job["downloads"] else None
    return job["status"], re.sub('"[0-9a-f]{32}"', "id", json.dumps(job["result"])), profiles


def insist(call):
    """The reply, once the service gives one."""

    def attempt():
        with suppress(requests.RequestException):
            if (reply := call()).status_code != 503:
                assert reply.ok, reply.text
                return reply

    return until(attempt, 600, 0.1)


class Faults:
    def __init__(self, server, redis, postgres):
        self.server, self.redis, self.postgres = server, redis, postgres
        self.all = (self.worker, self.api, self.broker, self.worker, self.everything, self.database, self.scheduler)

    def _kill(self, pids):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def worker(self):
        """One that is at work, if there is one."""
        holders = self.server.sql("SELECT worker FROM jobs WHERE worker IS NOT NULL")
        busy, alive = {int(row.worker.rpartition(":")[2]) for row in holders}, self.server.pids("worker")
        self._kill(sorted(alive, key=lambda pid: pid not in busy)[:1])

    def api(self):
        for pid in self.server.pids("api"):
            self._kill([pid, *self.server.children(pid)])

    def scheduler(self):
        self._kill(self.server.pids("scheduler"))

    def everything(self):
        self.server.kill()
        self.server.start()

    def broker(self):
        """Redis restarts empty; the embedded queue loses its messages."""
        if self.redis:
            self.redis.stop()
            time.sleep(1)
            self.redis.start()
        else:
            with closing(self.server.connect("queue.db")) as connection, connection.begin():
                connection.exec_driver_sql("DELETE FROM kombu_message")

    def database(self):
        """For longer than a lease, PostgreSQL is down after a crash; SQLite is locked by another program."""
        if self.postgres:
            self.postgres.stop()
            time.sleep(LEASE + 1)
            self.postgres.start()
        else:
            with closing(self.server.connect()) as connection:
                connection.exec_driver_sql("BEGIN EXCLUSIVE")
                time.sleep(LEASE + 1)


class Traffic:
    """Two clients, one with jobs and one with responses, which note what the service acknowledges."""

    def __init__(self, server):
        self.server, self.over = server, threading.Event()
        self.jobs, self.first_seen_final, self.persons = {}, {}, []

    def run_jobs(self, count):
        client, pending = self.server.client(), []
        plan = itertools.islice(itertools.cycle(enumerate(work())), count)
        while len(self.first_seen_final) < count and not self.over.is_set():
            for index, request in itertools.islice(plan, IN_FLIGHT - len(pending)):
                id = insist(lambda request=request: send(client, *request)).json()["id"]
                self.jobs[id] = index
                pending.append(id)
            job = insist(lambda: client.get(f"/v1/jobs/{pending[0]}", headers={"Prefer": "wait=1"})).json()
            if job["status"] in FINAL:
                self.first_seen_final[pending.pop(0)] = job

    def append_responses(self):
        client = self.server.client()
        while not self.over.wait(0.1):
            person = f"person{len(self.persons)}"
            body = {"responses": {"items": QUIZ["responses"]["items"], "persons": [person], "scores": [[1, 2, 0]]}}
            insist(lambda body=body: client.post("/v1/assessments/quiz/responses", json=body))
            self.persons.append(person)


def disturb(server, faults, count, every):
    traffic, made = Traffic(server), Counter()
    with ThreadPoolExecutor() as pool:
        clients = pool.submit(traffic.run_jobs, count), pool.submit(traffic.append_responses)
        try:
            for due, fault in zip(range(every, count - 2, every), itertools.cycle(faults.all), strict=False):
                until(lambda due=due: len(traffic.first_seen_final) >= due or clients[0].done(), 180, 0.01)
                fault()
                made[fault.__name__] += 1
            clients[0].result(900)
        finally:
            traffic.over.set()
        clients[1].result()
    return traffic, made


def run(count, every, folder):
    with ExitStack() as stack:
        redis = postgres = None
        settings = {"lease_seconds": LEASE}
        if DATABASE_URL:
            # Its own, since it stops them.
            redis, postgres = stack.enter_context(Redis()), stack.enter_context(Postgres())
            settings |= {"broker_url": redis.url, "database_url": postgres.url}
        server = stack.enter_context(Server(folder / "home", **settings))
        calm = [server.wait(send(server, *request).json()["id"])["id"] for request in work()]
        expected = [fingerprint(server, id) for id in calm]
        assert {status for status, *_ in expected} == {"succeeded"}
        assert server.put("/v1/assessments/quiz", json={"q_matrix": QUIZ["q_matrix"]}).ok

        started = time.monotonic()
        traffic, made = disturb(server, Faults(server, redis, postgres), count, every)
        seconds = time.monotonic() - started
        until(lambda: not server.sql("SELECT 1 FROM jobs WHERE finished_at IS NULL"), 600)
        insist(lambda: server.get("/healthz"))

        # The tally is written with each final state, so a job that ended twice would be counted twice.
        tally = dict(server.sql("SELECT event, sum(times) FROM tallies GROUP BY event"))
        [(stored,)] = server.sql("SELECT count(*) FROM jobs WHERE parent_id IS NULL")
        kept = Counter(re.findall(r"person\d+", server.get("/v1/assessments/quiz/responses.csv").text))
        return {
            "backend": "Redis and PostgreSQL" if postgres else "embedded",
            "seconds": round(seconds),
            "faults": dict(made),
            "attempts lost": int(tally.pop("lost", 0)),
            "jobs acknowledged": len(traffic.jobs),
            "responses acknowledged": len(traffic.persons),
            "wrong": {
                "results": sum(fingerprint(server, id) != expected[index] for id, index in traffic.jobs.items()),
                "changed after ending": sum(server.job(id) != job for id, job in traffic.first_seen_final.items()),
                "extra endings": int(sum(tally.get(status, 0) for status in FINAL)) - stored,
                "responses lost or doubled": sum(kept[person] != 3 for person in traffic.persons),
            },
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--every", type=int, default=5, help="jobs between one fault and the next")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report = run(arguments.jobs, arguments.every, Path(scratch))
    print(json.dumps(report, indent=2))
    raise SystemExit(any(report["wrong"].values()))
