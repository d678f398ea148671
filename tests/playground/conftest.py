"""Fixtures that open the playground of a real server in Chromium."""

import os
import shutil
from collections.abc import Callable, Iterator

import pytest
from playwright.sync_api import Browser, BrowserContext, ConsoleMessage, Page, expect, sync_playwright

expect.set_options(timeout=60_000)


# Not session-scoped: Playwright's event loop would conflict with those of other tests.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        if os.environ.get("CI"):
            pytest.fail("Chromium is not on PATH")
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def shared_context(browser: Browser) -> BrowserContext:
    """One context for all tests of a module. A page is cheaper than a context, and has its own sessionStorage."""
    context = browser.new_context()
    context.new_page()  # Keeps the window open when a test closes its last page.
    return context


@pytest.fixture
def open_page(browser: Browser, shared_context: BrowserContext) -> Iterator[Callable[..., Page]]:
    """A function that opens a URL. The test fails on an uncaught exception or a Content-Security-Policy violation."""
    errors = []
    pages = []

    def record_policy_violation(message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def open_url(url: str, **device: object) -> Page:
        page = browser.new_page(**device) if device else shared_context.new_page()
        pages.append(page)
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", record_policy_violation)
        page.goto(url)
        return page

    yield open_url
    for page in pages:
        page.close()
    shared_context.set_offline(False)
    assert errors == []


@pytest.fixture
def page(open_page: Callable[..., Page], server: str) -> Page:
    page = open_page(server)
    expect(page.locator("#headline")).to_have_text("Separable")
    return page


@pytest.fixture
def file_page(open_page: Callable[..., Page], server: str) -> Page:
    return open_page(f"{server}/#file")
