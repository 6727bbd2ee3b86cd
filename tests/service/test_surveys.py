"""Covariates and a survey's design through the service."""

import json

import pytest

import cogdx
from benchmarks.surveys import Case, draw_sample
from tests.service.platforms import ok

DESIGNS = [({"cluster": "school"}, {"bootstrap": 20}), ({"jackknife_zone": "zone", "jackknife_half": "half"}, {})]


@pytest.mark.parametrize(("design", "more"), DESIGNS)
def test_a_stored_fit_is_the_librarys_and_its_scores_use_covariates(server, design, more):
    data, q = draw_sample(Case(400, schools=20), 1)
    data = data.assign(zone=data.school // 2, half=data.school % 2, kind=data.girl.map({0: "boy", 1: "<girl>"})).round(
        3
    )
    request = {
        "read": {"covariates": ["score", "kind"], "group": "girl", **design},
        "calls_by_covariates": True,
        **more,
    }
    dataset = ok(server.post("/v1/datasets", files={"file": ("r.csv", data.to_csv(index=False))}), 201)
    job = server.run("fits", json={"responses": {"dataset": dataset["id"]}, "q_matrix": q, **request})
    own, path = cogdx.fit(data, q, **request), f"/v1/fits/{job['id']}"
    for field in ("regression", "group_comparisons", "profiles_se", "standard_errors"):
        assert job["result"][field] == json.loads(json.dumps(own.to_dict()[field]))
    page = server.get(f"/v1/jobs/{job['id']}/report").text
    assert "Who masters what" in page and "Do the groups differ?" in page and "<girl>" not in page
    assert "Standard errors and tests allow for" in page
    columns = ["score", "kind", *q["items"]]
    responses = {"items": columns, "scores": json.loads(data[columns][:1].to_json(orient="values"))}
    (first,) = ok(server.post(f"{path}/scores", json={"responses": responses}))["profiles"]
    assert list(first["mastery"].values()) == pytest.approx(own.outcome.profiles.mastery[0], abs=1e-4)
