"""HTML cut at its blocks. A browser's parser would also mend and respell the markup, which must come back as it was."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from .passage import Passage

_ATTRIBUTES = r"""(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+"""
# Comments, elements that hold no prose, and any other tag.
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)"
    r"|<(?P<kept>script|style|code|pre|kbd|samp|math|textarea)(?![\w-]).*?(?:</(?P=kept)\s*>|\Z)"
    rf"|<(?P<closes>/?)(?P<name>[a-z][\w:-]*+){_ATTRIBUTES}>|<[/!?]{_ATTRIBUTES}>",
    re.DOTALL | re.IGNORECASE,
)
_UNTRANSLATED = re.compile(r"""\stranslate\s*=\s*["']?no\b|\sclass\s*=\s*["']?[^"'=]*\bnotranslate\b""", re.IGNORECASE)
_INLINE = {
    "", "a", "abbr", "b", "bdi", "bdo", "cite", "code", "data", "del", "dfn", "em", "font", "i", "img", "ins", "kbd",
    "mark", "math", "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr",
}  # fmt: skip


class _Token(NamedTuple):
    text: str
    name: str | None = None  # of the element. A comment has "", and text has None
    partner: int | None = None  # the place in the page of its opening or closing tag
    place: int = 0


def split_html(page: str) -> Iterator[str | Passage[str]]:
    """The passages to translate, and the markup and space around them."""
    for is_inline, run in groupby(_tokens(page), key=lambda token: token.name is None or token.name in _INLINE):
        tokens = list(run)
        yield from _passages(tokens) if is_inline else (token.text for token in tokens)


def _tokens(page: str) -> Iterator[_Token]:
    matches, partners = list(_MARKUP.finditer(page)), {}
    unclosed: dict[str, list[re.Match[str]]] = defaultdict(list)
    for match in (match for match in matches if match["name"]):
        alike = unclosed[match["name"].lower()]
        if not match["closes"]:
            alike.append(match)
        elif alike:
            partners[match] = opening = alike.pop()
            partners[opening] = match
    done = 0
    for match in matches:
        if match.start() >= done:
            yield _Token(page[done : match.start()])
            partner, done = partners.get(match), match.end()
            name = (match["kept"] or match["name"] or "").lower()
            if match["name"] and not match["closes"] and _UNTRANSLATED.search(match[0]):
                done, partner = partner.end() if partner else _implied_end(match, name), None
            yield _Token(page[match.start() : done], name, partner.start() if partner else None, match.start())
    yield _Token(page[done:])


def _implied_end(opening: re.Match[str], name: str) -> int:
    """A block such as `<p>` or `<li>` needs no end tag, and then ends at the next block."""
    later = () if name in _INLINE else _MARKUP.finditer(opening.string, opening.end())
    blocks = (match.start() for match in later if (match["name"] or "").lower() not in _INLINE)
    return next(blocks, opening.end() if name in _INLINE else len(opening.string))


def _passages(run: list[_Token]) -> Iterator[str | Passage[str]]:
    """With no words outside them, as in a menu of links, the outermost elements are translated one by one."""
    places, outermost, index = {token.place: index for index, token in enumerate(run) if token.name}, [], 0
    while index < len(run):
        end = max(index, places.get(run[index].partner, index))  # type: ignore[arg-type]
        outermost.append(run[index : end + 1])
        index = end + 1
    if any(first.name is None and any(map(str.isalpha, html.unescape(first.text))) for first, *_ in outermost):
        yield from _passage(run)
        return
    for first, *rest in outermost:
        yield first.text
        yield from (*_passage(rest[:-1]), rest[-1].text) if rest else ()


def _passage(run: list[_Token]) -> Iterator[str | Passage[str]]:
    passage, whole = Passage[str](), "".join(token.text for token in run)
    for index, token in enumerate(run):
        if token.name is None:
            text = token.text.lstrip() if index == 0 else token.text
            text = text.rstrip() if index == len(run) - 1 else text
            passage.add_text(re.sub(r"[ \t\r\n\f]+", " ", html.unescape(text)))
        elif token.partner is None or token.partner > token.place:
            passage.add(token.text, opens=token.place)
        else:
            passage.close(token.text, closes=token.partner)
    before, _, after = whole.partition(whole.strip() or whole or " ")
    yield from (before, passage, after) if whole.strip() else [whole]
