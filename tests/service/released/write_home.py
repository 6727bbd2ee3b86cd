"""Have a released cogdx fill a home, and record the home and what the release replied about it.

    git worktree add /tmp/release 3cad0ae && python tests/service/released/write_home.py /tmp/release

It writes home.sql.gz and replies.json.gz beside itself, for test_released_home.py. All data come from examples/.
"""

import gzip
import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

HERE, RELEASE = Path(__file__).parent, Path(sys.argv[1]).resolve()
sys.path[:0] = folders = [str(RELEASE / name) for name in ("core", "service", "worker", "")]
os.environ["PYTHONPATH"] = os.pathsep.join(folders)

from cogdx import kinds  # noqa: E402
from tests.service.platforms import WAIT, Receiver, ok, one  # noqa: E402
from tests.service.server import Server  # noqa: E402

HEADER, *ROWS = (RELEASE / "examples/responses.csv").read_text().splitlines(keepends=True)
Q_MATRIX = {"q_matrix": ("q.csv", (RELEASE / "examples/q.csv").read_bytes())}
QUIZ = "/v1/assessments/quiz"


def responses(start, stop):
    return {"responses": ("responses.csv", HEADER + "".join(ROWS[start:stop]))}


def fill_jobs(client):
    """Datasets, a fit of them, an imported model and a finished job of every kind."""
    answers, q_matrix = (
        ok(client.post("/v1/datasets", files=each), 201)["id"] for each in (responses(0, 120), Q_MATRIX)
    )
    terms = "pupil,term,Q01\n" + "".join(f"{pupil},{term},1\n" for term in (1, 2, 3) for pupil in range(1, 21))
    unread = ok(client.post("/v1/datasets", files={"file": ("terms.csv", terms)}), 201)["id"]
    request = {"responses": {"dataset": answers}, "q_matrix": {"dataset": q_matrix}}
    fit = client.run("fits", json=request)["id"]
    model = ok(client.post("/v1/models", json=kinds.by_command("score").example["model"]), 201)["id"]
    for kind in kinds.by_name().values():
        client.run(kind.route, json=kind.example)
    return {"responses": answers, "q_matrix": q_matrix, "unread": unread, "fit": fit, "model": model}, request


def fill_assessment(client):
    """One live calibration and one that is held, two attempts, an exclusion, and an answer dated far ahead."""
    ok(client.put(QUIZ, files=Q_MATRIX, data={"spec": '{"gates": {"max_reclassified": 0.001}}'}), 201)
    for day, start in (("2026-03-01", 0), ("2026-03-02", 100)):
        spec = json.dumps({"answered_at": day})
        ok(client.post(f"{QUIZ}/responses", files=responses(start, start + 100), data={"spec": spec}))
        ok(client.post(f"{QUIZ}/calibrations", headers=WAIT))
    ok(client.post(f"{QUIZ}/exclusions", json={"item": "Q02", "from": "2026-03-02"}), 201)
    ok(client.post(f"{QUIZ}/responses", json={"responses": one("ann", {"Q01": 1, "Q16": 2}), "attempt": "retake"}))
    ok(client.post(f"{QUIZ}/responses", json={"responses": one("bo", {"Q01": 0}), "answered_at": "2099-01-01"}))


def addresses(client, ids):
    yield from ("/v1/datasets", "/v1/webhooks", "/v1/assessments", f"/v1/fits/{ids['model']}/model")
    yield from (f"/v1/datasets/{ids[name]}" for name in ("responses", "q_matrix", "unread"))
    yield from (QUIZ + path for path in ("", "/responses.csv", "/exclusions", "/calibrations"))
    yield from (f"{QUIZ}/calibrations/{number}" for number in (1, 2))
    for job in ok(client.get("/v1/jobs"))["jobs"]:
        yield f"/v1/jobs/{job['id']}"
        yield from (path for name, path in job["downloads"].items() if name != "report.html")
        yield from ok(client.get(f"/v1/jobs/{job['id']}/tables"))["tables"].values()
        if "profiles.csv" in job["downloads"]:
            yield f"/v1/fits/{job['id']}/profiles"


def main(home):
    with Receiver() as receiver, Server(home, workers=1, webhook_networks="127.0.0.1") as server:
        keys = {"full": server.new_key("school"), "score": server.new_key("school", "score")}
        keys |= {"revoked": server.new_key("school"), "stranger": server.new_key("other")}
        assert server.command("keys", "revoke", keys["revoked"].split("_")[1]).returncode == 0
        client = server.client(keys["full"])
        ids, request = fill_jobs(client)
        fill_assessment(client)
        webhook = ok(client.post("/v1/webhooks", json={"url": receiver.url}), 201)
        replies = {}
        for path in addresses(client, ids):
            reply = client.get(path)
            assert reply.ok, path
            replies[path] = reply.json() if reply.headers["Content-Type"] == "application/json" else reply.text
        server.stop()
    with Server(home, only=["api"]) as server:
        ids["queued"] = server.client(keys["full"]).submit("fits", json=request)
        server.stop()
    with closing(sqlite3.connect(home / "cogdx.db")) as database:
        dump = "\n".join(database.iterdump())
    recorded = {"keys": keys, "ids": ids, "secret": webhook["secret"], "replies": replies}
    for name, text in (("home.sql.gz", dump), ("replies.json.gz", json.dumps(recorded))):
        (HERE / name).write_bytes(gzip.compress(text.encode(), mtime=0))


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder) / "home")
