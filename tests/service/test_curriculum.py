"""A curriculum over HTTP and by the command: its items page, and its profiles are classified when they are read."""

import io
import json

import pandas as pd
import pytest

import cogdx
from tests.curriculum import logs

LOG = logs.generate(4500, 240, items_each=22, met=3, answers_each=6)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("log") / name for name in ("responses.csv", "q.csv")]
    for table, path in zip(LOG, paths, strict=False):
        table.to_csv(path, index=False)
    return paths


@pytest.fixture(scope="module")
def local(files):
    return cogdx.fit(*files)


@pytest.fixture(scope="module")
def job(server, files):
    return server.run("fits", files={"responses": files[0].read_bytes(), "q_matrix": files[1].read_bytes()})


def test_the_items_come_in_pages_and_the_tables_whole(server, job, local):
    items, address = list(job["result"]["items"]), job["more_items"]["next"]
    assert (len(items), job["more_items"]["total"]) == (1000, len(local.result.items))
    while address:
        page = server.get(address).json()
        items, address = items + page["items"], page["next"]
    assert job["result"] | {"items": items} == local.to_dict()
    assert server.get(f"/v1/jobs/{job['id']}/items?offset=990&limit=20").json()["items"] == items[990:1010]
    assert len(server.get(f"/v1/jobs/{job['id']}/tables/items.csv").text.splitlines()) == 1 + len(items)
    assert server.get(job["downloads"]["report.html"]).text == local.to_html()


def test_profiles_are_stored_as_answers_paged_and_erased(server, job, local):
    [(stored,)] = server.sql("SELECT sum(length(data)) FROM chunks WHERE job_id = :id", id=job["id"])
    assert stored < 10 * len(LOG.responses)
    page = server.get(f"/v1/fits/{job['id']}/profiles?offset=3800").json()
    assert len(page["profiles"]) == 160_000 // 240
    listed = page["profiles"] + server.get(page["next"]).json()["profiles"]
    assert [each["mastery"]["s5"] for each in listed] == local.profiles["mastery_s5"][3800:].tolist()
    assert server.get(f"/v1/fits/{job['id']}/persons/p4499/report").text == local.to_html("p4499")
    assert server.delete("/v1/persons/p4499").ok
    table = pd.read_csv(
        io.BytesIO(server.get(job["downloads"]["profiles.csv"]).content), usecols=["person", "mastery_s5"]
    )
    pd.testing.assert_frame_equal(table, local.profiles[["person", "mastery_s5"]][:-1], check_dtype=False)


def test_a_score_outlives_its_model_and_a_live_score_agrees(server, files, local):
    model = server.post("/v1/models", json=cogdx.document.dump(local.outcome.calibration)).json()["id"]
    scored = server.run(
        "scores", files={"responses": files[0].read_bytes()}, data={"spec": json.dumps({"model": model})}
    )
    answers = LOG.responses[LOG.responses["id"] == "p9"].to_dict("records")
    (live,) = server.post(f"/v1/fits/{model}/scores", json={"responses": answers, "next_items": 2}).json()["profiles"]
    assert server.delete(f"/v1/models/{model}").ok
    assert len(live.pop("next_items")) == 2
    assert server.get(f"/v1/fits/{scored['id']}/profiles?person=p9").json()["profiles"] == [live]


def test_the_command_gets_the_whole_result_from_a_server(server, files, local):
    assert json.loads(server.command("fit", *files, "--json", "--server", server.url).stdout) == local.to_dict()
