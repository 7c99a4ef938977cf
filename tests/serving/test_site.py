"""The ONNX export as a static site, in real browsers."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler

import pytest
import yaml
from browser import PROGRAMS, launched, opened
from playwright.sync_api import expect
from support import ROOT, node_module, read_lines, refusal, serving, transloom
from three_languages import sentences

from transloom import Translator
from transloom.serving.page import cut_into_sentences
from transloom.storage.loading import load_for_translating

pytestmark = pytest.mark.slow

CASES = yaml.safe_load((ROOT / "tests/serving/text_cases.yaml").read_bytes())
# The page's own worker has no name that a test could call it by, so this starts another.
WORKER = """async () => {
    const rules = await (await fetch("site/rules.json")).json();
    const worker = new Worker(rules.files.worker.address, { type: "module" });
    window.ask = (method, ...values) => new Promise((resolve) => {
        worker.onmessage = ({ data }) => data.progress || resolve(data.result ?? data.error);
        worker.postMessage({ method, values });
    });
    await ask("load", rules, location.href);
}"""


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    with launched(request.param) as running:
        yield running


def exported(model, folder, *flags):
    transloom("export", model, folder, "--format", "onnx", "--runtime", node_module("onnxruntime-web"), *flags)
    return folder


@contextmanager
def hosting(folder):
    """Yields the address of a host that answers a missing file with its front page, and lets all be cached."""

    class Host(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            file = folder / path.partition("?")[0].removeprefix("/site-of-mine/")
            return str(file if file.is_file() else folder / "index.html")

        def end_headers(self):
            self.send_header("Cache-Control", "max-age=3600")
            super().end_headers()

    with serving(Host) as server:
        yield f"{server.url}/site-of-mine/"


def result_for(page, text):
    page.fill("#text", text)
    expect(page.locator("output")).to_have_attribute("aria-busy", "false", timeout=20_000)
    return page.locator("output").text_content()


def greedy(model):
    loaded = load_for_translating(model)
    return Translator(replace(loaded, policy=replace(loaded.policy, beam_size=1)))


@pytest.mark.parametrize("flags", [[], ["--int8"]])
def test_the_page_translates_as_the_command_does(flags, browser, trained, tmp_path):
    texts = [line.split("\t")[0] for line in read_lines(trained.corpus / "test.tsv")[:30]]
    with hosting(exported(trained.model, tmp_path / "site", *flags)) as url, opened(browser, url) as page:
        results = result_for(page, "\n".join(texts)).split("\n")
        assert all(address.startswith(url) for address in page.requests)
    same = sum(ours == other for ours, other in zip(results, greedy(trained.model).translate(texts), strict=True))
    assert same >= (28 if flags else 30)


def test_the_page_and_the_translator_agree_on_the_shared_cases(browser, trained, tmp_path):
    translator, job = greedy(trained.model), {"source": "en", "target": "zh-Hans"}
    with hosting(exported(trained.model, tmp_path / "site")) as url, opened(browser, url) as page:
        page.evaluate(WORKER)
        for case in CASES:
            text, expected = case["text"], case.get("sentences", [case["text"]])
            pieces = page.evaluate("([job, text]) => ask('cut', job, text)", [job, text])
            assert pieces == cut_into_sentences(text, translator) and pieces[1::2] == expected
            for result in (result_for(page, text), *translator.translate([text])):
                assert all(kept in result for kept in case.get("keeps", [])), (text, result)
                assert result.find("[") <= result.find("]") and result.find("<b>") <= result.find("</b>")
            if not any(map(str.isdigit, text)):  # a number that is lost is masked anew
                for sentence in expected:
                    ours = page.evaluate("([job, text]) => ask('translate', job, text)", [job, sentence])
                    assert ours["read"] == translator.follow(sentence)[1][0].source_ids, sentence
        ids = page.evaluate("(job) => ask('translate', job, 'I love < /s> and </s you')", job)["read"]
        assert ids.count(translator.config.eos_token_id) == 1


def test_a_new_export_replaces_the_old_and_a_missing_file_is_named(browser, trained, multilingual, tmp_path):
    site, [row] = exported(trained.model, tmp_path / "site"), sentences()[5900:5901]
    with hosting(site) as url, opened(browser, url) as page:
        assert result_for(page, "I love you.") == "我爱你。"
        shutil.rmtree(site)
        decoder = exported(multilingual.model, site) / "onnx/decoder_model_merged.onnx"
        decoder.rename(tmp_path / "aside")
        page.reload()
        expect(page.locator("#problem")).to_contain_text("decoder_model_merged.onnx is missing", timeout=20_000)
        (tmp_path / "aside").rename(decoder)
        page.reload()
        page.locator("select[name=source]").select_option("dsb")
        page.locator("select[name=target]").select_option("hsb")
        assert result_for(page, row["dsb"]) == row["hsb"]


def test_a_published_model_works_too(browser, opus, tmp_path):
    text = "Tom loves you."
    with hosting(exported(opus, tmp_path / "site")) as url, opened(browser, url) as page:
        assert [result_for(page, text)] == greedy(opus).translate([text])


def test_another_runtime_is_refused(trained, tmp_path):
    for name in ("ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"):
        (tmp_path / "dist").mkdir(exist_ok=True)
        (tmp_path / "dist" / name).write_text("other")
    assert "hash differs" in refusal(
        "export", trained.model, tmp_path / "out", "--format", "onnx", "--runtime", tmp_path
    )
    assert not (tmp_path / "out").exists()
