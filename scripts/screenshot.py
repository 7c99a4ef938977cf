"""Draws the README's picture of the explain page. It needs Chromium on the PATH, and the `dev` extra.

python scripts/screenshot.py runs/tatoeba
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from transloom import Trace

SENTENCE = "I want to go to Boston with you tomorrow."
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "explain.png"


def main(model: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 900})
        page.set_content(Trace.from_pretrained(model, SENTENCE).html())
        page.add_style_tag(content="nav { display: none } #attentions { padding-block: 1.5rem }")
        page.locator("#attentions").screenshot(path=PICTURE)


if __name__ == "__main__":
    main(sys.argv[1])
