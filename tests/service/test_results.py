"""Profiles, tables, pages, files and datasets."""

import gzip
import io
import json
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

import cogdx
from cogdx.io.export import to_csv
from cogdx.jobs import kinds
from cogdx_service.store.formats import CHUNK_PERSONS
from tests.service.server import example_files

FIT = kinds.KINDS["fit"].example
ODD = ["007", "=1+1", "<b>x</b>", "a/b", "50%_", 'say "hi"', "Zoë", "P9"]


@pytest.fixture(scope="module")
def big(server):
    """A fit whose persons fill more than two chunks, and the same fit from the library."""
    count = 2 * CHUNK_PERSONS + 50
    scores = np.random.default_rng(1).integers(0, [2, 3, 2], (count, 3)).tolist()
    persons = [f"p{n}" for n in range(count - len(ODD))] + ODD
    request = {**FIT, "responses": {"items": ["i1", "i2", "i3"], "persons": persons, "scores": scores}, "report": []}
    return server.run("fits", json=request)["id"], cogdx.fit(**request)


def test_pages_of_profiles_join_up(server, big):
    id, fit = big
    listed, address = [], f"/v1/fits/{id}/profiles?limit=3000"
    while address:
        page = server.get(address).json()
        assert page["total"] == len(fit.profiles)
        listed, address = listed + page["profiles"], page["next"]
    assert listed == fit.outcome.profiles.to_list()
    assert server.get(f"/v1/fits/{id}/profiles?offset=99999").json()["profiles"] == []


@pytest.mark.parametrize(("tail", "headers"), [(".csv", {}), ("?format=csv", {}), ("", {"Accept": "text/csv"})])
def test_profiles_come_whole_as_csv(server, big, tail, headers):
    reply = server.get(f"/v1/fits/{big[0]}/profiles{tail}", headers=headers)
    assert reply.headers["Content-Type"] == "text/csv; charset=utf-8"
    assert reply.content == to_csv(big[1].profiles)


@pytest.mark.parametrize("person", [*ODD, "p9"])
def test_one_person_is_found_by_exact_id(server, big, person):
    [found] = server.get(f"/v1/fits/{big[0]}/profiles", params={"person": person}).json()["profiles"]
    assert found == next(each for each in big[1].outcome.profiles.to_list() if each["person"] == person)


def test_a_persons_page(server, big):
    reply = server.get(f"/v1/fits/{big[0]}/persons/%3Cb%3Ex%3C%2Fb%3E/report")
    assert reply.headers["Content-Type"].startswith("text/html")
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert "&lt;b&gt;x&lt;/b&gt;" in reply.text
    assert server.get(f"/v1/fits/{big[0]}/persons/7/report").status_code == 404


def test_tables_are_csv_that_is_safe_in_a_spreadsheet(server):
    id = server.run("probes", json={})["id"]
    assert server.get(f"/v1/jobs/{id}/tables/facts.csv").text == "name,value\n'=1+1,2\n"
    assert "facts" in server.get(f"/v1/jobs/{id}/tables/other.csv").json()["detail"]
    for missing in (f"fits/{id}/profiles", f"jobs/{id}/responses.csv", f"jobs/{id}/files/x%00"):
        assert server.get(f"/v1/{missing}").status_code == 404


def test_generated_responses_download_and_become_a_dataset(server):
    job = server.run("probes", json={"end": "sample"})
    assert server.get(job["downloads"]["truth.csv"]).content == b"a,b\n1,2\n"
    frame = pd.read_csv(io.BytesIO(server.get(job["downloads"]["responses.csv"]).content), index_col=0)
    np.testing.assert_array_equal(frame, np.array(FIT["responses"]["scores"], float))
    assert list(frame.index) == FIT["responses"]["persons"]
    kept = server.post(f"/v1/jobs/{job['id']}/dataset")
    assert kept.status_code == 201
    again = server.run("fits", json={**FIT, "responses": {"dataset": kept.json()["id"]}})
    assert again["result"]["fit"] == cogdx.fit(**FIT).to_dict()["fit"]


def test_stored_files_give_the_same_fit(server):
    files, spec = example_files(), {"model": {"rule": "dina"}, "report": []}
    direct = server.run("fits", files=files, data={"spec": json.dumps(spec)})
    stored = server.post("/v1/datasets", files={"file": ("class.csv.gz", gzip.compress(files["responses"][1]))})
    assert (stored.status_code, stored.json()["name"]) == (201, "class.csv.gz")
    assert stored.json()["preview"]["rows"] == direct["result"]["persons"]
    q = server.post("/v1/datasets", data=files["q_matrix"][1], headers={"Content-Type": "text/csv"}).json()
    sources = {"responses": {"dataset": stored.json()["id"]}, "q_matrix": {"dataset": q["id"]}}
    assert server.run("fits", json={**sources, **spec})["result"]["items"] == direct["result"]["items"]
    mixed = {"files": {"q_matrix": files["q_matrix"]}, "data": {"responses": json.dumps(sources["responses"])}}
    assert server.post("/v1/fits", **mixed).status_code == 202


def test_a_dataset_is_previewed_listed_and_deleted(server):
    stored = server.post("/v1/datasets", json={"responses": FIT["responses"], "name": "quiz"})
    address = stored.headers["Location"]
    assert server.get(address).json() == stored.json()
    assert server.get("/v1/datasets?limit=1").json()["datasets"][0]["name"] == "quiz"
    fitted = server.post(f"{address}/preview", json={"q_matrix": FIT["q_matrix"]}).json()["preview"]
    assert fitted["items"][0] == {"name": "i1", "top_score": 1, "counts": [1, 3], "missing": 1}

    id = server.submit("fits", json={**FIT, "responses": {"dataset": stored.json()["id"]}})
    assert server.delete(address).status_code == 204
    assert server.wait(id)["status"] == "succeeded"
    assert server.get(address).status_code == server.delete(address).status_code == 404


@pytest.mark.parametrize("options", [{"json": {}}, {"data": b""}, {"files": {"file": ("x.csv", b"\0\1\2")}}])
def test_what_cannot_be_read_is_not_stored(server, options):
    assert server.post("/v1/datasets", **options).status_code == 422


def test_a_person_whose_id_begins_with_a_slash_has_a_report(server):
    request = deepcopy(kinds.KINDS["fit"].example)
    request["responses"]["persons"][0] = "/9j+4A=="
    job = server.run("fits", json=request)
    assert "/9j+4A==" in server.get(f"/v1/fits/{job['id']}/persons/%2F9j%2B4A%3D%3D/report").text
