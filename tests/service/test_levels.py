"""Levels through the service, where they are stored between each step."""

import io
import json

import pandas as pd
import pytest

import cogdx
from tests.levels import twin
from tests.service.platforms import Assessment, ok, one

CASES = [(twin.PLAIN, {"levels": twin.NAMES}), (twin.NEEDED, {"levels": {"add": twin.NAMES}})]


def drawn(q, model, seed=1):
    made = cogdx.generate(
        q, model=model, persons=600, parameters={"guess": 0.1, "slip": 0.1}, profiles="uniform", seed=seed
    )
    scores = made.responses[list(q["items"])].to_numpy(int).tolist()
    return {"items": list(q["items"]), "persons": [f"p{seed}-{n}" for n in range(600)], "scores": scores}


@pytest.mark.parametrize(("q", "model"), CASES)
def test_a_stored_fit_is_the_librarys(server, q, model):
    responses = drawn(q, model)
    dataset = ok(server.post("/v1/datasets", files={"file": ("q.json", json.dumps(q))}), 201)
    job = server.run("fits", json={"responses": responses, "q_matrix": {"dataset": dataset["id"]}, "model": model})
    own, path = cogdx.fit(responses, q, model=model), f"/v1/fits/{job['id']}"
    assert job["result"]["attributes"] == own.to_dict()["attributes"]
    assert ok(server.get(f"{path}/profiles"))["profiles"] == own.outcome.profiles.to_list()
    table = pd.read_csv(io.BytesIO(server.get(f"{path}/profiles.csv").content))
    assert table["level_add"].tolist() == own.profiles["level_add"].tolist()
    assert "developing" in server.get(f"{path}/persons/p1-0/report").text.lower()
    (ann,) = ok(server.post(f"{path}/scores", json={"responses": one("ann", {"i1": 0, "i4": 0})}))["profiles"]
    assert ann["level"]["add"] == "beginning" and len(ann["level_probabilities"]["add"]) == 3


@pytest.mark.parametrize(("q", "model"), CASES)
def test_an_assessment_calibrates_levels_and_holds_an_item_that_drifts(server, q, model):
    test = Assessment(server, q_matrix=q, model=model)
    for seed in (1, 2):
        test.post("/responses", responses=drawn(q, model, seed), profiles=False)
        assert test.run()["reasons"] == []
    test.answer("ann", {item: 1 for item, vector in q["items"].items() if vector[0]})
    assert test.get("/persons/ann")["level"]["add"] == "secure"
    changed = drawn(q, model, 3)
    changed["scores"] = [[*row[:3], 1 - row[3], *row[4:]] for row in changed["scores"]]
    test.post("/responses", responses=changed, profiles=False)
    assert {each["item"] for each in test.run()["reasons"] if each["gate"] == "drift"} == {"i4"}
