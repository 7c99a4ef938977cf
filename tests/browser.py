"""A real Chromium, which must load nothing and report no error."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, url, width=1200):
    """Yields the page. Its `requests` are the addresses that it asked for."""
    page, problems = browser.new_page(viewport={"width": width, "height": 800}), []
    page.requests = []
    page.set_default_timeout(15_000)
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", problems.append)
    page.on("dialog", problems.append)
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.goto(url)
    try:
        yield page
    finally:
        page.close()
        assert not problems
