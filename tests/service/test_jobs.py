"""A job's way through the queue."""

import json
import time

import jsonschema_rs
import pytest

import cogdx
from cogdx.common.threads import CORES
from cogdx.jobs import kinds
from tests.service.server import ROOT, example_files, problem, until

FIT = kinds.KINDS["fit"].example


def test_a_fit_is_accepted_then_finished(server):
    reply = server.post("/v1/fits", json=FIT)
    job = reply.json()
    assert (reply.status_code, reply.headers["Location"]) == (202, f"/v1/jobs/{job['id']}")
    assert (job["kind"], job["status"], job["result"], job["error"]) == ("fit", "queued", None, None)
    done = server.wait(job["id"])
    assert done["status"] == "succeeded"
    assert done["created_at"] <= done["started_at"] <= done["finished_at"]
    assert done["result"] == cogdx.fit(**FIT).to_dict()


def test_a_form_of_files_gives_the_librarys_result(server):
    spec = {"model": {"rule": "dina"}, "report": []}
    expected = cogdx.fit(ROOT / "examples/responses.csv", ROOT / "examples/q.csv", **spec).to_dict()
    reply = server.post(
        "/v1/fits", files=example_files(), data={"spec": json.dumps(spec)}, headers={"Prefer": "wait=99"}
    )
    assert reply.status_code == 200
    assert reply.json()["result"] == expected
    assert server.run("fits", files={**example_files(), "spec": ("s.json", json.dumps(spec))})["result"] == expected


@pytest.mark.parametrize("kind", kinds.by_name().values(), ids=kinds.by_name())
def test_every_kinds_example_runs_and_downloads(server, kind):
    job = server.run(kind.route, json=kind.example)
    document = server.get("/openapi.json").json()
    schema = document["paths"][f"/v1/{kind.route}"]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
    jsonschema_rs.validate({**schema, "components": document["components"]}, job)
    if "profiles.csv" in job["downloads"]:
        person = server.get(f"/v1/fits/{job['id']}/profiles").json()["profiles"][0]["person"]
        assert server.get(f"/v1/fits/{job['id']}/persons/{person}/report").status_code == 200
    tables = server.get(f"/v1/jobs/{job['id']}/tables").json()["tables"]
    outside_result = ["predictions"] if kind.route == "predictions" else []
    assert list(tables) == [*outside_result, *kind.tables(kind.load_result(job["result"]))]
    for address in [*job["downloads"].values(), *tables.values()]:
        assert server.get(address).status_code == 200, address


def test_a_wait_that_runs_out_gives_202_and_progress_shows(server):
    started = time.monotonic()
    reply = server.post("/v1/probes", json={"seconds": 100}, headers={"Prefer": "respond-async, wait=1"})
    assert reply.status_code == 202
    assert time.monotonic() - started >= 1
    id = reply.json()["id"]
    assert until(lambda: server.job(id)["progress"])["stage"] == "sleeping"
    assert "Wait until" in problem(server.get(f"/v1/jobs/{id}/report"), 409, "conflict")
    assert server.delete(f"/v1/jobs/{id}").status_code == 204


@pytest.mark.parametrize("hang", [False, True])
def test_cancelling_frees_the_workers_promptly(server, hang):
    ids = [server.submit("probes", json={"seconds": 600, "hang": hang}) for _ in range(3)]
    server.running(ids[0]), server.running(ids[1])
    for id in reversed(ids):
        assert server.post(f"/v1/jobs/{id}/cancel").json()["status"] == "cancelled"
    started = time.monotonic()
    server.run("probes", json={})
    assert time.monotonic() - started < 15
    assert [server.job(id)["status"] for id in ids] == ["cancelled"] * 3
    assert server.job(ids[2])["started_at"] is None


def test_a_final_state_stays(server):
    job = server.run("probes", json={})
    assert server.post(f"/v1/jobs/{job['id']}/cancel").json() == job


def test_a_failure_is_a_problem_and_a_fault_shows_no_data(server):
    refused = server.wait(server.submit("probes", json={"end": "refuse"}))
    assert (refused["status"], refused["result"]) == ("failed", None)
    assert refused["error"]["type"] == "urn:cogdx:invalid-input"
    assert (refused["error"]["detail"], refused["error"]["field"]) == ("Item 'i9' is wrong. Mend it.", "q_matrix")
    broken = server.wait(server.submit("probes", json={"end": "raise"}))
    assert broken["error"]["type"] == "urn:cogdx:internal-error"
    assert "secret-person" not in json.dumps(broken) + server.log_path.read_text()
    [line] = [line for line in server.log() if line.get("job_id") == broken["id"] and "exception" in line]
    assert line["exception"] == "ZeroDivisionError"
    assert line["stack"][-1].endswith(" act")


def test_jobs_are_listed_newest_first_in_pages(server):
    ids = [server.run("glances", json={})["id"] for _ in range(5)]
    listed, address = [], "/v1/jobs?kind=glance&status=succeeded&limit=2"
    while address:
        page = server.get(address).json()
        listed, address = listed + page["jobs"], page["next"]
    assert [job["id"] for job in listed][:5] == ids[::-1]
    assert all(job["kind"] == "glance" and "result" not in job for job in listed)


def test_an_immediate_kind_answers_in_the_request(server):
    reply = server.post("/v1/glances", json={})
    assert (reply.status_code, reply.json()["status"]) == (200, "succeeded")
    assert reply.json()["result"]["pid"] not in server.pids("worker")
    assert server.get(reply.headers["Location"]).json() == reply.json()
    problem(server.post("/v1/glances", json={"end": "refuse"}), 422, "invalid-input")


def test_deleting_a_fit_leaves_nothing_of_it(server):
    id = server.run("fits", json=FIT)["id"]
    assert server.sql("SELECT role FROM chunks WHERE job_id = :id", id=id) == [("profiles",)]
    warm = {**FIT, "estimation": {"start": id}}
    server.run("fits", json=warm)
    assert server.delete(f"/v1/jobs/{id}").status_code == 204
    problem(server.get(f"/v1/jobs/{id}"), 404, "not-found")
    problem(server.delete(f"/v1/jobs/{id}"), 404, "not-found")
    assert id in problem(server.post("/v1/fits", json=warm), 422, "invalid-input")
    assert not server.sql("SELECT 1 FROM chunks WHERE job_id = :id", id=id)


def test_parts_merge_in_order_and_a_failed_part_is_reported(server):
    parts = [{"seconds": 0.3}, {"end": "refuse"}, {"end": "raise"}, {"end": "fit"}]
    job = server.run("probes", json={"parts": parts})
    slept, refused, broken, fitted = job["result"]["parts"]
    assert job["result"]["state"] == {"shared": 7}
    assert (slept["error"], refused["error"], refused["result"]) == (None, "Item 'i9' is wrong. Mend it.", None)
    assert "ZeroDivisionError" in broken["error"]

    as_fit = server.job(fitted["id"])
    assert (as_fit["kind"], as_fit["status"], as_fit["result"]) == ("fit", "succeeded", fitted["result"])
    assert server.get(f"/v1/fits/{fitted['id']}/profiles").json()["total"] == 5
    server.run("fits", json={**FIT, "estimation": {"start": fitted["id"]}})
    assert server.get(f"/v1/jobs/{slept['id']}").status_code == 404
    assert fitted["id"] not in server.get("/v1/jobs").text

    server.delete(f"/v1/jobs/{job['id']}")
    assert server.get(f"/v1/jobs/{fitted['id']}").status_code == 404
    assert server.post("/v1/fits", json={**FIT, "estimation": {"start": fitted["id"]}}).status_code == 422


def test_no_parts_at_all_still_merge(server):
    assert server.run("probes", json={"parts": []})["result"]["parts"] == []


def test_parts_spread_over_the_workers(server):
    job = server.run("probes", json={"parts": [{"seconds": 0.3}] * 8})
    assert {part["result"]["pid"] for part in job["result"]["parts"]} == set(server.pids("worker"))


@pytest.mark.skipif(CORES < 2, reason="Needs two cores")
def test_a_lone_job_uses_the_idle_cores(server):
    assert server.run("probes", json={"seconds": 0.6})["result"]["threaded"]
    other = server.running(server.submit("probes", json={"seconds": 600}))
    assert server.run("probes", json={"seconds": 2})["result"]["threaded"] == (CORES >= 4)
    server.delete(f"/v1/jobs/{other['id']}")


def test_a_long_study_tells_its_time_starves_no_fit_and_can_be_cancelled(server):
    id = server.submit("probes", json={"parts": [{"seconds": 0.2}] * 3000})
    progress = until(lambda: (progress := server.job(id)["progress"]).get("done", 0) >= 6 and progress)
    assert (progress["stage"], progress["total"]) == ("parts", 3000)
    assert progress["seconds_left"] > 290
    server.run("fits", json=FIT)
    server.run("probes", json={"parts": [{}] * 3})
    assert server.job(id)["progress"]["done"] < 500
    assert server.post(f"/v1/jobs/{id}/cancel").json()["status"] == "cancelled"
    assert not server.sql("SELECT 1 FROM jobs WHERE parent_id = :id", id=id)


def changed(**fields):
    return {"json": {**FIT, **fields}}


def with_items(**items):
    return changed(q_matrix={**FIT["q_matrix"], "items": {**FIT["q_matrix"]["items"], **items}})


def with_row(row):
    return changed(responses={**FIT["responses"], "scores": [row, *FIT["responses"]["scores"][1:]]})


WIDE = {"attributes": [f"a{k}" for k in range(40)], "items": dict.fromkeys(FIT["q_matrix"]["items"], [1] * 40)}
UNMEASURED = {"attributes": ["add", "borrow"], "items": {"i1": [1, 0], "i2": [[1, 0], [1, 0]], "i3": [1, 0]}}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (with_items(i9=[1, 0]), "i9"),
        (with_items(i3=[0, 0]), "i3"),
        (changed(q_matrix=UNMEASURED), "borrow"),
        (with_row([7, 0, 0]), "p1"),
        (with_row([1, 0]), "p1"),
        (changed(q_matrix=WIDE), "65,536"),
        (changed(modle={}), "modle"),
        (changed(model={"rule": "dinah"}), "model.rule"),
        (changed(responses={"dataset": "nothing\0"}), "nothing"),
        (changed(responses=str(ROOT / "examples/responses.csv")), "responses"),
        (changed(estimation={"start": str(ROOT / "examples/q.csv")}), "no fit"),
        ({"json": []}, "request"),
        ({"data": b'{"responses": '}, "not valid JSON"),
        ({"data": b"[" * 100_000}, "32 levels"),
        ({"files": {"responses": example_files()["responses"]}}, "q_matrix"),
        ({"files": {**example_files(), "answers": ("a.csv", b"1")}}, "answers"),
        ({"files": {"q_matrix": example_files()["q_matrix"], "responses": (None, "r.csv")}}, "responses=@"),
        ({"files": example_files(), "data": {"spec": "[1]"}}, "spec"),
        ({"files": example_files(), "data": {"spec": '{"responses": {}}'}}, "both"),
        ({"files": [*example_files().items(), ("q_matrix", ("q.csv", b"1"))]}, "twice"),
    ],
)
def test_bad_input_is_refused_at_once_by_name(server, options, named):
    before = server.sql("SELECT max(id) FROM jobs")
    reply = server.post("/v1/fits", **options)
    assert reply.status_code == 422, reply.text
    assert named in reply.json()["detail"] + reply.json().get("field", "")
    assert server.sql("SELECT max(id) FROM jobs") == before


def test_every_other_mistake_is_a_problem_too(server):
    problem(server.get("/v1/jobs/nothing"), 404, "not-found")
    problem(server.get("/v1/jobs/" + "0" * 32), 404, "not-found")
    assert "POST" in problem(server.get("/v1/fits"), 405, "method-not-allowed")
    assert "limit" in problem(server.get("/v1/jobs?limit=0"), 422, "invalid-input")
    assert "colour" in problem(server.get("/v1/jobs?colour=red"), 422, "invalid-input")
    problem(server.post("/v1/fits", data=b"x", headers={"Content-Encoding": "gzip"}), 415, "unsupported-media-type")
