"""Protected spans and glossary terms."""

import random
import re
from xml.etree import ElementTree

import pytest
from scripted import careless, scripted
from support import refusal, transloom, write_lines

from transloom import Translator
from transloom.common.errors import InputError
from transloom.text.spans import SpanFinder


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See https://a.org/x_(y)?q=1&r=2.", ["https://a.org/x_(y)?q=1&r=2"]),
        ("(at www.a.org), or me+x@b.co.uk!", ["www.a.org", "me+x@b.co.uk"]),
        ("请看https://a.org/b。", ["https://a.org/b"]),
        ("{name}, {0:>{width}}, ${HOME}, {{ a.b }} and {}", ["{name}", "{0:>{width}}", "${HOME}", "{{ a.b }}", "{}"]),
        ("%s of %(count)d, %2$-5.1f%% and %1", ["%s", "%(count)d", "%2$-5.1f%%", "%1"]),
        ("{h}:{p}, %d.%02d, {a}/b/{c}.txt. {a} {b}.Go", ["{h}:{p}", "%d.%02d", "{a}/b/{c}.txt", "{a}", "{b}"]),
        (
            "{n, plural, one {# a} other {{x} b}} { $c } {% if %}",
            ["{n, plural, one {# a} other {{x} b}}", "{ $c }", "{% if %}"],
        ),
        ("%user% $HOME %L1 %<PRIu64> &nbsp; $5 R&D", ["%user%", "$HOME", "%L1", "%<PRIu64>", "&nbsp;"]),
        ("<a><b>www.a.org</b></a> <i>{x} y</i>", ["<a><b>www.a.org</b></a>", "<i>", "{x}", "</i>"]),
        ("Call :py:func:`a <b>` or ``x`y`` or `z`_.", [":py:func:`a <b>`", "``x`y``", "`z`_"]),
        ('<a href="x>y">go</a><br/> <1>it</1>', ['<a href="x>y">', "</a>", "<br/>", "<1>", "</1>"]),
        ("{{{a}}} is {{{b}: {c}}}", ["{{{a}}}", "{{{b}", "{c}}}"]),
        ("{n}ms, %dMB内存 and {a}sky", ["{n}ms", "%dMB", "{a}"]),
        ("https://a.org/<id>/edit www.a.org/<br>Go", ["https://a.org/<id>/edit", "www.a.org/", "<br>"]),
        ('Use <code class="py">import os</code>.', ['<code class="py">import os</code>']),
        ("50% of a < b, 3 > 2, 5%ig, { a b }", []),
        ("Patients aged <18 years or >65 years, p <0.05 and n >30, a<b and c>d, x <y or z >w, I <3 you >_<", []),
        (
            '<input disabled>a <p v-else>b <x y z="1">c <file name> d',
            ["<input disabled>", "<p v-else>", '<x y z="1">', "<file name>"],
        ),
        ("He said `no' and she said `yes'. ``Go'' or ``stay''.", []),
        ("I don`t, it`s fine.", []),
        ("Copy `%s' to `%s', or `x['a']`, `int`s and 用`y`吧", ["%s", "%s", "`x['a']`", "`int`", "`y`"]),
        (
            '[a book](https://a.org/b_(c)), ![a dog](d.png "Rex") or [this][1]',
            ["[", "](https://a.org/b_(c))", "![", '](d.png "Rex")', "[", "][1]"],
        ),
        ("[![a](b.png)](c), [www.a.org](www.a.org)", ["[", "![", "](b.png)", "](c)", "[www.a.org](www.a.org)"]),
        ("He [sic] (really) left.[1][2] See a[i](x) and a[i][j].", []),
        ("%#@count@, %1$#@n@, $(APP_NAME), $USER$, [X7X]", ["%#@count@", "%1$#@n@", "$(APP_NAME)", "$USER$", "[X7X]"]),
        (
            '$t(names.dog) and $t(a, {"n": 2}), $2 of $1. 你好$USER$',
            ["$t(names.dog)", '$t(a, {"n": 2})', "$2", "$1", "$USER$"],
        ),
        ("It costs $1.50, $1,000, $12, $1bn, $1 million or $3.", []),
        ("Call +1-555-123-4567 or 打555-123-4567吧, on 2026-12-29 from 3-4.", ["+1-555-123-4567", "555-123-4567"]),
        (
            "#winter, #Größe2 and @rex, @a_b.c. @rex@ab.org 看#冬天#吧 #雪",
            ["#winter", "#Größe2", "@rex", "@a_b.c", "@rex@ab.org", "#冬天#", "#雪"],
        ),
        ("C# is #1, amig@s, 5 @ 3, @10, 使用#号表示", []),
        ("I love 7%d, 2%1$s, §7%s and §aGold§r.", ["7%d", "2%1$s", "§7%s", "§a", "§r"]),
        ("20%off, 50%discount, 5%-os, 5%d'eau, §7 BGB, §7a, §§ 12", []),
        (
            "Usage: /home, ~/a.txt, (./run) or /usr/bin/. C:\\Users\\a 在/etc/x里",
            ["/home", "~/a.txt", "./run", "/usr/bin/", "C:\\Users\\a", "/etc/x"],
        ),
        ("and/or, and /or, 5 km /h, Mai /Juni, 1 / 2, 24/7, 输入/output", []),
    ],
)
def test_what_counts_as_a_span(text, expected):
    assert [span.text for span in SpanFinder().find(text)] == expected


@pytest.mark.parametrize(
    ("source", "seen", "written", "expected", "repaired"),
    [
        ("Open {a} in {b}.", "Open ① in ②.", "In ② ① öffnen.", "In {b} {a} öffnen.", 0),
        ("Open %s in %d.", "Open ① in ②.", "In ② ① öffnen.", "In %s %d öffnen.", 2),
        ("Open <b>the file</b> now.", "Open① the file② now.", "Die① Datei② auf.", "Die <b>Datei</b> auf.", 0),
        ("Open <b>the file</b> now.", "Open① the file② now.", "Die② Datei① auf.", "Die <b>Datei</b> auf.", 2),
        ("Click <a>here</a> now.", "Click① here② now.", "Klick①② hier an.", "Klick <a>hier</a> an.", 1),
        ("Click <a>here</a>.", "Click① here②.", "Klick hier①②.", "Klick <a>hier</a>.", 1),
        ("Put <b>%s</b> in %d%%.", "Put ① in ②.", "In ② ① tun.", "In <b>%s</b> %d%% tun.", 2),
        ("Put %1 in %a_b%.", "Put ① in ②.", "In ② ① tun.", "In %a_b% %1 tun.", 0),
        ("See (www.a.org).", "See (①).", "看 (①)。", "看 (www.a.org)。", 0),
        ("<b>Open it.</b>", "Open it.", "Öffnen.", "<b>Öffnen.</b>", 0),
        ("Go to www.a.org for help.", "Go to ① for help.", "Geh zur Hilfe.", "Geh www.a.org zur Hilfe.", 1),
        ("Read [the book](a.md) now.", "Read① the book② now.", "Lies① das Buch② nun.", "Lies [das Buch](a.md) nun.", 0),
        ("Read [the book](a.md) now.", "Read① the book② now.", "Lies② das Buch① nun.", "Lies [das Buch](a.md) nun.", 2),
        ("I love §7%s.", "I love ①.", "Ich liebe.", "Ich liebe §7%s.", 1),
        ("Usage: /home", "Usage: ①", "Aufruf: ①", "Aufruf: /home", 0),
        ("Buy %d<b>x</b> now.", "Buy ①②x③ now.", "Kauf ①② x③ nun.", "Kauf %d<b>x</b> nun.", 0),
        ("A <b>红</b><i>花</i>.", "A① 红②③花④.", "a① red②③ rose④.", "a <b>red</b> <i>rose</i>.", 0),
        ("Open {a}.", "Open ①.", "① ① ② auf {b}.", "{a} auf.", 0),
    ],
)
def test_spans_go_through_the_model_as_placeholders(source, seen, written, expected, repaired):
    translator = scripted(lambda _: written)
    [translation] = translator.search([source])
    assert (translator.seen, translation.text) == ([seen], expected)
    assert sum(warning.startswith("Repaired") for warning in translation.warnings) == repaired


@pytest.mark.parametrize("carries", [True, False])
def test_whatever_a_model_writes_each_span_comes_once_and_tags_nest(carries):
    rng = random.Random(1)
    translator = scripted(careless(rng), carries)

    def sentence(names, depth=0):
        parts = []
        for _ in range(rng.randint(1, 4)):
            name = next(names)
            forms = ["word", "Go on.", f"{{n{name}}}", f"%(n{name})s", f"``c{name}``", f"https://a.org/{name}/x"]
            wraps = depth < 2 and rng.random() < 0.3
            parts.append(f"<t{name}>{sentence(names, depth + 1)}</t{name}>" if wraps else rng.choice(forms))
        return " ".join(parts)

    sources = [sentence(iter(range(1000))) for _ in range(300)]
    spans = re.compile(r"\{\w+\}|%\(\w+\)s|%s|``\w+``|https://a.org/\d+/x|</?\w+>")
    for source, translation in zip(sources, translator.translate(sources), strict=True):
        if "{" in source or "<" in source or "%" in source or "`" in source or "/" in source:
            assert sorted(spans.findall(translation)) == sorted(spans.findall(source)), source
            ElementTree.fromstring(f"<all>{translation.replace('&', '')}</all>")


def test_more_spans_than_placeholders():
    source = " ".join(f"a {{n{number}}}" for number in range(40))
    assert scripted(str.upper).translate([source]) == [source.replace("a", "A")]


def test_a_model_without_placeholders_first_gets_spans_as_text():
    faithful = scripted(lambda text: text.replace("Open", "Öffne"), carries=False)
    [translation] = faithful.search(["Open {name} now."])
    assert (translation.text, translation.warnings) == ("Öffne {name} now.", [])
    [translation] = scripted(lambda _: "Öffne {nahme} jetzt.", carries=False).search(["Open {name} now."])
    assert translation.text == "Öffne {name} jetzt." and "Repaired" in translation.warnings[0]


@pytest.mark.parametrize("carries", [True, False])
def test_spans_that_touch_still_touch(carries):
    def spreads_them_out(text):
        return " ".join(["Sprit:", *re.findall("[①-③]|§.|%s|<br/>", text)])

    translator = scripted(spreads_them_out, carries, protect=["§."])
    assert translator.translate(["Fuel: §a%s§r", "Fuel: §z<br/>%s"]) == ["Sprit: §a%s§r", "Sprit: §z<br/>%s"]


def test_own_patterns_and_turning_it_off():
    text = "use abc-12 or {name}"
    assert scripted(str.upper, protect=[r"abc-\d+"]).translate([text]) == ["USE abc-12 OR {name}"]
    assert scripted(str.upper, protect=False).translate([text]) == [text.upper()]
    with pytest.raises(InputError, match="not a valid regular expression"):
        scripted(str.upper, protect=["("])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a hard disk drive here", "A Laufwerk HERE"),
        ("a Hard\u00a0disk, a disk", "A Platte, A Scheibe"),
        ("the diskette and a disk.", "THE DISKETTE AND A Scheibe."),
        ("a disk.txt here", "A DISK.TXT HERE"),
        ("it is IT here", "IT IS EDV HERE"),
        ("the ``disk`` here", "THE ``disk`` HERE"),
        ("用硬盘存a", "用HDD存A"),
    ],
)
def test_the_longest_whole_term_wins(source, expected):
    glossary = {"disk": "Scheibe", "hard disk": "Platte", "hard disk drive": "Laufwerk", "IT": "EDV", "硬盘": "HDD"}
    [translation] = scripted(str.upper, glossary=glossary).search([source])
    assert (translation.text, translation.warnings) == (expected, [])


@pytest.mark.parametrize(
    "rows",
    [
        ["file,Akte,EN,DE", "disk,Scheibe,EN,DE"],
        ["file,fichier,EN,FR", "file,Akte,EN,DE", "Scheibe,disk,DE,EN"],
        ["file,Akte,EN,DE", "file,fichier,EN,FR", "disk,disque,EN,FR", "disk,Scheibe,EN,DE"],
        ["ID,Term,Part of speech,Translation", "1,file,noun,Akte", "2,disk,noun,Scheibe"],
    ],
)
def test_glossaries_as_other_tools_write_them(rows, tmp_path):
    translator = scripted(str.upper, glossary=write_lines(tmp_path / "terms.csv", rows))
    assert translator.translate(["a file on a disk"]) == ["A Akte ON A Scheibe"]


def test_a_stop_inside_a_term_ends_no_sentence():
    translator = scripted(str.upper, glossary={"Yahoo! Mail": "Post", ".NET": "Netz"})
    assert translator.translate(["Open Yahoo! Mail now. Use .NET here."]) == ["OPEN Post NOW. USE Netz HERE."]


def test_a_term_that_the_model_gets_right_is_left_to_it():
    translator = scripted(lambda _: "Die Datei ist offen.", glossary={"file": "Datei"})
    assert translator.translate(["The file is open."]) == ["Die Datei ist offen."]
    assert translator.seen == ["The file is open."]


def test_a_repair_splits_no_term():
    def loses_the_field(text):
        return "①和②" if "②" in text else "关键字参数"

    translator = scripted(loses_the_field, target="zh", glossary={"keyword argument": "关键字参数"})
    [text] = translator.translate(["Give the keyword argument {x} a value"])
    assert "关键字参数" in text and text.count("{x}") == 1


def test_a_trained_model_carries_spans_and_terms_with_few_repairs(trained):
    sources = [line.split("\t")[0] for line in (trained.corpus / "test.tsv").read_text(encoding="utf-8").splitlines()]
    linked = [f"{source[:-1]} www.example.org{source[-1]}" for source in sources[:100]]
    translations = Translator.from_pretrained(trained.model).search(linked)
    assert all(translation.text.count("www.example.org") == 1 for translation in translations)
    assert sum("Repaired" in "".join(translation.warnings) for translation in translations) < 60


def test_the_commands_take_a_glossary_file(trained, tmp_path):
    glossary = write_lines(tmp_path / "terms.csv", ["Chinese,note,English", "阁下,,you"])
    assert "阁下" in transloom("translate", trained.model, "--glossary", glossary, stdin="I love you.\n").out
    assert "阁下" in Translator.from_pretrained(trained.model, glossary=glossary).translate(["I love you."])[0]
    test = write_lines(tmp_path / "test.tsv", ["I love you.\t我爱阁下。"])
    transloom("evaluate", trained.model, test, "--glossary", glossary, "--output", tmp_path / "out")
    assert "阁下" in (tmp_path / "out").read_text(encoding="utf-8")
    (tmp_path / "gbk.csv").write_bytes("you,阁下".encode("gbk"))
    command = ["translate", trained.model, "--glossary", tmp_path / "gbk.csv"]
    assert "with --glossary_encoding, such as" in refusal(*command)
    assert "阁下" in transloom(*command, "--glossary_encoding", "gbk", stdin="I love you.\n").out
    assert "would be lost" in refusal("translate", trained.model, "--glossary", glossary, "--output", glossary)
    assert "X-7" in transloom("translate", trained.model, "--protect", r"X-\d", stdin="I love X-7.\n").out
    assert "{zq}" not in transloom("translate", trained.model, "--no_protect", stdin="I love {zq}.\n").out


def test_deleting_a_repeated_span_leaves_whole_a_neighbour_that_ends_in_a_space():
    translator = scripted(lambda text: "Es abc-1 abc-1 {x}ist offen", carries=False, protect=[r"abc-\d+ ?"])
    assert translator.translate(["It abc-1 is open"]) == ["Es abc-1 ist offen"]
