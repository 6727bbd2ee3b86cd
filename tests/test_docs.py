"""The manual's examples run, its links lead somewhere, and it names every choice."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cogdx.io.schemas import EstimationSchema
from cogdx.jobs import kinds
from cogdx.model.rules import RULES
from cogdx.model.specification import EFFECTS, LINKS, NAMED_MODELS, Q_LEVELS
from cogdx.model.structures import STRUCTURES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def local_commands(page):
    """Lines that run a job on the example's files, with no server."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    jobs = tuple(f"cogdx {command} " for command in (*kinds.commands(), "check"))
    return [line for line in lines if line.startswith(jobs) and "examples/" in line and "--server" not in line]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_examples_run(page, checkout):
    namespace = {}
    for block in blocks(page, "python"):
        exec(block, namespace)


@pytest.mark.parametrize("page", [page for page in PAGES if local_commands(page)], ids=lambda page: page.name)
def test_the_commands_run(page, checkout):
    for line in local_commands(page):
        command = line.replace("cogdx", f"'{sys.executable}' -m cogdx_service.cli", 1)
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert done.returncode == 0, (line, done.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_choice_and_kind_is_documented():
    names = [*RULES, *NAMED_MODELS, *LINKS, *Q_LEVELS, *EFFECTS, *STRUCTURES, *EstimationSchema().fields]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []
    assert [kind.route for kind in kinds.by_name().values() if f"/v1/{kind.route}" not in MANUAL] == []
