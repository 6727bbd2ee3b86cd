"""What the tests of assessments, webhooks and erasure share."""

import csv
import io
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from cogdx.io import document
from tests.live.worlds import Q_MATRIX, draw, form, truth

WAIT = {"Prefer": "wait=180"}


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json()


class Assessment:
    def __init__(self, client, **definition):
        self.client, self.name = client, f"algebra {secrets.token_hex(4)}"
        self.path, self.rng = f"/v1/assessments/{self.name}", np.random.default_rng(1)
        self.definition = {"q_matrix": Q_MATRIX, **definition}
        ok(client.put(self.path, json=self.definition), 201)

    def change(self, **definition):
        return self.client.put(self.path, json=self.definition | definition)

    def get(self, path=""):
        return ok(self.client.get(self.path + path))

    def post(self, path, status=200, **body):
        return ok(self.client.post(self.path + path, json=body), status)

    def answer(self, person, answers, **more):
        return self.post("/responses", responses=one(person, answers), **more)

    def live(self, calibration):
        model = ok(self.client.post("/v1/models", json=document.dump(calibration)), 201)
        ok(self.client.put(f"{self.path}/live", json={"fit": model["id"]}))
        return self

    def send(self, events, **more):
        return self.post("/responses", events=events, **more)

    def upload(self, data, **spec):
        form = {"files": {"responses": ("log.csv", data)}, "data": {"spec": json.dumps(spec)}}
        return self.client.post(f"{self.path}/responses", **form)

    def table(self, path, **query):
        reply = self.client.get(self.path + path, params=query)
        assert reply.headers["Content-Type"].startswith("text/csv"), reply.text
        return list(csv.DictReader(io.StringIO(reply.text)))

    def stored(self, *columns):
        return [tuple(row[name] for name in columns) for row in self.table("/responses.csv")]

    def night(self, persons=500, reverse=None, world=None, **more):
        sample = draw(world or truth(), persons, self.rng, reverse)
        return self.post("/responses", responses=form(sample, f"{secrets.token_hex(4)}-"), profiles=False, **more)

    def run(self, **body):
        job = ok(self.client.post(f"{self.path}/calibrations", json=body, headers=WAIT))
        assert job["status"] == "succeeded", job["error"]
        return job["result"]


def one(person, answers):
    return {"items": list(answers), "persons": [person], "scores": [list(answers.values())]}


def event(person, item, score, attempt=None, at=None):
    return {"person": person, "item": item, "score": score, "attempt": attempt, "answered_at": at}


class Receiver(ThreadingHTTPServer):
    """Takes webhooks on loopback. It answers with each of `statuses` in turn, and then with 204."""

    def __init__(self, statuses=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.statuses, self.received = list(statuses), []
        self.url = f"http://127.0.0.1:{self.server_port}/hook?from=cogdx"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def events(self):
        return [json.loads(body) for _, _, body in self.received]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(
            (self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        )
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
