"""The OpenAPI document, and the page that shows it."""

import json
import re
import subprocess
import sys

import pytest

from cogdx_service.app import create_app
from cogdx_service.http import openapi
from tests.service.server import ROOT


def test_the_committed_document_is_current():
    made = subprocess.run([sys.executable, "-m", "cogdx_service.cli.write_openapi"], capture_output=True, check=True)
    is_current = made.stdout == (ROOT / "openapi.yaml").read_bytes()
    assert is_current, "Run: make openapi"
    assert not made.stderr


@pytest.fixture(scope="module")
def document():
    return openapi.document(create_app())


def test_every_reference_leads_to_a_schema(document):
    names = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert len(names) > 100
    assert names <= document["components"]["schemas"].keys()


def test_every_array_has_the_one_form_that_client_generators_take(document):
    interval = document["components"]["schemas"]["AttributeReport"]["properties"]["mastery_bounds"]
    assert interval["items"] == {"type": "number"}
    assert not re.search(r'"prefixItems"|"items": false', json.dumps(document))


def test_every_field_is_described_in_a_sentence(document):
    undescribed = [
        f"{name}.{field}"
        for name, schema in document["components"]["schemas"].items()
        for field, each in schema.get("properties", {}).items()
        if "$ref" not in each and not re.fullmatch(r"\S+( \S+){2,}[.?]", each.get("description", ""))
    ]
    assert undescribed == []


def test_the_interactive_docs_need_nothing_from_elsewhere(server):
    page = server.get("/docs/").text
    addresses = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(addresses) >= 3
    for address in [*addresses, "/openapi.json"]:
        assert address.startswith("/")
        assert server.get(address).status_code == 200
    assert '"validatorUrl": null' in page
