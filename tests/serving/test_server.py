"""A real `transloom serve` process."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

import pytest
import requests
from libretranslatepy import LibreTranslateAPI
from server import call, started
from support import node_module, process, read_lines, refusal

from transloom import Translator
from transloom.serving.languages import detect
from transloom.translation.results import Candidate, best_combinations

KEY, TEXT = "open sesame", "I love you."
GOOD = {"q": TEXT, "source": "en", "target": "zh-Hans", "api_key": KEY}


@pytest.fixture(scope="module")
def url(trained):
    with started(trained.model, "--allow_origin", "https://Mine.example/", key=KEY) as server:
        yield server.url


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.from_pretrained(trained.model)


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


def test_a_file_is_translated_and_fetched_without_the_key(url, translator):
    def upload(name, content, **changes):
        fields = {"source": "auto", "target": "zh", "api_key": KEY} | changes
        return requests.post(f"{url}/translate_file", fields, files={"file": (name, content)}, timeout=120)

    address = upload("../a b.md", f"# {TEXT}\n").json()["translatedFileUrl"]
    response = requests.get(address, timeout=120)
    assert response.content.decode() == f"# {translator.translate([TEXT])[0]}\n"
    assert response.headers["Content-Disposition"] == "attachment; filename*=UTF-8''a_b_zh.md"
    assert call(f"{url}/download_file/guess/a_b_zh.md")[0] == 404
    assert upload("a.md", TEXT, api_key="wrong").status_code == 403
    assert "format .pdf is not supported" in upload("a.pdf", TEXT).json()["error"]
    assert upload("a.json", "{").json()["error"].startswith("Invalid request: a.json, line 1")
    assert "exceeds text limit" in upload("a.txt", "word " * 100_001).json()["error"]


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


def test_text_may_come_as_people_type_it(url):
    assert call(f"{url}/translate", GOOD | {"q": "I LOVE\u00a0YOU 😀"}) == (200, {"translatedText": "我爱你 😀"})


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
        (GOOD | {"format": "po"}, 400, "format is not supported"),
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


def test_only_the_servers_own_page_and_allowed_sites_may_call_it(url):
    port = url.rpartition(":")[2]
    for headers, status in [
        ({"Origin": url}, 200), ({"Host": f"localhost:{port}"}, 200), ({"Origin": "https://mine.example"}, 200),
        ({"Host": "mine.example", "Origin": "https://mine.example"}, 200),
        ({"Origin": "https://other.example"}, 403), ({"Origin": "null"}, 403), ({"Origin": "http://localhost:1"}, 403),
        ({"Host": "other.example"}, 403), ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": f"other.example:{port}", "Origin": f"http://other.example:{port}"}, 403),
    ]:  # fmt: skip
        assert call(f"{url}/translate", GOOD, **headers)[0] == call(f"{url}/languages", **headers)[0] == status, headers
    assert "--allow_origin admits it" in call(f"{url}/health", Origin="https://other.example")[1]["error"]
    with urlopen(Request(f"{url}/health", headers={"Origin": "https://mine.example"})) as response:
        assert response.headers["Access-Control-Allow-Origin"] == "https://mine.example"


def test_off_the_loopback_a_key_is_made_unless_the_user_declines(trained, monkeypatch):
    with started(trained.model, "--host", "0.0.0.0") as server:
        [key] = [line.split()[-1] for line in server.said if "api_key" in line]
        statuses = [call(f"{server.url}/translate", GOOD | {"api_key": given})[0] for given in (None, KEY, key)]
        assert statuses == [400, 403, 200]
    with started(trained.model, "--host", "0.0.0.0", "--no_key") as server:
        assert call(f"{server.url}/translate", GOOD | {"api_key": None}, Host="box.example")[0] == 200
    assert "such as https://" in refusal("serve", trained.model, "--allow_origin", "example.org")
    monkeypatch.setenv("TRANSLOOM_API_KEY", "")
    assert "is empty" in refusal("serve", trained.model)


def test_a_form_is_utf8_and_may_repeat_q(url, translator):
    def form(fields):
        body = fields + f"&source=en&target=zh&api_key={KEY}".encode()
        return call(f"{url}/translate", body, **{"Content-Type": "application/x-www-form-urlencoded"})

    link = "https://example.org/Müller"
    assert link in form(f"q=I love {link}".encode())[1]["translatedText"]
    assert form(b"q=I+love+you.&q=He+is+smart.")[1] == {"translatedText": translator.translate([TEXT, "He is smart."])}
    assert form(b"q=M%FCller")[0] == form(b"q=M\xfcller")[0] == 400


def test_auto_detects_among_all_languages(url, translator):
    spanish, chinese = "El perro corre por la nieve y los niños juegan.", "我爱你，他是一个很聪明的男孩。"
    assert call(f"{url}/detect", GOOD | {"q": spanish})[1][0]["language"] == "es"
    status, answer = call(f"{url}/translate", GOOD | {"q": spanish, "source": "auto"})
    assert status == 400 and "Spanish" in answer["error"]
    _, answer = call(f"{url}/translate", GOOD | {"q": [chinese, TEXT, "Gracias"], "source": "auto"})
    assert answer["translatedText"] == [chinese, *translator.translate([TEXT, "Gracias"])]
    assert [found["language"] for found in answer["detectedLanguage"][:2]] == ["zh-Hans", "en"]
    assert call(f"{url}/translate", GOOD | {"q": spanish})[0] == 200


def test_a_source_that_the_identifier_lacks_is_never_called_foreign():
    found = detect("Der Hund läuft durch den Schnee, und die Kinder spielen.", ["hsb"], ["de"])
    assert (found.language, found.is_clearly_not_source) == ("hsb", False)


@pytest.mark.parametrize(("source", "target"), [("en", "en"), ("zh", "zh-Hans")])
def test_a_request_whose_source_is_its_target_gets_its_text_back(source, target, url):
    assert call(f"{url}/translate", GOOD | {"source": source, "target": target}) == (200, {"translatedText": TEXT})


def test_alternatives_never_change_the_best_translation(url):
    texts = [f"{word} zebra quickly {word}. Who {word} is not?" for word in ("Tom", "eat", "Beijing", "she", "kind")]
    answers = [call(f"{url}/translate", GOOD | {"q": texts, "alternatives": count})[1] for count in (0, 2, 10)]
    assert answers[0]["translatedText"] == answers[1]["translatedText"] == answers[2]["translatedText"]
    assert best_combinations([[Candidate("narrow", -2.0), Candidate("wide", -1.0)]], 2)[0][0] == ["narrow"]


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
    with started(trained.model, key=KEY) as server, ThreadPoolExecutor(3) as pool:
        answers = [pool.submit(call, f"{server.url}/translate", long_request) for _ in range(3)]
        while call(f"{server.url}/health")[1]["waiting"] < 3:
            assert not any(answer.done() for answer in answers)
            time.sleep(0.005)
        server.send_signal(signal.SIGTERM)
        assert [answer.result()[1]["translatedText"].count("。") for answer in answers] == [700] * 3
        assert server.wait(60) == 0


def test_the_npm_client_works(url, translator):
    script = f"""
        import {{ Translate }} from "translate";
        const translate = Translate({{ engine: "libre", url: "{url}/translate", key: "{KEY}" }});
        console.log(await translate("{TEXT}", "zh"));
    """
    answer = process("node", "--input-type=module", stdin=script.encode(), cwd=node_module("translate").parents[1])
    assert answer.out.splitlines() == translator.translate([TEXT])


@pytest.mark.parametrize(
    "sentences",
    [
        ["A man walks a St. Bernard in the park.", "Mr. Li sees https://a.org/b?c=1 now."],
        ["1. I love you.", "<b>He is smart. Go.</b>", 'He says: "Go. Now."', "Bye"],
    ],
)
def test_a_text_is_cut_where_that_changes_no_translation(sentences, url, translator):
    text = " " + "  ".join(sentences) + "\n\n"
    pieces = call(f"{url}/sentences", GOOD | {"q": text})[1]
    assert pieces[1::2] == sentences and "".join(pieces) == text
    assert "".join(translator.translate(sentences)) == translator.translate([text])[0].strip()
