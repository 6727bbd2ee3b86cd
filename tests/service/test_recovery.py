"""Workers that die, stop or go silent, and servers that go away."""

import fcntl
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, nullcontext
from unittest.mock import Mock

import numpy as np
import psycopg
import pytest
from sqlalchemy.exc import OperationalError

from cogdx.jobs import kinds
from cogdx.jobs.kind import Request
from cogdx_service.common.problems import DATABASE_AWAY
from cogdx_service.queue import broker, leases, lifecycle
from cogdx_service.store import database
from cogdx_worker.scheduler import TICK_SECONDS, RequeueSilent
from tests.service.backends import Postgres, Redis
from tests.service.server import BROKER_URL, DATABASE_URL, Server, on_servers, problem, until

FIT = kinds.KINDS["fit"].example


def attempts(server, id):
    return tuple(server.sql("SELECT attempt, losses FROM jobs WHERE id = :id", id=id)[0])


def test_a_job_that_kills_its_worker_fails_and_the_queue_goes_on(start):
    server = start(max_attempts=3)
    deadly, harmless = server.submit("probes", json={"end": "die"}), server.submit("fits", json=FIT)
    error = server.wait(deadly)["error"]
    assert error["type"] == "urn:cogdx:worker-lost"
    assert "3 times" in error["detail"]
    assert server.wait(harmless)["status"] == "succeeded"
    parts = server.run("probes", json={"parts": [{}, {"end": "die"}, {}]})["result"]["parts"]
    assert [part["error"] for part in parts] == [None, error["detail"], None]
    assert 'cogdx_attempts_lost_total{kind="probe"} 6.0' in server.get("/metrics").text


def test_a_lost_worker_costs_only_its_part(start):
    server = start()
    id = server.submit("probes", json={"parts": [{}, {}, {"seconds": 2}, {}]})
    until(lambda: server.job(id)["progress"].get("done") == 2)
    first = server.holder(id)
    os.kill(first, signal.SIGKILL)
    pids = [part["result"]["pid"] for part in server.wait(id)["result"]["parts"]]
    assert [pid == first for pid in pids] == [True, True, False, False]
    # A process forked beside a thread may inherit a lock that nobody will release.
    assert len(os.listdir(f"/proc/{server.process.pid}/task")) == 1


def test_sigterm_hands_work_back_and_leaves_no_process(start):
    server = start(lease_seconds=600, max_attempts=1)
    id = server.submit("probes", json={"seconds": 600, "hang": True})
    os.kill(server.holder(id), signal.SIGTERM)
    until(lambda: attempts(server, id) == (2, 0))
    assert server.stop() == 0
    assert not server.family()
    assert server.sql("SELECT status, losses, worker FROM jobs") == [("queued", 0, None)]
    assert [line for line in server.log() if line["level"] != "info"] == []
    assert server.start().running(id)


def test_no_process_outlives_a_killed_supervisor_and_the_lease_recovers_its_work(start):
    server = start(lease_seconds=2)
    id = server.submit("probes", json={"seconds": 3})
    server.running(id)
    server.process.kill()
    until(lambda: not server.family())
    assert server.start().wait(id)["status"] == "succeeded"
    assert attempts(server, id)[1] >= 1


def test_a_worker_that_wakes_after_its_lease_cannot_change_the_result(start):
    server = start(workers=2, lease_seconds=2)
    id = server.submit("probes", json={"seconds": 1, "hang": True})
    sleeper = server.holder(id)
    # Not while it writes, or it would hold the lock in its sleep.
    with ExitStack() as stack:
        for name in ("next-writer.lock", "writer.lock"):
            fcntl.flock(stack.enter_context((server.home / name).open("ab")), fcntl.LOCK_EX)
        stack.enter_context(server.connect()).exec_driver_sql("UPDATE jobs SET losses = losses")
        os.kill(sleeper, signal.SIGSTOP)
        time.sleep(0.1)
    done = server.wait(id)
    assert done["result"]["pid"] != sleeper
    os.kill(sleeper, signal.SIGCONT)
    until(lambda: any(line["process"] == sleeper and line["message"] == "job stopped" for line in server.log()))
    assert server.job(id) == done
    assert server.sql("SELECT sum(times) FROM tallies WHERE event = 'succeeded'") == [(1,)]


def test_a_job_longer_than_its_lease_runs_once(start):
    server = start(workers=2, lease_seconds=3)
    assert attempts(server, server.run("probes", json={"seconds": 5, "hang": True})["id"]) == (1, 0)


def test_a_locked_database_costs_no_living_worker_its_job(start):
    server = start(workers=2, lease_seconds=1, max_attempts=1)
    ids = [server.running(server.submit("probes", json={"seconds": 7, "hang": hang}))["id"] for hang in (True, False)]
    with closing(server.connect()) as connection:
        # For several leases at a time, with hardly a gap between.
        for _ in range(2):
            connection.exec_driver_sql("LOCK jobs IN EXCLUSIVE MODE" if DATABASE_URL else "BEGIN IMMEDIATE")
            time.sleep(2.5)
            connection.commit()
    assert [(server.wait(id)["status"], attempts(server, id)) for id in ids] == [("succeeded", (1, 0))] * 2


def test_a_database_that_refuses_the_last_write_of_a_jobs_end_costs_only_time(start):
    """The calibration and the profiles have been written by then, and must not be stored twice."""
    server = start(lease_seconds=1, max_attempts=1)
    id = server.running(server.submit("probes", json={"seconds": 1, "end": "fit"}))["id"]
    if DATABASE_URL:
        refuse = "BEGIN RAISE read_only_sql_transaction; END"
        server.sql(f"CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS '{refuse}'")
        server.sql("CREATE TRIGGER refusal BEFORE INSERT ON tallies EXECUTE FUNCTION refuse()")
    else:
        server.sql("CREATE TRIGGER refusal BEFORE INSERT ON tallies BEGIN DELETE FROM absent; END")
    until(lambda: server.log_path.read_text().count("The database is away") > 8)
    server.sql("DROP TRIGGER refusal ON tallies" if DATABASE_URL else "DROP TRIGGER refusal")
    assert (server.wait(id)["status"], attempts(server, id)) == ("succeeded", (1, 0))
    assert server.sql("SELECT count(*) FROM calibrations") == [(1,)]


def test_a_lapsed_lease_counts_only_while_the_database_can_be_written(own_database, monkeypatch):
    monkeypatch.setattr(broker, "announce", lambda: None)
    with database.write() as connection:
        lifecycle.create(connection, "school", "1", "fit", lifecycle.Submission.of(Request({})), {})
    job, duty, ticks = leases.claim("silent"), RequeueSilent(), int(10 / TICK_SECONDS)

    def survives_half_a_lease():
        with database.write() as connection:
            connection.exec_driver_sql("UPDATE jobs SET lease_until = 1")
        for _ in range(ticks):
            duty()
        return leases.is_current(job)

    assert survives_half_a_lease()
    with monkeypatch.context() as outage, pytest.raises(OperationalError):
        outage.setattr(database, "write", Mock(side_effect=OperationalError(None, None, Exception())))
        duty()
    assert survives_half_a_lease()
    assert leases.renew(job, {})
    duty()
    assert survives_half_a_lease()
    duty()
    assert not leases.is_current(job)


def test_cancelling_stops_a_real_fit_in_the_same_worker(start):
    server = start()
    endless = {"estimation": {"starts": 1000, "tolerance": 1e-12}, "q_matrix": wide_q(), "responses": noise()}
    id = server.submit("fits", json=endless)
    worker = server.holder(id)
    until(lambda: server.job(id)["progress"])
    assert server.post(f"/v1/jobs/{id}/cancel").json()["status"] == "cancelled"
    assert server.run("probes", json={})["result"]["pid"] == worker


def wide_q():
    return {"items": {f"i{j}": [int(k in (j % 8, j // 4)) for k in range(8)] for j in range(32)}}


def noise():
    return {"items": list(wide_q()["items"]), "scores": np.random.default_rng(0).integers(0, 2, (2000, 32)).tolist()}


def test_lost_messages_are_made_up(start):
    api = start(only=["api"], queue="unread", broker_url=BROKER_URL or "")
    ids = [api.submit("probes", json={}) for _ in range(3)]
    with api.sibling(api.home, ["workers", "scheduler"], queue=f"other-{ids[0]}"):
        assert [api.wait(id)["status"] for id in ids] == ["succeeded"] * 3


def test_workers_with_no_shared_files_finish_one_study(start, tmp_path):
    """On the embedded default, the database is the one file that they share."""
    api = start(only=["api", "scheduler"])
    homes = [tmp_path / name if DATABASE_URL and BROKER_URL else api.home for name in ("east", "west")]
    with api.sibling(homes[0], ["workers"]) as east, api.sibling(homes[1], ["workers"]) as west:
        parts = api.run("probes", json={"parts": [{"seconds": 0.3}] * 10})["result"]["parts"]
        assert {part["result"]["pid"] for part in parts} == {*east.pids("worker"), *west.pids("worker")}
    if DATABASE_URL and BROKER_URL:
        assert [file for home in (*homes, api.home) for file in home.iterdir()] == []


@on_servers
def test_work_goes_on_through_outages_of_the_database_and_the_broker(start):
    with Postgres() as postgres, Redis() as redis:
        server = start(database_url=postgres.url, broker_url=redis.url, lease_seconds=6)
        id = server.submit("probes", json={"seconds": 1})
        server.running(id)
        postgres.stop()
        problem(server.get("/healthz"), 503, "unavailable")
        assert server.post("/v1/probes", json={}).headers["Retry-After"]
        assert server.get("/livez").ok
        time.sleep(7)
        postgres.start()
        until(lambda: server.get("/healthz").ok)
        assert server.wait(id)["status"] == "succeeded"
        assert attempts(server, id) == (1, 0)

        id = server.submit("probes", json={"seconds": 1})
        server.running(id)
        redis.stop()
        assert server.wait(id)["status"] == "succeeded"
        id = server.submit("fits", json=FIT)
        assert server.get("/healthz").ok
        redis.start()
        until(lambda: server.job(id)["status"] == "succeeded", 40)


@on_servers
def test_a_failover_costs_no_job_and_a_read_only_database_counts_as_away(start):
    with Postgres() as primary, Postgres().copy_as_standby(primary) as standby:
        hosts = f"127.0.0.1:{standby.port},127.0.0.1:{primary.port}"
        server = start(database_url=f"postgresql://cogdx@{hosts}/postgres", workers=2, lease_seconds=2, max_attempts=1)
        # One ends during the outage, and one needs its lease after it.
        ids = [server.running(server.submit("probes", json={"seconds": seconds}))["id"] for seconds in (2, 10)]

        def run(backend, *statements):
            with psycopg.connect(backend.url, autocommit=True) as connection:
                return [connection.execute(statement).statusmessage for statement in statements]

        # The old primary is fenced under its open connections, and later stops.
        run(primary, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
        until(lambda: not server.get("/healthz").ok, 10)
        problem(server.get("/healthz"), 503, "unavailable")
        problem(server.post("/v1/probes", json={}), 503, "unavailable")
        time.sleep(3)
        primary.stop()
        run(standby, "SELECT pg_promote()")
        until(lambda: server.get("/healthz").ok)
        assert [server.wait(id)["status"] for id in ids] == ["succeeded"] * 2
        assert server.sql("SELECT attempt, losses FROM jobs") == [(1, 0)] * 2
        assert [line for line in server.log() if "exception" in line] == []


@on_servers
def test_a_read_only_session_and_an_idle_transaction_count_as_away(own_database):
    with pytest.raises(DATABASE_AWAY, match="read-only"), database.write() as connection:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        connection.exec_driver_sql("DELETE FROM jobs")
    for next_step in (lambda: connection.exec_driver_sql("DELETE FROM jobs"), lambda: "commit"):
        with pytest.raises(DATABASE_AWAY), database.write() as connection:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 20")
            time.sleep(0.3)
            next_step()
    database.check_available()


@contextmanager
def small_disk(folder, megabytes):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]).returncode:
        pytest.skip("Needs the right to mount a small file system")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def on_disk(postgres, disk):
    """A database whose tables are on the disk."""
    shutil.chown(disk, "postgres")
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLESPACE small LOCATION '{disk}'")
        connection.execute("CREATE DATABASE small TABLESPACE small")
    return postgres.url.removesuffix("postgres") + "small"


def test_a_full_disk_gives_a_clear_error_and_corrupts_nothing(tmp_path):
    with Postgres() if DATABASE_URL else nullcontext() as postgres:
        folder = (postgres.folder if postgres else tmp_path) / "disk"
        folder.mkdir()
        with small_disk(folder, 24) as disk:
            where = {"home": tmp_path / "home", "database_url": on_disk(postgres, disk)} if postgres else {"home": disk}
            with Server(**where, probes=True, workers=1) as server:
                fill_and_recover(server, disk)
            if not postgres:
                with closing(sqlite3.connect(disk / "cogdx.db")) as connection:
                    assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def fill_and_recover(server, disk):
    (disk / "other").write_bytes(bytes(4_000_000))
    before = server.run("fits", json=FIT)
    too_large = server.submit("probes", json={"result_bytes": 30_000_000})
    assert server.wait(too_large)["error"]["type"] == "urn:cogdx:storage-full"

    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(30_000_000))
    rows = "".join(f"{os.urandom(100).hex()},1\n" for _ in range(130_000))
    refused = server.post("/v1/datasets", files={"file": ("large.csv", f"id,i1\n{rows}")})
    assert "Free space" in problem(refused, 507, "storage-full")
    assert server.job(before["id"]) == before

    (disk / "filler").unlink()
    (disk / "other").unlink()
    assert server.run("fits", json=FIT)["result"] == before["result"]
    assert server.get("/v1/datasets").json()["datasets"] == []
