import random
import re

import pytest
from scripted import careless, scripted
from translating import Rewriter, translated_file

from transloom.documents.document import DocumentSettings, open_document, translate_documents


def translated(page, translator):
    [result] = translate_documents([open_document("html", page, DocumentSettings())], translator)
    return result.versions[0].decode()


@pytest.mark.parametrize(
    ("page", "seen", "expected"),
    [
        ('<p id="a > b">\n one\n two <br/>x &lt; y</p>', ["one two", "x ① y"],
         '<p id="a > b">\n ONE TWO <br/>X &lt; Y</p>'),
        ("<!-- a --><script>a<b</script><code>a</code> a < b", ["① a ② b"],
         "<!-- a --><script>a<b</script><code>a</code> A &lt; B"),
        ('<li>Go <a href="x">to it</a> now.</li>', ["Go① to it② now."], '<li>GO <a href="x">TO IT</a> NOW.</li>'),
        ("<a>Home</a> | <a>About us</a>", ["Home", "About us"], "<a>HOME</a> | <a>ABOUT US</a>"),
        ('Use <span translate="no">a <span>b</span> c</span> now', ["Use ① now"],
         'USE <span translate="no">a <span>b</span> c</span> NOW'),
        ('<p class="a:b notranslate">no <b>no</b><p id=it\'s>It\'s <?php $a->b ?> on', ["It's ① on"],
         '<p class="a:b notranslate">no <b>no</b><p id=it\'s>IT\'S <?php $a->b ?> ON'),
        ("<b>One. Two.</b> Three.", ["One.", "Two.", "Three."], "<b>ONE. TWO.</b> THREE."),
        ("<span>A dog</span> <strike>runs</strike> <x-y>on.</x-y>", ["①A dog②③ runs④⑤ on.⑥"],
         "<span>A DOG</span> <strike>RUNS</strike> <x-y>ON.</x-y>"),
        ("<span>A</span> <span>dog</span> <span>runs</span>", ["A dog runs"],
         "<span>A DOG RUNS</span><span></span><span></span>"),
        ("<b class=x>dog</b> <b class=x>cat</b>", ["dog", "cat"], "<b class=x>DOG</b> <b class=x>CAT</b>"),
        ("Dogs<sup>1</sup> run.<sup><a href=#n>[2]</a></sup> Go", ["Dogs① run.", "Go"],
         "DOGS<sup>1</sup> RUN.<sup><a href=#n>[2]</a></sup> GO"),
        ("<i class=icon></i> See <img alt=dog title='a dog'> it<input placeholder=\"name\" value=v>",
         ["See ① it", "dog", "a dog", "name"],
         "<i class=icon></i> SEE <img alt=\"DOG\" title='A DOG'> IT<input placeholder=\"NAME\" value=v>"),
        ("Type &lt;b&gt; here", ["Type ① here"], "TYPE &lt;b&gt; HERE"),
    ],
)  # fmt: skip
def test_a_sentence_stays_whole_across_its_inline_tags(page, seen, expected):
    translator = scripted(str.upper)
    assert translated(page, translator) == expected
    assert sorted(translator.seen) == sorted(seen)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (b"<html><head></head><p lang=en-GB title=a>b",
         '<html lang="ar" dir="rtl"><head><meta charset="utf-8"/></head><p lang="ar" title="&quot;كلب">"كلب'),
        (b"<html lang=en dir=ltr><meta charset=latin1><!-- \x93\xfc -->",
         '<html lang="ar" dir="rtl"><meta charset=utf-8><!-- “ü -->'),
    ],
)  # fmt: skip
def test_a_page_states_its_new_language_direction_and_encoding(page, expected, tmp_path):
    (tmp_path / "page").write_bytes(page)
    assert translated_file(tmp_path / "page", "html", Rewriter(lambda _: '"كلب'), target="ar").decode() == expected


@pytest.mark.parametrize("protect", [True, False])
def test_no_model_can_change_the_markup(protect):
    rng = random.Random(2)
    translator = scripted(careless(rng), protect=protect)
    pieces = ["<b>", "</b>", "<i>", "</i>", "<p>", "<img src=x>", "a word", "Stop. ", " ", "`", "&amp;", "\n", "\ufdd0"]
    for _ in range(300):
        page = "".join(rng.choices(pieces, k=12))
        result = translated(page, translator)
        assert sorted(re.findall("<.*?>", result)) == sorted(re.findall("<.*?>", page)), page
