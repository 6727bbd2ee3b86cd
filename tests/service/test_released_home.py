"""A home that release 3cad0ae wrote opens whole. released/write_home.py made the files that this reads."""

import base64
import csv
import gzip
import hmac
import io
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, insert

from cogdx_service.store import migrate
from tests.service.platforms import WAIT, Receiver, ok, one
from tests.service.server import DATABASE_URL, Server, problem, until

FOLDER = Path(__file__).with_name("released")
RECORDED = json.loads(gzip.decompress((FOLDER / "replies.json.gz").read_bytes()))
KEYS, IDS, REPLIES = RECORDED["keys"], RECORDED["ids"], RECORDED["replies"]
JOBS = [reply for path, reply in REPLIES.items() if path.startswith("/v1/jobs/") and path.count("/") == 3]
QUIZ = "/v1/assessments/quiz"


def restore(server):
    """On PostgreSQL, the first migration makes the released schema, and the dump's rows are copied into it."""
    with closing(sqlite3.connect(":memory:" if DATABASE_URL else server.home / "cogdx.db")) as dump:
        dump.executescript(gzip.decompress((FOLDER / "home.sql.gz").read_bytes()).decode())
        if not DATABASE_URL:
            return
        dump.row_factory = sqlite3.Row
        with server.connect() as connection:
            config, schema = Config(attributes={"connection": connection}), MetaData()
            config.set_main_option("script_location", str(Path(migrate.__file__).with_name("migrations")))
            command.upgrade(config, "0001")
            schema.reflect(connection, only=lambda name, _: name != "alembic_version")
            for table in schema.sorted_tables:
                for row in dump.execute(f"SELECT * FROM {table.name}"):
                    connection.execute(insert(table).values(dict(row)))
            connection.commit()


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory, receiver):
    server = Server(tmp_path_factory.mktemp("released"), workers=1, keep_days=0, webhook_networks="127.0.0.1")
    restore(server)
    server.sql("UPDATE webhooks SET url = :url", url=receiver.url)
    with server:
        yield server


@pytest.fixture(scope="module")
def client(upgraded):
    return upgraded.client(KEYS["full"])


def assert_holds(found, released, place):
    """Later releases may add fields, and must keep every value."""
    if isinstance(released, dict):
        assert released.keys() <= found.keys(), place
        for name, value in released.items():
            assert_holds(found[name], value, f"{place}.{name}")
    elif isinstance(released, list):
        assert len(found) == len(released), place
        for position, pair in enumerate(zip(found, released, strict=True)):
            assert_holds(*pair, f"{place}[{position}]")
    else:
        assert found == released, place


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def assert_earlier_attempts_count_unless_unlinked(client):
    later = {"responses": one("ann", {"Q01": 0}), "attempt": "later"}
    (alone,) = ok(client.post(f"{QUIZ}/scores", json={"responses": later["responses"]}))["profiles"]
    (linked,) = ok(client.post(f"{QUIZ}/responses", json=later))["profiles"]
    assert [each["attempt"] for each in ok(client.get(f"{QUIZ}/persons/ann"))["history"]] == ["retake", "later"]
    assert linked["profile"].count("?") < alone["profile"].count("?")
    shown = ("name", "live", "created_at", "next_run_at", "last_run", "attempts")
    definition = {name: value for name, value in REPLIES[QUIZ].items() if name not in shown}
    assert "warnings" not in ok(client.put(QUIZ, json=definition | {"link_attempts": False}))
    assert ok(client.post(f"{QUIZ}/responses", json=later))["profiles"] == [alone]


def test_all_that_was_stored_is_read_back_and_stays_in_use(client, receiver):
    for path, released in REPLIES.items():
        reply = client.get(path)
        assert reply.ok, (path, reply.text)
        if path == "/v1/webhooks":
            released = {"webhooks": [each | {"url": receiver.url} for each in released["webhooks"]]}
        if path == f"{QUIZ}/responses.csv":
            # The one change: an answer that was dated far ahead is dated at the upgrade.
            (redated,) = (row["answered_at"] for row in rows(reply.text) if row["id"] == "bo")
            assert abs(datetime.fromisoformat(redated) - datetime.now(UTC)) < timedelta(hours=1)
            released = released.replace("2099-01-01T00:00:00.000Z", redated)
            assert ok(client.post(f"{QUIZ}/responses", files={"responses": released}))["changed"] == 0
        if path.endswith(".csv"):
            assert_holds(rows(reply.text), rows(released), path)
        else:
            assert_holds(reply.text if isinstance(released, str) else reply.json(), released, path)

    # The rest changes the home, and so is in the same test.
    reply = ok(client.post(f"{QUIZ}/responses", json={"responses": one("ann", {"Q02": 1}), "attempt": "retake"}))
    whole = ok(client.post(f"{QUIZ}/scores", json={"responses": one("ann", {"Q01": 1, "Q02": 1, "Q16": 2})}))
    assert reply["calibration"] == 1
    assert reply["profiles"][0]["mastery"] == pytest.approx(whole["profiles"][0]["mastery"], abs=1e-9)
    assert len(ok(client.get(f"{QUIZ}/persons?limit=1000"))["profiles"]) == REPLIES[QUIZ]["attempts"]
    assert_earlier_attempts_count_unless_unlinked(client)
    run = ok(client.post(f"{QUIZ}/calibrations", headers=WAIT))["result"]
    assert (run["calibration"], run["compared_with"], run["persons"]) == (3, 1, 203)
    assert "Q02" not in [item["name"] for item in run["drift"]["items"]]


def test_every_kind_of_job_has_its_report(client):
    assert len({job["kind"] for job in JOBS}) == 13
    for job in JOBS:
        page = client.get(job["downloads"]["report.html"])
        assert page.ok and "</html>" in page.text, job["kind"]
    person = REPLIES[f"/v1/fits/{IDS['fit']}/profiles"]["profiles"][0]["person"]
    assert person in client.get(f"/v1/fits/{IDS['fit']}/persons/{person}/report").text


def test_a_stored_fit_scores_a_stored_dataset_as_it_did(client):
    job = client.run("scores", json={"responses": {"dataset": IDS["responses"]}, "model": IDS["fit"]})
    found = ok(client.get(f"/v1/fits/{job['id']}/profiles"))["profiles"]
    for person, released in zip(found, REPLIES[f"/v1/fits/{IDS['fit']}/profiles"]["profiles"], strict=True):
        assert person["mastery"] == pytest.approx(released["mastery"], abs=1e-9)


def test_the_queued_job_runs_and_the_webhook_is_signed_with_its_old_secret(client, receiver):
    job = client.wait(IDS["queued"])
    assert (job["status"], job["result"]["persons"]) == ("succeeded", 120)
    _, headers, body = until(lambda: [each for each in receiver.received if job["id"].encode() in each[2]])[0]
    key = base64.b64decode(RECORDED["secret"].removeprefix("whsec_"))
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()


def test_datasets_are_settled_by_how_the_release_read_them(client):
    found = [ok(client.get(f"/v1/datasets/{IDS[name]}"))["ids"] for name in ("responses", "q_matrix", "unread")]
    assert [(each["settled"], each["columns"]) for each in found] == [(True, ["id"]), (True, []), (False, [])]
    assert f"{IDS['unread']}:1 ('pupil')" in problem(client.delete("/v1/persons/7"), 409, "conflict")


def test_keys_keep_their_tenants_and_scopes(upgraded):
    path, body = f"/v1/fits/{IDS['model']}/scores", {"responses": one("ann", {"i1": 1})}
    ok(upgraded.client(KEYS["score"]).post(path, json=body))
    problem(upgraded.client(KEYS["score"]).get("/v1/jobs"), 403, "forbidden")
    problem(upgraded.client(KEYS["revoked"]).post(path, json=body), 401, "unauthorized")
    problem(upgraded.client(KEYS["stranger"]).post(path, json=body), 404, "not-found")
