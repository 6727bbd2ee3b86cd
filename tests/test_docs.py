"""The manual is up to date, its examples print what it shows, its links lead somewhere, and it names every choice."""

import os
import re
import shutil

import pytest
import yaml

from cogdx.io.reading.platforms import PLATFORMS
from cogdx.model.rules import RULES
from cogdx.model.specification import EFFECTS, LINKS, NAMED_MODELS, Q_LEVELS
from cogdx.model.structures import STRUCTURES
from cogdx_service.common.problems import TYPES
from docs import generate
from docs.generate import PAGES, ROOT

TEXTS = {page.relative_to(ROOT).as_posix(): page.read_text("utf-8") for page in PAGES}
MANUAL = "\n".join(TEXTS.values())
STALE = "The page is stale. Run: make docs"


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if "<!-- generated" in text])
def test_the_generated_parts_are_up_to_date(name):
    assert generate.with_generated_parts(TEXTS[name]) == TEXTS[name], STALE


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if generate.EXAMPLE.search(text)])
def test_the_examples_run_and_print_what_is_shown(name):
    if generate.needs_service(TEXTS[name]) and not (shutil.which("curl") and shutil.which("jq")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("curl or jq is absent")
    assert generate.with_outputs(TEXTS[name]).split() == TEXTS[name].split(), STALE


@pytest.mark.parametrize("name", [*TEXTS, "CHANGELOG.md"])
def test_links_lead_somewhere(name):
    page = ROOT / name
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor


def test_the_code_names_only_pages_that_exist():
    sources = [path for top in ("core", "service", "worker", "benchmarks") for path in (ROOT / top).rglob("*.py")]
    for path in [*sources, ROOT / "docker-compose.yml"]:
        assert set(re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))) <= TEXTS.keys(), path


def test_the_readme_lists_every_page():
    assert [name for name in TEXTS if f"({name})" not in TEXTS["README.md"]] == ["README.md"]


def test_every_choice_is_documented():
    names = [*RULES, *NAMED_MODELS, *LINKS, *Q_LEVELS, *EFFECTS, *STRUCTURES, *PLATFORMS]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


def test_every_field_of_every_request_is_documented():
    document = generate.openapi()
    schemas = document["components"]["schemas"]
    routes = [route for path in document["paths"].values() for method, route in path.items() if method != "parameters"]
    pending, reached = [route.get("requestBody") for route in routes], set()
    while pending:
        found = set(re.findall(r"#/components/schemas/(\w+)", yaml.dump(pending.pop()))) - reached
        reached |= found
        pending += [schemas[name] for name in found]
    assert {"FitRequest", "Read", "Estimation"} <= reached
    fields = {field for name in reached for field in schemas[name].get("properties", ())}
    assert [field for field in fields if not re.search(f'[`".]{field}[`"]', MANUAL)] == []


def test_every_problem_is_documented():
    page = TEXTS["docs/reference/http.md"]
    assert [type for type, (status, _) in TYPES.items() if f"| `{type}` | {status} |" not in page] == []
