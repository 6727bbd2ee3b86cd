"""An attribute that a person never met has no call, wherever the service gives a profile."""

from cogdx.io import document
from tests.live.worlds import Q_MATRIX, truth
from tests.service.platforms import Assessment, ok, one


def test_an_attribute_that_was_never_met_is_not_called(server):
    test, model = Assessment(server), ok(server.post("/v1/models", json=document.dump(truth())), 201)["id"]
    ok(server.put(f"{test.path}/live", json={"fit": model}))
    answers = {"i1": 1}
    body, path = {"responses": one("ann", answers)}, f"/v1/fits/{model}/scores"
    job = server.run("scores", json={**body, "model": model})
    replies = (
        test.answer("ann", answers),
        test.post("/scores", **body),
        ok(server.post(path, json=body)),
        ok(server.get(f"/v1/fits/{job['id']}/profiles")),
    )
    unmet = len(Q_MATRIX["attributes"]) - 1
    assert [reply["profiles"][0]["profile"].count("?") for reply in replies] == [unmet] * 4
    header, row = (line.split(",") for line in server.get(job["downloads"]["profiles.csv"]).text.splitlines())
    assert [cell for name, cell in zip(header, row, strict=True) if name.startswith("master_")].count("") == unmet
    assert "Cannot tell" in server.get(f"/v1/fits/{job['id']}/persons/ann/report").text
