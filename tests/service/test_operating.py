"""Starting, migrating, backing up, expiring, and what the operator sees."""

import ast
import re
import shutil
import subprocess
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from prometheus_client.parser import text_string_to_metric_families

from cogdx.jobs import kinds
from cogdx_service.app import create_app
from cogdx_service.queue import broker
from cogdx_service.store.tables import metadata
from tests.service.backends import postgres_program
from tests.service.server import COGDX, DATABASE_URL, ROOT, Server, until

FIT = kinds.KINDS["fit"].example
DAY = 86_400
NAMED = ("name", "module", "id", "attr", "arg")
"""Where a syntax tree holds names."""


def test_the_migrations_make_the_schema_that_the_code_uses(server):
    create_app()  # It imports every table.
    with closing(server.connect()) as connection:
        # On PostgreSQL the reserve of disk is a table, which comes and goes with the free space.
        options = {"include_name": lambda name, *_: name != "disk_reserve"}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []


def test_several_processes_migrate_at_once(tmp_path):
    server = Server(tmp_path / "home")
    try:
        racers = [subprocess.Popen([*COGDX, "keys", "create"], env=server.environment) for _ in range(5)]
        assert [racer.wait() for racer in racers] == [0] * 5
        assert server.sql("SELECT count(*) FROM api_keys") == [(5,)]
        server.sql("UPDATE alembic_version SET version_num = '9999'")
        assert "later release" in server.command("keys", "list").stderr
    finally:
        server.__exit__()


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ({"lease_seconds": "soon"}, "COGDX_LEASE_SECONDS"),
        ({"database_url": "mysql://user:secret@localhost/db"}, "COGDX_DATABASE_URL"),
        ({"broker_url": "localhost:secret"}, "COGDX_BROKER_URL"),
        ({}, "--port"),
    ],
)
def test_what_stops_it_starting_is_named(server, tmp_path, setting, named):
    refused = server.sibling(tmp_path, **setting).command("serve", "--port", server.settings["port"])
    assert refused.returncode == 1
    assert named in refused.stderr
    assert "Traceback" not in refused.stderr
    assert "secret" not in refused.stderr


def test_a_backup_taken_under_load_is_restored(start, tmp_path):
    """The commands are those of docs/reference/operating.md."""
    server = start()
    key = server.new_key()
    client = server.client(key)
    fit = client.run("fits", json=FIT)
    dataset = client.post("/v1/datasets", json={"responses": FIT["responses"]}).json()
    blocker, queued = client.submit("probes", json={"seconds": 600}), client.submit("fits", json=FIT)
    client.running(blocker)
    restored, copy = Server(tmp_path / "restored", probes=True), tmp_path / "copy"
    if DATABASE_URL:
        source, target = server.settings["database_url"], restored.settings["database_url"]
        subprocess.run([postgres_program("pg_dump"), "--format=custom", f"--file={copy}", source], check=True)
        subprocess.run([postgres_program("pg_restore"), "--no-owner", f"--dbname={target}", copy], check=True)
    else:
        assert server.command("backup", copy).returncode == 0
        assert "exists" in server.command("backup", copy).stderr
        assert copy.stat().st_mode & 0o077 == (server.home / "cogdx.db").stat().st_mode & 0o077 == 0
        shutil.copy(copy, restored.home / "cogdx.db")
    with restored:
        again = restored.client(key)
        assert again.job(fit["id"]) == fit
        assert again.get(f"/v1/datasets/{dataset['id']}").json() == dataset
        assert again.get(fit["downloads"]["profiles.csv"]).text == client.get(fit["downloads"]["profiles.csv"]).text
        assert again.wait(queued)["result"] == fit["result"]


def test_old_things_expire_but_not_those_in_use(start):
    server = start(only=["api", "workers"])
    old, recent = (server.run("fits", json=FIT)["id"] for _ in range(2))
    unused, used = (server.post("/v1/datasets", json={"responses": FIT["responses"]}).json()["id"] for _ in range(2))
    unfinished = server.submit("probes", json={"seconds": 600})
    server.sql(f"UPDATE jobs SET created_at = 1, finished_at = finished_at - {89 * DAY}")
    server.sql(f"UPDATE jobs SET finished_at = finished_at - {2 * DAY} WHERE id = :id", id=old)
    server.sql(f"UPDATE datasets SET created_at = 1, used_at = used_at - {100 * DAY}")
    server.sql("UPDATE calibrations SET created_at = 1")
    server.submit("fits", json={**FIT, "responses": {"dataset": used}})

    with server.sibling(server.home, ["scheduler"]):
        until(lambda: not server.sql("SELECT 1 FROM datasets WHERE id = :id", id=unused))
    assert [server.get(f"/v1/jobs/{id}").status_code for id in (old, recent, unfinished)] == [404, 200, 200]
    assert server.get(f"/v1/datasets/{used}").ok
    assert not server.sql("SELECT 1 FROM chunks WHERE job_id = :id", id=old)
    warm = {**FIT, "estimation": {"start": old}}
    assert server.post("/v1/fits", json=warm).status_code == 202
    assert server.delete(f"/v1/jobs/{old}").status_code == 204
    assert server.post("/v1/fits", json=warm).status_code == 422


def test_metrics_tell_the_queue_job_time_and_failures(start):
    server = start()
    server.delete(f"/v1/jobs/{server.run('probes', json={'seconds': 0.6})['id']}")
    server.wait(server.submit("probes", json={"end": "refuse"}))
    ids = [server.submit("probes", json={"seconds": 600}) for _ in range(3)]
    server.running(ids[0])
    families = list(text_string_to_metric_families(server.get("/metrics").text))
    value = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert (value["cogdx_jobs_queued",], value["cogdx_jobs_running",]) == (2, 1)
    assert value["cogdx_queue_wait_seconds",] > 0
    assert [value["cogdx_jobs_finished_total", "probe", status] for status in ("succeeded", "failed")] == [1, 1]
    assert [value["cogdx_job_seconds_bucket", "probe", bound] for bound in ("0.5", "60", "+Inf")] == [0, 1, 1]
    assert value["cogdx_job_seconds_sum", "probe"] >= 0.6
    page = (ROOT / "docs/reference/operating.md").read_text()
    assert [family.name for family in families if f"`{family.name}" not in page] == []


def test_logs_tie_a_job_to_its_request_and_name_no_person(server):
    persons = [f"pupil-{n}" for n in range(5)]
    request = {**FIT, "responses": {**FIT["responses"], "persons": persons}}
    id = server.run("fits", json=request, headers={"X-Request-Id": "trace-7"})["id"]
    server.get(f"/v1/fits/{id}/persons/pupil-1/report")
    server.get(f"/v1/fits/{id}/profiles?person=pupil-2")
    server.get("/v1/nowhere/pupil-3")
    server.post("/v1/fits", json={**request, "responses": {**request["responses"], "scores": [[9, 9, 9]] * 5}})

    def messages():
        return {
            line["message"] for line in server.log() if (line.get("request_id"), line.get("job_id")) == ("trace-7", id)
        }

    until(lambda: messages() == {"request", "job started", "job succeeded"})
    assert "pupil-" not in server.log_path.read_text()
    assert re.fullmatch("[0-9a-f]+", server.get("/livez", headers={"X-Request-Id": "a b"}).headers["X-Request-Id"])


def test_nothing_is_pickled():
    assert broker.celery().conf.accept_content == ["json"]
    for path in (path for top in ("core", "service", "worker") for path in (ROOT / top).rglob("*.py")):
        names = [getattr(node, key, None) for node in ast.walk(ast.parse(path.read_text())) for key in NAMED]
        assert not [name for name in names if isinstance(name, str) and re.search(r"pickle\b", name.lower())], path
