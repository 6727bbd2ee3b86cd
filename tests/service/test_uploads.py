"""Files through the service: oversized ones, other formats, and a key as a part of the form."""

from pathlib import Path

import pytest

from tests.reading.oversized import FOR_A_LIVE_ROUTE, OVERSIZED
from tests.service.platforms import ok
from tests.service.server import example_files, problem

FILES = Path(__file__).parents[1] / "reading" / "files"


def parts(**names):
    return {part: (name, (FILES / name).read_bytes()) for part, name in names.items()}


@pytest.mark.parametrize("route", ["fits", "datasets"])
@pytest.mark.parametrize("name", ["JSON rows", "47 million CSV rows", "one line of commas"])
def test_an_oversized_file_is_refused(server, route, name):
    files = parts(q_matrix="q.csv") | {"responses": ("file", OVERSIZED[name]())}
    assert "or more" in problem(server.post(f"/v1/{route}", files=files), 422, "limit-exceeded")


def test_a_live_route_counts_against_its_own_limit(server):
    fit = server.run("fits", files=example_files(), data={"spec": '{"report": []}'})
    ok(server.put("/v1/assessments/uploads", files={"q_matrix": example_files()["q_matrix"]}), 201)
    file = {"files": {"responses": ("file", FOR_A_LIVE_ROUTE["9.7 million rows"]())}}
    body = {"data": b'{"responses": {"scores": [' + b"[1]," * 200_000, "headers": {"Content-Type": "application/json"}}
    for path in (f"/v1/fits/{fit['id']}/scores", "/v1/assessments/uploads/responses"):
        # The body is not even valid JSON, which parsing it would have shown first.
        for sent in (file, body):
            assert "rows, and the limit is 100,000" in problem(server.post(path, **sent), 422, "limit-exceeded")


@pytest.mark.parametrize(
    "names", [{"responses": "choices.csv", "key": "key.csv"}, {"responses": "table.parquet"}, {"responses": "spss.sav"}]
)
def test_a_key_and_other_formats_in_a_form(server, names):
    preview = ok(server.post("/v1/datasets", files=parts(q_matrix="q.csv", **names)), 201)["preview"]
    assert [item["counts"] for item in preview["items"]] == [[4, 8], [5, 7], [7, 5], [9, 3]]
