"""`transloom translate` on documents and folders, with a real model."""

import json
import textwrap

import pytest
from support import refusal, transloom, write_lines

from transloom import Translator

LOVE, SMART = "I love you.", "Bob is a boy, he is smart."


@pytest.fixture(scope="module")
def chinese(trained):
    return dict(zip((LOVE, SMART), Translator.from_pretrained(trained.model).translate([LOVE, SMART]), strict=True))


def test_a_folder_goes_to_a_folder_and_a_faulty_file_holds_up_no_other(trained, chinese, tmp_path):
    write_lines(tmp_path / "a.md", [f"[{SMART}](sub/b.md#i-love-you)"])
    write_lines(tmp_path / "sub/b.md", [f"# {LOVE}"])
    write_lines(tmp_path / "en.json", [json.dumps({"a": LOVE, "b": SMART})])
    write_lines(tmp_path / "zh/en.json", ['{"a": "我的"}'])
    for name in ("bad.json", "logo.png", ".git/x.md"):
        write_lines(tmp_path / name, ["{"])
    result = transloom("translate", trained.model, "--input", tmp_path, "--output", tmp_path / "zh", "--json", expect=2)
    written = {
        path.relative_to(tmp_path / "zh").as_posix(): path.read_text("utf-8") for path in tmp_path.glob("zh/**/*.*")
    }
    assert written == {
        "a.md": f"[{chinese[SMART]}](sub/b.md#i-love-you)\n",
        "sub/b.md": f'# <a id="i-love-you"></a>{chinese[LOVE]}\n',
        "en.json": f'{{"a": "我的","b": "{chinese[SMART]}"}}\n',
        "logo.png": "{\n",
    }
    rows = [json.loads(row) for row in result.out.splitlines()]
    assert [(row["file"], row["place"], row["source"]) for row in rows][1] == ("en.json", "Line 1, b", SMART)
    assert all(row["score"] < 0 for row in rows) and "Passages translated: 3." in result.err
    assert "bad.json, line 2: not valid JSON" in result.err
    assert "could replace" in refusal("translate", trained.model, "--input", tmp_path, "--output", tmp_path)


def test_a_text_file_keeps_its_line_ends_and_only_a_wrapped_one_is_joined(trained, chinese, tmp_path):
    def translate(name, text, *flags):
        (tmp_path / name).write_bytes(text.encode())
        return transloom("translate", trained.model, "--input", tmp_path / name, *flags).out

    layout = "\ufeff {} \r\n\r\n1\t{}"
    assert translate("a.txt", layout.format(LOVE, SMART)) == layout.format(chinese[LOVE], chinese[SMART])
    wrapped = textwrap.fill(f"{SMART} " * 8, 40)
    assert translate("a.txt", wrapped).replace("\n", "") == chinese[SMART] * 8
    assert len(translate("a.txt", wrapped, "--json").splitlines()) == 1
    streamed = transloom("translate", trained.model, stdin=wrapped).out
    assert translate("a.txt", wrapped, "--format", "text") == translate("a.en", wrapped) == streamed


def test_a_corrected_sentence_comes_back_as_corrected(trained, chinese, tmp_path):
    memory = write_lines(tmp_path / "fixes.tsv", [f"{LOVE}\t爱你哟。"])
    row = transloom("translate", trained.model, "--memory", memory, "--json", stdin=f"{SMART} {LOVE}").json()
    assert row["text"] == f"{chinese[SMART]}爱你哟。" and row["from_memory"]
    assert "inputs" in refusal("translate", trained.model, "--memory", memory, "--output", memory)


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
def test_a_file_in_another_language_is_refused_unless_the_user_insists(name, trained, tmp_path):
    command = [
        "translate",
        trained.model,
        "--input",
        write_lines(tmp_path / name, ["Ein Hund läuft über die grüne Wiese."]),
    ]
    assert "seems to be in German" in refusal(*command)
    assert transloom(*command, "--source_lang", "en").out


@pytest.mark.parametrize("suffix", ["pdf", "xlsx", "odt", "yaml"])
def test_a_format_that_is_not_handled_is_refused_by_name(suffix):
    assert f"is a {suffix.upper()} file" in refusal("translate", "no-model", "--input", f"a.{suffix}")


def test_lines_do_not_replace_a_keyed_file(trained, tmp_path):
    output = write_lines(tmp_path / "zh.properties", ["a=mine"])
    assert "people's translations" in refusal("translate", trained.model, "--output", output, stdin=LOVE)
