"""Plain text, translated a line at a time, or a paragraph at a time if it is hard-wrapped.

The `translate` command comes here only for wrapped text. It streams other lines, and never holds the whole.
"""

from transloom.text.wrapping import runs_on, share_out, unwrap, words, wrap_column

from .document import Document, DocumentSettings, Source, read_text
from .passage import Passage, Translate, TranslatedPassage


class TextDocument(Document):
    """A text whose line breaks, and the spaces at each line's ends, stay as they are."""

    def __init__(self, source: Source, settings: DocumentSettings) -> None:
        self._source = read_text(source, settings.encoding)
        self._lines = self._source.text.split("\n")
        self._paragraphs = _paragraphs(self._lines, wrap_column(self._lines) if settings.joins_lines else None)
        self.passages = [
            _Paragraph(unwrap(self._lines[rows.start : rows.stop]), line=rows.start + 1) for rows in self._paragraphs
        ]

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        lines = list(self._lines)
        for rows, result in zip(self._paragraphs, translations, strict=True):
            if result.is_unchanged:
                continue
            [text] = result.parts
            pieces = words(text, cuts_chinese=True) if len(rows) > 1 else [text]
            for row, share in zip(rows, share_out(pieces, [1] * len(rows)), strict=True):
                lines[row] = lines[row].replace(lines[row].strip(), share, 1)
        return self._source.encoded("\n".join(lines))


def _paragraphs(lines: list[str], column: int | None) -> list[range]:
    """Returns the rows of each paragraph. Unless the text is wrapped at a column, each line with any text is one."""
    paragraphs: list[range] = []
    for row, line in enumerate(lines):
        if row and column and runs_on(lines[row - 1], line, column):
            paragraphs[-1] = range(paragraphs[-1].start, row + 1)
        elif line.strip():
            paragraphs.append(range(row, row + 1))
    return paragraphs


class _Paragraph(Passage[None]):
    """A passage that reaches the translator as it is, not cut at tabs or bars, just as a streamed line does."""

    def rewritten(self, translate: Translate) -> str:
        return translate(self.source)
