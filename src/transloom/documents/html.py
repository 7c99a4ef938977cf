"""HTML, translated one block of text at a time.

The page is cut by a pattern. A browser's parser would mend and respell the markup, which must come back as it was.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from transloom.common.errors import InputError
from transloom.corpus.settings import ReadSettings

from .document import Source, read_text
from .passage import Parts, Passage

_ATTRIBUTES = r"""(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+"""
_MARKUP = re.compile(
    # A comment or a processing instruction.
    r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)"
    # A whole element that holds no prose.
    r"|<(?P<verbatim>script|style|code|pre|kbd|samp|math|textarea)(?![\w-]).*?(?:</(?P=verbatim)\s*>|\Z)"
    # Any other tag, or a declaration.
    rf"|<(?P<closes>/?)(?P<name>[a-z][\w:-]*+){_ATTRIBUTES}>|<[/!?]{_ATTRIBUTES}>",
    re.DOTALL | re.IGNORECASE,
)
_NO_TRANSLATE = re.compile(r"""\stranslate\s*=\s*["']?no\b|\sclass\s*=\s*["']?[^"'=]*\bnotranslate\b""", re.IGNORECASE)
_SPACES = re.compile(r"[ \t\r\n\f]+")  # a browser shows these as one space
# Markup that does not end a sentence. The empty name is that of a comment.
_INLINE = {
    "", "a", "abbr", "b", "bdi", "bdo", "cite", "code", "data", "del", "dfn", "em", "font", "i", "img", "ins", "kbd",
    "mark", "math", "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr",
}  # fmt: skip


class _Token(NamedTuple):
    """A stretch of text, a tag, a comment, or a whole element that is not to be translated."""

    source: str
    element_name: str | None = None  # None for text
    start: int = 0  # the offset of markup in the page
    partner_start: int | None = None  # the offset of the matching opening or closing tag

    @property
    def is_text(self) -> bool:
        return self.element_name is None

    @property
    def is_inline(self) -> bool:
        return self.is_text or self.element_name in _INLINE


_Piece = str | Passage[_Token]  # a part of the page that is copied, or one that is translated


class HtmlDocument:
    """A page or a fragment of one. Inline tags move with their words, and all other markup stays where it is."""

    def __init__(self, source: Source, settings: ReadSettings) -> None:
        self._pieces = list(_split_page(read_text(source, settings.encoding)))
        self.passages = [piece for piece in self._pieces if isinstance(piece, Passage)]

    def write(self, translations: list[Parts]) -> bytes:
        remaining = iter(translations)
        written = []
        for piece in self._pieces:
            if isinstance(piece, str):
                written.append(piece)
                continue
            for part in next(remaining):
                written.append(part.source if isinstance(part, _Token) else html.escape(part, quote=False))
        return "".join(written).encode()


def _split_page(page: str) -> Iterator[_Piece]:
    """Yields the passages to translate, and the markup and space between them."""
    for is_inline, tokens in groupby(_tokenize(page), key=lambda token: token.is_inline):
        if is_inline:
            yield from _split_block(list(tokens))
        else:
            yield from (token.source for token in tokens)


def _tokenize(page: str) -> Iterator[_Token]:
    """Yields text and markup by turns. It starts and ends with text, which may be empty."""
    matches = list(_MARKUP.finditer(page))
    partners = _pair_tags(matches)
    position = 0
    for match in matches:
        if match.start() < position:  # inside an element that was taken whole
            continue
        yield _Token(page[position : match.start()])
        name = (match["verbatim"] or match["name"] or "").lower()
        partner = partners.get(match)
        is_opening_tag = match["name"] and not match["closes"]
        if is_opening_tag and _NO_TRANSLATE.search(match[0]):
            position = partner.end() if partner else _implied_end(match, name)
            yield _Token(page[match.start() : position], name, match.start())
        else:
            position = match.end()
            yield _Token(match[0], name, match.start(), partner.start() if partner else None)
    yield _Token(page[position:])


def _pair_tags(matches: list[re.Match[str]]) -> dict[re.Match[str], re.Match[str]]:
    """Returns the closing tag of each opening tag, and the opening tag of each closing one, where it has one."""
    partners = {}
    unclosed_by_name: dict[str, list[re.Match[str]]] = defaultdict(list)
    for match in matches:
        if not match["name"]:
            continue
        unclosed = unclosed_by_name[match["name"].lower()]
        if not match["closes"]:
            unclosed.append(match)
        elif unclosed:
            opening = unclosed.pop()
            partners[opening] = match
            partners[match] = opening
    return partners


def _implied_end(opening: re.Match[str], name: str) -> int:
    """Returns the offset where an element with no closing tag ends. A block, such as `<p>`, ends at the next block."""
    if name in _INLINE:
        return opening.end()
    page = opening.string
    for match in _MARKUP.finditer(page, opening.end()):
        if (match["name"] or "").lower() not in _INLINE:
            return match.start()
    return len(page)


def _split_block(tokens: list[_Token]) -> Iterator[_Piece]:
    """Yields a block's content as one passage, or as one for each outermost element if no words lie outside those.

    So the links of a menu are translated one by one, and not as a sentence.
    """
    nodes = _outermost_nodes(tokens)
    bare_text = "".join(_unescape(node[0].source) for node in nodes if node[0].is_text)
    if any(character.isalpha() for character in bare_text):
        yield from _as_passage(tokens)
        return
    for node in nodes:
        yield node[0].source
        if len(node) > 1:
            yield from _as_passage(node[1:-1])
            yield node[-1].source


def _outermost_nodes(tokens: list[_Token]) -> list[list[_Token]]:
    """Returns the tokens in groups: each outermost element from its opening to its closing tag, and the rest singly."""
    index_by_start: dict[int | None, int] = {
        token.start: index for index, token in enumerate(tokens) if token.element_name
    }
    nodes = []
    first = 0
    while first < len(tokens):
        last = max(first, index_by_start.get(tokens[first].partner_start, first))
        nodes.append(tokens[first : last + 1])
        first = last + 1
    return nodes


def _as_passage(tokens: list[_Token]) -> list[_Piece]:
    """Returns the tokens as a passage, between the spaces that stood before and after it."""
    source = "".join(token.source for token in tokens)
    if not source.strip():
        return [source]
    passage = Passage[_Token]()
    for index, token in enumerate(tokens):
        if token.is_text:
            text = token.source
            if index == 0:
                text = text.lstrip()
            if index == len(tokens) - 1:
                text = text.rstrip()
            passage.add_text(_SPACES.sub(" ", _unescape(text)))
        elif token.partner_start is not None and token.partner_start < token.start:
            passage.add_closing_markup(token, key=token.partner_start)
        else:
            passage.add_markup(token, key=token.start)
    space_before, _, space_after = source.partition(source.strip())
    return [space_before, passage, space_after]


def _unescape(text: str) -> str:
    try:
        return html.unescape(text)
    except ValueError:  # Python refuses to read a number with thousands of digits
        raise InputError("The HTML has a character reference, &#…, with thousands of digits.") from None
