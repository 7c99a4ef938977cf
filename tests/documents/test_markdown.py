import pytest
from markdown_it import MarkdownIt
from translating import Rewriter, translated

render = MarkdownIt().enable(["table", "strikethrough"]).render


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("---\ntitle: a dog\n---\n\na dog\nruns `on`\n", "---\ntitle: a dog\n---\n\nA DOG RUNS `on`\n"),
        ("## the dogs {#id}\n", "## THE DOGS {#id}\n"),
        ("> [!NOTE]\n> a dog  \n> runs\n", "> [!NOTE]\n> A DOG  \n> RUNS\n"),
        ("> [!tip] a dog\n> runs\n", "> [!tip] A DOG\n> RUNS\n"),
        (":::tip\r\na dog\r\n:::\r\n", ":::tip\r\nA DOG\r\n:::\r\n"),
        ("- [ ] a $x$ dog[^n]\n\n[^n]: a note\n", "- [ ] A $x$ DOG[^n]\n\n[^n]: A NOTE\n"),
        ("|a|b \\| c|\n|-|-|\n|`d`|e|\n", "|A|B \\| C|\n|-|-|\n|`d`|E|\n"),
        ("see [![a dog](d.png)](u), <https://a.b/c>", "SEE [![A DOG](d.png)](u), <https://a.b/c>"),
        ("[the dog], [x][] ![x]\n\n[the dog]: /d\n[x]: /x",
         "[THE DOG][the dog], [X][x] ![X][x]\n\n[the dog]: /d\n[x]: /x"),
        ("press <kbd>ctrl</kbd> <b>now</b>\n\n<p>kept</p>", "PRESS <kbd>ctrl</kbd> <b>NOW</b>\n\n<p>kept</p>"),
        ("a \\(x_i\\) :smile: [[b c]] `\\(d\\)` e", "A \\(x_i\\) :smile: [[b c]] `\\(d\\)` E"),
        ("{% highlight c %}\nint a;\n{% endhighlight %}\nb", "{% highlight c %}\nint a;\n{% endhighlight %}\nB"),
        ('=== "a"\n\nterm\n: b\n\n\\[\nx\n\\]', '=== "a"\n\nTERM\n: B\n\n\\[\nx\n\\]'),
        ("$$\nx = y\n$$\n\n    code\n\n\\*a\\* [b]", "$$\nx = y\n$$\n\n    code\n\n\\*A\\* [B]"),
    ],
)  # fmt: skip
def test_only_prose_is_translated(text, expected, tmp_path):
    assert translated(tmp_path, "markdown", text, Rewriter(str.upper)) == expected


def test_a_sentence_is_whole_and_a_menu_is_not_one(tmp_path):
    translator = Rewriter(str)
    translated(tmp_path, "markdown", "> A **big\n> dog** runs.[^1] Go.\n\n[Home](a) | [Up](b)\n\n[^1]: 7", translator)
    assert translator.seen == ["A <1>big dog</1> runs.", "Go.", "Home", "|", "Up"]


def test_bold_survives_chinese_punctuation(tmp_path):
    chinese = {"A dog runs.": "狗在跑。", "A man sleeps.": "男人在睡觉。"}
    result = translated(tmp_path, "markdown", "**A dog runs.** A man sleeps.", chinese.get, target="zh")
    assert render(result) == "<p><strong>狗在跑。</strong> 男人在睡觉。</p>\n"


@pytest.mark.parametrize("words", ["1. Hund", "# Hund", "- Hund", "> a", "a *b* _c_ `d` [e](f) <b> &amp; ~~g~~ \\"])
def test_a_translation_stays_text(words, tmp_path):
    [_, inline, _] = MarkdownIt().enable("strikethrough").parse(translated(tmp_path, "markdown", "Dog", {"Dog": words}))
    assert [(token.type, token.content) for token in inline.children] == [("text", words)]


def test_a_link_still_reaches_its_heading(tmp_path):
    text = "[Go](#the-dogs-1)\n\n## The dogs\n\n## The dogs\n\n## The cats"
    words = {"Go": "Los", "The dogs": "Hunde", "The cats": "Katzen"}
    page = render(translated(tmp_path, "markdown", text, words, linked_fragments=frozenset(["the-cats"])))
    assert '<a href="#the-dogs-1">Los</a></p>\n<h2>Hunde</h2>\n<h2><a id="the-dogs-1"></a>Hunde</h2>' in page
    assert '<a id="the-cats"></a>Katzen' in page
