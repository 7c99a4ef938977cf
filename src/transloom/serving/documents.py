"""A request's text as the stretches to translate, and all that lies between them."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass

_LINE_BREAK = re.compile(r"(\r?\n)")
_ATTRIBUTES = r"""(?:"[^"]*+"|'[^']*+'|[^'"<>])*+"""
# Comments, elements that hold no prose, and any other tag.
_MARKUP = re.compile(
    rf"(<!--.*?(?:-->|\Z)|<(?P<kept>script|style|code|pre)\b.*?(?:</(?P=kept)\s*>|\Z)|<[/!?a-z]{_ATTRIBUTES}>)",
    re.DOTALL | re.IGNORECASE,
)


@dataclass
class Document:
    pieces: list[str]  # text and what is not text, by turns
    is_html: bool

    @classmethod
    def parse(cls, text: str, is_html: bool) -> "Document":
        if not is_html:
            return cls(_LINE_BREAK.split(text), is_html)
        return cls([piece for index, piece in enumerate(_MARKUP.split(text)) if index % 3 != 2], is_html)

    def texts(self) -> list[str]:
        return [" ".join(html.unescape(text).split()) if self.is_html else text.strip() for text in self.pieces[::2]]

    def rebuilt(self, translations: Iterable[str]) -> str:
        pieces = list(self.pieces)
        for index, text, translation in zip(range(0, len(pieces), 2), self.texts(), translations, strict=True):
            if text:
                written = html.escape(translation, quote=False) if self.is_html else translation
                pieces[index] = pieces[index].replace(pieces[index].strip(), written, 1)
        return "".join(pieces)
