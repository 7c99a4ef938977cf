"""A real `transloom serve` process."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from browser import chromium, opened
from libretranslatepy import LibreTranslateAPI
from support import COMMAND, read_lines, refusal

from transloom import Translator

KEY, TEXT = "open sesame", "I love you."
GOOD = {"q": TEXT, "source": "en", "target": "zh-Hans", "api_key": KEY}


@contextmanager
def started(model):
    command, env = [*COMMAND, "serve", model, "--port", "0"], os.environ | {"TRANSLOOM_API_KEY": KEY}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as child:
        try:
            child.url = next(line for line in child.stderr if line.startswith("Serving")).split()[-1]
            yield child
        finally:
            child.kill()


@pytest.fixture(scope="module")
def url(trained):
    with started(trained.model) as server:
        yield server.url


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.from_pretrained(trained.model)


def call(address, body=None):
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    try:
        response = urlopen(Request(address, data, {"Content-Type": "application/json"}), timeout=120)
    except HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)


def test_libretranslates_own_client_works(url, translator):
    client = LibreTranslateAPI(url, KEY)
    assert url.startswith("http://127.0.0.1:")
    assert [client.translate(TEXT, "en", "zh")] == translator.translate([TEXT])
    [found] = client.detect("我爱你，他很聪明。")
    assert found["language"] == "zh-Hans" and 90 < found["confidence"] <= 100
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["zh-Hans"]},
        {"code": "zh-Hans", "name": "Chinese", "targets": []},
    ]


def test_answers_have_libretranslates_shapes(url, translator):
    best, *others = (candidate.text for candidate in translator.search([TEXT], n_best=3)[0].candidates)
    assert call(f"{url}/translate", GOOD) == (200, {"translatedText": best})
    assert call(f"{url}/translate", GOOD | {"alternatives": 2})[1] == {"translatedText": best, "alternatives": others}
    _, answer = call(
        f"{url}/translate", GOOD | {"q": [f"{TEXT}\n\n {TEXT}", ""], "source": "auto", "alternatives": "1"}
    )
    assert answer["translatedText"] == [f"{best}\n\n {best}", ""] and list(map(len, answer["alternatives"])) == [1, 0]
    assert answer["detectedLanguage"][0]["language"] == "en"
    page = call(f"{url}/translate", GOOD | {"q": f'<p id="x">{TEXT}</p>', "format": "html"})[1]
    assert page == {"translatedText": f'<p id="x">{best}</p>'}


def test_a_bad_request_gets_its_cause(url):
    for body, status, cause in [
        (GOOD | {"q": ""}, 400, "missing q"),
        (GOOD | {"q": [1]}, 400, "not a list of texts"),
        (GOOD | {"q": "\ud83d"}, 400, "not text"),
        (GOOD | {"q": "a" * 10_001}, 400, "exceeds text limit (10000)"),
        (GOOD | {"q": ["a"] * 201}, 400, "exceeds text limit (200)"),
        (GOOD | {"source": None}, 400, "missing source"),
        (GOOD | {"target": "zh-Hant"}, 400, "translates en to zh-Hans"),
        (GOOD | {"format": "pdf"}, 400, "format is not supported"),
        (GOOD | {"alternatives": "many"}, 400, "not a number"),
        (GOOD | {"alternatives": 11}, 400, "<= 10"),
        (GOOD | {"api_key": None}, 400, "missing api_key"),
        (GOOD | {"api_key": "密码"}, 403, "Invalid API key"),
        (b"[1]", 400, "not a JSON object"),
        (b" " * 256_001, 400, "256000 bytes"),
        (iter([b" " * 256_001]), 400, "256000 bytes"),
    ]:
        got, answer = call(f"{url}/translate", body)
        assert got == status and cause in answer["error"]
    assert [call(f"{url}/{route}")[0] for route in ("health", "nowhere", "translate", "explain?q=a")] == [
        200,
        404,
        405,
        400,
    ]


def test_many_clients_each_get_their_own_answer(url, translator, trained):
    texts = [line.split("\t")[0] for line in read_lines(trained.corpus / "test.tsv")]
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda text: call(f"{url}/translate", GOOD | {"q": text})[1]["translatedText"], texts))
    assert answers == translator.translate(texts)


def test_a_port_in_use_is_named(url, trained):
    assert "--port" in refusal("serve", trained.model, "--port", url.rpartition(":")[2])


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_sigterm_finishes_what_was_accepted(trained):
    long_request = GOOD | {"q": "He is smart. " * 700, "alternatives": 10}
    with started(trained.model) as server, ThreadPoolExecutor(3) as pool:
        answers = [pool.submit(call, f"{server.url}/translate", long_request) for _ in range(3)]
        while call(f"{server.url}/health")[1]["waiting"] < 3:
            assert not any(answer.done() for answer in answers)
            time.sleep(0.005)
        server.send_signal(signal.SIGTERM)
        assert [answer.result()[1]["translatedText"].count("。") for answer in answers] == [700] * 3
        assert server.wait(60) == 0


def test_the_page_translates_as_one_types_and_explains(url, translator):
    text = f"<b>He</b> is smart. {TEXT}"
    best, *others = (candidate.text for candidate in translator.search([text], n_best=4)[0].candidates)
    with chromium() as browser, opened(browser, url, width=360) as page:
        page.get_by_label("API key").fill(KEY)
        page.get_by_label("English").fill(text[:-3])
        page.keyboard.type(text[-3:])
        page.wait_for_selector('output[aria-busy="false"]')
        assert page.locator("output").inner_text() == best and page.locator("li").all_inner_texts() == others
        with page.expect_popup() as popup:
            page.get_by_role("button").click()
        assert popup.value.locator("h1").inner_text() == TEXT
        assert all(address.startswith(url) for address in page.requests)
