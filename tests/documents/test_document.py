"""The registry, and the one function that translates documents of every format."""

import pytest
from scripted import scripted
from support import write_lines

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.corpus.settings import ReadSettings
from transloom.documents.document import open_document, translate_documents, translate_file
from transloom.translation.document_formats import FORMATS

SETTINGS = ReadSettings(source_lang="en", target_lang="de")
SAMPLES = {
    "text": "hello",
    "html": "<p>hello</p>",
    "po": 'msgid "hello"\nmsgstr ""',
    "xliff": '<xliff><file><trans-unit id="1"><source>hello</source></trans-unit></file></xliff>',
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_reads_a_file_and_can_be_written_again(format_name, tmp_path):
    (tmp_path / "input").write_bytes(SAMPLES[format_name].encode())
    document = open_document(format_name, File(tmp_path / "input"), SETTINGS)
    assert [passage.texts() for passage in document.passages] == [["hello"]]
    first, second = document.write([["Hallo"]]), document.write([["Servus"]])
    assert b"Hallo" in first and second == first.replace(b"Hallo", b"Servus")


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_gets_the_text_layer(format_name, tmp_path):
    (tmp_path / "input").write_bytes(SAMPLES[format_name].replace("hello", "THE FILE\u00a0IS 17").encode())
    translator = scripted({"The file is 17": "Die Datei ist 195.", "The file is ①": "Die Datei ist ①."}.get)
    written = translate_file(File(tmp_path / "input"), format_name, SETTINGS, translator).decode()
    assert "DIE DATEI IST 17" in written and "17." not in written


def test_plain_text_keeps_its_lines():
    document = open_document("text", "  one \r\n\r\n1.\ntwo", SETTINGS)
    [result] = translate_documents([document], scripted(str.upper))
    assert result.versions == [b"  ONE \r\n\r\n1.\nTWO"]


def test_documents_that_share_windows_each_get_their_own_translations(monkeypatch):
    monkeypatch.setattr("transloom.documents.document.WINDOW_PASSAGES", 2)
    sources = [("text", "one\ntwo\nthree"), ("html", "<br>"), ("html", "<p>four</p><p>five</p>")]
    documents = [open_document(format_name, text, SETTINGS) for format_name, text in sources]
    results = translate_documents(documents, scripted(str.upper))
    assert [result.versions for result in results] == [[b"ONE\nTWO\nTHREE"], [b"<br>"], [b"<p>FOUR</p><p>FIVE</p>"]]


def test_warnings_and_errors_name_the_files_line(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("transloom.documents.document.WINDOW_PASSAGES", 1)
    monkeypatch.setattr("logging.Logger.callHandlers", lambda _, record: caplog.handler.emit(record))
    texts = ["one\\ntwo", "open {name} now", "word " * 3000]
    file = File(write_lines(tmp_path / "in.po", [f'msgid "{text}"\nmsgstr ""\n' for text in texts]))
    with pytest.raises(InputError, match=r"in\.po, line 7 is longer"):
        translate_file(file, "po", SETTINGS, scripted(lambda _: "zwei Worte"), split=False)
    assert "Line 4: Repaired" in caplog.text
