"""The data sets and reference values that lie beside the checkout."""

import json
import os
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


def shared_path(name):
    path = SHARED / name
    if not path.exists():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"../shared/{name} is absent")
    return path


def data_set(name):
    """The paths of a set's responses and Q-matrix."""
    return shared_path(f"data/{name}/responses.csv"), shared_path(f"data/{name}/q.csv")


def reference(name):
    return json.loads(shared_path(f"reference/{name}.json").read_text())
