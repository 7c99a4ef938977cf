import gettext
import random
import re
import shutil

import pytest
from scripted import careless, scripted
from support import process, read_pairs, refusal, transloom
from translating import translated, translated_file

from transloom.common.errors import InputError

HEADER = r"""# A title.
msgid ""
msgstr ""
"Project-Id-Version: demo\n"
"PO-Revision-Date: 2026-01-01 00:00+0000\n"
"Last-Translator: demo\n"
"Language-Team: demo\n"
"Language: {}\n"
"MIME-Version: 1.0\n"
"Content-Type: text/plain; charset={}\n"
"Content-Transfer-Encoding: 8bit\n"
"Plural-Forms: {}\n"
"""
TEMPLATE = HEADER.format("", "CHARSET", "nplurals=INTEGER; plural=EXPRESSION;")
GERMAN = HEADER.format("de", "UTF-8", "nplurals=2; plural=(n != 1);")
ENTRIES = r"""
# A translator's note.
#. An extracted one.
#: a.c:1
#, c-format
msgid "Copy %s to %d, \"100%%\" sure\n"
msgstr ""

#| msgid "Older"
msgctxt ""
"menu"
msgid ""
"\tOpen it\n"
"\n"
"Close it "
msgstr ""
""

msgid "Done"
msgstr   "Fertig"

#, fuzzy
msgid "Unsure"
msgstr "Unsicher"

#, python-format
msgid "One file"
msgid_plural "%(count)d files"
msgstr[0] ""
msgstr[1] ""

#, python-brace-format
msgid "Hello {name}, see {0:>3}"
msgstr ""

#~ msgid "Gone"
#~ msgstr ""
"""


def filled(tmp_path, content, script=str.upper, target="de", encoding="utf-8"):
    """Returns the new file without its notes, and how many entries it newly marks for review."""
    (tmp_path / "in.po").write_bytes(content.encode(encoding))
    result = translated_file(tmp_path / "in.po", "po", scripted(script, target=target), target=target).decode()
    result = re.sub("# Transloom: .*\n", "", result)
    return result, result.count("fuzzy") - content.count("fuzzy")


def compiled(tmp_path, content):
    if not shutil.which("msgfmt"):
        pytest.skip("needs gettext's msgfmt")
    (tmp_path / "out.po").write_bytes(content.encode())
    # Without --use-fuzzy, the new entries would go unchecked.
    process("msgfmt", "--check", "--use-fuzzy", tmp_path / "out.po", "-o", tmp_path / "out.mo")
    with (tmp_path / "out.mo").open("rb") as file:
        return gettext.GNUTranslations(file)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_untranslated_entries_change(line_end, tmp_path):
    expected = GERMAN + ENTRIES
    for old, new in [
        ("#, c-", "#, fuzzy, c-"), ("#, python", "#, fuzzy, python"), ("#| ", "#, fuzzy\n#| "),
        ('sure\\n"\nmsgstr ""', 'sure\\n"\nmsgstr "COPY %s TO %d, \\"100%%\\" SURE\\n"'),
        ('it "\nmsgstr ""\n""', 'it "\nmsgstr ""\n"\\tOPEN IT\\n"\n"\\n"\n"CLOSE IT "'),
        ('[0] ""', '[0] "ONE FILE"'), ('[1] ""', '[1] "%(count)d FILES"'),
        ('3}"\nmsgstr ""', '3}"\nmsgstr "HELLO {name}, SEE {0:>3}"'),
    ]:  # fmt: skip
        expected = expected.replace(old, new)
    result, count = filled(tmp_path, (GERMAN + ENTRIES).replace("\n", line_end))
    assert (result, count) == (expected.replace("\n", line_end), 4)
    assert filled(tmp_path, result) == (result, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "for_1", "for_21"),
    [("de", "ONE FILE", "%(count)d FILES"), ("zh-CN", *["%(count)d FILES"] * 2), ("ru", *["%(count)d FILES"] * 2)],
)
def test_a_template_gets_its_languages_plural_forms(target, for_1, for_21, tmp_path):
    for header in (TEMPLATE, ""):
        catalog = compiled(tmp_path, filled(tmp_path, header + ENTRIES, target=target)[0])
        assert [catalog.ngettext("One file", "", number) for number in (1, 21)] == [for_1, for_21]
        assert catalog.pgettext("menu", "\tOpen it\n\nClose it ") == "\tOPEN IT\n\nCLOSE IT "


@pytest.mark.slow
def test_msgfmt_accepts_whatever_a_model_writes(tmp_path):
    script = careless(random.Random(3))
    for _ in range(20):
        result, count = filled(tmp_path, GERMAN + ENTRIES, script)
        assert count == 4 and "Copy" in compiled(tmp_path, result).gettext("Copy")


@pytest.mark.parametrize("entry", ['#, c-format\nmsgid "Up % d"', '#\nmsgid "\\033[1mError"'])
def test_an_entry_that_would_break_is_left_empty(entry, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("logging.Logger.callHandlers", lambda _, record: caplog.handler.emit(record))
    content = GERMAN + f'\n{entry}\nmsgstr ""\n'
    assert filled(tmp_path, content) == (content, 0)
    assert "Line 15 is left untranslated" in caplog.text


def test_half_filled_plurals_are_kept_and_named(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("logging.Logger.callHandlers", lambda _, record: caplog.handler.emit(record))
    entry = '\nmsgid "{0}"\nmsgid_plural "{0}s"\nmsgstr[0] "{1}"\nmsgstr[1] "{2}"\n'
    content = GERMAN + entry.format("File", "Datei", "") + entry.format("Disk", "Platte", "Platten")
    assert filled(tmp_path, content) == (content, 0)
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert warnings == ["Line 14 is left as it is: only some of its plural forms have a translation."]


def test_the_declared_charset_is_read_and_replaced(tmp_path):
    content = GERMAN + '\nmsgid "Size"\nmsgstr "Größe"\n'
    assert filled(tmp_path, content.replace("UTF-8", "ISO-8859-1"), encoding="latin-1") == (content, 0)


def test_a_corpus_is_read_in_its_charset_with_its_escapes_and_tabs(tmp_path):
    entries = '\nmsgid\t"Door"\nmsgstr\t"Die Tür ist gr\\374n \\\\374."\n'
    content = GERMAN.replace("UTF-8", "ISO-8859-1") + entries
    assert filled(tmp_path, content, encoding="latin-1")[0] == GERMAN + entries.replace("gr\\374n", "grün")
    assert read_pairs(tmp_path / "in.po") == [("Door", "Die Tür ist grün \\374.")]
    (tmp_path / "in.po").write_text(GERMAN + '\nmsgid "Door"\nmsgstr "T\\303\\274r \\x41"\n')
    assert read_pairs(tmp_path / "in.po") == [("Door", "Tür A")]


def test_a_note_gives_the_score_the_warnings_or_the_reuse(tmp_path):
    entries = ['# Mine.\n#: a.c:1\nmsgid "Open {x} now"\nmsgstr ""', 'msgid "Done"\nmsgstr "Fertig"']
    entries.append('msgctxt "other"\nmsgid "Done"\nmsgstr ""')
    result = translated(tmp_path, "po", "\n\n".join([GERMAN, *entries]), lambda _: "Jetzt auf")
    assert "# Mine.\n# Transloom: Score -1.00. Repaired: check the place of '{x}'.\n#: a.c:1\n" in result
    assert (
        '\n# Transloom: From memory: an exact match.\n#, fuzzy\nmsgctxt "other"\nmsgid "Done"\nmsgstr "Fertig"'
        in result
    )
    compiled(tmp_path, result)


def test_another_script_is_refused(tmp_path):
    with pytest.raises(InputError, match="script Hant"):
        filled(tmp_path, GERMAN.replace("Language: de", "Language: zh_TW"), target="zh")


def test_the_command_fills_a_file_that_is_then_not_trained_on(trained, tmp_path):
    (tmp_path / "in.po").write_text(TEMPLATE + ENTRIES, encoding="utf-16")
    result = transloom("translate", trained.model, "--input", tmp_path / "in.po", "--output", tmp_path / "zh.po")
    assert "marked for review: 4" in result.err
    assert read_pairs(tmp_path / "zh.po", target_lang="zh") == [("Done", "Fertig")]
    compiled(tmp_path, (tmp_path / "zh.po").read_text(encoding="utf-8"))
    (tmp_path / "de.po").write_text(GERMAN + ENTRIES, encoding="utf-8")
    assert "into de, but the model" in refusal("translate", trained.model, "--input", tmp_path / "de.po")
    assert "no --n_best" in refusal("translate", trained.model, "--input", tmp_path / "in.po", "--n_best", 2)


@pytest.mark.parametrize(("target", "code"), [("German", "de"), ("ZH-cn", "zh_CN"), ("tl", "tl"), ("deu", "de")])
def test_the_header_gets_a_code_whatever_the_model_calls_its_language(target, code, tmp_path):
    assert f'"Language: {code}\\n"' in filled(tmp_path, TEMPLATE + ENTRIES, target=target)[0]


def test_plural_forms_that_are_stated_twice_count_once(tmp_path):
    twice = HEADER.format("de", "UTF-8", "nplurals=2; plural=(n != 1); " * 2)
    assert 'msgstr[0] "ONE FILE"' in filled(tmp_path, twice + ENTRIES)[0]
