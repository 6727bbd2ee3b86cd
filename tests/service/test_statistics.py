"""Comparisons and the bootstrap, spread over real workers, give what the library gives."""

import json

import numpy as np
import pandas as pd

import cogdx
from tests.service.server import ROOT, example_files

EXAMPLE = ROOT / "examples/responses.csv", ROOT / "examples/q.csv"


def run(server, route, **spec):
    return server.run(route, files=example_files(), data={"spec": json.dumps(spec)})


def test_a_comparisons_candidates_are_fits(server):
    models = [{"rule": "dina"}, {}]
    job, local = run(server, "comparisons", models=models), cogdx.compare(*EXAMPLE, models=models).to_dict()
    dina, lcdm = job["result"]["models"]
    assert [dina["fit"], lcdm["fit"]] == [each["fit"] for each in local["models"]]
    assert job["result"]["tests"] == [{**local["tests"][0], "smaller": dina["id"], "larger": lcdm["id"]}]
    assert len(server.get(f"/v1/fits/{lcdm['id']}/profiles.csv").text.splitlines()) == 1 + job["result"]["persons"]
    assert server.get(f"/v1/jobs/{lcdm['id']}/tables/item_pairs.csv").text.startswith(("item,", "\ufeffitem,"))
    assert "lcdm continuation category free" in server.get(f"/v1/jobs/{job['id']}/tables/models.csv").text
    assert (
        f'<a href="/v1/jobs/{dina["id"]}/report">{dina["name"]}</a>' in server.get(f"/v1/jobs/{job['id']}/report").text
    )


def test_a_scored_persons_page_has_the_verdict_of_the_fit(server):
    responses, q_matrix = example_files().values()
    noise = pd.read_csv(EXAMPLE[0], index_col="id")[:200].apply(np.random.default_rng(1).permutation).to_csv()
    fit = server.run("fits", files={"responses": ("noise.csv", noise), "q_matrix": q_matrix})["id"]
    score = server.run("scores", files={"responses": responses}, data={"spec": json.dumps({"model": fit})})["id"]
    page = f"/v1/fits/{score}/persons/S0100/report"
    assert "provisional" in server.get(page).text
    server.delete(f"/v1/jobs/{fit}")
    assert "Skill report" in server.get(page).text


def test_the_bootstrap_is_the_same_on_two_workers(server):
    result = run(server, "fits", bootstrap=20)["result"]
    assert result["standard_errors"]["replications"] == 20
    assert result["items"] == cogdx.fit(*EXAMPLE, bootstrap=20).to_dict()["items"]
