"""Plain text, translated a line at a time. It is the simplest `Document`, and a pattern for a new format.

The `translate` command does not come here for plain text, because it streams lines and never holds the whole.
"""

import re

from transloom.corpus.settings import ReadSettings

from .document import Source, read_text
from .passage import Parts, Passage

_AFTER_LINE_BREAK = re.compile(r"(?<=\n)")


class TextDocument:
    """A text whose line breaks, and the spaces at each line's ends, stay as they are."""

    def __init__(self, source: Source, settings: ReadSettings) -> None:
        self._lines = _AFTER_LINE_BREAK.split(read_text(source, settings.encoding))
        self.passages = [_Line(line.strip(), number) for number, line in enumerate(self._lines, start=1)]

    def write(self, translations: list[Parts]) -> bytes:
        written = []
        for line, [translation] in zip(self._lines, translations, strict=True):
            written.append(line.replace(line.strip(), translation, 1))
        return "".join(written).encode()


class _Line(Passage[None]):
    """A passage that reaches the translator as it is, not cut at tabs or bars, just as a streamed line does."""

    def __init__(self, text: str, line: int) -> None:
        super().__init__(line=line)
        self._text = text

    def texts(self) -> list[str]:
        return [self._text]

    def rebuild(self, translations: list[str]) -> Parts:
        return translations
