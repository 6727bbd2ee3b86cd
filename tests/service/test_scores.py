import io

import numpy as np
import pandas as pd
import pytest

from cogdx.io import document
from tests.live.worlds import EXAMPLES, Q_MATRIX, draw, form, truth
from tests.service.platforms import WAIT, Assessment, ok, one
from tests.service.server import example_files, problem


@pytest.fixture(scope="module")
def fit(server):
    return server.run("fits", files=example_files(), data={"spec": '{"report": [], "thresholds": {"Solving": 0.8}}'})


def assert_alike(found, wanted):
    for person, other in zip(found, wanted, strict=True):
        assert person["mastery"] == pytest.approx(other["mastery"], abs=1e-12)
        assert (person["person"], person["profile"], person["map_profile"]) == (
            other["person"], other["profile"], other["map_profile"]
        )  # fmt: skip


def test_scores_are_the_fits_own_profiles_however_they_are_sent(server, fit):
    path, own = f"/v1/fits/{fit['id']}/scores", ok(server.get(f"/v1/fits/{fit['id']}/profiles"))["profiles"]
    reply = ok(server.post(path, files={"responses": example_files()["responses"]}))
    assert reply["calibration"] == fit["id"]
    assert_alike(reply["profiles"], own)

    row = pd.read_csv(EXAMPLES / "responses.csv", index_col="id").iloc[5].dropna()[::-1].astype(int)
    assert_alike(ok(server.post(path, json={"responses": one(row.name, row.to_dict())}))["profiles"], own[5:6])

    dataset = ok(server.post("/v1/datasets", files={"file": example_files()["responses"]}), 201)
    job = ok(server.post(path, json={"responses": {"dataset": dataset["id"]}, "next_items": 1}, headers=WAIT), 202)
    assert (job["kind"], job["status"], job["result"]["calibration"]) == ("score", "succeeded", fit["id"])
    assert_alike(ok(server.get(f"/v1/fits/{job['id']}/profiles"))["profiles"], own)
    assert "next_item_1" in pd.read_csv(io.BytesIO(server.get(job["downloads"]["profiles.csv"]).content))


def test_a_model_is_exported_imported_and_deleted(server, fit):
    exported = ok(server.get(fit["downloads"]["model.json"]))
    id = ok(server.post("/v1/models", json=exported), 201)["id"]
    assert ok(server.get(f"/v1/fits/{id}/model")) == exported
    body = {"responses": one("ann", {"Q01": 1, "Q16": 2}), "next_items": 2}
    first, second = (ok(server.post(f"/v1/fits/{each}/scores", json=body))["profiles"] for each in (fit["id"], id))
    assert first == second and len(first[0]["next_items"]) == 2

    problem(server.delete(f"/v1/models/{fit['id']}"), 404, "not-found")
    assert server.delete(f"/v1/models/{id}").status_code == 204
    problem(server.post(f"/v1/fits/{id}/scores", json=body), 404, "not-found")
    assert "version 9" in problem(server.post("/v1/models", json=exported | {"version": 9}), 422, "invalid-input")


def test_raw_choices_need_the_fits_key(server, fit):
    responses = form(draw(truth(), 200, np.random.default_rng(1)))
    responses["answers"] = [["BA"[score] for score in row] for row in responses.pop("scores")]
    read = {"key": dict.fromkeys(Q_MATRIX["items"], "A"), "blank": "wrong"}
    keyed = server.run("fits", json={"responses": responses, "q_matrix": Q_MATRIX, "read": read, "report": []})["id"]
    scored = ok(server.post(f"/v1/fits/{keyed}/scores", json={"responses": responses}))["profiles"]
    assert_alike(scored, ok(server.get(f"/v1/fits/{keyed}/profiles"))["profiles"])
    unkeyed = server.post(f"/v1/fits/{fit['id']}/scores", json={"responses": {"items": ["Q01"], "answers": [[1]]}})
    assert "answer key" in problem(unkeyed, 422, "invalid-input")


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"responses": one("ann", {"Q01": 2})}, "'ann'"),
        ({"responses": one("ann", {"Q01": 1, "Q99": 1})}, "Q99"),
        ({"responses": "examples/responses.csv"}, "no paths"),
        ({"responses": one("ann", {"Q01": 1}), "thresholds": {"Singing": 0.5}}, "Singing"),
        ({"responses": one("ann", {"Q01": 1}), "group": "north"}, "north"),
        ({"responses": one("ann", {"Q01": 1}), "next": 1}, "next"),
    ],
)
def test_a_fault_is_named(server, fit, body, named):
    assert named in problem(server.post(f"/v1/fits/{fit['id']}/scores", json=body), 422, "invalid-input")


def test_limits_keys_and_deletion_hold_in_every_process(start):
    server = start(only=["api"], api_processes=2, max_batch_persons=2)
    full = server.client(server.new_key())
    scoring, other = server.client(server.new_key(scope="score")), server.client(server.new_key("other"))
    id = ok(full.post("/v1/models", json=document.dump(truth())), 201)["id"]
    path, body = f"/v1/fits/{id}/scores", {"responses": one("ann", {"i1": 1})}
    ok(scoring.post(path, json=body))
    problem(other.post(path, json=body), 404, "not-found")
    problem(server.post(path, json=body), 401, "unauthorized")
    problem(server.client(server.new_key(scope="metrics")).post(path, json=body), 403, "forbidden")
    problem(scoring.get(f"/v1/fits/{id}/model"), 403, "forbidden")
    dataset = ok(full.post("/v1/datasets", json=body), 201)["id"]
    problem(scoring.post(path, json={"responses": {"dataset": dataset}}), 403, "forbidden")
    three = {"responses": {"items": ["i1"], "scores": [[1], [0], [1]]}}
    assert "/v1/scores" in problem(full.post(path, json=three), 422, "limit-exceeded")

    def statuses():
        return {full.post(path, json=body, headers={"Connection": "close"}).status_code for _ in range(20)}

    assert statuses() == {200}
    full.delete(f"/v1/jobs/{id}")
    assert statuses() == {404}


def test_a_costly_score_is_refused_and_its_job_is_not(server):
    items = {f"i{j}": [int(k == j % 16) for k in range(16)] for j in range(48)}
    q_matrix = {"attributes": [f"a{k}" for k in range(16)], "items": items}
    model = {"version": 1, "q_matrix": q_matrix, "model": {"rule": "dina"}, "guess": 0.2, "slip": 0.1}
    id, test = ok(server.post("/v1/models", json=model), 201)["id"], Assessment(server, q_matrix=q_matrix)
    live = ok(server.put(f"{test.path}/live", json={"fit": id}))["id"]
    responses = {"items": ["i1"], "persons": list(range(160)), "scores": [[1]] * 160}
    body = {"responses": responses, "next_items": 1}
    for path, named in ((f"/v1/fits/{id}/scores", id), (f"{test.path}/scores", live), (f"{test.path}/responses", live)):
        detail = problem(server.post(path, json=body), 422, "limit-exceeded")
        assert "at most 158" in detail and f'POST /v1/scores and "model": "{named}"' in detail
    assert test.get()["attempts"] == 0
    assert len(test.post("/scores", responses=responses)["profiles"]) == 160
    assert test.post("/responses", **body, profiles=False)["changed"] == 160
    assert server.run("scores", json=body | {"model": live})["result"]["persons"] == 160
