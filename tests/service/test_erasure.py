import json
from urllib.parse import quote

import numpy as np
import pytest
from sqlalchemy import inspect

from cogdx.jobs import kinds
from tests.live.worlds import Q_MATRIX, draw, form, truth
from tests.service.platforms import Assessment, ok, one
from tests.service.server import DATABASE_URL, problem

PERSON = "/zoë/7c1f%x_@example.org"


def places(server, person):
    """Where the id is found: in any cell of any table, in any byte of the home, or in the log."""
    with server.connect() as connection:
        tables = inspect(connection).get_table_names()
    needle, found = person.encode(), set()
    for table in tables:
        cells = (cell for row in server.sql(f"SELECT * FROM {table}") for cell in row)
        if any(
            needle in (bytes(cell) if isinstance(cell, bytes | memoryview) else str(cell).encode()) for cell in cells
        ):
            found.add(table)
    files = [*filter(lambda path: path.is_file(), server.home.iterdir()), server.log_path]
    return found | {path.name for path in files if needle in path.read_bytes()}


def test_a_person_is_gone_from_everything(start):
    server = start()
    responses = form(draw(truth(), 300, np.random.default_rng(1)))
    responses["persons"][7] = PERSON
    request = {"responses": responses, "q_matrix": Q_MATRIX, "report": []}
    fit = server.run("fits", json=request, headers={"Idempotency-Key": quote(PERSON)})["id"]
    server.run("comparisons", json={**request, "models": [{"rule": "dina"}, {"rule": "dino"}]})
    dataset = ok(server.post("/v1/datasets", json={"responses": responses}), 201)["id"]
    server.wait(ok(server.post(f"/v1/fits/{fit}/scores", json={"responses": {"dataset": dataset}}), 202)["id"])
    ok(server.post("/v1/datasets", json={"responses": one(PERSON, {"i1": 1}), "name": f"{PERSON}.csv"}), 201)
    forms = server.run("forms", json={**kinds.by_command("forms").example, "students": [PERSON, "p1"]})["id"]
    test = Assessment(server)
    test.post("/responses", responses=responses)
    test.run()
    body = {"responses": one(PERSON, {"i1": 1}), "attempt": 2}
    ok(server.post(f"{test.path}/responses", json=body, headers={"Idempotency-Key": "k"}))
    model = ok(server.get(f"/v1/fits/{fit}/model"))
    server.submit("probes", json={"seconds": 600})
    waiting = server.submit("fits", json=request)
    assert places(server, PERSON) >= {"attempts", "chunks", "datasets", "jobs"}

    erased = ok(server.delete(f"/v1/persons/{quote(PERSON, safe='')}"))
    assert (erased["attempts"], erased["datasets"]) == (2, 2)
    assert sum(each["students"] for each in ok(server.get(f"/v1/jobs/{forms}"))["result"]["forms"]) == 1
    ok(server.post(f"{test.path}/responses", json=body, headers={"Idempotency-Key": "k"}))
    assert places(server, PERSON) == set()

    for job in ok(server.get("/v1/jobs?status=running"))["jobs"]:
        server.post(f"/v1/jobs/{job['id']}/cancel")
    assert server.wait(waiting)["result"]["persons"] == test.run()["persons"] == 299
    assert ok(server.get(f"/v1/fits/{fit}/profiles"))["total"] == 299
    assert ok(server.get(f"/v1/fits/{fit}/model")) == model
    assert places(server, PERSON) == set()
    assert ok(server.delete(f"/v1/persons/{quote(PERSON, safe='')}")) == {"attempts": 0, "datasets": 0, "jobs": 0}


def test_no_copy_is_left_where_rows_were_moved(start):
    server = start(only=["api"])
    test, rng = Assessment(server), np.random.default_rng(2)
    ids, items = [rng.bytes(8).hex() for _ in range(3000)], list(Q_MATRIX["items"])
    for _ in range(4):
        scores = np.where(rng.random((len(ids), 20)) < rng.random((len(ids), 1)) ** 2, 1, None).tolist()
        test.post("/responses", responses={"items": items, "persons": list(rng.permutation(ids)), "scores": scores})
    if not DATABASE_URL:
        server.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        stored = (server.home / "cogdx.db").read_bytes()
        ids.sort(key=lambda id: -stored.count(id.encode()))
    for id in ids[:10]:
        ok(server.delete(f"/v1/persons/{id}"))
        assert places(server, id) == set()


def test_a_numeric_id_is_found_in_the_column_that_a_fit_named(server):
    table = "i1,i2,code\n" + "".join(f"{n % 2},{n // 2 % 2},{n % 3 + 880_001}\n" for n in range(12))
    dataset = ok(server.post("/v1/datasets", data=table, headers={"Content-Type": "text/csv"}), 201)["id"]
    q_matrix = {"attributes": ["add"], "items": {"i1": [1], "i2": [1]}}
    read = {"id": "code", "repeats": "last"}
    server.run("fits", json={"responses": {"dataset": dataset}, "q_matrix": q_matrix, "read": read, "report": []})
    assert ok(server.delete("/v1/persons/880002")) == {"attempts": 0, "datasets": 1, "jobs": 1}
    assert ok(server.get(f"/v1/datasets/{dataset}"))["preview"]["rows"] == 8


def test_a_column_that_may_hold_ids_is_asked_about(server):
    table = "i1,ticket\n1,730518264901\n0,730518264902\n"
    dataset = ok(server.post("/v1/datasets", data=table, headers={"Content-Type": "text/csv"}), 201)["id"]
    Assessment(server).answer("730518264902", {"i1": 1})
    assert f"{dataset}:2 ('ticket')" in problem(server.delete("/v1/persons/730518264902"), 409, "conflict")
    assert places(server, "730518264902") - {"cogdx.db", "cogdx.db-wal"} == {"datasets"}
    assert ok(server.delete("/v1/persons/730518264902?other_column=ticket"))["datasets"] == 0
    assert ok(server.delete("/v1/persons/730518264902?id_column=Ticket"))["datasets"] == 1
    assert places(server, "730518264902") == set()


def store(client, field="responses", spec=None, *, table):
    form = {"files": {field: ("table.csv", table)}, "data": {"spec": json.dumps(spec or {})}}
    return ok(client.post("/v1/datasets", **form), 201)["id"]


def rows(client, dataset):
    return ok(client.get(f"/v1/datasets/{dataset}"))["preview"]["rows"]


@pytest.fixture
def tenant(start):
    """A server of its own, since short ids would be found in other tests' datasets."""
    return start()


def test_columns_of_one_name_are_settled_dataset_by_dataset(tenant):
    named, numbered = (store(tenant, table='"",i1\n17,1\n18,0\n') for _ in range(2))
    detail = problem(tenant.delete("/v1/persons/17"), 409, "conflict")
    assert f"{named}:1 ('')" in detail and f"{numbered}:1 ('')" in detail
    assert ok(tenant.delete(f"/v1/persons/17?id_column={named}:1&other_column={numbered}:1"))["datasets"] == 1
    assert (rows(tenant, named), rows(tenant, numbered)) == (1, 2)


def test_a_repeat_without_the_answers_takes_nobody_else(tenant):
    datasets = [store(tenant, table="id,sis_id,i1\n10001,20002,1\n20002,30003,0\n") for _ in range(11)]
    assert " and 2 more." in problem(tenant.delete("/v1/persons/20002"), 409, "conflict")
    assert ok(tenant.delete("/v1/persons/20002?id_column=sis_id&other_column=id"))["datasets"] == 11
    problem(tenant.delete("/v1/persons/20002"), 409, "conflict")
    assert {rows(tenant, each) for each in datasets} == {1}


def test_each_dataset_is_erased_from_by_the_column_that_it_was_read_by(tenant):
    table = "id,matric,i1,i2\n" + "".join(f"{n + 1},{n + 5},{n % 2},{n // 2 % 2}\n" for n in range(12))
    q_matrix, read = {"attributes": ["add"], "items": {"i1": [1], "i2": [1]}}, {"id": "matric"}
    uploaded, fitted, scored, appended, unread = (
        store(tenant, table=table, spec=spec) for spec in [{"read": read}, *[None] * 4]
    )
    request = {"responses": {"dataset": fitted}, "q_matrix": q_matrix, "read": read, "report": []}
    fit = tenant.run("fits", json=request)["id"]
    tenant.wait(ok(tenant.post(f"/v1/fits/{fit}/scores", json={"responses": {"dataset": scored}}), 202)["id"])
    ok(tenant.put("/v1/assessments/quiz", json={"q_matrix": q_matrix, "read": read}), 201)
    ok(tenant.post("/v1/assessments/quiz/responses", json={"responses": {"dataset": appended}}))
    assert (
        tenant.post("/v1/fits", json=request | {"responses": {"dataset": unread}, "read": {"id": "i1"}}).status_code
        == 422
    )
    assert tenant.delete(f"/v1/jobs/{fit}").status_code == 204

    assert f"{unread}:2 ('matric')" in problem(tenant.delete("/v1/persons/16"), 409, "conflict")
    assert [rows(tenant, each) for each in (uploaded, fitted, scored, appended, unread)] == [11, 11, 11, 11, 12]
    assert f"{fitted}:1 ('id')" in problem(tenant.delete("/v1/persons/2"), 409, "conflict")
    assert [rows(tenant, each) for each in (uploaded, fitted, scored, appended, unread)] == [11, 11, 11, 11, 11]


def test_an_item_of_a_q_matrix_is_not_taken_for_a_person(tenant):
    table = "id,add,carry\n1,1,0\n2,0,1\n3,1,1\n"
    uploaded, used = store(tenant, "q_matrix", table=table), store(tenant, "file", table=table)
    ok(tenant.post("/v1/identifications", json={"q_matrix": {"dataset": used}}))
    problem(tenant.delete("/v1/persons/2"), 409, "conflict")
    assert (rows(tenant, uploaded), rows(tenant, used)) == (3, 3)


@pytest.mark.parametrize("asked", [0, 1])
@pytest.mark.parametrize("spellings", [("=quoted", "'=quoted"), ("640918273645", "640918273645.0")])
def test_an_id_goes_as_both_csv_and_json_spell_it(server, spellings, asked):
    test, responses = Assessment(server), form(draw(truth(), 50, np.random.default_rng(4)))
    for id in spellings:
        responses["persons"][0] = id
        test.answer(id, {"i1": 1})
        ok(server.post("/v1/datasets", json={"responses": responses}), 201)
        server.run("fits", json={"responses": responses, "q_matrix": Q_MATRIX, "report": []})
    assert ok(server.delete(f"/v1/persons/{quote(spellings[asked])}")) == {"attempts": 2, "datasets": 2, "jobs": 2}
    assert places(server, spellings[0]) == set()


@pytest.mark.parametrize(("id", "encoding"), [("Kučera", "cp1250"), ("Петров", "cp1251"), ("#REF!", "utf-8")])
def test_an_id_that_no_job_would_take_is_erased_from_a_dataset(server, id, encoding):
    table = f"id,i1\n{id},1\nann,0\n".encode(encoding)
    dataset = ok(server.post("/v1/datasets", data=table, headers={"Content-Type": "text/csv"}), 201)["id"]
    assert ok(server.delete(f"/v1/persons/{quote(id)}"))["datasets"] == 1
    assert ok(server.get(f"/v1/datasets/{dataset}"))["preview"]["rows"] == 1


def test_another_tenants_person_of_the_same_id_stays(start):
    server = start(only=["api"])
    mine, theirs = (Assessment(server.client(server.new_key(tenant))) for tenant in ("mine", "theirs"))
    for test in (mine, theirs):
        test.answer("ann", {"i1": 1})
    ok(mine.client.delete("/v1/persons/ann"))
    assert (mine.get()["attempts"], theirs.get()["attempts"]) == (0, 1)


def test_a_running_fit_does_not_write_the_person_back(server):
    responses = form(draw(truth(), 2000, np.random.default_rng(3)), "running-")
    request = {"responses": responses, "q_matrix": Q_MATRIX, "estimation": {"starts": 400}, "report": []}
    id = server.submit("fits", json=request)
    server.holder(id)
    assert ok(server.delete("/v1/persons/running-p2000"))["jobs"] == 1
    assert server.wait(id)["status"] == "succeeded"
    assert ok(server.get(f"/v1/fits/{id}/profiles"))["total"] == 1999
    assert places(server, "running-p2000") == set()
