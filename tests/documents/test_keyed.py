"""JSON, .properties and .lang files, and the messages in them."""

import json
import shutil

import pytest
from support import process
from translating import Rewriter, results_of, translated

from transloom.common.files import File

UPPER = Rewriter(str.upper)


def message(tmp_path, text, words=UPPER, **settings):
    return json.loads(translated(tmp_path, "json", json.dumps({"a": text}), words, **settings))["a"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({"a": {"message": "x", "description": "y", "placeholders": {"n": {"content": "z"}}}},
         {"a": {"message": "X", "description": "y", "placeholders": {"n": {"content": "z"}}}}),
        ({"a": {"message": "x", "description": "y"}, "b": ["z", 1]},
         {"a": {"message": "X", "description": "Y"}, "b": ["Z", 1]}),
        ({"@@locale": "en", "a": "x", "@a": {"description": "y"}},
         {"@@locale": "de", "a": "X", "@a": {"description": "y"}}),
    ],
)  # fmt: skip
def test_metadata_is_not_translated(source, expected, tmp_path):
    assert translated(tmp_path, "json", json.dumps(source, indent=3), UPPER) == json.dumps(expected, indent=3)


def test_i18next_gets_every_plural_form_of_the_target(tmp_path):
    source = {"dog_one": "a dog", "dog_other": "dogs", "sex_other": "other"}
    (tmp_path / "in").write_text(json.dumps(source, indent=1))
    document, results = results_of(tmp_path / "in", "json", UPPER, target="ru")
    expected = {"dog_one": "A DOG", "dog_few": "DOGS", "dog_many": "DOGS", "dog_other": "DOGS", "sex_other": "OTHER"}
    assert document.write(results).decode() == json.dumps(expected, indent=1)
    marked = [result.passage.place for result in results if result.translation.warnings]
    assert marked == ["Line 3, dog_few", "Line 3, dog_many"]


def test_each_branch_of_an_icu_message_is_translated(tmp_path):
    source = "see {n, plural, offset:1 =0 {none} one {# dog} other {{g, select, f {her #} other {# dogs}}}} now"
    nested = "{{g, select, f {HER #} other {# DOGS}}}"
    expected = f"SEE {{n, plural, offset:1 =0 {{NONE}} one {{# DOG}} few {nested} many {nested} other {nested}}} NOW"
    assert message(tmp_path, source, str.upper, target="ru") == expected
    assert message(tmp_path, "the {x}", {"the {x}": "l'{x} d'or"}) == "l’{x} d'or"


@pytest.mark.parametrize(
    ("source", "words", "expected"),
    [
        ("&File", {"File": "Datei"}, "&Datei"),
        ("E&xit", {"Exit": "Box zu"}, "Bo&x zu"),
        ("Save _As...", {"Save As...": "另存为..."}, "另存为(_A)..."),
        ("Pre_ferences for %s", {"Preferences for %s": "%s für"}, "%s _für"),
        ("文件(&F)", {"文件": "File"}, "&File"),
        ("AT&T & file_name, Drag&drop", {"AT&T & file_name, Drag&drop": "x"}, "x"),
        ("It could not open\nthe file.\nRed\ngreen",
         {"It could not open the file.": "Es ging gar nicht auf.", "Red": "R", "green": "g"},
         "Es ging gar\nnicht auf.\nR\ng"),
    ],
)  # fmt: skip
def test_accelerators_and_wrapped_sentences(source, words, expected, tmp_path):
    assert message(tmp_path, source, words) == expected


def test_only_missing_keys_are_filled(tmp_path):
    source = {
        "a": "one",
        "b": {"c": "two", "d": "three"},
        "e": {"f": "four"},
        "g": "five",
        "h": {"i": "six", "j": "seven"},
    }
    existing = tmp_path / "de.json"
    existing.write_text('{\n  "own": "\\u00e4",\n  "b": {\n    "d": "drei"\n  },\n  "g": "",\n  "h": {}\n}\n')
    translator = Rewriter(str.upper)
    result = translated(tmp_path, "json", json.dumps(source, indent=2), translator, existing_output=File(existing))
    filled = {
        "b": {"d": "drei", "c": "TWO"},
        "g": "FIVE",
        "h": {"i": "SIX", "j": "SEVEN"},
        "a": "ONE",
        "e": {"f": "FOUR"},
    }
    assert json.loads(result) == {"own": "ä"} | filled
    assert result.startswith('{\n  "own": "\\u00e4",\n') and "three" not in translator.seen

    existing.write_text('{"l": ["Hund"]}')
    result = translated(
        tmp_path, "json", '{"l": ["a", "", "b"], "n": 5, "$5 off": "c"}', UPPER, existing_output=File(existing)
    )
    assert json.loads(result) == {"l": ["Hund", "", "B"], "n": 5, "$5 off": "C"}

    existing.write_bytes(b"# mine\r\nb = zwei\r\nc=\r\nown=x")
    result = translated(tmp_path, "properties", "a: one\nb=two\nc=three\n", UPPER, existing_output=File(existing))
    assert result == "# mine\r\nb = zwei\r\nc=THREE\r\nown=x\r\na: ONE\r\n"


JAVA = """
public class Show {
    public static void main(String[] arguments) throws Exception {
        var texts = new java.util.Properties();
        texts.load(new java.io.FileInputStream(arguments[0]));
        var out = new java.io.PrintStream(System.out, true, "UTF-8");
        out.println(texts.get("plain"));
        out.println(java.text.MessageFormat.format(texts.getProperty("a"), "Bob"));
        for (int count : new int[] {0, 2}) out.println(java.text.MessageFormat.format(texts.getProperty("b"), count));
    }
}
"""
PROPERTIES = "plain=It runs\na=The man sees {0}.\nb=Has {0,choice,0#no dog|1<{0} dogs}\n"
FRENCH = {
    "It runs": " l'ü: 狗\\",
    "The man sees {0}.": "L'homme voit {0}.",
    "Has <000/>": "Il a <000/>",
    "no dog": "pas d'ami | #",
    "{0} dogs": "{0} d'amis",
}


def test_properties_are_written_as_java_reads_them(tmp_path):
    result = translated(tmp_path, "properties", PROPERTIES, FRENCH, target="fr")
    assert result.isascii() and "a=L''homme voit {0}.\n" in result
    if not shutil.which("javac"):
        pytest.skip("needs Java")
    (tmp_path / "Show.java").write_text(JAVA)
    (tmp_path / "fr").write_text(result)
    shown = process("java", tmp_path / "Show.java", tmp_path / "fr").out.splitlines()
    assert shown == [" l'ü: 狗\\", "L'homme voit Bob.", "Il a pas d'ami | #", "Il a 2 d'amis"]


def test_a_lang_file_has_no_java_escapes(tmp_path):
    result = translated(tmp_path, "lang", "## a=b\ntile.a:b=door\\nopen\t#note\n", {"door": "Tür", "open": "l'a"})
    assert result == "## a=b\ntile.a:b=Tür\\nl'a\t#note\n"
