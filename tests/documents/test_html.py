import random
import re

import pytest
from scripted import careless, scripted

from transloom.corpus.settings import ReadSettings
from transloom.documents.document import open_document, translate_documents


def translated(page, translator):
    [result] = translate_documents([open_document("html", page, ReadSettings())], translator)
    return result.versions[0].decode()


@pytest.mark.parametrize(
    ("page", "seen", "expected"),
    [
        ('<p title="a > b">\n one\n two <br/>x &lt; y</p>', ["one two", "x ① y"],
         '<p title="a > b">\n ONE TWO <br/>X &lt; Y</p>'),
        ("<!-- a --><script>a<b</script><code>a</code> a < b", ["① a ② b"],
         "<!-- a --><script>a<b</script><code>a</code> A &lt; B"),
        ('<li>Go <a href="x">to it</a> now.</li>', ["Go① to it② now."], '<li>GO <a href="x">TO IT</a> NOW.</li>'),
        ("<a>Home</a> | <a>About us</a>", ["Home", "About us"], "<a>HOME</a> | <a>ABOUT US</a>"),
        ('Use <span translate="no">a <span>b</span> c</span> now', ["Use ① now"],
         'USE <span translate="no">a <span>b</span> c</span> NOW'),
        ('<p class="a:b notranslate">no <b>no</b><p title=it\'s>It\'s <?php $a->b ?> on', ["It's ① on"],
         '<p class="a:b notranslate">no <b>no</b><p title=it\'s>IT\'S <?php $a->b ?> ON'),
        ("<b>One. Two.</b> Three.", ["One.", "Two.", "Three."], "<b>ONE. TWO.</b> THREE."),
        ("Type &lt;b&gt; here", ["Type ① here"], "TYPE &lt;b&gt; HERE"),
    ],
)  # fmt: skip
def test_a_sentence_stays_whole_across_its_inline_tags(page, seen, expected):
    translator = scripted(str.upper)
    assert translated(page, translator) == expected
    assert sorted(translator.seen) == sorted(seen)


@pytest.mark.parametrize("protect", [True, False])
def test_no_model_can_change_the_markup(protect):
    rng = random.Random(2)
    translator = scripted(careless(rng), protect=protect)
    pieces = ["<b>", "</b>", "<i>", "</i>", "<p>", "<img src=x>", "a word", "Stop. ", " ", "`", "&amp;", "\n", "\ufdd0"]
    for _ in range(300):
        page = "".join(rng.choices(pieces, k=12))
        result = translated(page, translator)
        assert sorted(re.findall("<.*?>", result)) == sorted(re.findall("<.*?>", page)), page
