"""The example clients, against a live service that needs a key. `.ci/clients` installs what they need and runs this."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

import cogdx
from tests.service.examples import examples
from tests.service.server import ROOT, Server

GENERATED = os.environ["COGDX_TEST_GENERATED"]
RUNNERS = {
    "client.sh": "sh",
    "client.mjs": "node",
    "client.R": os.environ["COGDX_TEST_RSCRIPT"],
    "generated.py": f"{GENERATED}/venv/bin/python",
}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), workers=1) as server:
        own = {"COGDX_URL": server.url, "COGDX_API_KEY": server.new_key(), "PYTHONPATH": GENERATED}
        yield os.environ | own | {"no_proxy": "127.0.0.1"}


@pytest.fixture(scope="module")
def wanted():
    fit = cogdx.fit(ROOT / "examples/responses.csv", ROOT / "examples/q.csv", report=[])
    ann = cogdx.score({"items": ["Q01", "Q02", "Q16"], "scores": [[1, 0, 2]]}, fit, next_items=1).profiles.iloc[0]
    return f"ann has profile {ann.profile}; ask {ann.next_item_1} next"


def run(name, environment):
    command = [RUNNERS[name], f"examples/clients/{name}"]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("name", RUNNERS)
def test_a_client_scores_as_the_library_does(name, environment, wanted):
    done = run(name, environment)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == wanted


@pytest.mark.parametrize("name", RUNNERS)
def test_a_client_fails_with_a_wrong_key(name, environment):
    assert run(name, environment | {"COGDX_API_KEY": "wrong"}).returncode


def typescript_errors(*calls):
    """What the compiler says of these (method, path, options) calls by the generated client."""
    lines = ['import createClient from "openapi-fetch";', 'import type { paths } from "./api.js";']
    lines += [f"createClient<paths>().{method}({path!r}, {json.dumps(options)});" for method, path, options in calls]
    Path(GENERATED, "calls.mts").write_text("\n".join(lines))
    command = ["node_modules/.bin/tsc", "--noEmit", "--strict", "--module", "nodenext", "calls.mts"]
    return subprocess.run(command, cwd=GENERATED, capture_output=True, text=True).stdout


def test_the_generated_typescript_client_compiles_valid_calls_and_no_others():
    def define(**body):
        q_matrix = {"attributes": ["add"], "items": {"i1": [1]}}
        return (
            "PUT",
            "/v1/assessments/{name}",
            {"params": {"path": {"name": "a"}}, "body": {"q_matrix": q_matrix} | body},
        )

    document = yaml.safe_load((ROOT / "openapi.yaml").read_text())
    calls = []
    for each in filter(lambda each: each.body, examples(document)):
        parameters = {"path": each.values, "query": each.query, "header": each.headers}
        calls.append(
            (each.method, each.path, {"body": each.body, "params": {k: v for k, v in parameters.items() if v}})
        )
    assert typescript_errors(*calls, define(gates={"automatic": False}, schedule={"cron": "0 2 * * *"})) == ""
    assert "boolean" in typescript_errors(define(gates={"automatic": "no"}))
