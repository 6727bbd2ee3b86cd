"""Generated requests get no 5xx, and no reply outside the OpenAPI document."""

import os
import subprocess
import sys

from cogdx.jobs import kinds

FIT = kinds.KINDS["fit"].example
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
# Schemathesis reuses the ids that it has seen in replies, and so would delete what the other requests need.
MADE_UP_DELETIONS = """
[[operations]]
include-method = "DELETE"
phases.examples.extra-data-sources.responses = false
phases.coverage.extra-data-sources.responses = false
phases.fuzzing.extra-data-sources.responses = false
"""


def test_generated_requests(start, tmp_path):
    """COGDX_TEST_EXAMPLES and COGDX_TEST_SEED make a longer or another search."""
    # With no scheduler and no webhooks, nothing is ever sent to an address that was made up.
    server = start(only=["api", "workers"], probes=False, max_job_seconds=2, max_wait_seconds=0.3)
    fit = server.run("fits", json=FIT)["id"]
    dataset = server.post("/v1/datasets", json={"responses": FIT["responses"]}).json()["id"]
    generating = kinds.KINDS["generate"]
    generated = server.run(generating.route, json=generating.example)["id"]
    assert server.put("/v1/assessments/quiz", json={"q_matrix": FIT["q_matrix"]}).ok
    # Made-up ids would only ever find a 404.
    real = {
        "^/v1/jobs/.*/(files|responses|dataset)": f'"path.id" = "{generated}", "path.name" = "q.csv"',
        "^/v1/(jobs|fits)/": f'"path.id" = "{fit}", "path.name" = "fit", "path.person" = "p1"',
        "^/v1/datasets/": f'"path.id" = "{dataset}"',
        "^/v1/assessments/": '"path.name" = "quiz"',
    }
    (tmp_path / "schemathesis.toml").write_text(
        MADE_UP_DELETIONS
        + "".join(
            f'[[operations]]\ninclude-path-regex = "{paths}"\nexclude-method = "DELETE"\nparameters = {{ {values} }}\n'
            for paths, values in real.items()
        )
    )
    options = {
        "checks": CHECKS,
        "exclude-name": "POST /v1/webhooks",
        "phases": "examples,coverage,fuzzing",
        "max-examples": os.environ.get("COGDX_TEST_EXAMPLES", 15),
        "seed": os.environ.get("COGDX_TEST_SEED", 1),
        "generation-database": "none",
        "suppress-health-check": "all",
        "request-timeout": 120,
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--continue-on-failure"]
    command += [f"--{name}={value}" for name, value in options.items()]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
    assert server.job(fit)["status"] == "succeeded"
    assert [line for line in server.log() if "exception" in line] == []
