"""The page in a real browser."""

import math
import re
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from browser import PROGRAMS, accessibility_faults, launched, opened
from support import transloom, vocabulary_of, write_lines
from variants import Windowed

from transloom import Trace, Translator

pytestmark = pytest.mark.slow

TEXT = "Bob is a boy, he is smart."


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    with launched(request.param) as running:
        yield running


@pytest.fixture
def explained(browser, trained, tmp_path):
    @contextmanager
    def explain(text, *flags, width=1200):
        transloom("explain", trained.run, text, *flags, "--output", tmp_path / "page.html")
        with opened(browser, (tmp_path / "page.html").as_uri(), width) as page:
            page.wait_for_selector("#generation")
            yield page
        assert len(set(page.requests)) <= 1

    return explain


def numbers(locator):
    return [float(text.strip("<%")) for text in locator.all_inner_texts()]


def opened_table(page, selector):
    """Opens a dialog by keyboard, and returns the numbers in its sentence, and the columns of its table."""
    page.locator(selector).first.press("Enter")
    sentence = "".join(page.locator("dialog .sum").all_inner_texts())
    rows = page.evaluate(
        "[...document.querySelectorAll('dialog tbody tr')].map((row) => [...row.cells].map((cell) => cell.innerText))"
    )
    page.keyboard.press("Escape")
    page.wait_for_selector("dialog", state="detached")
    assert page.locator(selector).first.evaluate("(button) => button === document.activeElement")
    labels, *columns = zip(*rows, strict=True)
    return [float(text) for text in re.findall(r"-?\d+\.\d+", sentence)], [
        labels,
        *([float(text) for text in column] for column in columns),
    ]


def test_each_number_can_be_checked_by_hand(explained, trained):
    tensors = Trace.from_pretrained(trained.run, TEXT).layers["encoder"][0]["self_attention"]
    with explained(TEXT, width=390) as page:
        (*_, score), (_, query, key, _) = opened_table(page, "#block .score")
        assert np.dot(query, key) / math.sqrt(len(query)) == pytest.approx(score, abs=0.005)

        _, (_, scores, _, _, weights) = opened_table(page, "#block .weight")
        assert [math.exp(score) / sum(map(math.exp, scores)) for score in scores] == pytest.approx(weights, abs=0.001)

        [mixed], (_, weights, values, _) = opened_table(page, "#block .mixed .arithmetic")
        assert np.dot(weights, values) == pytest.approx(mixed, abs=0.002)
        assert mixed == pytest.approx(float(tensors["mixed"][0, 1, 0]), abs=0.005)

        _, (_, inputs, _, _, scale, bias, normed) = opened_table(page, "#block .norm .arithmetic")
        by_hand = F.layer_norm(torch.tensor(inputs), [len(inputs)], torch.tensor(scale), torch.tensor(bias))
        assert normed == pytest.approx(by_hand.tolist(), abs=0.001)
        assert normed == pytest.approx(tensors["normed"][1].tolist(), abs=0.01)


def test_the_last_step_says_who_wins_and_why_the_search_stops(explained):
    with explained(TEXT) as page:
        page.locator("#generation input").press("End")
        rows = [row.split("\t") for row in page.locator(".ranking tbody tr").all_inner_texts()]
        scores = [float(logprob) / float(penalty) for _, _, logprob, penalty, _ in rows]
        assert rows[0][0].startswith("✓") and scores == pytest.approx([float(row[-1]) for row in rows], abs=0.002)
        assert scores[0] == max(scores) and "The search stops because" in page.inner_text(".stop")
        for step in range(int(page.locator("#generation input").get_attribute("max"))):
            page.locator("#generation input").fill(str(step))
            assert not re.search("dropped.*kept", " ".join(page.locator(".fate").all_inner_texts()))


def test_the_page_shows_translates_translation_and_only_tokens_that_may_be_written(explained, trained, tmp_path):
    text, terms = "Bob loves www.example.com very much.", write_lines(tmp_path / "terms.tsv", ["Bob\t小鲍"])
    [expected] = Translator.from_pretrained(trained.run, glossary=terms).translate([text])
    with explained(text, "--glossary", terms) as page:
        assert page.inner_text(".translation") == expected and "“www.example.com” is hidden" in page.inner_text(
            "#tokens"
        )
    with explained(TEXT, "--target", "鲍勃是个男孩，他很聪明鑫。") as page:
        for chip in page.locator("#generation .one-row .chip").all():
            chip.press("Enter")
            assert "<reserved" not in page.inner_text("#generation")


def test_on_a_phone_the_focus_follows_and_controls_stay_in_view(explained):
    def is_in_view(selector):
        box = page.locator(selector).first.bounding_box()
        return 0 <= box["y"] <= 800 - box["height"] and 0 <= box["x"] <= 390 - box["width"]

    with explained("Bob is a boy, he is smart, " * 4 + "I love you.", width=390) as page:
        page.get_by_role("button", name="6 Generation").press("Enter")
        assert is_in_view("nav button:last-child")
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.ariaLabel") == "Back"
        page.locator("#generation .one-row .chip").nth(3).press("Enter")
        assert page.evaluate("document.activeElement.ariaPressed") == "true"
        assert is_in_view(".stepper") and is_in_view("#generation .beam")


def test_the_page_is_accessible(explained):
    with explained(TEXT, width=390) as page:
        page.locator("#generation input").press("End")
        page.evaluate("scrollTo(0, 0)")
        assert accessibility_faults(page) == []
        page.locator("#block .norm .arithmetic").first.click()
        assert accessibility_faults(page) == []


def test_the_controls_show_the_forward_passs_numbers(explained, trained):
    trace = Trace.from_pretrained(trained.run, TEXT)
    cross = trace.layers["decoder"][1]["cross_attention"]
    with explained(TEXT) as page:
        for control, index in [(".kind", 2), (".layer", 1), (".head", 3), (".chips", 2)]:
            page.locator(f"#block {control} > button").nth(index).click()
        assert numbers(page.locator("#block .score")) == pytest.approx(cross["scores"][3, 2].tolist(), abs=0.006)
        assert numbers(page.locator("#block .weight")) == pytest.approx(cross["weights"][3, 2].tolist(), abs=0.002)
        _, (_, shown) = opened_table(page, "#block .query .picture")
        assert shown == pytest.approx(cross["queries"][3, 2].tolist(), abs=0.001)

        page.get_by_label("Layer 2, Head 3").click()
        page.locator("#attentions .side.target button").nth(1).click()
        page.locator("#attentions .side.target button").nth(3).hover()
        assert page.locator("#attentions .side.target button").all_inner_texts() == trace.target_tokens
        weights = numbers(page.locator("#attentions .side.figure > div"))
        assert weights == pytest.approx(cross["weights"][2, 1].tolist(), abs=0.006)
        page.reload()
        page.wait_for_selector("#generation")
        assert numbers(page.locator("#attentions .side.figure > div")) == weights
        assert numbers(page.locator("#block .score")) == pytest.approx(cross["scores"][3, 2].tolist(), abs=0.006)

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
        texts = page.evaluate("""() => Array.from({length: 120}, (_, index) => {
            document.querySelectorAll("section button:not(.opens)")[index]?.click();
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
