import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from cogdx.jobs import kinds
from tests.service.platforms import Assessment, Receiver, ok, one
from tests.service.server import example_files, problem


def new_key():
    return {"Idempotency-Key": secrets.token_hex()}


def test_every_creating_post_takes_a_key(server):
    paths = ok(server.get("/openapi.json"))["paths"]
    without = {
        path.rpartition("/")[2]
        for path, methods in paths.items()
        if "post" in methods and "Idempotency-Key" not in str(methods["post"].get("parameters"))
    }
    assert without == {"cancel", "preview", "scores"}


def test_a_repeat_gives_what_the_first_request_made(start):
    server = start(webhook_networks="127.0.0.1")
    test, model = Assessment(server), kinds.KINDS["score"].example["model"]
    generated = server.run(kinds.KINDS["generate"].route, json=kinds.KINDS["generate"].example)["id"]
    with Receiver() as receiver:
        requests = [
            ("/v1/fits", {"files": example_files()}),
            ("/v1/forms", {"json": kinds.KINDS["forms"].example}),
            ("/v1/datasets", {"files": example_files()}),
            ("/v1/datasets", {"data": b"id,i1\nann,1\n", "headers": {"Content-Type": "text/csv"}}),
            (f"/v1/jobs/{generated}/dataset", {}),
            ("/v1/models", {"json": model}),
            (f"{test.path}/calibrations", {}),
            (f"{test.path}/exclusions", {"json": {"item": "i1"}}),
            ("/v1/webhooks", {"json": {"url": receiver.url, "events": ["calibration.held"]}}),
        ]
        for path, options in requests:
            key, headers = new_key(), options.pop("headers", {})
            first, second, third = (
                server.post(path, headers=headers | each, **options) for each in (key, key, new_key())
            )
            assert first.json()["id"] == second.json()["id"] != third.json()["id"], path
            assert [reply.headers.get("Idempotent-Replayed") for reply in (first, second)] == [None, "true"]


def test_repeats_at_once_make_one_job(server):
    key, before = new_key(), len(server.sql("SELECT id FROM jobs WHERE kind = 'fit'"))

    def send(_):
        return server.client().post("/v1/fits", json=kinds.KINDS["fit"].example, headers=key).json()["id"]

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(send, range(8)))) == 1
    assert len(server.sql("SELECT id FROM jobs WHERE kind = 'fit'")) == before + 1


def test_a_late_repeat_of_an_append_undoes_nothing(server):
    test, key = Assessment(server), new_key()
    wrong = {"json": {"responses": one("ann", {"i1": 0})}, "headers": key}
    ok(server.post(f"{test.path}/responses", **wrong))
    test.answer("ann", {"i1": 1})
    assert ok(server.post(f"{test.path}/responses", **wrong))["changed"] == 0
    assert "ann,1,i1,1," in server.get(f"{test.path}/responses.csv").text


@pytest.mark.parametrize("path", ["/v1/fits", "/v1/datasets"])
def test_a_key_belongs_to_one_request_and_a_refusal_does_not_use_it(server, path):
    key, request = new_key(), kinds.KINDS["fit"].example
    problem(server.post("/v1/fits", json={}, headers=key), 422, "invalid-input")
    ok(server.post("/v1/fits", json=request, headers=key), 202)
    other = server.post(path, json={**request, "read": {"missing": [9]}}, headers=key)
    assert "another address or body" in problem(other, 422, "invalid-input")
