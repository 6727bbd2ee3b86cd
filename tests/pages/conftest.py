import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("There is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, with every fold open. The test fails if the page asks for anything, or logs an error."""
    context, complaints = browser.new_context(offline=True), []
    context.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
    context.on("console", lambda message: complaints.append(message.text))

    def visit(html, width=1000):
        path = tmp_path / "page.html"
        path.write_text(html, "utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        return page

    yield visit
    context.close()
    assert not complaints
