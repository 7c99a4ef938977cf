"""Changing a text in place, so that every character outside the edits stays as it was."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    """New text for the characters from `start` up to `end`. If the two are equal, it is inserted."""

    start: int
    end: int
    text: str


class EditedText:
    """A text with some edits. One that lies inside another is passed over, since the outer one replaces it too."""

    def __init__(self, text: str, edits: Iterable[Edit]) -> None:
        self._text = text
        # At one offset, insertions come first in their given order, and then the longest edit.
        self._edits = sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end))

    def between(self, start: int, end: int) -> str:
        """Returns the edited form of a stretch of the original text."""
        written, position = [], start
        first, last = (bisect_left(self._edits, offset, key=lambda edit: edit.start) for offset in (start, end))
        for edit in self._edits[first:last]:
            if edit.start >= position:
                written += [self._text[position : edit.start], edit.text]
                position = edit.end
        return "".join(written) + self._text[position:end]

    def whole(self) -> str:
        return self.between(0, len(self._text) + 1)  # one more, to take in an insertion at the very end
