"""Translations that people have approved. One whose source matches exactly is reused, and the model is not asked."""

import re
import unicodedata
from collections.abc import Iterable

from transloom.text.spans import MARK

# A memory has a document's inline markup as <1>, </1> and <2/>. In a passage, the same tags hold the mark.
_NUMBERED_TAG = re.compile(rf"(</?){MARK}?(\d+/?>)")
_LAYOUT = re.compile(r"[\t\r\n]")


class Memory:
    """Sources with their translations. Of two with the same source, the later one counts."""

    def __init__(self, entries: Iterable[tuple[str, str]] = ()) -> None:
        self._targets = {match_key(source): target.replace(MARK, "").strip() for source, target in entries}

    def backed_by(self, other: "Memory") -> "Memory":
        """Returns a memory that also has the other's entries, where this one has none for the source."""
        if not other._targets:
            return self
        joined = Memory()
        joined._targets = other._targets | self._targets
        return joined

    def find(self, text: str) -> str | None:
        """Returns the translation of a text. For one with a document's markup, it must have the same markup."""
        target = self._targets.get(match_key(text)) if self._targets else None
        if target is None:
            return None
        if not _LAYOUT.search(text):  # a line break or a tab could end the cell or the cue that the text is in
            target = " ".join(part.strip() for part in _LAYOUT.split(target) if part.strip())
        if MARK not in text:
            return target
        if sorted(_NUMBERED_TAG.findall(target)) != sorted(_NUMBERED_TAG.findall(text)):
            return None
        return _NUMBERED_TAG.sub(rf"\1{MARK}\2", target)


def match_key(text: str) -> str:
    """Returns a text without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", text.replace(MARK, "")).split())
