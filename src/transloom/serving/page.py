"""The server's own page, and the sentences into which it has a text cut, so as to send only those that change."""

from itertools import pairwise
from pathlib import Path
from string import Template

from transloom.text.wrapping import runs_on, wrap_column
from transloom.translation.translator import Translator

_ASSETS = Path(__file__).with_name("assets")


def read_asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def page_html(engine: str = "server") -> str:
    """Returns the page. `engine` names the script that translates for it: "server", or "in_browser"."""
    script = "\n".join(read_asset(f"{name}.js") for name in ("failure", engine, "page"))
    return Template(read_asset("page.html")).substitute(style=read_asset("page.css"), script=script)


def cut_into_sentences(text: str, translator: Translator) -> list[str]:
    """Returns the space before a text's first sentence, and then each sentence and the space after it.

    Joined, they are as long as the text. They differ from it only in having a space where it is hard-wrapped.
    """
    lines = text.split("\n")
    column = wrap_column(lines)
    breaks = [" " if column and runs_on(line, following, column) else "\n" for line, following in pairwise(lines)]
    unwrapped = "".join(line + line_break for line, line_break in zip(lines, [*breaks, ""], strict=True))

    pieces = [""]
    for line in unwrapped.splitlines(keepends=True):
        for start, end in pairwise([0, *translator.sentence_ends(line)]):
            if sentence := line[start:end].strip():
                before, _, after = line[start:end].partition(sentence)
                pieces[-1] += before
                pieces += [sentence, after]
            else:
                pieces[-1] += line[start:end]
    return pieces
