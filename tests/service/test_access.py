"""Keys, the guards of a keyless service, and the stated limits."""

import socket
import time

import pytest

from cogdx.jobs import kinds
from tests.service.server import Server, problem

FIT = kinds.KINDS["fit"].example


@pytest.mark.parametrize("path", ["/v1/jobs", "/metrics", "/healthz", "/docs/"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "school.example"},
        {"Host": "127.0.0.1.school.example"},
        {"Origin": "https://school.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_with_no_key_a_foreign_header_is_refused(server, path, headers):
    assert next(iter(headers)) in problem(server.get(path, headers=headers), 403, "forbidden")


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "127.0.0.1"])
def test_with_no_key_the_machine_itself_is_served(server, host):
    assert server.get("/v1/jobs", headers={"Host": host, "Origin": f"http://{host}"}).ok


def test_with_no_key_it_will_not_listen_elsewhere(tmp_path):
    server = Server(tmp_path / "home")
    try:
        refused = server.command("serve", "--host", "0.0.0.0")
    finally:
        server.__exit__()
    assert refused.returncode == 1
    assert "cogdx keys create" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_a_key_is_made_used_and_revoked(start):
    server = start()
    earlier = server.run("fits", json=FIT)["id"]
    key = server.command("keys", "create").stdout.strip()
    holder = server.client(key)
    assert holder.job(earlier)["status"] == "succeeded"
    assert holder.get("/v1/jobs", headers={"Host": "school.example"}).ok
    for stranger in (server, server.client(key[:-1]), server.client("é")):
        problem(stranger.get("/v1/jobs"), 401, "unauthorized")
    assert server.get("/v1/jobs").headers["WWW-Authenticate"] == "Bearer"
    assert server.get("/healthz", headers={"Host": "school.example"}).ok

    listed = server.command("keys", "list").stdout
    secret = key.rpartition("_")[2]
    assert secret not in listed + server.log_path.read_text() + str(server.sql("SELECT * FROM api_keys"))
    assert server.command("keys", "revoke", listed.split()[0]).returncode == 0
    problem(holder.get("/v1/jobs"), 401, "unauthorized")
    problem(server.get("/v1/jobs"), 401, "unauthorized")


def test_a_mistyped_home_is_noticed(tmp_path):
    elsewhere = Server(tmp_path / "typo", database_url="")
    for command in (["keys", "list"], ["keys", "revoke", "abc"], ["backup", tmp_path / "copy"]):
        assert "There is no database" in elsewhere.command(*command).stderr
    assert "new database" in elsewhere.command("keys", "create").stderr
    assert elsewhere.command("keys", "create").stderr == ""


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_body_mb": 0.1, "max_memory_mb": 1000, "max_job_seconds": 1, "max_queued_jobs": 2}
    with Server(tmp_path_factory.mktemp("strict"), probes=True, workers=1, **limits) as server:
        yield server


@pytest.mark.parametrize(
    "body",
    [
        lambda: {"data": bytes(200_000)},
        lambda: {"files": {"responses": ("r.csv", bytes(200_000))}},
        lambda: {"data": iter([b" " * 1000] * 200)},
    ],
    ids=["json", "form", "of no stated length"],
)
def test_a_large_body_is_refused(strict, body):
    assert "COGDX_MAX_BODY_MB" in problem(strict.post("/v1/fits", **body()), 413, "body-too-large")


def test_a_refusal_reaches_a_client_that_sends_everything_first(strict):
    for _ in range(3):
        problem(strict.post("/v1/fits", data=bytes(30_000_000)), 413, "body-too-large")


def test_a_body_that_is_cut_short_is_not_stored(server):
    with socket.create_connection(("127.0.0.1", server.settings["port"]), timeout=30) as connection:
        connection.sendall(
            b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nid,i1\na,1\nb,0\n"
        )
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_a_large_body_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.settings["port"]), timeout=30) as connection:
        connection.sendall(b"POST /v1/fits HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("route", ["probes", "glances"])
def test_too_much_memory_is_refused(strict, route):
    detail = problem(strict.post(f"/v1/{route}", json={"memory": 2**31}), 422, "limit-exceeded")
    assert "2,048 MB" in detail
    assert "COGDX_MAX_MEMORY_MB" in detail


@pytest.mark.parametrize(("items", "attributes", "limit"), [(200_001, 1, "200,000"), (1001, 1001, "1,000")])
def test_too_many_items_or_attributes_are_refused(server, items, attributes, limit):
    q = {f"i{j}": [int(k == j % attributes) for k in range(attributes)] for j in range(items)}
    request = {"q_matrix": {"items": q}, "responses": {"items": list(q), "scores": [[0] * items, [1] * items]}}
    assert limit in problem(server.post("/v1/fits", json=request), 422, "limit-exceeded")


def test_too_many_attributes_for_exact_inference_are_refused(server):
    q = {f"i{j}": [int(k == j) for k in range(17)] for j in range(17)}
    request = {"q_matrix": {"items": q}, "responses": {"items": list(q), "scores": [[0] * 17, [1] * 17]}}
    request["estimation"] = {"inference": "exact"}
    assert "65,536" in problem(server.post("/v1/fits", json=request), 422, "limit-exceeded")


def test_a_full_queue_refuses_and_a_job_that_runs_too_long_fails(strict):
    ids = [strict.submit("probes", json={"seconds": 600, "hang": hang}) for hang in (True, False)]
    refused = strict.post("/v1/probes", json={})
    assert "COGDX_MAX_QUEUED_JOBS" in problem(refused, 429, "queue-full")
    assert refused.headers["Retry-After"]
    for id in ids:
        assert "COGDX_MAX_JOB_SECONDS" in strict.wait(id)["error"]["detail"]
    strict.run("probes", json={})


def test_the_rate_is_limited_for_each_tenant(start):
    server = start(only=["api"], max_requests_per_second=2)
    hasty, calm = map(server.client, server.new_keys("hasty", "calm"))
    refused = next(reply for _ in range(100) if not (reply := hasty.get("/v1/jobs")).ok)
    assert "COGDX_MAX_REQUESTS_PER_SECOND" in problem(refused, 429, "too-many-requests")
    assert calm.get("/v1/jobs").ok
    assert hasty.get("/healthz").ok
    time.sleep(int(refused.headers["Retry-After"]))
    assert hasty.get("/v1/jobs").ok


def test_the_api_processes_count_requests_together(start):
    server = start(only=["api"], api_processes=3, max_requests_per_second=0.001)
    answered = []
    while len({line["process"] for line in server.log() if line.get("route") == "/v1/jobs"}) < 2:
        answered.append(server.client().get("/v1/jobs").ok)
    assert sum(answered) == 1
