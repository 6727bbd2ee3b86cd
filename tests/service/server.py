"""The service as real processes, for tests and benchmarks.

It runs on the embedded default, or on Redis and PostgreSQL when COGDX_TEST_BROKER_URL and COGDX_TEST_DATABASE_URL are
set. Each server then gets a new database and a queue of its own.

    with Server(tmp_path, workers=1, max_queued_jobs=5) as server:    # keywords are settings
        job = server.run("fits", json=request)
        server.get(f"/v1/jobs/{job['id']}/report")
"""

import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import requests
from sqlalchemy import NullPool, create_engine, make_url, text

from cogdx_service.store import keys

ROOT = Path(__file__).parents[2]
DATABASE_URL = os.environ.get("COGDX_TEST_DATABASE_URL")
BROKER_URL = os.environ.get("COGDX_TEST_BROKER_URL")
COGDX = [sys.executable, "-c", "from cogdx_service.cli import main; main()"]
FINAL = ("succeeded", "failed", "cancelled")

on_servers = pytest.mark.skipif(not (DATABASE_URL and BROKER_URL), reason="Needs Redis and PostgreSQL")


def until(condition, seconds=120, every=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Not so after {seconds} s: {condition}"
        time.sleep(every)
    return value


def problem(reply, status, type):
    """The `detail` of a reply that must be this problem."""
    assert (reply.status_code, reply.headers["Content-Type"]) == (status, "application/problem+json"), reply.text
    assert (reply.json()["type"], reply.json()["status"]) == (f"urn:cogdx:{type}", status)
    return reply.json()["detail"]


def example_files():
    return {"responses": ("responses.csv", (ROOT / "examples/responses.csv").read_bytes()),
            "q_matrix": ("q.csv", (ROOT / "examples/q.csv").read_bytes())}  # fmt: skip


def new_database(admin_url):
    name = f"cogdx_{secrets.token_hex(6)}"
    with psycopg.connect(admin_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return make_url(admin_url).set(database=name).render_as_string(hide_password=False)


def drop_database(admin_url, url):
    with psycopg.connect(admin_url, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {make_url(url).database} WITH (FORCE)")


class Client:
    """`requests`, with the server's address and a key."""

    def __init__(self, url, key=None):
        self.url, self.session = url, requests.Session()
        self.session.trust_env = False
        if key:
            self.session.headers["Authorization"] = f"Bearer {key}"

    def request(self, method, path, **options):
        return self.session.request(method, self.url + path, **{"timeout": 200, **options})

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, **options):
        return self.request("POST", path, **options)

    def put(self, path, **options):
        return self.request("PUT", path, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def socket(self, text):
        """A connection on which this text has been sent."""
        connection = socket.create_connection(("127.0.0.1", urlsplit(self.url).port), timeout=30)
        connection.sendall(text.encode())
        return connection

    def submit(self, route, **options):
        """The id of the new job, or of whatever else the route makes."""
        reply = self.post(f"/v1/{route}", **options)
        assert reply.status_code in (200, 201, 202), reply.text
        return reply.json()["id"]

    def job(self, id):
        return self.get(f"/v1/jobs/{id}").json()

    def running(self, id):
        return until(lambda: (job := self.job(id))["status"] == "running" and job)

    def wait(self, id, seconds=180):
        """The job, once it is final."""
        # The server may cut each wait short.
        ask = partial(self.get, f"/v1/jobs/{id}", headers={"Prefer": "wait=180"})
        return until(lambda: (job := ask().json())["status"] in FINAL and job, seconds)

    def run(self, route, **options):
        """A job that has succeeded."""
        job = self.wait(self.submit(route, **options))
        assert job["status"] == "succeeded", job["error"]
        return job


class Server(Client):
    """`only` picks roles. `probes` adds the job kinds of tests/service/kinds, and `variables` joins the environment."""

    def __init__(self, home, *, only=(), probes=False, variables=(), **settings):
        super().__init__(None)
        self.home, self.only, self.probes, self.variables = Path(home), tuple(only), probes, dict(variables)
        self.settings = {"home": self.home, "port": 0, "workers": 2, "api_processes": 1, **settings}
        self._own_database = DATABASE_URL and "database_url" not in settings
        if self._own_database:
            self.settings["database_url"] = new_database(DATABASE_URL)
        if BROKER_URL and "broker_url" not in settings:
            self.settings |= {"broker_url": BROKER_URL, "queue": f"cogdx-{secrets.token_hex(6)}"}
        self.home.mkdir(parents=True, exist_ok=True)
        self.log_path = self.home.with_name(f"{self.home.name}-{secrets.token_hex(3)}.log")
        self.process = None

    def sibling(self, home, only=(), **settings):
        """More processes on the same database and broker. The embedded ones need the same home."""
        shared = {"database_url": "", "broker_url": "", **self.settings, "port": 0, **settings}
        del shared["home"]
        return Server(home, only=only, probes=self.probes, **shared)

    @property
    def environment(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("COGDX_")}
        return (
            inherited | self.variables | {f"COGDX_{name.upper()}": str(value) for name, value in self.settings.items()}
        )

    def launch(self):
        if self.probes:
            command = [sys.executable, str(Path(__file__).with_name("with_probes.py")), *self.only]
        else:
            command = [*COGDX, "serve", *(f"--only={role}" for role in self.only)]
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                command, env=self.environment, stdout=log, stderr=log, stdin=subprocess.DEVNULL, start_new_session=True
            )
        return self

    def ready(self):
        def started():
            output = self.log_path.read_bytes()[self._log_start :].decode()
            assert self.process.poll() is None, output
            return '"process started"' in output and output

        if address := re.search(r"serving at http://.*?:(\d+),", until(started, 900)):
            # The port is kept, so that clients find a restarted server.
            self.url, self.settings["port"] = f"http://127.0.0.1:{address[1]}", address[1]
            assert self.get("/livez").ok
        return self

    def start(self):
        return self.launch().ready()

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.session.close()
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """SIGKILL to every one of its processes."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.session.close()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        if self.process:
            self.kill()
        if self._own_database:
            drop_database(DATABASE_URL, self.settings["database_url"])

    def command(self, *arguments):
        """Run `cogdx ...` with this server's settings."""
        return subprocess.run([*COGDX, *map(str, arguments)], env=self.environment, capture_output=True, text=True)

    def new_keys(self, *tenants, scope="full"):
        """A key for each tenant. They are stored directly, since the command takes seconds to start."""
        made = [f"cogdx_{secrets.token_hex(6)}_{secrets.token_hex(32)}" for _ in tenants]
        columns = "id, tenant, scope, name, digest, created_at"
        for tenant, key in zip(tenants, made, strict=True):
            values = {"id": key.split("_")[1], "tenant": tenant, "scope": scope, "digest": keys.digest(key)}
            adding = f"INSERT INTO api_keys ({columns}) VALUES (:id, :tenant, :scope, '', :digest, :now)"
            self.sql(adding, **values, now=time.time())
        time.sleep(keys.STALE_SECONDS)
        return made

    def new_key(self, tenant="default", scope="full"):
        if self.process is None:
            # The command also makes the database.
            return self.command("keys", "create", "--tenant", tenant, "--scope", scope).stdout.strip()
        return self.new_keys(tenant, scope=scope)[0]

    def client(self, key=None):
        return Client(self.url, key)

    def log(self):
        """The log's JSON lines so far."""
        lines = self.log_path.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}\n")]

    def pids(self, role):
        """The living processes of the role "api", "worker" or "scheduler"."""
        started = [line["pid"] for line in self.log() if line.get("role") == role]
        return sorted(self.family().keys() & started)

    def family(self):
        """The parent of each of its living processes, by id."""
        found = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, parent, group = stat.read_text().rpartition(")")[2].split()[:3]
                if int(group) == self.process.pid and state != "Z":
                    found[int(stat.parent.name)] = int(parent)
        return found

    def children(self, pid):
        return [child for child, parent in self.family().items() if parent == pid]

    def holder(self, id):
        """The process that runs a job, or one of its parts, once there is one."""
        query = "SELECT worker FROM jobs WHERE :id IN (id, parent_id) AND worker IS NOT NULL"
        return int(until(lambda: self.sql(query, id=id))[0].worker.rpartition(":")[2])

    def connect(self, file="cogdx.db"):
        """A SQLAlchemy connection to its database."""
        if url := self.settings.get("database_url"):
            return create_engine(
                "postgresql+psycopg://", creator=lambda: psycopg.connect(url), poolclass=NullPool
            ).connect()
        options = {"poolclass": NullPool, "connect_args": {"timeout": 60}}
        return create_engine(f"sqlite:///{self.home / file}", **options).connect()

    def sql(self, statement, **parameters):
        with closing(self.connect()) as connection:
            result = connection.execute(text(statement), parameters)
            rows = result.all() if result.returns_rows else None
            connection.commit()
            return rows
