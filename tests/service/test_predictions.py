"""Predictions over HTTP and by the command give what the library gives, and erasure reaches them."""

import io
import json

import pandas as pd

import cogdx
from cogdx.jobs import kinds

EXAMPLE = kinds.KINDS["predict"].example


def test_predictions_are_listed_downloaded_and_erased(server):
    person = "predicted-pupil"
    targets = [*EXAMPLE["targets"], {"id": person, "item": "i2", "score": None}]
    request = EXAMPLE | {"targets": targets}
    model = server.post("/v1/models", json=EXAMPLE["fit"]).json()["id"]
    job, local = server.run("predictions", json=request | {"fit": model}), cogdx.predict(**request)
    assert job["result"] == local.to_dict() | {"calibration": model}
    table = pd.read_csv(io.BytesIO(server.get(job["downloads"]["predictions.csv"]).content), dtype={"score": "Int64"})
    pd.testing.assert_frame_equal(table, local.tables["predictions"], check_dtype=False)
    first = server.get(f"/v1/jobs/{job['id']}/predictions?limit=3").json()
    rest = server.get(first["next"]).json()
    assert [row["person"] for row in first["predictions"] + rest["predictions"]] == [row["id"] for row in targets]
    assert (rest["total"], rest["next"]) == (4, None)
    assert server.delete(f"/v1/persons/{person}").ok
    assert person not in server.get(job["downloads"]["predictions.csv"]).text


def test_the_command_prints_the_same_here_and_on_a_server(server, tmp_path):
    files = [tmp_path / f"{name}.json" for name in EXAMPLE]
    for path, value in zip(files, EXAMPLE.values(), strict=True):
        path.write_text(json.dumps(value))
    here, there = (
        json.loads(server.command("predict", *files, "--json", "--save-predictions", tmp_path / name, *more).stdout)
        for name, more in (("here.csv", ()), ("there.csv", ("--server", server.url)))
    )
    assert here == there
    assert [row["item"] for row in here["predictions"]] == ["i3", "i3", "i1"]
    assert (tmp_path / "here.csv").read_text() == (tmp_path / "there.csv").read_text()
