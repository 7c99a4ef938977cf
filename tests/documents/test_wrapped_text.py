import gzip
import textwrap

import pytest
from support import real_corpus
from translating import Rewriter, translated

from transloom.text.wrapping import wrap_column

PARAGRAPH = "A man in a red shirt walks his dog along the river. Two children are playing with a ball near them. " * 3


@pytest.mark.parametrize("column", [40, 72, 100])
def test_a_wrapped_paragraph_is_translated_whole_on_as_many_lines(column, tmp_path):
    text = f"A title\r\n\r\n{textwrap.fill(PARAGRAPH, column, initial_indent='  ')}\n- an item\n"
    translator = Rewriter(lambda source: "狗在跑" * (len(source) // 9 + 1))
    result = translated(tmp_path, "text", text, translator)
    assert translator.seen == ["A title", PARAGRAPH.strip(), "- an item"]
    assert [bool(line) for line in result.splitlines()] == [bool(line) for line in text.splitlines()]
    assert result.startswith("狗在跑\r\n\r\n  狗")


@pytest.mark.slow
def test_no_real_file_of_sentences_is_taken_for_wrapped_and_all_are_once_they_are():
    folder = real_corpus("multi30k").parent
    paths = [path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".md", ".tmx", ".xlf")]
    for path in paths:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as stream:
            lines = stream.read(300_000).split("\n")
        assert not wrap_column(lines), path
        assert not any(wrap_column(lines[start : start + 20]) for start in range(0, len(lines), 20)), path
    for name in ("multi30k/test.en", "multi30k/test.de", "sorbian/de-hsb/test.hsb"):
        lines = (folder / name).read_text("utf-8").splitlines()
        for size in (1, 5):
            paragraphs = [" ".join(lines[start : start + size]) for start in range(0, 200, size)]
            wrapped = "\n\n".join(textwrap.fill(paragraph, 72) for paragraph in paragraphs)
            assert wrap_column(wrapped.split("\n")) == 72
