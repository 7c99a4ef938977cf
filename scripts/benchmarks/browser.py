"""BLEU, time and download of an ONNX export's page in real browsers, beside `translate --beam_size 1`."""

import gzip
import shutil
import subprocess
import threading
import time
from argparse import Namespace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measuring import TRANSLOOM, print_table, read_split

from transloom import Translator
from transloom.evaluation.scores import corpus_scores

SENTENCES = 200
BROWSERS = {"chromium": ("chromium", None), "firefox": ("firefox-esr", "moz-firefox")}  # the program and its channel


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def run(arguments: Namespace, scratch: Path) -> None:
    pairs = read_split(Path(arguments.run_dir))[:SENTENCES]
    sources, references = ([pair[side] for pair in pairs] for side in ("source", "target"))
    expected = Translator.from_pretrained(arguments.run_dir).translate(sources, beam_size=1)

    def scores(texts: list[str]) -> list[str]:
        same = sum(text == other for text, other in zip(texts, expected, strict=True))
        return [f"{corpus_scores(texts, [references], 'de')['bleu']:.2f}", str(same)]

    rows = [["`translate --beam_size 1`", *scores(expected), "", ""]]
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=str(scratch))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, flags in [("fp32", []), ("int8", ["--int8"])]:
            flags += ["--runtime", arguments.runtime] if arguments.runtime else []
            subprocess.run(
                [*TRANSLOOM, "export", arguments.run_dir, scratch / name, "--format", "onnx", *flags], check=True
            )
            files = [path.read_bytes() for path in (scratch / name).rglob("*.*")]
            size = (
                f"{sum(map(len, files)) / 1e6:.1f}, or {sum(len(gzip.compress(file, 6)) for file in files) / 1e6:.1f}"
            )
            for browser in BROWSERS:
                texts, seconds = _in_browser(browser, f"http://127.0.0.1:{server.server_port}/{name}/", sources)
                rows.append([f"{browser}, {name}", *scores(texts), f"{1000 * seconds / len(texts):.0f}", size])
        server.shutdown()
    print_table(f"{SENTENCES} sentences", ["System", "BLEU", "Same lines", "ms a sentence", "MB, or gzipped"], rows)


def _in_browser(name: str, url: str, sources: list[str]) -> tuple[list[str], float]:
    """Pastes the sentences into the page, half at a time for its limit. Returns the results and their seconds."""
    from playwright.sync_api import sync_playwright

    program, channel = BROWSERS[name]
    with sync_playwright() as playwright:
        page = getattr(playwright, name).launch(executable_path=shutil.which(program), channel=channel).new_page()
        page.goto(url)
        page.wait_for_selector('output[aria-busy="false"]')
        texts, started = [], time.perf_counter()
        for half in (sources[: SENTENCES // 2], sources[SENTENCES // 2 :]):
            page.fill("#text", "\n".join(half))
            page.wait_for_selector('output[aria-busy="false"]', timeout=300_000)
            texts += page.text_content("output").split("\n")
        return texts, time.perf_counter() - started
