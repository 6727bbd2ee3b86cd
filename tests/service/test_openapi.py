"""The OpenAPI document, and the page that shows it."""

import re
import subprocess
import sys

from tests.service.server import ROOT


def test_the_committed_document_is_current():
    made = subprocess.run([sys.executable, "-m", "cogdx_service.cli.write_openapi"], capture_output=True, check=True)
    is_current = made.stdout == (ROOT / "openapi.yaml").read_bytes()
    assert is_current, "Run: make openapi"
    assert not made.stderr


def test_the_interactive_docs_need_nothing_from_elsewhere(server):
    page = server.get("/").text
    addresses = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(addresses) >= 3
    for address in [*addresses, "/openapi.json"]:
        assert address.startswith("/")
        assert server.get(address).status_code == 200
    assert '"validatorUrl": null' in page
