"""A passage: text with inline markup, which goes through the translator with numbered tags in place of the markup.

`Go <a href="x">home</a>` is translated as `Go <1>home</1>`, and the markup is put back wherever those tags end up.
Each tag also holds the noncharacter `MARK`, so that no text can be mistaken for one.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Generic, TypeVar

import regex

from transloom.text.spans import MARK
from transloom.translation.results import Candidate, Translation, combined

Markup = TypeVar("Markup")  # whatever a format needs in order to write a piece of markup again
Parts = list[Any]  # a translated passage: strings of text, with one piece of markup between each two
Translate = Callable[[str], str]

_FIXED = "\ufdef"  # another noncharacter. Two of them enclose a tag that must stay where it is
_WITHOUT_NONCHARACTERS = dict.fromkeys(map(ord, MARK + _FIXED))

# Each pattern is one group, so splitting at it gives text at the even indices, and what it matched at the odd ones.
TAG = regex.compile(rf"(</?{MARK}\d+/?>)")
# Layout is kept from the translator: control characters such as line breaks, fixed tags, a footnote's mark after a
# stop, the bar between Symfony's plural forms, and the spaces beside those and at either end.
_BREAK = (
    rf"[\p{{Cc}}\u2028\u2029]|{_FIXED}[^{_FIXED}]*+{_FIXED}"
    rf"""|(?<=\w[.!?。！？]["”’)]?)(?:<{MARK}\d+/>)++(?=\s|$|\p{{Han}})"""
)
_LAYOUT = regex.compile(rf"((?<!\s)\s*?(?:{_BREAK})(?:\s|{_BREAK})*+|(?<=[.!?])\||^\s++|(?<!\s)\s++$)")


class Passage(Generic[Markup]):
    """A stretch of a document that is translated as a whole, such as a paragraph or a message.

    A format builds it from left to right, with `add_text` and the methods that add markup.

    Attributes:
        line: Where it starts in its file. It is 0 in a format that has no lines.
        name: What else tells a person where it is, such as its key.
        max_length: The most characters that its translation may have, if the file sets a limit.
        keeps_markup_order: Whether the translation may not reorder the markup.
        warnings: What a reviewer should know, however well it is translated.
    """

    def __init__(self, text: str = "", line: int = 0, name: str = "") -> None:
        self.line, self.name = line, name
        self.max_length: int | None = None
        self.keeps_markup_order = False
        self.warnings: list[str] = []
        self._pieces: list[str] = []  # texts and tags
        self._markup_by_tag: dict[str, Markup] = {}
        self._tag_count = 0  # a pair of tags has one number, as in a translation memory
        self._unclosed: dict[Hashable, list[int]] = {}  # for each key, the indices of its opening tags in `_pieces`
        self.add_text(text)

    @property
    def place(self) -> str:
        """Returns where a person would look for the passage, such as "Line 7, menu.open"."""
        return ", ".join(filter(None, [f"Line {self.line}" if self.line else "", self.name]))

    def add_text(self, text: str | None) -> None:
        if text:
            self._pieces.append(text.translate(_WITHOUT_NONCHARACTERS))

    def add_markup(self, markup: Markup, key: Hashable = None) -> None:
        """Adds markup that stands alone, unless closing markup with the same key later makes a pair of it."""
        if key is not None:
            self._unclosed.setdefault(key, []).append(len(self._pieces))
        self._tag_count += 1
        self._add_tag(f"<{MARK}{self._tag_count}/>", markup)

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

    def add_break(self, markup: Markup) -> None:
        """Adds markup that stays in its place, such as a line break. The text on each side is translated alone."""
        self._pieces.append(_FIXED)
        self.add_markup(markup)
        self._pieces.append(_FIXED)

    def _add_tag(self, tag: str, markup: Markup) -> None:
        self._pieces.append(tag)
        self._markup_by_tag[tag] = markup

    @property
    def source(self) -> str:
        """Returns the passage's text, with its tags."""
        return "".join(self._pieces)

    @property
    def has_words(self) -> bool:
        return any(map(str.isalpha, self.source))

    def rewritten(self, translate: Translate) -> str:
        """Returns the source, with each text that the translator is to see put through `translate`."""
        return between_layout(self.source, translate)

    def texts(self) -> list[str]:
        """Returns the texts to translate, with their tags."""
        texts = []

        def collect(text: str) -> str:
            texts.append(text)
            return text

        self.rewritten(collect)
        return texts

    def parts_of(self, rewritten: str) -> Parts:
        """Returns a result of `rewritten` with the markup in place of its tags."""
        parts = TAG.split(rewritten.replace(_FIXED, ""))
        tags = parts[1::2]
        # The translator keeps tags nested, but it cannot see one inside a link or code, which moves with that span.
        if len(tags) == len(self._markup_by_tag) and (self.keeps_markup_order or not _is_well_nested(tags)):
            tags = [piece for piece in self._pieces if piece in self._markup_by_tag]
        parts[1::2] = [self._markup_by_tag[tag] for tag in tags]
        return parts


def between_layout(text: str, translate: Translate) -> str:
    """Returns a text in which each stretch between the layout is translated."""
    stretches = _LAYOUT.split(text)
    stretches[::2] = [translate(stretch) if stretch else "" for stretch in stretches[::2]]
    return "".join(stretches)


def without_tags(text: str) -> str:
    """Returns a passage's text for a person to read. A break, which may be a new line, becomes a space."""
    return TAG.sub("", regex.sub(rf" ?(?:{_FIXED}[^{_FIXED}]*+{_FIXED} ?)++", " ", text))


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


@dataclass
class TranslatedPassage:
    """A passage's translation, as a format writes it and as a reviewer reads it."""

    passage: Passage[Any]
    parts: Parts
    translation: Translation  # without the markup
    is_unchanged: bool  # if so, a format keeps the source as it was written, with its escapes and line breaks

    @classmethod
    def of(cls, passage: Passage[Any], translations: list[Translation], texts: list[str]) -> "TranslatedPassage":
        """Puts a passage together. For each of its texts, it takes the translator's answer and the chosen candidate."""
        remaining = iter(texts)
        rewritten = passage.rewritten(lambda _: next(remaining))
        score = fmean([translation.candidates[0].score for translation in translations] or [0.0])
        whole = combined(translations, [Candidate(without_tags(rewritten), score)])
        whole.warnings += passage.warnings
        return cls(passage, passage.parts_of(rewritten), whole, is_unchanged=rewritten == passage.source)

    @property
    def is_too_long(self) -> bool:
        return self.passage.max_length is not None and len(self.translation.text) > self.passage.max_length
