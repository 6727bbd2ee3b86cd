import secrets

import pytest

from tests.console.visitors import Teacher
from tests.pages.conftest import browser  # noqa: F401
from tests.service.server import Server


@pytest.fixture(scope="package")
def keyless(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyless"), workers=1) as server:
        yield server


@pytest.fixture(scope="package")
def with_keys(tmp_path_factory):
    """Two API processes, so that a session has to work in both."""
    with Server(tmp_path_factory.mktemp("keys"), workers=1, api_processes=2) as server:
        server.new_key("operator")
        yield server


@pytest.fixture(params=["desktop without keys", "desktop with keys", "phone without keys", "phone with keys"])
def teacher(request, browser):  # noqa: F811
    """Somebody at the first page. The test fails if a page loads anything from elsewhere, or its script fails."""
    on_phone, has_keys = request.param.startswith("phone"), request.param.endswith("with keys")
    server = request.getfixturevalue("with_keys" if has_keys else "keyless")
    with Teacher(browser, server, 375 if on_phone else 1280) as teacher:
        if has_keys:
            teacher.sign_in(server.new_key(f"tenant-{secrets.token_hex(4)}"))
        yield teacher
