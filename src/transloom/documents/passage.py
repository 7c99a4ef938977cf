"""Text with a document's own markup in it, which goes through a translator as numbered tags."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import regex

from transloom.text.spans import MARK

Markup = TypeVar("Markup")

_TAG = regex.compile(rf"(</?{MARK}\d+/?>)")
# These stay as they are: line breaks and other control characters, the bar between Symfony's plural forms, and the
# spaces at either end.
_LAYOUT = regex.compile(r"((?<!\s)\s*?[\p{Cc}\u2028\u2029][\s\p{Cc}]*+|(?<=[.!?])\||^\s++|(?<!\s)\s++$)")


@dataclass
class Passage(Generic[Markup]):
    line: int = 0  # of its file
    keeps_order: bool = False  # of its markup
    _parts: list[str] = field(default_factory=list)
    _markup: dict[str, Markup] = field(default_factory=dict)  # by its tag, in order
    _unclosed: dict[Hashable, list[int]] = field(default_factory=dict)  # places in `_parts`

    def add_text(self, text: str | None) -> "Passage[Markup]":
        self._parts.append((text or "").replace(MARK, ""))
        return self

    def add(self, markup: Markup, opens: Hashable = None) -> None:
        """It stands alone, unless `close` later names what it `opens`."""
        if opens is not None:
            self._unclosed.setdefault(opens, []).append(len(self._parts))
        self._append(f"<{MARK}{len(self._markup) + 1}/>", markup)

    def close(self, markup: Markup, closes: Hashable) -> None:
        if not self._unclosed.get(closes):
            return self.add(markup)
        place = self._unclosed[closes].pop()
        name = self._parts[place][1:-2]
        self._markup[f"<{name}>"] = self._markup.pop(self._parts[place])
        self._parts[place] = f"<{name}>"
        self._append(f"</{name}>", markup)

    def _append(self, tag: str, markup: Markup) -> None:
        self._parts.append(tag)
        self._markup[tag] = markup

    def texts(self) -> list[str]:
        """What to translate."""
        return _LAYOUT.split("".join(self._parts))[::2]

    def rebuilt(self, translations: Iterable[str]) -> list[str | Markup]:
        """Text and markup by turns, from a translation of each of `texts`."""
        stretches = _LAYOUT.split("".join(self._parts))
        stretches[::2] = translations
        parts = _TAG.split("".join(stretches))
        # A tag inside a link or code moves with that, unseen by the translator.
        if self.keeps_order or not _is_nested(parts[1::2]):
            parts[1::2] = [part for part in self._parts if part in self._markup]
        return [self._markup[part] if index % 2 else part for index, part in enumerate(parts)]


def _is_nested(tags: list[str]) -> bool:
    closers: list[str] = []
    for tag in (tag for tag in tags if not tag.endswith("/>")):
        if not tag.startswith("</"):
            closers.append(f"</{tag[1:]}")
        elif not closers or closers.pop() != tag:
            return False
    return True
