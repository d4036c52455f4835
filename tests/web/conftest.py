"""Chromium on the real page. Every test also fails on a script error, a breach of the content
security policy, or a request to another host."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import harness

PATIENCE_MS = 30_000


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop while it runs
def browser():
    program = harness.required(lambda: harness.find_program("chromium"))
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """`visit(service, path, **options)` opens a page in a browser profile of its own."""
    pages, faults = [], []

    def visit(service, path="/", **options):
        def on_console(message):
            if message.type == "error" and "Failed to load resource" not in message.text:
                faults.append(message.text)

        def only_own_host(route):
            faults.append(route.request.url)
            route.abort()

        page = browser.new_page(**{"viewport": {"width": 1280, "height": 800}, **options})
        pages.append(page)
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", on_console)
        page.on("pageerror", faults.append)
        page.route(lambda url: not url.startswith(f"{service.url}/"), only_own_host)
        page.goto(service.url + path)
        return page

    yield visit
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(visit, service):
    return visit(service)
