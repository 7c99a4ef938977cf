import random
import re

import pytest
from lxml import etree
from scripted import careless, scripted
from support import read_pairs, real_corpus
from translating import translated, translated_file

from transloom.common.errors import InputError

REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
CODES = (
    'Go <g id="1">to <x id="2"/> it</g> &amp; <bpt id="3">&lt;b></bpt>stop<ept id="3">&lt;/b></ept>'
    ' at <mrk mtype="protected">home</mrk>.'
)


def version_1(*units, language=' target-language="de"'):
    body = "".join(f'<trans-unit id="{number}">{unit}</trans-unit>' for number, unit in enumerate(units))
    return (
        '<!-- kept --><xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
        f'<file source-language="en"{language}><body>{body}</body></file></xliff>'
    )


def version_2(*segments, language=' trgLang="de"'):
    root = f'<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"{language}>'
    return f'{root}<file id="f"><unit id="u">{"".join(segments)}</unit></file></xliff>'


def filled(tmp_path, content, script=str.upper, target="de"):
    """Returns the new file without its notes, and how many XLIFF 1.2 targets it newly marks for review."""
    result = translated(tmp_path, "xliff", content, script, target)
    result = re.sub(r"\s*(<notes>)?<note>Transloom: [^<]*</note>(</notes>)?", "", result)
    return result, result.count(REVIEW) - content.count(REVIEW)


def canonical(content):
    return etree.tostring(etree.fromstring(content.encode()).getroottree(), method="c14n").decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<source>Hi</source><note>n</note>", f"<source>Hi</source><target {REVIEW}>HI</target><note>n</note>"),
        ('<source>Hi</source><target state="new">Hi</target>', f"<source>Hi</source><target {REVIEW}>HI</target>"),
        ('<source>Hi</source><target state="new">Hallo</target>', None),
        ("<source>Hi</source><target>Hi</target>", None),
        ('<source>Hi</source><target state="final"/>', None),
        (
            f"<source>{CODES}</source>",
            f'<source>{CODES}</source><target {REVIEW}>GO <g id="1">TO <x id="2"/> IT</g> &amp; '
            '<bpt id="3">&lt;b></bpt>STOP<ept id="3">&lt;/b></ept> AT <mrk mtype="protected">home</mrk>.</target>',
        ),
        (
            '<source>A. B.</source><seg-source><mrk mtype="seg" mid="1">Aa.</mrk> <mrk mtype="seg" mid="2">Bb.</mrk>'
            '</seg-source><target><mrk mtype="seg" mid="1">Eins.</mrk> <mrk mtype="seg" mid="2"/></target>',
            '<source>A. B.</source><seg-source><mrk mtype="seg" mid="1">Aa.</mrk> <mrk mtype="seg" mid="2">Bb.</mrk>'
            f'</seg-source><target {REVIEW}><mrk mtype="seg" mid="1">Eins.</mrk> <mrk mtype="seg" mid="2">BB.</mrk>'
            "</target>",
        ),
    ],
)
def test_version_1(before, after, tmp_path):
    result, count = filled(tmp_path, version_1(before))
    assert (canonical(result), count) == (canonical(version_1(after or before)), bool(after))
    assert filled(tmp_path, result) == (result, 0)


def test_version_2_and_its_machine_translations_are_not_trained_on(tmp_path):
    source = '<source>Go <pc id="1">on</pc> <ph id="2"/></source>'
    done = "<segment><source>Yes</source><target>Ja</target></segment>"
    result, _ = filled(tmp_path, version_2(f"<segment>{source}</segment>", done, language=""))
    new = f'<segment state="translated" subState="transloom:mt">{source}'
    assert canonical(result) == canonical(
        version_2(f'{new}<target>GO <pc id="1">ON</pc> <ph id="2"/></target></segment>', done)
    )
    (tmp_path / "out.xlf").write_text(result, encoding="utf-8")
    assert read_pairs(tmp_path / "out.xlf") == [("Yes", "Ja")]


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        (
            'Use <sm id="m" translate="no"/>the <ph id="1"/> file<em startRef="m"/> now',
            "Nimm ① jetzt",
            'Nimm <sm id="m" translate="no"/>the <ph id="1"/> file<em startRef="m"/> jetzt',
        ),
        (
            'The <ph id="1" canReorder="firstNo"/> of <ph id="2" canReorder="no"/> here',
            "Hier ② ① da",
            'Hier <ph id="1" canReorder="firstNo"/> <ph id="2" canReorder="no"/> da',
        ),
        ('Open https://a.org/<ph id="1"/>/edit now', "Jetzt ① auf", 'Jetzt https://a.org/<ph id="1"/>/edit auf'),
    ],
)
def test_codes_that_limit_the_translation(source, written, expected, tmp_path):
    result, _ = filled(tmp_path, version_2(f"<segment><source>{source}</source></segment>"), lambda _: written)
    assert f"<target>{expected}</target>" in result


def test_no_model_can_lose_or_invent_a_code(tmp_path):
    result, _ = filled(tmp_path, version_1(*[f"<source>{CODES}</source>"] * 50), careless(random.Random(4)))
    for unit in etree.fromstring(result.encode()).iter("{*}trans-unit"):
        source, target = ([(code.tag, code.get("id")) for code in side.iterdescendants()] for side in unit)
        assert sorted(source, key=str) == sorted(target, key=str)
        assert len(unit[1].xpath("*[local-name()='g']|*/*[local-name()='g']")) == 1


def test_another_language_is_refused(tmp_path):
    with pytest.raises(InputError, match="from en into fr, but the model translates en to de"):
        filled(tmp_path, version_1("<source>Hi</source>", language=' target-language="fr"'))


@pytest.mark.slow
def test_a_real_file(tmp_path):
    content = real_corpus("formats/symfony.zh_CN.xlf").read_text(encoding="utf-8")
    result, count = filled(tmp_path, content, target="zh")
    changed = set(canonical(result).splitlines()) - set(canonical(content).splitlines())
    assert count == len(changed) == 6 and all(REVIEW in line for line in changed)


def test_the_file_gets_a_code_whatever_the_model_calls_its_language(tmp_path):
    (tmp_path / "in.xlf").write_text(version_1("<source>a</source>", language=""), encoding="utf-8")
    result = translated_file(tmp_path / "in.xlf", "xliff", scripted(str.upper), source="English", target="German")
    assert b'target-language="de"' in result


def test_a_wrapped_source_is_one_sentence_and_the_file_keeps_its_line_ends_and_comments(tmp_path):
    units = ["<source>\n  A dog\n  Runs\n</source>\n<target><!-- mine --></target>"]
    units.append('<source xml:space="preserve">One\nTwo</source>')
    result = translated(
        tmp_path, "xliff", version_1(*units).replace("\n", "\r\n"), {"A dog Runs": "x", "One": "y", "Two": "z"}
    )
    assert "<!-- mine -->x</target>" in result and ">y\r\nz<" in result
    assert result.count("\n") == result.count("\r\n")


def test_a_comment_is_no_approved_translation(tmp_path):
    units = ["<source>a</source><target><!-- ask --></target>", "<source>b</source><target>mein<!-- ok --></target>"]
    result, _ = filled(tmp_path, version_1(*units, "<source>b</source>"))
    assert "<!-- ask -->A</target>" in result and f"{REVIEW}>mein</target>" in result


def test_a_candidate_that_fits_is_preferred_and_the_rest_are_marked(tmp_path):
    content = version_1("<source>Go</source>", "<source>Go on</source>")
    content = content.replace('id="0"', 'id="0" maxwidth="4" size-unit="char"').replace('id="1"', 'id="1" maxwidth="2"')
    result = translated(tmp_path, "xliff", content, lambda _: ["Weiter", "Los"])
    assert re.findall("<target.*?>(.*?)</target><note>(.*?)<", result) == [
        ("Los", "Transloom: Score -1.00."),
        ("Weiter", "Transloom: Score -1.00. The translation has 6 characters, and maxwidth allows 2."),
    ]


def test_trados_states_are_honoured(tmp_path):
    segments = [("Aa", "Eins", 'conf="Translated"'), ("Bb", "Zwei", 'conf="Draft"'), ("Cc", "", 'locked="true"')]
    segments += [("Dd", "Vier", 'conf="RejectedTranslation"'), ("Ee", "", ""), ("Aa", "", "")]
    sources, targets = (
        "".join(f'<mrk mtype="seg" mid="{number}">{segment[side]}</mrk>' for number, segment in enumerate(segments))
        for side in (0, 1)
    )
    states = "".join(f'<sdl:seg id="{number}" {segment[2]}/>' for number, segment in enumerate(segments))
    content = version_1(
        f"<source>x</source><seg-source>{sources}</seg-source><target>{targets}</target>"
        f'<sdl:seg-defs xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0">{states}</sdl:seg-defs>'
    ).replace("<body>", f"<header><internal-file>{'A' * 11_000_000}</internal-file></header><body>")
    (tmp_path / "out.sdlxliff").write_text(result := filled(tmp_path, content)[0])
    written = re.findall(r'mid="\d"(?:/>|>(\w*))', result.partition("<target")[2])
    assert written == ["Eins", "Zwei", "", "Vier", "EE", "Eins"] and '"4" conf="Draft" origin="mt"' in result
    assert read_pairs(tmp_path / "out.sdlxliff") == [("Aa", "Eins")]
