"""A real Chromium, the system's own, for any test that asks for `page`."""

import os
import re

import pytest

from testbed import find_program

# Playwright matches a pattern by itself, but would ask Python about every request for a function.
_NOT_LOOPBACK = re.compile(r"^(?!http://127\.0\.0\.1:)")
# How long each step and each expectation may take. Playwright gives an expectation only 5 s.
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    # The same engine as `chromium`, without the windows and services that take a third of its CPU.
    chromium = find_program("chromium-headless-shell", "chromium-headless-shell")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django takes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        # Chromium refuses to start its sandbox as root.
        yield playwright.chromium.launch(
            executable_path=chromium, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def page(browser):
    """A new tab. The test fails if a script does, or if a page wants anything from elsewhere."""
    faults = []

    def keep_to_loopback(route):
        faults.append(f"asked for {route.request.url}")
        route.abort()

    def note_missing_asset(response):
        if response.status >= 400 and not response.request.is_navigation_request():
            faults.append(f"{response.status} for {response.url}")

    with browser.new_context(viewport={"width": 1360, "height": 860}) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.route(_NOT_LOOPBACK, keep_to_loopback)
        context.on("response", note_missing_asset)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        yield context.new_page()
    assert faults == []
