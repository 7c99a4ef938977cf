"""The page in a real browser."""

from contextlib import contextmanager

import pytest
from browser import chromium, opened
from support import transloom, vocabulary_of
from variants import Windowed

from transloom import Trace

pytestmark = pytest.mark.slow

TEXT = "Bob is a boy, he is smart."


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def explained(browser, trained, tmp_path):
    @contextmanager
    def explain(text, *flags, width=1200):
        transloom("explain", trained.run, text, *flags, "--output", tmp_path / "page.html")
        with opened(browser, (tmp_path / "page.html").as_uri(), width) as page:
            page.wait_for_selector("#generation")
            yield page
        assert len(page.requests) == 1

    return explain


def numbers(locator):
    return [float(text.strip("<%")) for text in locator.all_inner_texts()]


def test_the_controls_show_the_forward_passs_numbers(explained, trained):
    trace = Trace.from_pretrained(trained.run, TEXT)
    cross = trace.layers["decoder"][1]["cross_attention"]
    with explained(TEXT) as page:
        for control, index in [(".kind", 2), (".layer", 1), (".head", 3), (".chips", 2)]:
            page.locator(f"#block {control} > button").nth(index).click()
        assert numbers(page.locator("#block .score")) == pytest.approx(cross["scores"][3, 2].tolist(), abs=0.006)
        assert numbers(page.locator("#block .weight")) == pytest.approx(cross["weights"][3, 2].tolist(), abs=6e-4)
        shown = page.locator("#block .query .numbers").inner_text().split(", ")[:-1]
        assert list(map(float, shown)) == pytest.approx(cross["queries"][3, 2, :12].tolist(), abs=0.006)

        page.get_by_label("Layer 2, Head 3").click()
        page.locator("#attentions .side.target button").nth(1).hover()
        weights = numbers(page.locator("#attentions .side.figure > div"))
        assert weights == pytest.approx(cross["weights"][2, 1].tolist(), abs=0.006)

        page.locator("#generation input").fill("2")
        assert page.locator(".so-far .chip").all_inner_texts() == ["<s>", *trace.target_tokens[:2]]
        likeliest = (100 * trace.probabilities[2].topk(6).values).tolist()
        assert numbers(page.locator(".probability"))[:6] == pytest.approx(likeliest, abs=0.11)
        assert page.locator(".fate.kept").count() == 4 and page.locator(".fate.dropped").count() > 0
        page.locator("#generation input").fill(str(len(trace.target_tokens) - 1))
        assert f"{trace.translation}</s>" in page.locator(".beam").all_inner_texts()


@pytest.mark.parametrize(("flags", "width"), [([], 1200), (["--lang", "zh", "--target", "鲍勃不聪明鑫。"], 360)])
def test_every_button_works_and_the_page_fits_its_window(flags, width, explained):
    with explained(TEXT, *flags, width=width) as page:
        texts = page.evaluate("""() => Array.from({length: 250}, (_, index) => {
            document.querySelectorAll("section button")[index]?.click();
            return document.documentElement.scrollWidth > innerWidth ? "too wide" : document.body.innerText;
        })""")
        assert len(set(texts)) > 40
        assert not [bad for bad in ("too wide", "undefined", "NaN", "false", "<0x", "{") if bad in "".join(texts)]
        assert ("词元" in texts[0], page.locator(".doubt").count() > 0) == (bool(flags), bool(flags))


def test_markup_in_the_text_stays_text(explained):
    text = "</script><img src=x onerror=alert()>$a{d_k}"
    with explained(text, "--target", text) as page:
        assert page.locator("h1").inner_text() == page.locator(".translation").inner_text() == text
        assert not page.locator("img").count()


def test_a_notebook_gets_the_page_in_a_frame(browser, trained, tmp_path):
    frame = Trace.from_pretrained(trained.run, TEXT)._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{frame}', encoding="utf-8")
    with opened(browser, (tmp_path / "notebook.html").as_uri()) as page:
        assert page.frame_locator("iframe").locator("h1").inner_text() == TEXT


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_page_names_another_activation_and_a_variant(lang, browser, trained, tmp_path):
    model = Windowed.from_pretrained(trained.model, activation="gelu")
    page_file = tmp_path / "page.html"
    page_file.write_text(Trace(model, vocabulary_of(trained.model), TEXT, None, lang).html(), encoding="utf-8")
    with opened(browser, page_file.as_uri()) as page:
        page.wait_for_selector("#generation")
        text = page.locator("body").inner_text()
    assert "GELU" in text and "ReLU" not in text and "Windowed" in text
