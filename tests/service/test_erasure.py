import json
import os
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from urllib.parse import quote

import numpy as np
import pytest
from sqlalchemy import inspect

from cogdx.jobs import kinds
from cogdx_service.app import create_app
from cogdx_service.privacy import erasure
from cogdx_service.store import datasets
from tests.live.worlds import Q_MATRIX, draw, form, truth
from tests.service.backends import Postgres
from tests.service.platforms import Assessment, ok, one
from tests.service.server import DATABASE_URL, Server, example_files, problem, until
from tests.service.test_recovery import on_disk, small_disk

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
    forms = server.run("forms", json={**kinds.KINDS["forms"].example, "students": [PERSON, "p1"]})["id"]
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


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("erasure"), workers=1) as running:
        yield running, running.client(running.new_key())


@pytest.fixture
def tenant(shared):
    """A client with no datasets and no jobs, since short ids would be found in those of other tests."""
    yield (client := shared[1])
    for things in ("datasets", "jobs", "assessments"):
        for each in ok(client.get(f"/v1/{things}"))[things]:
            client.delete(f"/v1/{things}/{each.get('id') or each['name']}")


def store(client, table, field="responses", **spec):
    form = {"files": {field: ("table.csv", table)}, "data": {"spec": json.dumps(spec)}}
    return ok(client.post("/v1/datasets", **form), 201)["id"]


def rows(client, dataset):
    return ok(client.get(f"/v1/datasets/{dataset}"))["preview"]["rows"]


def id_columns(client, dataset):
    """None if they are not settled."""
    ids = ok(client.get(f"/v1/datasets/{dataset}"))["ids"]
    return ids["columns"] if ids["settled"] else None


def erase(client, person, query=""):
    return client.delete(f"/v1/persons/{quote(person, safe='')}?{query}")


def fit(client, responses, **more):
    return client.run("fits", json={"responses": responses, "q_matrix": TWO_ITEMS, "report": [], **more})["id"]


TWO_ITEMS = {"attributes": ["add"], "items": {"i1": [1], "i2": [1]}}
TERMS = "roll,term,i1,i2\n" + "".join(f"{n // 3 + 1},{n % 3 + 1},{n % 2},{n // 2 % 2}\n" for n in range(60))


def test_an_unsettled_dataset_is_asked_about_once(tenant):
    dataset = store(tenant, TERMS)
    fit(tenant, {"dataset": dataset})
    assert id_columns(tenant, dataset) is None
    assert ok(erase(tenant, "21"))["datasets"] == 0
    for person in range(1, 21):
        assert f"{dataset}:1 ('roll')" in problem(erase(tenant, str(person)), 409, "conflict")
    assert ok(erase(tenant, "7", "id_column=Roll"))["datasets"] == 1
    assert id_columns(tenant, dataset) == ["roll"]
    assert ok(erase(tenant, "1"))["datasets"] == 1
    assert rows(tenant, dataset) == 54


def test_other_column_settles_the_columns_that_it_names(tenant):
    dataset = store(tenant, "roll,term\n101,1\n102,2\n")
    assert f"{dataset}:2 ('term')" in problem(erase(tenant, "2"), 409, "conflict")
    ok(erase(tenant, "2", f"other_column={dataset}:2"))
    ok(erase(tenant, "1"))
    problem(erase(tenant, "101"), 409, "conflict")
    ok(erase(tenant, "101", f"other_column={dataset}:*"))
    ok(erase(tenant, "102"))
    assert (id_columns(tenant, dataset), rows(tenant, dataset)) == ([], 2)


def test_a_name_does_not_unsettle_a_dataset_or_put_persons_in_a_q_matrix(tenant):
    table = "id,add,carry\n1,1,0\n2,0,1\n3,1,1\n"
    responses, q_matrix = store(tenant, table), store(tenant, table, "q_matrix")
    assert ok(erase(tenant, "2", "other_column=id"))["datasets"] == 0
    assert ok(erase(tenant, "3", "id_column=id"))["datasets"] == ok(erase(tenant, "2"))["datasets"] == 1
    assert (rows(tenant, responses), rows(tenant, q_matrix)) == (1, 3)


def test_columns_with_no_name_are_settled_dataset_by_dataset(tenant):
    named, numbered = (store(tenant, '"",i1\n17,1\n18,0\n') for _ in range(2))
    detail = problem(erase(tenant, "17"), 409, "conflict")
    assert f"{named}:1 ('')" in detail and f"{numbered}:1 ('')" in detail
    assert ok(erase(tenant, "17", f"id_column={named}:1&other_column={numbered}:1"))["datasets"] == 1
    assert (rows(tenant, named), rows(tenant, numbered)) == (1, 2)


def test_each_dataset_is_erased_from_by_the_column_that_it_was_first_read_by(tenant):
    table = "id,matric,i1,i2\n" + "".join(f"{n + 1},{n + 5},{n % 2},{n // 2 % 2}\n" for n in range(12))
    read = {"id": "matric"}
    every = uploaded, fitted, scored, appended, unread = [store(tenant, table, read=read)] + [
        store(tenant, table) for _ in range(4)
    ]
    id = fit(tenant, {"dataset": fitted}, read=read)
    tenant.wait(ok(tenant.post(f"/v1/fits/{id}/scores", json={"responses": {"dataset": scored}}), 202)["id"])
    Assessment(tenant, q_matrix=TWO_ITEMS, read=read).post("/responses", responses={"dataset": appended})
    assert (id_columns(tenant, uploaded), id_columns(tenant, unread)) == (["matric"], ["id"])

    assert ok(erase(tenant, "16"))["datasets"] == 4
    # These were stored as having their ids in `id`, so that column may hold other persons' or the same ones'.
    assert f"{fitted}:1 ('id')" in problem(erase(tenant, "2"), 409, "conflict")
    assert [rows(tenant, each) for each in every] == [11] * 5
    ok(erase(tenant, "2", "other_column=id"))
    assert [id_columns(tenant, each) for each in every] == [["matric"]] * 4 + [["id"]]


def test_q_matrices_and_responses_with_no_ids_hold_no_persons(tenant):
    table = "id,add,carry\n1,1,0\n2,0,1\n3,1,1\n"
    used, nameless = store(tenant, table, "file"), store(tenant, "i1,i2\n1,0\n0,1\n1,1\n0,0\n")
    ok(tenant.post("/v1/identifications", json={"q_matrix": {"dataset": used}}))
    fit(tenant, {"dataset": nameless})
    as_json = ok(tenant.post("/v1/datasets", json={"responses": {"items": ["i1"], "scores": [[1]]}}), 201)["id"]
    assert [id_columns(tenant, each) for each in (used, store(tenant, table, "q_matrix"), nameless, as_json)] == [
        []
    ] * 4
    store(tenant, example_files()["q_matrix"][1], "file")
    assert ok(erase(tenant, "1"))["datasets"] == 0


def test_a_person_in_the_header_is_asked_about(shared, tenant):
    headless = store(tenant, "ann.lee,A,B\nbo,B,C\n")
    turned = store(tenant, "item,ann.lee,bo,cy\ni1,1,0,1\ni2,0,1,1\n")
    detail = problem(erase(tenant, "ann.lee"), 409, "conflict")
    assert f"{headless}:1 " in detail and f"{turned}:0 (the header)" in detail
    assert ok(erase(tenant, "ann.lee", f"id_column={headless}:1&id_column={turned}:0"))["datasets"] == 2
    assert places(shared[0], "ann.lee") == set()
    assert ok(erase(tenant, "bo"))["datasets"] == 2


@pytest.mark.parametrize("person", ["a\nb", "a\r\nb", "a/report", "a?b#c%2F", "..", "'=x", "\U0001f600" * 256])
def test_any_id_that_is_stored_is_read_and_erased(tenant, person):
    responses = {"items": ["i1", "i2"], "persons": [person, "=x", "c", "d"], "scores": [[1, 1], [0, 1], [1, 0], [0, 0]]}
    Assessment(tenant).post("/responses", responses=responses)
    ok(tenant.post("/v1/datasets", json={"responses": responses}), 201)
    id = fit(tenant, responses)
    assert ok(tenant.get(f"/v1/fits/{id}/profiles", params={"person": person}))["profiles"][0]["person"] == person
    if person != "..":
        assert tenant.get(f"/v1/fits/{id}/persons/{quote(person, safe='')}/report").ok
    reply = tenant.delete("/v1/persons", params={"person": person}) if person == ".." else erase(tenant, person)
    assert ok(reply) == {"attempts": 1, "datasets": 1, "jobs": 1}
    assert ok(tenant.get(f"/v1/fits/{id}/profiles"))["total"] == 3


@pytest.mark.parametrize("person", ["#REF!", "a\0b", "x" * 300])
def test_an_id_that_no_job_would_take_is_erased_from_a_dataset(tenant, person):
    body = {"responses": {"items": ["i1"], "persons": [person, "ann"], "scores": [[1], [0]]}}
    dataset = ok(tenant.post("/v1/datasets", json=body), 201)["id"]
    assert (ok(erase(tenant, person))["datasets"], rows(tenant, dataset)) == (1, 1)


def test_a_blank_id_erases_no_rows_that_lack_one(tenant):
    dataset = store(tenant, "id,i1\n,1\nann,0\n")
    problem(erase(tenant, " "), 422, "invalid-input")
    assert rows(tenant, dataset) == 2


def test_seven_is_not_seven_point_zero_unless_a_numeric_column_spells_it_so(tenant):
    def table(*ids):
        return "id,i1,i2\n" + "".join(f"{id},{n % 2},{n // 2}\n" for n, id in enumerate(ids))

    def persons(id):
        return [each["person"] for each in ok(tenant.get(f"/v1/fits/{id}/profiles"))["profiles"]]

    scores = [[0, 0], [1, 0], [0, 1], [1, 1]]
    sent = {"items": ["i1", "i2"], "persons": ["7", "7.0", "8.0", "9.0"], "scores": scores}
    test = Assessment(tenant)
    test.post("/responses", responses=sent)
    datasets = store(tenant, table("6.0", "7.0", "8.0", "9.0")), store(tenant, table(*sent["persons"]))
    fits = [fit(tenant, sent), *(fit(tenant, {"dataset": each}) for each in datasets)]
    for found in ((1, 2, 3), (0, 0, 0)):
        reply = ok(erase(tenant, "7"))
        assert (reply["attempts"], reply["datasets"], reply["jobs"]) == found and "'7.0'" in reply["warnings"][0]
    assert [len(persons(id)) for id in fits] == [3, 3, 3] and persons(fits[0])[0] == persons(fits[2])[0] == "7.0"
    assert [test.get()["attempts"], *(rows(tenant, each) for each in datasets)] == [3, 3, 3]


def test_an_event_from_before_an_erasure_does_not_bring_the_person_back(shared, tenant):
    server, test, person = shared[0], Assessment(tenant), "Zo\xeb Quinn"
    event = {"items": ["i1"], "persons": [person, "stays"], "scores": [[1], [0]]}
    test.post("/responses", responses=event, answered_at="2026-03-02")
    exported = tenant.get(f"{test.path}/responses.csv").content
    ok(erase(tenant, "Zoe\u0308 Quinn"))
    again = test.post("/responses", responses=event, answered_at="2026-03-02", attempt=2)
    assert again["changed"] == 1 and "erased: 1 answer" in again["warnings"][0]
    assert ok(tenant.post(f"{test.path}/responses", files={"responses": exported}))["changed"] == 0
    assert places(server, person) == set()

    stranger = Assessment(server.client(server.new_key("stranger")))
    assert stranger.answer(person, {"i1": 1}, answered_at="2026-03-02")["changed"] == 1
    assert test.answer(person, {"i1": 1}, answered_at=datetime.now(UTC).isoformat())["changed"] == 1
    assert test.answer(person, {"i2": 1})["changed"] == 1


def test_tombstones_are_keyed_and_expire(shared, start):
    server = start(only=["api"])
    for client in (server, shared[1]):
        ok(erase(client, "ann"))
    assert server.sql("SELECT digest FROM tombstones")[0] not in shared[0].sql("SELECT digest FROM tombstones")
    server.sql("UPDATE tombstones SET erased_at = erased_at - 2 * 86400")
    ok(erase(server, "bo"))
    server.sql("UPDATE tombstones SET erased_at = erased_at - 29 * 86400")
    with server.sibling(server.home, ["scheduler"]):
        until(lambda: len(server.sql("SELECT * FROM tombstones")) == 1)
    test = Assessment(server)
    assert [test.answer(id, {"i1": 1}, answered_at="2020-01-01")["changed"] for id in ("ann", "bo")] == [1, 0]


@pytest.mark.skipif(bool(DATABASE_URL), reason="Only SQLite's file is rebuilt")
def test_erasing_nobody_rebuilds_nothing(shared, tenant):
    def rebuilds():
        return shared[0].sql("PRAGMA schema_version")[0][0]

    Assessment(tenant).answer("somebody", {"i1": 1})
    before = rebuilds()
    ok(erase(tenant, "nobody"))
    assert rebuilds() == before
    ok(erase(tenant, "somebody"))
    assert rebuilds() == before + 1


def test_deleting_works_on_a_full_disk(tmp_path):
    with Postgres() if DATABASE_URL else nullcontext() as postgres:
        (folder := (postgres.folder if postgres else tmp_path) / "disk").mkdir()
        with small_disk(folder, 64) as disk:
            where = {"home": tmp_path / "home", "database_url": on_disk(postgres, disk)} if postgres else {"home": disk}
            with Server(**where, workers=1) as server:
                delete_with_no_space(server, disk)


def delete_with_no_space(server, disk):
    table = "id,i1\n" + "".join(f"{os.urandom(100).hex()},1\n" for _ in range(50_000))
    large, small, test = store(server, table), store(server, "id,i1\nann,1\nbo,0\n"), Assessment(server)
    responses = {"items": ["i1", "i2"], "persons": ["ann", "b", "c", "d"], "scores": [[1, 1], [0, 1], [1, 0], [0, 0]]}
    job = fit(server, responses)
    test.post("/responses", responses=responses)
    test.night(3000)

    def fill():
        if not DATABASE_URL:
            server.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
            while True:
                file.write(bytes(2**20))

    fill()
    problem(server.post("/v1/datasets", files={"file": table[:500_000].rpartition("\n")[0]}), 507, "storage-full")
    fill()
    assert ok(erase(server, "ann")) == {"attempts": 1, "datasets": 1, "jobs": 1}
    assert rows(server, small) == 1
    for path in (f"/v1/datasets/{large}", f"/v1/jobs/{job}", test.path):
        fill()
        assert server.delete(path).status_code == 204
        problem(server.get(path), 404, "not-found")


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


@pytest.mark.parametrize(
    ("table", "person", "left"),
    [
        ("ann,bo,cy,item\n1,0,1,i1\n0,1,1,i2\n", "ann", ["bo", "cy", "item"]),
        ("id,ann,bo,cy\ni1,1,0,1\ni2,0,1,1\n", "bo", ["id", "ann", "cy"]),
        ("item,7.0,8.0,9.0\ni1,1,0,1\ni2,0,1,1\n", "8", ["item", "7.0", "9.0"]),
        ("item,7,7.0,9.0\ni1,1,0,1\ni2,0,1,1\n", "7", ["item", "7.0", "9.0"]),
    ],
)
def test_a_persons_column_goes_where_items_are_in_rows(tenant, table, person, left):
    dataset = store(tenant, table, q_matrix=TWO_ITEMS)
    assert [ok(erase(tenant, person))["datasets"] for _ in range(2)] == [1, 0]
    assert [column["name"] for column in ok(tenant.get(f"/v1/datasets/{dataset}"))["preview"]["columns"]] == left


def test_the_header_may_be_named_as_the_ids_whatever_the_items_are_called(tenant):
    dataset = store(tenant, "Aufgabe,ann,bo\ni1,1,0\ni2,0,1\n")
    problem(erase(tenant, "ann"), 409, "conflict")
    assert ok(erase(tenant, "ann", f"id_column={dataset}:0"))["datasets"] == 1
    assert ok(erase(tenant, "bo"))["datasets"] == 1


def test_an_upload_is_settled_as_its_q_matrix_has_it_read(tenant):
    log = "".join(f"{n + 1},{n // 2 + 1},i{n % 2 + 1},{n % 3 % 2}\n" for n in range(16))
    dataset = store(tenant, f"id,pupil,Aufgabe,score\n{log}", q_matrix=TWO_ITEMS)
    assert id_columns(tenant, dataset) == ["pupil"]
    ok(erase(tenant, "3"))
    assert rows(tenant, dataset) == 14


@pytest.mark.parametrize("person", ["=x", "'=x", "\uff1dx"])
def test_a_stored_export_is_erased_from_as_it_would_load_back(tenant, person):
    test = Assessment(tenant, q_matrix=TWO_ITEMS)
    test.post("/responses", responses={"items": ["i1"], "persons": ["=x", "'=x", "\uff1dx"], "scores": [[1]] * 3})
    dataset = store(tenant, tenant.get(f"{test.path}/responses.csv").content)
    assert ok(erase(tenant, person)) == {"attempts": 1, "datasets": 1, "jobs": 0}
    assert test.post("/responses", responses={"dataset": dataset})["warnings"] == []
    assert rows(tenant, dataset) == 2


@pytest.mark.parametrize("path", ["/v1/fits", "/v1/assessments/quiz/responses"])
def test_a_dataset_that_was_read_just_before_an_erasure_is_not_copied(own_database, monkeypatch, path):
    client = create_app().test_client()
    responses = {"items": ["i1", "i2"], "persons": ["ann", "bo", "cy"], "scores": [[1, 0], [0, 1], [1, 1]]}
    body = {"responses": {"dataset": client.post("/v1/datasets", json={"responses": responses}).json["id"]}}
    body |= {"q_matrix": TWO_ITEMS} if path == "/v1/fits" else {}
    client.put("/v1/assessments/quiz", json={"q_matrix": TWO_ITEMS})
    with monkeypatch.context() as patch:
        # This is called once the dataset has been read.
        patch.setattr(datasets, "note_uses", lambda tenant, *_: erasure.erase(tenant, "ann"))
        refused = client.post(path, json=body)
    assert (refused.status_code, refused.headers["Retry-After"]) == (409, "0")
    assert client.delete("/v1/persons/ann").json == {"attempts": 0, "datasets": 0, "jobs": 0}
