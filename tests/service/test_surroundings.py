"""The service beside other software, as that software behaves: Celery, kombu, Redis, PgBouncer, SQLite, cgroups."""

import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from queue import Empty

import pytest
from kombu.transport import sqlalchemy as sql_transport

from cogdx.jobs import kinds
from cogdx_service.assessments.schedules import Schedule, next_run
from cogdx_service.common.settings import SetupError
from cogdx_service.queue import broker
from cogdx_service.store import engines
from cogdx_service.store.migrate import migrate
from tests.service.backends import PgBouncer, Redis, certificate_for_localhost
from tests.service.server import DATABASE_URL, on_servers

FIT = kinds.KINDS["fit"].example


def test_celerys_own_variables_are_ignored(start):
    names = ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND", "CONFIG_MODULE", "LOADER")
    server = start(variables={f"CELERY_{name}": "absent://" for name in names} | {"DJANGO_SETTINGS_MODULE": "absent"})
    server.run("probes", json={})
    assert [line for line in server.log() if line["level"] != "info"] == []


def test_polling_an_empty_embedded_queue_does_not_reach_kombus_own_query(configure, monkeypatch):
    """This fails if kombu stops polling through the private method that the channel overrides."""
    configure()
    broker.prepare()
    calls, own = [], sql_transport.Channel._get
    monkeypatch.setattr(sql_transport.Channel, "_get", lambda *arguments: calls.append(1) or own(*arguments))
    with broker.celery().connection_for_read() as connection, connection.SimpleQueue("cogdx") as queue:
        with pytest.raises(Empty):
            queue.get(timeout=0.1)
        assert not calls
        queue.put("ready")
        assert queue.get(timeout=5).payload == "ready"
        assert calls


def test_preparing_the_embedded_queue_leaves_no_file_open_to_cross_a_fork(configure, tmp_path):
    """This fails if kombu stops keeping its engines in the private attribute that `prepare` empties."""
    configure()
    broker.prepare()
    assert (tmp_path / "queue.db").exists()
    files = [os.path.realpath(entry) for entry in os.scandir("/proc/self/fd")]
    assert [file for file in files if file.startswith(str(tmp_path))] == []


def test_an_old_sqlite_stops_the_start_and_is_named(configure, monkeypatch):
    configure()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SetupError, match=r"3\.35 or later.*COGDX_DATABASE_URL"):
        migrate()


@pytest.mark.parametrize(
    "quota",
    [
        "echo 50000 100000 > cpu.max",
        "mkdir cpu && echo 100000 | tee cpu/cpu.cfs_quota_us > cpu/cpu.cfs_period_us",
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_the_default_counts_follow_a_containers_cpu_quota(quota):
    """The quota's files are made up, in a mount namespace that only this test's process sees."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs tmpfs /sys/fs/cgroup"
    if subprocess.run([*private, mount], capture_output=True).returncode:
        pytest.skip("Needs the right to make a mount namespace")
    code = "from cogdx_service.common.settings import Settings as S; print(S().workers, S().api_processes)"
    script = f'{mount} && cd /sys/fs/cgroup && {quota} && "$0" -c "$1"'
    assert subprocess.check_output([*private, script, sys.executable, code], text=True).split() == ["1", "1"]


@pytest.mark.parametrize(
    ("cron", "in_spring", "in_autumn"), [("30 2 * * *", 1, 1), ("30 */2 * * *", 0, 2), ("*/30 2 * * *", 0, 4)]
)
def test_only_a_schedule_with_no_wildcard_in_its_time_allows_for_daylight_saving(cron, in_spring, in_autumn):
    """Its runs in the hour from 02:00, on the nights when the clocks skip and repeat that hour."""

    def count(start, end):
        at, end, runs = datetime.fromisoformat(start).timestamp(), datetime.fromisoformat(end).timestamp(), 0
        while (at := next_run(Schedule(cron, "Europe/Vienna"), at)) < end:
            runs += 1
        return runs

    assert count("2026-03-29T01:50+01:00", "2026-03-29T03:10+02:00") == in_spring
    assert count("2026-10-25T01:50+02:00", "2026-10-25T03:10+01:00") == in_autumn


@on_servers
def test_rediss_verifies_the_certificate_and_the_name(configure, tmp_path, monkeypatch):
    certificate, key = certificate_for_localhost(tmp_path)

    def depth(host, query=""):
        configure(broker_url=f"rediss://{host}:{redis.tls_port}/0{query}")
        return broker.depth()

    with Redis(certificate=certificate, key=key) as redis:
        for host, query, fault in [
            ("localhost", "", "self.signed"),
            ("localhost", f"?ssl_certfile={certificate}&ssl_keyfile={key}", "self.signed"),
            ("127.0.0.1", f"?ssl_ca_certs={certificate}", "mismatch"),
        ]:
            with pytest.raises(Exception, match=f"CERTIFICATE_VERIFY_FAILED.*{fault}"):
                depth(host, query)
        assert depth("localhost", f"?ssl_ca_certs={certificate}") == 0
        assert depth("localhost", "?ssl_cert_reqs=none") == 0
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert depth("localhost") == 0
        with pytest.raises(Exception, match="mismatch"):
            depth("127.0.0.1")


@on_servers
def test_it_works_through_pgbouncer_in_transaction_mode(start, database_url):
    with PgBouncer(DATABASE_URL) as pgbouncer:
        server = start(database_url=pgbouncer.url_for(database_url), workers=2)
        assert server.put("/v1/assessments/quiz", json={"q_matrix": FIT["q_matrix"]}).ok

        def use(_):
            client = server.client()
            for _ in range(6):
                client.run("probes", json={"parts": [{}]})
                assert client.post("/v1/assessments/quiz/responses", json={"responses": FIT["responses"]}).ok

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(use, range(6)))
        assert [line for line in server.log() if line["level"] != "info"] == []
        assert server.sql("SHOW idle_in_transaction_session_timeout") == [("0",)], "It leaked to other clients"
        server.kill()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgres://u:a/b%40c@h/d", {"user": "u", "password": "a/b@c", "host": "h", "dbname": "d"}),
        ("postgresql+psycopg://u@h:6/d", {"user": "u", "host": "h", "port": "6", "dbname": "d"}),
        ("postgresql://a:1,[::1]:2/d", {"host": "a,::1", "port": "1,2", "dbname": "d"}),
        ("postgresql:///d?host=/run/postgresql", {"host": "/run/postgresql", "dbname": "d"}),
    ],
)  # fmt: skip
def test_a_database_url_is_read_as_libpq_reads_it(url, expected):
    assert engines.libpq_parameters(url) == expected
