"""Requests as other programs and real networks send them, to the app in a thread of this process."""

import json
import logging
import socket
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlencode

import pytest
import requests

from transloom import Translator
from transloom.serving import parameters
from transloom.serving.app import build_app
from transloom.serving.languages import api_code, names_language
from transloom.serving.server import listen, stoppable_server
from transloom.serving.service import ServedDirection, TranslationService
from transloom.storage.loading import load_for_translating

GOOD = {"q": "I love you.", "source": "en", "target": "zh"}


@pytest.fixture(scope="module")
def server(trained):
    model = load_for_translating(trained.model)
    translator = Translator(model)
    with listen("127.0.0.1", 0) as listener:
        with mock.patch("signal.signal"):
            running = stoppable_server(build_app([ServedDirection(model, translator)], None, [], on_loopback=True))
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        address = listener.getsockname()
        yield SimpleNamespace(address=address, url="http://{}:{}".format(*address), translator=translator)
        running.should_exit = True
        thread.join()


@pytest.fixture
def server_errors(server, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("uvicorn"), "propagate", True)
    return lambda: [record for record in caplog.records if record.levelno >= logging.ERROR]


@contextmanager
def posted(server, body=b"", length=None, query=""):
    """Sends a request in packets of a network's size, and yields the connection."""
    head = f"POST /translate{query} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    head += f"Content-Length: {length or len(body)}\r\n" + ("Content-Type: application/json\r\n" if body else "")
    request = f"{head}\r\n".encode() + body
    with socket.create_connection(server.address, timeout=120) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(request), 1400):
            connection.sendall(request[start : start + 1400])
            time.sleep(0.002)
        yield connection


def answer_on(connection):
    head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    return int(head.split()[1]), body.decode()


def wait_until_waiting(server, count):
    for _ in range(3000):
        if requests.get(f"{server.url}/health").json()["waiting"] == count:
            return
        time.sleep(0.01)
    pytest.fail(f"There never were {count} requests waiting.")


def test_weblate_can_add_the_server_and_keeps_its_placeholders(server):
    """These are the requests of Weblate 5.14's `validate_settings`, and then one for a string with a placeholder."""

    def ask(texts, source, target):
        body = {"api_key": "", "q": texts, "source": source, "target": target}
        return requests.post(f"{server.url}/translate", json=body)

    assert [language["code"] for language in requests.get(f"{server.url}/languages").json()] == ["en", "zh-Hans"]
    assert ask(["test"], "en", "de").json() == {"translatedText": ["test"]}
    assert ask(["tests"], "en", "de").status_code == ask(["test"], "en", "fr").status_code == 400
    assert "[X7X]" in ask(["I love [X7X]."], "en", "zh-Hans").json()["translatedText"][0]


def test_libretranslates_own_codes():
    assert names_language("pb", api_code("pt-BR"))
    assert api_code("tl") == api_code("Filipino") == "tl" and names_language("fil", "tl")


@pytest.mark.parametrize(
    "targets, asked, listed, chosen",
    [
        (["pt_PT", "pt_BR"], "pt-BR", ["pt-PT", "pt-BR"], "pt_BR"),
        (["pt", "pt-BR"], "pb", ["pt", "pt-BR"], "pt-BR"),
        (["pt-BR", "pt"], "pt", ["pt-BR", "pt"], "pt"),
        (["sr-Cyrl", "sr-Latn"], "sr-Latn", ["sr-Cyrl", "sr-Latn"], "sr-Latn"),
        (["de", "pt-BR"], "pt", ["de", "pt"], "pt-BR"),
    ],
)
def test_two_varieties_of_a_language_are_told_apart(targets, asked, listed, chosen):
    configs = [SimpleNamespace(source_lang="en", target_lang=target) for target in targets]
    service = TranslationService([ServedDirection(SimpleNamespace(config=own, backend=0), None) for own in configs])
    assert service.languages == ["en", *listed]
    assert service.candidates(["Hello"], "en", asked)[0].model.config.target_lang == chosen


def test_the_longest_text_may_come_in_the_url_a_packet_at_a_time(server):
    """deep-translator sends it so."""
    text = "我" * parameters.MAX_CHARACTERS
    with posted(server, query="?" + urlencode({"q": text, "source": "zh", "target": "zh"})) as connection:
        status, body = answer_on(connection)
    assert (status, json.loads(body)) == (200, {"translatedText": text})


def test_alternatives_for_too_many_tokens_are_refused_before_any_work(server, monkeypatch):
    monkeypatch.setattr(server.translator, "search", lambda *_, **__: pytest.fail("It has started to translate."))
    answer = requests.post(f"{server.url}/translate", json=GOOD | {"q": "龘" * 10_000, "alternatives": 10})
    assert answer.status_code == 400 and "this one has 30000" in answer.json()["error"]


def test_the_work_of_a_client_that_has_left_is_dropped(server, server_errors, monkeypatch):
    searched, is_searching, released, search = [], threading.Event(), threading.Event(), server.translator.search

    def slow_search(texts, **options):
        searched.extend(texts)
        is_searching.set()
        released.wait(60)
        return search(texts, **options)

    monkeypatch.setattr(server.translator, "search", slow_search)
    with posted(server, json.dumps(GOOD).encode()) as patient:
        is_searching.wait(60)
        with posted(server, json.dumps(GOOD | {"q": "Gone."}).encode()):
            wait_until_waiting(server, 2)
        wait_until_waiting(server, 1)
        released.set()
        assert answer_on(patient)[0] == 200
    assert requests.post(f"{server.url}/translate", json=GOOD | {"q": "Next."}).ok
    assert searched == ["I love you.", "Next."] and not server_errors()


def test_half_a_request_leaves_no_traceback_and_holds_no_connection(server, server_errors, monkeypatch):
    monkeypatch.setattr(parameters, "MAX_BODY_SECONDS", 0.2)
    with posted(server, b'{"q":', length=100):
        pass
    with posted(server, b'{"q":', length=100) as stalled:
        assert answer_on(stalled)[0] == 408
    assert not server_errors()


def test_a_multipart_form_is_answered(server):
    answer = requests.post(f"{server.url}/translate", files={name: (None, value) for name, value in GOOD.items()})
    assert answer.json() == {"translatedText": "我爱你。"}


def test_an_endless_character_reference_is_the_clients_mistake(server):
    answer = requests.post(f"{server.url}/translate", json=GOOD | {"q": "&#" + "1" * 5000, "format": "html"})
    assert answer.status_code == 400 and "character reference" in answer.json()["error"]
