import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from cogdx_service.cli.commands import cogdx

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory, which holds the example's responses.csv and q.csv."""
    for name in ("responses.csv", "q.csv"):
        shutil.copy(EXAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COGDX_API_KEY", raising=False)
    return tmp_path


@pytest.fixture
def run():
    """Runs `cogdx ...` in this process, and checks its exit code."""

    def run(*arguments, code=0, **settings):
        done = CliRunner().invoke(cogdx, list(map(str, arguments)), catch_exceptions=False, **settings)
        assert done.exit_code == code, done.output
        return done

    return run


@pytest.fixture
def fit(run):
    return lambda *arguments, **settings: run("fit", "responses.csv", "q.csv", *arguments, **settings)


@pytest.fixture
def choices(folder):
    """Arguments that fit the example as letters, with an answer key in key.csv."""
    scores = pd.read_csv("responses.csv", index_col=0)
    items = scores.columns[scores.max() == 1]
    scores.assign(**{item: scores[item].map({1: "B", 0: "C"}) for item in items}).to_csv("choices.csv")
    pd.DataFrame({"item": scores.columns, "key": ["B" if item in items else "" for item in scores]}).to_csv(
        "key.csv", index=False
    )
    return "fit", "choices.csv", "q.csv", "--key", "key.csv", "--blank", "missing"
