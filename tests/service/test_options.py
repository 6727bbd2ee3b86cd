"""Items with options through the service, where they are stored between each step."""

import json

import cogdx
from tests.options.test_options import KINDS, Q, made
from tests.service.platforms import Assessment, ok

RESPONSES = {
    "items": list(Q["items"]),
    "persons": made().responses["id"].tolist(),
    "answers": json.loads(made().responses[list(Q["items"])].to_json(orient="values")),
}
ANN = {"items": ["both0", "both1", "first0"], "persons": ["ann"], "answers": [["a", "A", "D"]]}


def test_a_stored_fit_is_the_librarys(server):
    dataset = ok(server.post("/v1/datasets", files={"file": ("q.json", json.dumps(Q))}), 201)
    job = server.run("fits", json={"responses": RESPONSES, "q_matrix": {"dataset": dataset["id"]}})
    assert job["result"]["items"] == cogdx.fit(RESPONSES, Q).to_dict()["items"]
    (ann,) = ok(server.post(f"/v1/fits/{job['id']}/scores", json={"responses": ANN, "next_items": 1}))["profiles"]
    assert ann["profile"] == "10" and ann["next_items"]


def test_an_assessment_keeps_choices_and_holds_a_distractor_that_drifts(server):
    test = Assessment(server, q_matrix=Q)
    test.post("/responses", responses=RESPONSES, profiles=False)
    assert test.run()["reasons"] == []
    test.post("/responses", events=[{"person": "ann", "item": f"both{copy}", "answer": "C"} for copy in range(3)])
    assert test.get("/persons/ann")["profile"] == "01"
    swapped = [[{"A": "C", "C": "A"}.get(row[0], row[0]), *row[1:]] for row in RESPONSES["answers"]]
    later = RESPONSES | {"persons": [f"later{n}" for n in range(len(swapped))], "answers": swapped}
    test.post("/responses", responses=later, profiles=False)
    assert {each["item"] for each in test.run()["reasons"] if each["gate"] == "drift"} == {"both0"}
    changed = {**Q, "items": Q["items"] | {"both0": {"options": KINDS["first"]}}}
    assert server.put(test.path, json={"q_matrix": changed}).status_code == 409
