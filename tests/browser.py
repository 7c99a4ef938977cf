"""A real Chromium or Firefox, which must load nothing and report no error."""

import shutil
from contextlib import contextmanager

import pytest
from support import node_module

PROGRAMS = {"chromium": ["chromium", "chromium-browser", "google-chrome"], "firefox": ["firefox-esr", "firefox"]}


@contextmanager
def launched(name="chromium"):
    program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if not program:
        pytest.skip(f"needs {name} on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # This channel drives an ordinary Firefox. Playwright's usual one needs its own build.
        yield getattr(playwright, name).launch(
            executable_path=program, channel="moz-firefox" if name == "firefox" else None
        )


def accessibility_faults(page):
    """Returns what axe-core finds, in the light theme and in the dark."""
    page.evaluate(node_module("axe-core").joinpath("axe.min.js").read_text("utf-8") + ";0")
    faults = []
    for theme in ("light", "dark"):
        page.evaluate("theme => document.documentElement.style.colorScheme = theme", theme)
        violations = page.evaluate("async () => (await axe.run({resultTypes: ['violations']})).violations")
        faults += [(theme, found["id"], found["nodes"][0]["html"]) for found in violations]
    return faults


@contextmanager
def opened(browser, url, width=1200, has_failing_requests=False):
    """Yields the page. Its `requests` are the addresses that it asked for."""
    page, problems = browser.new_page(viewport={"width": width, "height": 800}), []
    page.requests = []
    page.set_default_timeout(15_000)
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    if not has_failing_requests:
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.goto(url)
    try:
        yield page
    finally:
        page.close()
        assert not problems
