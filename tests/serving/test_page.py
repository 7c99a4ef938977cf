"""The server's page, in real browsers."""

import json
import signal

import pytest
from browser import PROGRAMS, accessibility_faults, launched, opened
from playwright.sync_api import expect
from server import started
from support import read_lines
from three_languages import sentences

from transloom import Translator

pytestmark = pytest.mark.slow

LOVE, SMART = "I love you.", "Bob is a boy, he is smart."
UNSEEN = sentences()[5900:5901]
PATIENCE = {"timeout": 60_000}
# It lists the bodies that the page sends, and keeps any page that it opens.
SPY = """() => {
    const { fetch } = window;
    window.sent = [];
    window.fetch = (route, options) => (sent.push([route, options.body]), fetch(route, options));
    window.open = (address) => (window.opened = address);
}"""


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    with launched(request.param) as running:
        yield running


@pytest.fixture(scope="module")
def url(trained):
    with started(trained.model) as server:
        yield server.url


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.from_pretrained(trained.model)


def result_for(page, text=None):
    if text is not None:
        page.fill("#text", text)
    expect(page.locator("output")).to_have_attribute("aria-busy", "false", **PATIENCE)
    return page.locator("output").text_content()


def sent_to(page, route):
    return [json.loads(body) for name, body in page.evaluate("sent.splice(0)") if name == route]


def test_it_shows_translates_output_and_sends_only_what_has_changed(browser, url, translator, trained):
    sources = [line.split("\t")[0] for line in read_lines(trained.corpus / "test.tsv")]
    text = "\n\n".join(" ".join(sources[start : start + 10]) for start in (0, 10, 20))
    with opened(browser, url, width=390) as page:
        page.evaluate(SPY)
        assert [result_for(page, text)] == translator.translate([text])
        assert page.locator("output").get_attribute("lang") == "zh-Hans"
        assert page.evaluate("text.scrollHeight <= text.clientHeight && document.body.scrollWidth <= innerWidth")
        assert page.locator("mark").count() == page.locator("#doubts li").count() >= 6
        assert page.locator("#doubts li").first.inner_text().startswith("Line ")
        assert page.locator("#counter").inner_text() == f"{len(text):,} / 10,000"
        assert all(address.startswith(url) for address in page.requests)

        sent_to(page, "translate")
        page.keyboard.type(" Bob is here.")
        assert [result_for(page)] == translator.translate([f"{text} Bob is here."])
        asked = [body["q"] for body in sent_to(page, "translate") if not body.get("alternatives")]
        assert asked and all("Bob is here.".startswith(sentence) for [sentence] in asked)
        assert accessibility_faults(page) == []


def test_alternatives_and_the_explanation_are_for_the_sentence_at_the_cursor(browser, url, translator):
    sentence = "Mr. Bob is a St. Bernard."
    with opened(browser, url, has_failing_requests=True) as page:
        page.evaluate(SPY)
        result_for(page, f"{LOVE} {sentence}\n{SMART}")
        page.evaluate(f"text.setSelectionRange({len(LOVE) + 6}, {len(LOVE) + 6})")
        page.keyboard.press("ArrowRight")
        _, *others = (candidate.text for candidate in translator.search([sentence], n_best=4)[0].candidates)
        expect(page.locator("#alternatives li")).to_have_text(others, **PATIENCE)
        page.click("#explain")
        page.wait_for_function("() => window.opened")
        assert [body["q"] for body in sent_to(page, "explain")] == [sentence]

        result_for(page, "smart " * 70)
        page.click("#explain")
        expect(page.locator("#problem")).to_contain_text("too long to explain", **PATIENCE)
        page.fill("#text", "a" * 10_001)
        expect(page.locator("#problem")).to_contain_text("too long")
        page.evaluate("scrollTo(0, 2000)")
        assert page.evaluate("problem.getBoundingClientRect().top") >= 0


def test_the_result_is_copied_by_keyboard(browser, url):
    with opened(browser, url) as page:
        result = result_for(page, LOVE)
        for _ in range(3):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#state")).to_have_text("Copied")
        page.fill("#text", "")
        page.keyboard.press("Control+v")
        expect(page.locator("#text")).to_have_value(result)


def test_a_dropped_document_can_be_downloaded(browser, url, translator):
    with opened(browser, url) as page:
        result_for(page)
        page.evaluate(f"""() => {{
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File(["# {LOVE}"], "a.md"));
            document.body.dispatchEvent(new DragEvent("drop", {{ dataTransfer, bubbles: true, cancelable: true }}));
        }}""")
        address = page.locator("#download a").get_attribute("href")
        assert page.evaluate("async (address) => (await fetch(address)).text()", address) == "# 我爱你。"


def test_it_says_when_the_server_is_away_and_recovers_when_that_returns_with_a_key(browser, trained, translator):
    with started(trained.model) as first, opened(browser, first.url, has_failing_requests=True) as page:
        result_for(page, LOVE)
        first.send_signal(signal.SIGSTOP)
        page.fill("#text", SMART)
        expect(page.locator("#problem")).to_contain_text("not answered", **PATIENCE)
        expect(page.locator("#state")).to_have_text("Out of date")
        expect(page.locator("#others")).to_be_hidden()
        first.kill()
        first.wait()

        with started(trained.model, "--port", first.url.rpartition(":")[2], key="sesame"):
            expect(page.locator("#problem")).to_contain_text("Enter this server's API key", **PATIENCE)
            page.fill("#key", "wrong")
            expect(page.locator("#problem")).to_contain_text("not this server's API key", **PATIENCE)
            page.fill("#key", " sesame ")
            page.keyboard.press("Enter")
            assert [result_for(page)] == translator.translate([SMART]) and len(page.context.pages) == 1
            page.reload()
            assert [result_for(page)] == translator.translate([SMART])
            expect(page.locator("#problem")).to_be_empty()


def test_languages_are_chosen_and_swapped(browser, multilingual):
    with started(multilingual.model) as server, opened(browser, server.url) as page:
        page.locator("select[name=source]").select_option("dsb")
        page.locator("select[name=target]").select_option("hsb")
        assert result_for(page, UNSEEN[0]["dsb"]) == UNSEEN[0]["hsb"]
        page.click("#swap")
        assert (result_for(page), page.input_value("#text")) == (UNSEEN[0]["dsb"], UNSEEN[0]["hsb"])
