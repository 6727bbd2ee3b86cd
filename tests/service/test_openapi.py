"""The OpenAPI document, and the page that shows it."""

import json
import re
import subprocess
import sys

import pytest

from cogdx_service.app import create_app
from cogdx_service.http import openapi
from tests.service.examples import examples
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


def test_no_two_records_share_a_name(document):
    """Both would be named by their modules, which renames a released component and breaks client generators."""
    assert [name for name in document["components"]["schemas"] if not name.isidentifier()] == []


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


def test_every_prefilled_request_succeeds_in_the_order_of_the_page(start, document):
    # With no scheduler, nothing is sent to the example's webhook.
    server, made, sent = start(only=["api", "workers"], probes=False), {}, 0
    deletions = [each for each in examples(document) if each.method == "DELETE"]
    for each in [each for each in examples(document) if each not in deletions] + deletions[::-1]:
        # The reader pastes in the id of what an earlier example made.
        values = each.values | ({"id": made.get(each.path.partition("/{id}")[0], "")} if "id" in each.values else {})
        if "" in (*values.values(), *each.query.values()):
            assert each.body is None, each
            continue
        options = {"params": each.query, "headers": each.headers, "json": each.body}
        reply = server.request(each.method, each.path.format_map(values), **options)
        assert reply.ok, (each, reply.text)
        if each.method == "POST" and isinstance(answer := reply.json(), dict) and "id" in answer:
            made[each.path] = answer["id"]
            assert "status" not in answer or server.wait(answer["id"])["status"] == "succeeded", each
        sent += 1
    assert sent > 50
