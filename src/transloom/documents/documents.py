"""A request's text as the stretches to translate, and all that lies between them."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from .html import split_html
from .passage import Passage

_LINE_BREAK = re.compile(r"(\r?\n)")


@dataclass
class PlainDocument:
    text: str

    def texts(self) -> list[str]:
        return [line.strip() for line in _LINE_BREAK.split(self.text)[::2]]

    def rebuilt(self, translations: Iterable[str]) -> str:
        pieces = _LINE_BREAK.split(self.text)
        pieces[::2] = [line.replace(line.strip(), new, 1) for line, new in zip(pieces[::2], translations, strict=True)]
        return "".join(pieces)


class HtmlDocument:
    def __init__(self, text: str) -> None:
        self._pieces = list(split_html(text))

    def texts(self) -> list[str]:
        return [text for piece in self._pieces if isinstance(piece, Passage) for text in piece.texts()]

    def rebuilt(self, translations: Iterable[str]) -> str:
        remaining, written = iter(translations), []
        for piece in self._pieces:
            parts = piece.rebuilt(islice(remaining, len(piece.texts()))) if isinstance(piece, Passage) else ["", piece]
            written += [part if index % 2 else html.escape(part, quote=False) for index, part in enumerate(parts)]
        return "".join(written)


Document = PlainDocument | HtmlDocument
