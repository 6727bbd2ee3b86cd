"""The diagnostics through the API and the command line."""

import json

import pytest
from click.testing import CliRunner

import cogdx
from benchmarks import diagnostic_cases as cases
from cogdx_service.cli.commands import cogdx as command
from tests.service.server import Server

CASE = cases.shifted("adjacent", 1, persons=600)
ROUTES = {"validate": "validations", "select": "selections", "dif": "dif-tests"}
SPEC = {"model": {"link": "adjacent"}, "read": {"group": "group"}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home")) as running:
        yield running


@pytest.fixture
def paths(tmp_path):
    CASE.responses.to_csv(tmp_path / "responses.csv", index=False)
    (tmp_path / "q.json").write_text(json.dumps(CASE.q_matrix.to_dict()))
    return {"responses": tmp_path / "responses.csv", "q_matrix": tmp_path / "q.json"}


def submit(server, route, paths):
    files = {name: (path.name, path.read_bytes()) for name, path in paths.items()}
    return server.run(route, files=files, data={"spec": json.dumps(SPEC)})


@pytest.mark.parametrize("kind", ROUTES)
def test_every_interface_gives_one_result(server, paths, kind):
    expected, job = getattr(cogdx, kind)(**paths, **SPEC).to_dict(), submit(server, ROUTES[kind], paths)
    assert job["result"] == expected and "<svg" in server.get(f"/v1/jobs/{job['id']}/report").text
    arguments = [kind, *map(str, paths.values()), "--link", "adjacent", "--group", "group"]
    assert json.loads(CliRunner().invoke(command, [*arguments, "--json"]).stdout) == expected
    assert CliRunner().invoke(command, arguments).exit_code == 0


def test_a_selection_scores_like_a_fit_and_flags_odd_answers(server, paths):
    id, items = submit(server, "selections", paths)["id"], CASE.q_matrix.items
    odd = [len(steps) * (j % 2) for j, steps in enumerate(items.values())]
    responses = {"items": list(items), "persons": ["odd", "plain"], "scores": [odd, [0] * len(items)]}
    scored = server.post(f"/v1/fits/{id}/scores", json={"responses": responses}).json()["profiles"]
    assert [each["misfit"] for each in scored] == [True, False]
    assert {"person_fit", "misfit"} <= server.get(f"/v1/fits/{id}/profiles").json()["profiles"][0].keys()


def test_the_checks_are_answered_at_once(server):
    reply = server.post("/v1/identifications", json={"q_matrix": CASE.q_matrix.to_dict()})
    assert reply.status_code == 200 and reply.json()["result"]["verdict"] == "identified"
