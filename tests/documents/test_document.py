"""What holds for every format, and the functions that translate documents."""

import csv
import io
import json
import random

import docx
import javaproperties
import pysubs2
import pytest
from lxml import html
from markdown_it import MarkdownIt
from scripted import scripted
from support import write_lines
from translating import Rewriter, foreign, results_of, translated, translated_file

from transloom.common.errors import InputError
from transloom.documents.document import DocumentSettings, open_document, translate_documents
from transloom.documents.passage import TranslatedPassage
from transloom.translation.document_formats import FORMATS

SETTINGS = DocumentSettings(source_lang="en", target_lang="de")
SAMPLES = {
    "text": "hello",
    "markdown": "# hello",
    "html": "<p>hello</p>",
    "srt": "1\n00:00:01,000 --> 00:00:02,000\nhello",
    "vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nhello",
    "json": '{"a": "hello"}',
    "properties": "a=hello",
    "lang": "a=hello",
    "csv": "en\nhello",
    "tsv": "en\nhello",
    "po": 'msgid "hello"\nmsgstr ""',
    "xliff": '<xliff><file><trans-unit id="1"><source>hello</source></trans-unit></file></xliff>',
}


def sample(format_name, path, text="hello"):
    if format_name == "docx":
        document = docx.Document()
        document.add_paragraph(text)
        document.save(path)
    else:
        path.write_bytes(SAMPLES[format_name].replace("hello", text).encode())
    return path


def text_of(content, format_name):
    return docx.Document(io.BytesIO(content)).paragraphs[0].text if format_name == "docx" else content.decode()


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_can_be_written_again(format_name, tmp_path):
    document, [result] = results_of(sample(format_name, tmp_path / "input"), format_name, Rewriter(str.upper))
    first, second = (
        text_of(document.write([TranslatedPassage.of(result.passage, [result.translation], [word])]), format_name)
        for word in ("Hallo", "Servus")
    )
    assert "Hallo" in first and second == first.replace("Hallo", "Servus")


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_gets_the_text_layer(format_name, tmp_path):
    path = sample(format_name, tmp_path / "input", "THE FILE\u00a0IS 17")
    translator = scripted({"The file is 17": "Die Datei ist 195.", "The file is ①": "Die Datei ist ①."}.get)
    written = text_of(translated_file(path, format_name, translator), format_name)
    assert "DIE DATEI IST 17" in written and "17." not in written


def cues(separator, *texts):
    times = [f"00:00:{2 * index:02}{separator}000 --> 00:00:{2 * index + 1:02}{separator}900" for index in range(9)]
    return "".join(f"{index + 1}\n{times[index]}\n{text}\n\n" for index, text in enumerate(texts))


def random_document(format_name, rng):
    def some(*choices, count=6):
        return rng.choices(choices, k=count)

    spoken = [
        "The dog",
        "is\nrunning.",
        "- Go!\n- No.",
        "<i>A man</i>",
        "BOB: He <b>sees</b> it...",
        "♪ La la ♪",
        "[barks]",
    ]
    messages = ["A dog", " &File", "It's {name}.\n", "{n, plural, one {# dog} other {# dogs}}", 'é\t"x"', "", "17"]
    match format_name:
        case "text":
            return "".join(some("A dog.", "\n", "\n", "\t", "  ", "Tür 1", "- ", count=12))
        case "markdown":
            inline = [
                "**A dog.**",
                "*runs*",
                "`x|y`",
                "[a\nlink](u 't')",
                "![a dog](d.png)",
                "\\*",
                "&amp; so",
                "on  \nit",
            ]
            blocks = [
                "{}",
                "# {}",
                "> {}",
                "- {}\n- b",
                "```\n{}\n```",
                "<div>\n{}\n</div>",
                "1. {}",
                "[ref] {}\n\n[ref]: u",
            ]
            texts = [" ".join(some(*inline, "a _b_ c", count=3)) for _ in range(4)]
            filled = [rng.choice(blocks) for _ in texts]
            return "\n\n".join(
                b.format(t.replace("\n", " ") if b[0] == "#" else t) for b, t in zip(filled, texts, strict=True)
            )
        case "html":
            inline = [
                "<b>A dog</b>",
                "runs\n on.",
                "&nbsp;",
                "<img alt='a dog'>",
                "<!-- c -->",
                "<a href=x>it</a>",
                "<br>",
            ]
            return "".join(f"<p>{' '.join(some(*inline, '<code>x</code>', '<sup>1</sup>'))}</p>\n" for _ in range(3))
        case "srt":
            return cues(",", *some(*spoken))
        case "vtt":
            return "WEBVTT\n\nNOTE a note\n\n" + cues(".", *some(*spoken, "<v Bob>a <00:00:00.500>dog &amp; I"))
        case "json":
            values = {"a": rng.choice(messages), "@a": {"description": "A dog"}, "b": {"c": some(*messages), "d": 1.50}}
            return json.dumps(values, indent=rng.choice([None, 2, "\t"]), ensure_ascii=rng.random() < 0.5)
        case "properties":
            values = ["A dog", "L''a {0}", "T\\u00fcr\\: \\\n   on", "", "{0,choice,0#none|1<{0} dogs}"]
            return "".join(
                f"# a note\nk\\ {n}{rng.choice(['=', ' : ', ' '])}{v}\n" for n, v in enumerate(some(*values))
            )
        case "lang":
            return "".join(f"## note\na:b{n}={v}\n" for n, v in enumerate(some("A %s dog", "One\\nTwo\t#note", "")))
    raise AssertionError(format_name)


def json_keys(value):
    if isinstance(value, dict):
        return {key: member if key.startswith("@") else json_keys(member) for key, member in value.items()}
    return [json_keys(item) for item in value] if isinstance(value, list) else type(value)


def markdown_structure(text):
    tokens = [child for token in MarkdownIt().parse(text) for child in [token, *(token.children or [])]]
    kept = ("code_inline", "fence", "html_block")
    return [
        (token.type, token.attrs, token.content if token.type in kept else "")
        for token in tokens
        if token.type not in ("text", "text_special", "softbreak")
    ]


def subtitle_structure(text):
    return [(cue.start, cue.end, bool(cue.plaintext.strip())) for cue in pysubs2.SSAFile.from_string(text)]


# What an independent parser must find again in any translation.
STRUCTURES = {
    "text": lambda text: text.count("\n"),
    "markdown": markdown_structure,
    "html": lambda text: [(str(element.tag), element.get("href")) for element in html.fromstring(text).iter()],
    "srt": subtitle_structure,
    "vtt": subtitle_structure,
    "json": lambda text: json_keys(json.loads(text)),
    "properties": lambda text: list(javaproperties.loads(text)),
    "lang": lambda text: [line.partition("=")[0] for line in text.splitlines()],
}


@pytest.mark.parametrize("format_name", STRUCTURES)
def test_a_translator_that_returns_its_input_changes_no_byte(format_name, tmp_path):
    rng, translator = random.Random(1), Rewriter(str)
    for _ in range(60):
        text = rng.choice(["", "\ufeff"]) + random_document(format_name, rng).replace("\n", rng.choice(["\n", "\r\n"]))
        assert translated(tmp_path, format_name, text, translator) == text
    assert len(translator.seen) > 60


@pytest.mark.parametrize("format_name", STRUCTURES)
def test_other_words_leave_the_structure_as_it_was(format_name, tmp_path):
    rng, changed = random.Random(2), 0
    for _ in range(100):
        text = random_document(format_name, rng)
        result = translated(tmp_path, format_name, text, foreign(rng))
        assert STRUCTURES[format_name](result) == STRUCTURES[format_name](text), (text, result)
        changed += result != text
    assert changed > 80


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_table_keeps_its_rows_and_gains_a_column(delimiter, tmp_path):
    rng = random.Random(3)
    for _ in range(40):
        cells = ["A dog", 'a "b", c; d', "one\ntwo", "", "Tür"]
        rows = [["id", "text", "note"], *([str(number), *rng.choices(cells, k=2)] for number in range(5))]
        stream = io.StringIO()
        csv.writer(stream, delimiter=delimiter, lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
        for translator in (Rewriter(str), foreign(rng)):
            result = translated(tmp_path, "csv", stream.getvalue(), translator, column="text")
            header, *new_rows = csv.reader(io.StringIO(result, newline=""), delimiter=delimiter)
            assert [header, *(row[:-1] for row in new_rows)] == [[*rows[0], "de"], *rows[1:]]
            assert not any(row[-1].startswith(("=", "-")) for row in new_rows)
            assert translator.function is not str or all(row[-1] == row[1] for row in new_rows)


@pytest.mark.parametrize(("cell", "row"), [("a; b", 'a; b,"A; B"'), ("a, b", 'a, b;"A, B"')])
def test_a_table_of_one_column_is_not_cut(cell, row, tmp_path):
    assert translated(tmp_path, "csv", f"en\n{cell}", Rewriter(str.upper)).splitlines()[1] == row


def test_documents_that_share_a_batch_each_get_their_own_translations():
    sources = [("text", "  one \r\n\r\n1.\ntwo"), ("html", "<br>"), ("html", "<p>four</p><p>five</p>")]
    documents = [open_document(format_name, text, SETTINGS) for format_name, text in sources]
    results = [result.versions for result in translate_documents(documents, scripted(str.upper))]
    assert results == [[b"  ONE \r\n\r\n1.\nTWO"], [b"<br>"], [b"<p>FOUR</p><p>FIVE</p>"]]


def test_an_error_names_the_files_line(tmp_path):
    path = write_lines(tmp_path / "in.po", [f'msgid "{text}"\nmsgstr ""\n' for text in ["one\\ntwo", "%s a " * 600]])
    translator = scripted(str.upper)
    translator._preprocessor.split = False
    with pytest.raises(InputError, match="Line 4 is longer"):
        translated_file(path, "po", translator)


@pytest.mark.parametrize(
    ("format_name", "text", "message"),
    [
        ("json", "[" * 200 + "]" * 200, "deeper than the limit"),
        ("json", "[" * 100_000, "deeper than the limit"),
        ("json", '{\n"a": "b",\n}', "line [23]: not valid JSON"),
        ("json", '{"a": "\\ud800"}', "half a character"),
        ("json", json.dumps({"a": "{n, select, other {" * 5 + "x" + "}}" * 5}), "deeper than the limit"),
        ("xliff", "<xliff>" + "<g>" * 300 + "</g>" * 300 + "</xliff>", "deeper than the limit"),
        ("properties", "a=b\nc=\\u12", "line 2"),
        ("srt", "Only text.", "has no cue"),
        ("srt", "1\n00:00:01,000 --> 00:00:02,000\nA\n\n2\n00:00:03,000 --> soon\nB", "line 6: the times"),
        ("csv", "id,text\n1,a", "no column named 'en'.*'id', 'text'"),
        ("csv", "id,en\n1,a, b", "line 2 has more cells"),
        ("tsv", 'id\ten\n1\t"a\nb"\n2\t5" c', "line 2: a quoted cell"),
        ("json", '{\r"a": "b"\r}', "only CR line ends"),
        ("docx", "Only text.", "no .docx file"),
        ("markdown", "a" * 2001, "larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_document_is_refused_by_its_cause(format_name, text, message, tmp_path, monkeypatch):
    if format_name == "markdown":
        monkeypatch.setattr("transloom.common.files.MAX_WHOLE_BYTES", 2000)
    with pytest.raises(InputError, match=message):
        translated(tmp_path, format_name, text)
