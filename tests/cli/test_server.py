"""`--server`, against the real service and against stand-ins for what may answer in its place."""

import json
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.service.server import COGDX, Server, until


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), workers=1) as server:
        yield server, server.new_key()


@pytest.fixture
def service(keyed, folder, monkeypatch):
    server, key = keyed
    monkeypatch.setenv("COGDX_API_KEY", key)
    return server.client(key)


@contextmanager
def stand_in(*replies):
    """Gives each (status, headers, body) in turn. Yields its address and the paths that it was asked for."""
    asked, waiting = [], list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked.append(self.path)
            status, headers, body = waiting.pop(0)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.*")}


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "responses.csv", "q.csv", "--rule", "dina", "--thresholds", "0.7"],
        ["generate", "q.csv", "--persons", "50"],
    ],
)
def test_the_outputs_are_those_of_a_local_run(run, service, arguments):
    here, there = run(*arguments, "--out", "here"), run(*arguments, "--out", "there", "--server", service.url + "/")
    assert there.stdout == here.stdout
    assert files_in("there") == files_in("here")
    assert service.get("/v1/jobs").json()["jobs"][0]["id"] in there.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["score", "responses.csv", "m.json"],
        ["score", "responses.csv", "m.json", "--json"],
        ["fit", "responses.csv", "q.csv", "--start", "m.json", "--anchors", "Q01", "--json"],
    ],
)
def test_a_model_file_serves_there_too(fit, run, service, monkeypatch, arguments):
    monkeypatch.setattr("cogdx_service.cli.remote._PAGE", 300)
    fit("--save-model", "m.json", "--rule", "dina")
    assert run(*arguments, "--server", service.url).stdout == run(*arguments).stdout


def test_a_persons_page_is_that_of_a_local_run(fit, service):
    path = Path("responses.csv")
    path.write_text(path.read_text().replace("S0002", "a/b c?%"))
    fit("--person", "a/b c?%", "--html", "here.html")
    fit("--person", "a/b c?%", "--html", "there.html", "--server", service.url)
    assert Path("there.html").read_bytes() == Path("here.html").read_bytes()


def test_a_stored_dataset_is_an_argument(run, service):
    id = service.post("/v1/datasets", files={"file": Path("responses.csv").read_bytes()}).json()["id"]
    done = run("fit", json.dumps({"dataset": id}), "q.csv", "--json", "--server", service.url)
    assert json.loads(done.stdout)["persons"] == 1000


def test_a_refusal_is_that_of_a_local_run(fit, service):
    assert fit("--weight", "absent", "--server", service.url, code=2).stderr == fit("--weight", "absent", code=2).stderr


def test_a_missing_key_is_named(fit, service, monkeypatch):
    monkeypatch.delenv("COGDX_API_KEY")
    assert "COGDX_API_KEY" in fit("--server", service.url, code=1).stderr


def test_ctrl_c_cancels_the_job(service):
    command = [*COGDX, "simulate", "q.csv", "--replications", "5000", "--server", service.url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            [job] = until(
                lambda: [
                    job
                    for job in service.get("/v1/jobs").json()["jobs"]
                    if job["progress"].get("done") and job["status"] == "running"
                ]
            )
            process.send_signal(signal.SIGINT)
            assert job["id"] in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert service.wait(job["id"])["status"] == "cancelled"


def test_a_service_that_is_down_is_named(fit):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"No answer from {url}" in fit("--server", url, code=1).stderr
    assert "http://" in fit("--server", url.removeprefix("http://"), code=2).stderr


@pytest.mark.parametrize(
    "reply", [(307, {"Location": "/elsewhere"}, ""), (200, {}, "<html>"), (502, {}, "Bad gateway")]
)
def test_a_job_is_sent_once_and_never_redirected(fit, reply):
    with stand_in(reply) as (url, asked):
        assert "cogdx service" in fit("--server", url, code=1).stderr
    assert asked == ["/v1/fits"]


def test_polling_outlasts_an_outage_and_reports_the_jobs_failure(fit):
    job = {"id": "j1", "status": "queued", "progress": {}}
    failed = {**job, "status": "failed", "error": {"status": 500, "detail": "Its workers died."}}
    with stand_in((202, {}, json.dumps(job)), (503, {}, ""), (200, {}, json.dumps(failed))) as (url, asked):
        assert fit("--server", url, code=1).stderr == "Error: Its workers died.\n"
    assert asked == ["/v1/fits", "/v1/jobs/j1", "/v1/jobs/j1"]


def test_an_answer_keys_file_is_sent(service, run, choices):
    assert run(*choices, "--json", "--server", service.url).stdout == run(*choices, "--json").stdout
