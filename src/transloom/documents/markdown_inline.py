"""Writing a translated passage as Markdown, so that its text stays text and its emphasis is still emphasis."""

from typing import Literal, NamedTuple

import regex

from .edits import EditedText
from .passage import Parts

# These could start markup wherever they stand: a star beside a word, a backslash before punctuation, an entity, a tag.
_ALWAYS_ESCAPED = r"(?<! )\*|\*(?! )|\\(?=[[:punct:]]|$)|&(?=#?\w+;)|<(?=[a-zA-Z/!?])"
# These are left bare if the source has them bare, as in a [[wiki link]], a price or a bare address.
_DOUBTFUL = r"[`\[\]|~$]|(?<![^\W_])_|_(?![^\W_])"
_SPECIAL = regex.compile(rf"{_ALWAYS_ESCAPED}|(?P<doubtful>{_DOUBTFUL})")
# At the start of a line, the last character of each of these would start a heading, a quote or a list.
_BLOCK_START = regex.compile(r"(?:\d{1,9}[.)]|[-+*]|#(?=#*(?: |$)))(?=[ #]|$)|[>=]|-(?=-)")
_PART_OF_A_WORD = regex.compile(r"[^\s\p{P}[:punct:]]")


class Markup(NamedTuple):
    """A stretch of the source that is copied, such as `**`, inline code, or a link's `](page.md)`."""

    start: int
    end: int
    role: Literal["opens", "closes", "link", "break", ""] = ""  # the first two are of an emphasis
    label: str = ""  # for the end of a link that must now state its label


def write_inline(parts: Parts, source: EditedText, bare_characters: set[str]) -> str:
    """Returns a passage as Markdown. The markup is copied from the source."""
    texts: list[str] = [_escaped(text, bare_characters) for text in parts[::2]]
    markups: list[Markup] = parts[1::2]
    written = [f"][{markup.label}]" if markup.label else source.between(markup.start, markup.end) for markup in markups]
    for index, text in enumerate(texts):
        starts_line = index == 0 or markups[index - 1].role == "break"
        if starts_line and (mark := _BLOCK_START.match(text)):
            texts[index] = f"{text[: mark.end() - 1]}\\{text[mark.end() - 1 :]}"
        if text.endswith("!") and markups[index:] and markups[index].role == "link":  # it would become an image
            texts[index] = texts[index][:-1] + "\\!"
    _mend_emphasis(texts, markups, written)
    return "".join(text + markup for text, markup in zip(texts, [*written, ""], strict=True))


def _escaped(text: str, bare_characters: set[str]) -> str:
    return _SPECIAL.sub(lambda match: match[0] if match["doubtful"] in bare_characters else f"\\{match[0]}", text)


def _mend_emphasis(texts: list[str], markups: list[Markup], written: list[str]) -> None:
    """Moves and adds spaces, so that CommonMark reads each delimiter as one. `texts[i]` comes before `markups[i]`.

    A delimiter may have no space on its inner side. If it has punctuation there, it needs a space or punctuation on its
    outer side, which Chinese has none of: `**狗在跑。**男人` shows its stars. An underscore always needs that.
    """
    for index in reversed(range(len(markups))):
        if markups[index].role == "opens" and texts[index + 1] != texts[index + 1].lstrip():
            texts[index : index + 2] = texts[index].rstrip(" ") + " ", texts[index + 1].lstrip()
    for index, markup in enumerate(markups):
        if markup.role == "closes" and texts[index] != texts[index].rstrip():
            texts[index : index + 2] = texts[index].rstrip(), " " + texts[index + 1].lstrip(" ")

    open_indices = []
    for index, markup in enumerate(markups):
        if markup.role == "opens":
            open_indices.append(index)
            if index and markups[index - 1].role == "closes" and not texts[index]:
                texts[index] = " "  # or the two would run together
        elif markup.role == "closes" and open_indices:
            first = open_indices.pop()
            if not any(texts[first + 1 : index + 1]) and not any(written[first + 1 : index]):
                written[first] = written[index] = ""  # it has lost its words

    for index, markup in enumerate(markups):
        before, after = texts[index][-1:], texts[index + 1][:1]
        outer, inner = (before, after) if markup.role == "opens" else (after, before)
        is_safe = _PART_OF_A_WORD.match(inner) and not written[index].startswith("_")
        if markup.role in ("opens", "closes") and _PART_OF_A_WORD.match(outer) and not is_safe:
            written[index] = f" {written[index]}" if markup.role == "opens" else f"{written[index]} "
