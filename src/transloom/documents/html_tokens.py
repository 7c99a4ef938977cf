"""Cutting HTML into text and markup, each with its place in the page.

A pattern does it. A browser's parser would mend and respell the markup, which must come back as it was.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from transloom.common.errors import InputError

# The elements that hold no prose.
VERBATIM = ("script", "style", "code", "pre", "kbd", "samp", "math", "svg")
# The elements that end a sentence. Any other is inline, as an unknown one is in a browser.
_BLOCKS = {
    "address", "area", "article", "aside", "audio", "base", "blockquote", "body", "br", "button", "canvas", "caption",
    "center", "col", "colgroup", "datalist", "dd", "details", "dialog", "dir", "div", "dl", "dt", "embed", "fieldset",
    "figcaption", "figure", "footer", "form", "frame", "frameset", "h1", "h2", "h3", "h4", "h5", "h6", "head", "header",
    "hgroup", "hr", "html", "iframe", "input", "label", "legend", "li", "link", "main", "map", "menu", "meta", "nav",
    "noframes", "noscript", "object", "ol", "optgroup", "option", "p", "param", "pre", "rp", "rt", "script", "search",
    "section", "select", "source", "style", "summary", "table", "tbody", "td", "template", "textarea", "tfoot", "th",
    "thead", "title", "tr", "track", "ul", "video",
}  # fmt: skip
_ATTRIBUTES = r"""(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+"""
_MARKUP = re.compile(
    # A comment or a processing instruction.
    r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)"
    # A whole element that holds no prose, unless it closes itself.
    rf"|<(?P<verbatim>{'|'.join(VERBATIM)}|textarea)(?![\w-])(?![^<>]*/>).*?(?:</(?P=verbatim)\s*>|\Z)"
    # Any other tag, or a declaration.
    rf"|<(?P<closes>/?)(?P<name>[a-z][\w:-]*+){_ATTRIBUTES}>|<[/!?]{_ATTRIBUTES}>",
    re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""(?P<name>[^\s=/<>]++)(?:\s*+=\s*+(?P<value>"[^"]*+"|'[^']*+'|[^\s>]++))?|>""")
# A footnote's mark, an index or an exponent: a few characters, perhaps in a link, with no word among them.
_MARK_CONTENT = re.compile(r"(?:<[^<>]*+>|&#?\w++;|[\W\d]|[^\W\d](?![^\W\d])){0,20}+")
_KEPT_CLASS = re.compile(r"\b(notranslate|material-icons|material-symbols)\b")  # those icons are chosen by a word
NO_PARTNER = -1


class Token(NamedTuple):
    """A stretch of text, a tag, a comment, or a whole element that is not to be translated."""

    source: str
    start: int  # its offset in the page
    name: str | None = None  # None for text, and empty for a comment
    partner_start: int = NO_PARTNER  # the offset of the matching opening or closing tag
    opens: bool = False  # whether it starts with a tag whose attributes may be translated
    is_decoration: bool = False  # whether it stands for no word, as a comment or an icon does not

    @property
    def end(self) -> int:
        return self.start + len(self.source)

    @property
    def is_text(self) -> bool:
        return self.name is None

    @property
    def is_inline(self) -> bool:
        return self.name not in _BLOCKS


class Attribute(NamedTuple):
    """An attribute's value, and its offsets in the page, which take in its quotes."""

    value: str
    start: int
    end: int


def tokenize(page: str) -> Iterator[Token]:
    """Yields text and markup by turns. It starts and ends with text, which may be empty."""
    matches = list(_MARKUP.finditer(page))
    partners = _pair_tags(matches)
    position = 0
    for match in matches:
        if match.start() >= position:  # or else it is inside an element that was taken whole
            yield Token(page[position : match.start()], position)
            token = _markup_token(match, partners.get(match))
            yield token
            position = token.end
    yield Token(page[position:], position)


def _markup_token(match: re.Match[str], partner: re.Match[str] | None) -> Token:
    page, name = match.string, (match["verbatim"] or match["name"] or "").lower()
    opens = bool(match["name"] and not match["closes"]) or name == "textarea"
    token = Token(match[0], match.start(), name, opens=opens, is_decoration=name in ("", "img", "svg"))
    if opens and _forbids_translation(token):
        end = partner.end() if partner else _implied_end(match, name)
        return Token(page[match.start() : end], match.start(), name)
    if opens and partner and token.is_inline:
        is_empty = match.end() == partner.start()
        if is_empty or (name in ("sup", "sub") and _MARK_CONTENT.fullmatch(page, match.end(), partner.start())):
            return token._replace(source=page[match.start() : partner.end()], is_decoration=is_empty)
    return token._replace(partner_start=partner.start() if partner else NO_PARTNER)


def _forbids_translation(token: Token) -> bool:
    values = {name: attribute.value.lower() for name, attribute in attributes_of(token).items()}
    return values.get("translate") == "no" or bool(_KEPT_CLASS.search(values.get("class", "")))


def attributes_of(token: Token) -> dict[str, Attribute]:
    """Returns those attributes of a token's first tag that have a value, by their names in lower case."""
    attributes = {}
    for match in _ATTRIBUTE.finditer(token.source, 1 + len(token.name or "")):
        if match[0] == ">":
            break
        if value := match["value"]:
            text = unescape(value[1:-1] if value[0] in "\"'" else value)
            start, end = match.span("value")
            attributes[match["name"].lower()] = Attribute(text, token.start + start, token.start + end)
    return attributes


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
    if name not in _BLOCKS or name in ("input", "textarea", "meta", "br", "hr"):
        return opening.end()
    page = opening.string
    for match in _MARKUP.finditer(page, opening.end()):
        if (match["name"] or "").lower() in _BLOCKS:
            return match.start()
    return len(page)


def unescape(text: str) -> str:
    try:
        return html.unescape(text)
    except ValueError:  # Python refuses to read a number with thousands of digits
        raise InputError("The HTML has a character reference, &#…, with thousands of digits.") from None
