from functools import cache
from pathlib import Path

import pytest

import cogdx
from cogdx.jobs.kinds import KINDS

EXAMPLES = Path(__file__).parents[2] / "examples"


@cache
def _example(command):
    return getattr(cogdx, command)(**KINDS[command].example)


@pytest.fixture(params=KINDS)
def result(request):
    """The result of each kind's example in turn."""
    return _example(request.param)


@pytest.fixture(scope="session")
def fit():
    return cogdx.fit(EXAMPLES / "responses.csv", EXAMPLES / "q.csv")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A working directory that holds examples/."""
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
