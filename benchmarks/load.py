"""Many clients submit, poll and score at once, each as fast as it can.

python -m benchmarks.load                          # on the embedded default
.ci/with-services python -m benchmarks.load        # on Redis and PostgreSQL
"""

import argparse
import json
import re
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from cogdx.jobs import kinds
from tests.service.server import DATABASE_URL, FINAL, Server, example_files

QUIZ = kinds.KINDS["fit"].example
SPEC = {"spec": json.dumps({"model": {"rule": "dina"}})}
GROWTH = 0.05
"""Memory is flat if the last third of the run peaks no more than this above the middle third."""


class Load:
    def __init__(self, server):
        self.server, self.over = server, threading.Event()
        self.fit = server.run("fits", json=QUIZ)["id"]
        assert server.put("/v1/assessments/quiz", json={"q_matrix": QUIZ["q_matrix"]}).ok
        self.seconds, self.statuses, self.endings = defaultdict(list), [], []

    def timed(self, name, call, *arguments, **options):
        started = time.perf_counter()
        reply = call(*arguments, **options)
        self.seconds[name].append(time.perf_counter() - started)
        self.statuses.append(reply.status_code)
        return reply

    def client(self, number):
        """Every fifth waits for its job. The others poll, and score or append a person between polls."""
        client = self.server.client()
        person = {"items": QUIZ["responses"]["items"], "persons": [f"p{number}"], "scores": [[1, 2, 0]]}
        while not self.over.is_set():
            job = self.timed("submit", client.post, "/v1/fits", files=example_files(), data=SPEC).json()
            self.timed("append", client.post, "/v1/assessments/quiz/responses", json={"responses": person})
            while job["status"] not in FINAL:
                if number % 5 == 0:
                    job = self.timed("wait", client.get, f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=30"}).json()
                else:
                    self.timed("score", client.post, f"/v1/fits/{self.fit}/scores", json={"responses": person})
                    job = self.timed("poll", client.get, f"/v1/jobs/{job['id']}").json()
            self.endings.append(job["status"])

    def megabytes(self):
        """Of all the service's processes, with what they share counted once."""
        total = 0
        for pid in self.server.family():
            with suppress(OSError):
                total += int(re.search(r"Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])
        return total / 1024


def run(clients, seconds, folder):
    with Server(folder / "home", api_processes=2) as server, ThreadPoolExecutor(clients) as pool:
        load, memory = Load(server), [[], [], []]
        running, started = [pool.submit(load.client, number) for number in range(clients)], time.monotonic()
        try:
            while (elapsed := time.monotonic() - started) < seconds:
                load.timed("health", server.get, "/healthz")
                memory[int(3 * elapsed / seconds)].append(load.megabytes())
                time.sleep(0.25)
        finally:
            load.over.set()
        for each in running:
            each.result()
        peaks = [round(max(third, default=0)) for third in memory]
        return {
            "backend": "Redis and PostgreSQL" if DATABASE_URL else "embedded",
            "replies": dict(Counter(load.statuses)),
            "jobs": len(load.endings),
            "ms (median, p99)": {
                name: " ".join(f"{each:.0f}" for each in np.percentile(times, [50, 99]) * 1000)
                for name, times in sorted(load.seconds.items())
            },
            "peak MB in each third": peaks,
            "wrong": {
                "errors": sum(status >= 400 for status in load.statuses),
                "failed jobs": sum(status != "succeeded" for status in load.endings),
                "database is locked": server.log_path.read_text().count("is locked"),
                "memory grows": peaks[2] > peaks[1] * (1 + GROWTH),
            },
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report = run(arguments.clients, arguments.seconds, Path(scratch))
    print(json.dumps(report, indent=2))
    raise SystemExit(any(report["wrong"].values()))
