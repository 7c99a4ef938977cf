"""A passage: text with inline markup, which goes through the translator with numbered tags in place of the markup.

`Go <a href="x">home</a>` is translated as `Go <1>home</1>`, and the markup is put back wherever those tags end up.
Each tag also holds the noncharacter `MARK`, so that no text can be mistaken for one.
"""

from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import regex

from transloom.text.spans import MARK

Markup = TypeVar("Markup")  # whatever a format needs in order to write a piece of markup again
Parts = list[Any]  # a translated passage: strings of text, with one piece of markup between each two

# Each pattern is one group, so splitting at it gives text at the even indices, and what it matched at the odd ones.
_TAG = regex.compile(rf"(</?{MARK}\d+/?>)")
# Layout is kept from the translator: line breaks and other control characters, the bar between Symfony's plural
# forms, and the spaces at either end.
_LAYOUT = regex.compile(r"((?<!\s)\s*?[\p{Cc}\u2028\u2029][\s\p{Cc}]*+|(?<=[.!?])\||^\s++|(?<!\s)\s++$)")


class Passage(Generic[Markup]):
    """A stretch of a document that is translated as a whole, such as a paragraph or a message.

    A format builds it from left to right, with `add_text`, `add_markup` and `add_closing_markup`.
    """

    def __init__(self, text: str = "", line: int = 0) -> None:
        self.line = line  # where the passage starts in its file, for messages
        self.keeps_markup_order = False  # whether the translation may not reorder the markup
        self._pieces: list[str] = []  # texts and tags
        self._markup_by_tag: dict[str, Markup] = {}
        self._unclosed: dict[Hashable, list[int]] = {}  # for each key, the indices of its opening tags in `_pieces`
        self.add_text(text)

    def add_text(self, text: str | None) -> None:
        if text:
            self._pieces.append(text.replace(MARK, ""))

    def add_markup(self, markup: Markup, key: Hashable = None) -> None:
        """Adds markup that stands alone, unless closing markup with the same key later makes a pair of it."""
        if key is not None:
            self._unclosed.setdefault(key, []).append(len(self._pieces))
        self._add_tag(f"<{MARK}{len(self._markup_by_tag) + 1}/>", markup)

    def add_closing_markup(self, markup: Markup, key: Hashable) -> None:
        """Adds markup that closes the latest markup with this key. If there is none, it stands alone."""
        if not self._unclosed.get(key):
            self.add_markup(markup)
            return
        index = self._unclosed[key].pop()
        lone_tag = self._pieces[index]
        name = lone_tag.removeprefix("<").removesuffix("/>")
        self._pieces[index] = f"<{name}>"
        self._markup_by_tag[f"<{name}>"] = self._markup_by_tag.pop(lone_tag)
        self._add_tag(f"</{name}>", markup)

    def _add_tag(self, tag: str, markup: Markup) -> None:
        self._pieces.append(tag)
        self._markup_by_tag[tag] = markup

    def texts(self) -> list[str]:
        """Returns the texts to translate: the stretches between the layout, with their tags."""
        return _LAYOUT.split("".join(self._pieces))[::2]

    def rebuild(self, translations: list[str]) -> Parts:
        """Returns the translated passage with its layout and markup, given a translation of each of `texts()`."""
        stretches = _LAYOUT.split("".join(self._pieces))
        stretches[::2] = translations
        parts = _TAG.split("".join(stretches))
        tags = parts[1::2]
        # The translator keeps tags nested, but it cannot see one inside a link or code, which moves with that span.
        if self.keeps_markup_order or not _is_well_nested(tags):
            tags = [piece for piece in self._pieces if piece in self._markup_by_tag]
        parts[1::2] = [self._markup_by_tag[tag] for tag in tags]
        return parts


def _is_well_nested(tags: list[str]) -> bool:
    """Returns whether each closing tag closes the innermost tag that is open."""
    expected_closing_tags: list[str] = []
    for tag in tags:
        if tag.startswith("</"):
            if not expected_closing_tags or expected_closing_tags.pop() != tag:
                return False
        elif not tag.endswith("/>"):
            expected_closing_tags.append(f"</{tag[1:]}")
    return True
