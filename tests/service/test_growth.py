"""Occasions through the service and the command, where samples, models, targets and profiles are stored."""

import io
import json

import pandas as pd

import cogdx

Q = {"attributes": ["add", "carry"], "items": {f"i{j}": [[1, 0], [0, 1]][j % 2] for j in range(8)}}
READ = {"occasion": "occasion"}


def test_a_fit_over_occasions_scores_and_predicts_as_the_librarys(server, tmp_path):
    made = cogdx.generate(Q, persons=80, occasions=3, loss=0.1, absent=0.1).responses
    columns = ["occasion", *Q["items"]]
    responses = {
        "items": columns,
        "persons": made["id"].tolist(),
        "scores": made[columns].astype(int).to_numpy().tolist(),
    }
    job, own = (
        server.run("fits", json={"responses": responses, "q_matrix": Q, "read": READ}),
        cogdx.fit(responses, Q, read=READ),
    )
    assert job["result"]["growth"] == own.to_dict()["growth"]
    stored = pd.read_csv(io.BytesIO(server.get(job["downloads"]["profiles.csv"]).content), dtype={"occasion": str})
    pd.testing.assert_frame_equal(stored.iloc[:, :4], own.profiles.iloc[:, :4], check_dtype=False, atol=1e-5)

    live = server.post(f"/v1/fits/{job['id']}/scores", json={"responses": responses}).json()["profiles"]
    assert [(row["occasion"], row["mastery"]["add"]) for row in live] == list(
        own.profiles[["occasion", "mastery_add"]].itertuples(index=False)
    )
    targets = [{"id": "p1", "item": "i0", "occasion": occasion} for occasion in (3, 1)]
    predicted = server.run("predictions", json={"responses": responses, "fit": job["id"], "targets": targets})
    rows = server.get(f"/v1/jobs/{predicted['id']}/predictions").json()["predictions"]
    expected = cogdx.predict(responses, own, targets).tables["predictions"]["expected"]
    assert [(row["occasion"], row["expected"]) for row in rows] == list(zip(("3", "1"), expected, strict=True))

    made.to_csv(tmp_path / "responses.csv", index=False)
    (tmp_path / "q.json").write_text(json.dumps(Q))
    printed = server.command("fit", tmp_path / "responses.csv", tmp_path / "q.json", "--occasion", "occasion", "--json")
    assert json.loads(printed.stdout)["growth"] == job["result"]["growth"]
