"""Translation memories: TMX, XLIFF and PO."""

from http.server import BaseHTTPRequestHandler

import pytest
from support import corpus_report, read_pairs, serving, write_lines

from transloom.common.errors import InputError


def tmx(folder, *units, doctype=""):
    body = "".join(
        "<tu>" + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items()) + "</tu>"
        for unit in units
    )
    return write_lines(folder / "c.tmx", [f"{doctype}<tmx><body>{body}</body></tmx>"])


def xliff1(folder, *units):
    body = "".join(f"<trans-unit>{unit}</trans-unit>" for unit in units)
    return write_lines(
        folder / "c.xlf", [f'<xliff><file source-language="en" target-language="de">{body}</file></xliff>']
    )


def xliff2(folder, *segments):
    return write_lines(folder / "c.xlf", [f'<xliff srcLang="en" trgLang="de"><unit>{"".join(segments)}</unit></xliff>'])


@pytest.mark.parametrize(
    ("kind", "opening", "closing", "alone"),
    [
        (
            "tmx",
            '<bpt i="1" x="7">&lt;b&gt;</bpt>',
            '<ept i="1">&lt;/b&gt;</ept>',
            '<ph x="3">{img<sub>alt</sub>}</ph>',
        ),
        ("tmx", '<bpt i="1">&lt;b&gt;</bpt>', '<ept i="1">&lt;/b&gt;</ept>', "<ph>&lt;br/&gt;</ph>"),
        ("1.2", '<g id="7">', "</g>", '<x id="3"/>'),
        ("1.2", '<bpt id="7">[b]</bpt>', '<ept id="7">[/b]</ept>', '<ph id="3">%s</ph>'),
        ("2.0", '<pc id="7">', "</pc>", '<ph id="3"/>'),
        ("2.0", '<sc id="7"/>', '<ec startRef="7"/>', '<ph id="3"/>'),
    ],
)
def test_inline_codes_become_tags_that_match_across_the_sides(kind, opening, closing, alone, tmp_path):
    source, target = f"Press {opening}Save{closing} in {alone}.", f"In {alone} auf {opening}Sichern{closing}."
    both = f"<source>{source}</source><target>{target}</target>"
    if kind == "tmx":
        file = tmx(tmp_path, {"en": source, "de": target})
    else:
        file = xliff1(tmp_path, both) if kind == "1.2" else xliff2(tmp_path, f"<segment>{both}</segment>")
    assert read_pairs(file) == [("Press <1>Save</1> in <2/>.", "In <2/> auf <1>Sichern</1>.")]
    assert read_pairs(file, inline_tags="drop") == [("Press Save in .", "In  auf Sichern.")]


def test_codes_without_ids_are_matched_by_their_markup(tmp_path):
    file = tmx(tmp_path, {"en": "<ph>%a</ph> of <ph>%b</ph>", "de": "von <ph>%b</ph> <ph>%a</ph> <ph>%c</ph>"})
    assert read_pairs(file) == [("<1/> of <2/>", "von <2/> <1/> <3/>")]


def test_a_tmx_lists_its_languages_when_the_choice_is_unclear(tmp_path):
    file = tmx(tmp_path, {"en-US": "Hello", "zh-CN": "你好", "zh-TW": "妳好"}, {"EN-GB": "Bye", "zh-CN": "再见"})
    with pytest.raises(InputError, match="'zh-CN', 'zh-TW'"):
        read_pairs(file, target_lang="zh")
    with pytest.raises(InputError, match="'EN-GB', 'en-US', 'zh-CN', 'zh-TW'"):
        read_pairs(file, target_lang="fr")
    assert read_pairs(file, target_lang="zh-CN") == [("Hello", "你好"), ("Bye", "再见")]


def test_xliff_units_that_are_no_translations_are_counted(tmp_path):
    file = xliff1(
        tmp_path,
        "<source>Open</source><target>Öffnen</target><alt-trans><target>Auf</target></alt-trans>",
        "<source>Close</source>",
        '<source>Save</source><target state="needs-translation">Save</target>',
        '<source>Print</source><target state-qualifier="fuzzy-match">Drucker</target>',
    )
    assert corpus_report(file)["dropped"] == {"untranslated": 2, "fuzzy": 1}
    assert read_pairs(file, source_lang="de", target_lang="en") == [("Öffnen", "Open")]


def test_po_entries_that_are_no_translations_are_counted(tmp_path):
    file = write_lines(tmp_path / "c.po", [
        'msgid ""', 'msgstr "Language: de\\n"', "",
        "#: menu.c:1", 'msgctxt "menu"', 'msgid ""', '"Open "', '"\\"it\\""', 'msgstr "Öffnen"', "",
        'msgid "one file"', 'msgid_plural "%d files"', 'msgstr[0] "eine Datei"', 'msgstr[1] "%d Dateien"', "",
        "#, fuzzy, c-format", '#| msgid "Printer"', 'msgid "Print"', 'msgstr "Drucker"', "",
        'msgid "Close"', 'msgstr ""', "",
        '#~ msgid "Quit"', '#~ msgstr "Beenden"',
    ])  # fmt: skip
    assert read_pairs(file) == [('Open "it"', "Öffnen"), ("one file", "eine Datei"), ("%d files", "%d Dateien")]
    report = corpus_report(file)
    assert report["dropped"] == {"fuzzy": 1, "untranslated": 1, "obsolete": 1}
    assert report["examples"]["fuzzy"][0]["line"] == 18


def test_entities_are_never_fetched(tmp_path):
    requests = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with serving(Recorder) as server:
        file = tmx(tmp_path, {"en": "a", "de": "b"}, doctype=f'<!DOCTYPE tmx SYSTEM "{server.url}/tmx14.dtd">')
        assert read_pairs(file) == [("a", "b")]
        for address in (f"{server.url}/text", write_lines(tmp_path / "private", ["secret"]).as_uri()):
            file = tmx(tmp_path, {"en": "&e;", "de": "b"}, doctype=f'<!DOCTYPE tmx [<!ENTITY e SYSTEM "{address}">]>')
            with pytest.raises(InputError, match="Entity 'e' not defined"):
                read_pairs(file)
    assert requests == []


def test_entities_do_not_expand_without_bound(tmp_path):
    entities = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
    doctype = f"<!DOCTYPE tmx [{entities}]>"
    assert read_pairs(tmx(tmp_path, {"en": "&e1;", "de": "b"}, doctype=doctype)) == [("ha" * 10, "b")]
    with pytest.raises(InputError, match="amplification"):
        read_pairs(tmx(tmp_path, {"en": "&e10;", "de": "b"}, doctype=doctype))


def test_a_file_in_other_languages_is_named_in_a_warning(tmp_path):
    tmx(tmp_path / "german", {"en": "Dog", "de-DE-1996": "Hund"})
    french = tmx(tmp_path / "french", {"en": "Dog", "fr": "Chien"})
    report = corpus_report(tmp_path)
    assert report["kept"] == 1
    assert report["warnings"] == [f"Not read, because it has no pairs of these languages: {french}"]


def test_microsofts_old_tags_for_chinese(tmp_path):
    file = tmx(tmp_path, {"en": "Book", "zh-CHS": "书", "zh-CHT": "書"})
    assert read_pairs(file, target_lang="zh-TW") == [("Book", "書")]


def test_a_target_may_state_its_own_language(tmp_path):
    units = (
        f'<source>Dog</source><target xml:lang="{tag}">{text}</target>'
        for tag, text in [("fr", "Chien"), ("de", "Hund")]
    )
    assert read_pairs(xliff1(tmp_path, *units)) == [("Dog", "Hund")]


def test_a_dropped_line_break_still_parts_its_words(tmp_path):
    unit = {"en": "One<ph>&lt;br/&gt;</ph>t<ph>&lt;wbr/&gt;</ph>wo", "de": 'Eins<ph type="lb"/>zwei'}
    assert read_pairs(tmx(tmp_path, unit), inline_tags="drop") == [("One two", "Eins zwei")]


@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman", "utf-16-le"])
def test_a_named_encoding_outranks_a_wrong_declaration(encoding, tmp_path):
    file = tmx(tmp_path, {"en": "Size", "de": "Größe"}, doctype='<?xml version="1.0" encoding="UTF-8"?>')
    file.write_bytes(file.read_text("utf-8").encode(encoding))
    assert read_pairs(file, encoding=encoding) == [("Size", "Größe")]


def test_a_po_string_that_lacks_its_closing_quote_is_refused_with_its_line(tmp_path):
    file = write_lines(tmp_path / "c.po", ['msgid "Open"', 'msgstr "Öffnen"', "", 'msgid "Save"', 'msgstr "Sichern'])
    with pytest.raises(InputError, match="line 5: not valid PO"):
        read_pairs(file)
