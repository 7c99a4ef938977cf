"""What the readers of TMX and XLIFF share: parsing XML safely, and turning a segment with inline codes into text.

An inline code stands for markup of the original document, such as bold type or an image. It becomes a tag such as <1>,
</1> or <2/>, with the same number in the source and the target. The markup inside a code is never text.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from lxml import etree

from transloom.common.errors import InputError, setting
from transloom.common.files import File, decode

from ..settings import ReadSettings

Element = Any  # an element of lxml, which has no type hints
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
MAX_DEPTH = 200
_IS_TOO_DEEP = etree.XPath(f"boolean({'/'.join('*' * MAX_DEPTH)})")
_WITHOUT_FORBIDDEN = dict.fromkeys({*range(32), 0xFFFE, 0xFFFF} - set(b"\t\n\r"))

# The elements that are inline codes, in TMX and in both versions of XLIFF.
_ENCLOSING_CODES = {"g", "pc", "hi"}  # these have their text inside them
_OPENING_CODES = {"bpt", "bx", "sc"}
_CLOSING_CODES = {"ept", "ex", "ec"}
_STANDALONE_CODES = {"ph", "x", "it", "ut"}
# A code is a break, such as that of a line or a page, if its type or its markup says so.
_BREAK_TYPES = {"lb", "pb", "cb", "x-br", "x-html-br", "xlf:lb"}
_BREAK_MARKUP = re.compile(r"<br\b|\\(n|t|line|par|tab)\b|^\s+$", re.IGNORECASE)


def stream_elements(file: File, settings: ReadSettings, *names: str) -> Iterator[Element]:
    """Yields each element that has one of the names, in any namespace.

    An element is emptied once the next one is asked for, so that a large file is never all in memory.
    """
    tags = [f"{{*}}{name}" for name in names]
    with _parsing(file, settings, tag=tags, remove_comments=True, remove_pis=True) as (parser, chunks):
        for chunk in chunks:
            parser.feed(chunk)
            for _, element in parser.read_events():
                _refuse_deep_nesting(element, file)
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
        parser.close()


def whole_tree(file: File, settings: ReadSettings) -> Any:
    """Returns the tree of a whole file, with its comments and CDATA sections, so that it can be written out again."""
    with _parsing(file, settings, events=(), strip_cdata=False) as (parser, chunks):
        for chunk in chunks:
            parser.feed(chunk)
        root = parser.close()
    _refuse_deep_nesting(root, file)
    return root.getroottree()


def _refuse_deep_nesting(element: Element, file: File) -> None:
    if _IS_TOO_DEEP(element):
        raise InputError(f"{file} is nested deeper than the limit of {MAX_DEPTH} levels.")


@contextmanager
def _parsing(file: File, settings: ReadSettings, **options: Any) -> Iterator[tuple[Any, Iterator[bytes]]]:
    """Provides a parser and the bytes to feed to it, and turns its errors into an `InputError`.

    The parser fetches nothing, and libxml2 bounds how far entities expand.
    """
    if settings.encoding == ReadSettings.encoding:
        encoding = None  # the user named none, so the file's own declaration holds
        chunks = file.chunks()
    else:
        # libxml2 does not know all of Python's names for encodings, so Python decodes, as for every other format.
        encoding = "utf-8"
        chunks = (text.encode() for text in decode(file.chunks(), str(file), settings.encoding))
    options["huge_tree"] = True  # Trados embeds the original document, as one text that may be of any size
    try:
        yield etree.XMLPullParser(encoding=encoding, resolve_entities="internal", no_network=True, **options), chunks
    except etree.XMLSyntaxError as error:
        cause = " ".join(error.msg.split())
        message = f"Cannot read {file} as XML: {cause}."
        if any(word in cause.lower() for word in ("encoding", "utf-8", "char 0x0")):
            message += (
                f" If it is not in the encoding that it declares, name the right one with {setting('data.encoding')}."
            )
        raise InputError(message) from error


def name_of(element: Element) -> str:
    """Returns the name of an element, without its namespace."""
    return str(element.tag).rpartition("}")[2]


def valid_text(text: str) -> str:
    """Returns a text without the characters that XML forbids."""
    return text.translate(_WITHOUT_FORBIDDEN)


class _Clues(NamedTuple):
    """What may show that a code in the target is a certain code of the source, the surest first. None shows nothing."""

    shared_id: str | None = None
    markup: str | None = None
    link: str | None = None  # TMX's `i`, which need only link an opening code to its closing one within a segment
    order: str | None = None  # the same for all codes that have no id, so that those left over are matched in order


@dataclass(eq=False)
class _Code:
    """An inline code. An opening code and its closing code count as one."""

    is_paired: bool
    is_break: bool  # a line break separates two words, which a change of font does not
    clues: _Clues
    number: int = 0  # from 1, once it is numbered


class _Tag(NamedTuple):
    """The place of a code in a segment."""

    template: str  # "<{}>", "</{}>" or "<{}/>", to be filled with the code's number
    code: _Code


def segment_texts(source: Element | None, target: Element | None, settings: ReadSettings) -> tuple[str, str]:
    """Returns the texts of a source segment and its target segment. That of a missing segment is empty."""
    source_pieces = [] if source is None else list(_pieces(source, {}))
    target_pieces = [] if target is None else list(_pieces(target, {}))
    if settings.inline_tags != "keep":
        return _text_without_tags(source_pieces), _text_without_tags(target_pieces)
    _number_codes(_codes_in(source_pieces), _codes_in(target_pieces))
    return _text_with_tags(source_pieces), _text_with_tags(target_pieces)


def _pieces(element: Element, open_codes: dict[str | None, _Code]) -> Iterator[str | _Tag]:
    """Yields the texts and tags inside an element, in order. `open_codes` holds the codes that await their closing."""
    yield element.text or ""
    for child in element:
        name = name_of(child)
        link = child.get("i") or child.get("rid") or child.get("startRef") or child.get("id")
        if name in _ENCLOSING_CODES:
            code = _read_code(child, is_paired=True)
            yield _Tag("<{}>", code)
            yield from _pieces(child, open_codes)
            yield _Tag("</{}>", code)
        elif name in _OPENING_CODES:
            open_codes[link] = _read_code(child, is_paired=True)
            yield _Tag("<{}>", open_codes[link])
        elif name in _CLOSING_CODES and link in open_codes:
            yield _Tag("</{}>", open_codes.pop(link))
        elif name in _STANDALONE_CODES or name in _CLOSING_CODES:  # the latter was opened in an earlier segment
            yield _Tag("<{}/>", _read_code(child, is_paired=False))
        # `cp` stands for a control character, and a comment is no text. Any other element only annotates its text.
        elif name != "cp" and isinstance(child.tag, str):
            yield from _pieces(child, open_codes)
        yield child.tail or ""


def _read_code(element: Element, is_paired: bool) -> _Code:
    markup = None if name_of(element) in _ENCLOSING_CODES else element.text
    types = {element.get(attribute) for attribute in ("type", "ctype", "subType")}
    is_break = bool(types & _BREAK_TYPES or _BREAK_MARKUP.search(markup or ""))
    # TMX's `x` and XLIFF's `id` are the same on both sides, so a code that has one needs no other clue.
    shared_id = element.get("x") or element.get("id") or element.get("startRef")
    if shared_id:
        return _Code(is_paired, is_break, _Clues(shared_id=shared_id))
    return _Code(is_paired, is_break, _Clues(markup=markup, link=element.get("i"), order="next"))


def _codes_in(pieces: list[str | _Tag]) -> list[_Code]:
    """Returns each code of a segment once, in the order of first appearance."""
    return list(dict.fromkeys(piece.code for piece in pieces if isinstance(piece, _Tag)))


def _number_codes(source_codes: list[_Code], target_codes: list[_Code]) -> None:
    """Numbers the source's codes in order. Each code of the target gets the number of its match, or else a new one."""
    for number, code in enumerate(source_codes, start=1):
        code.number = number
    for rank in range(len(_Clues._fields)):
        _match_by_clue(rank, source_codes, target_codes)
    unmatched_codes = [code for code in target_codes if not code.number]
    for number, code in enumerate(unmatched_codes, start=len(source_codes) + 1):
        code.number = number


def _match_by_clue(rank: int, source_codes: list[_Code], target_codes: list[_Code]) -> None:
    """Gives each unmatched target code the number of the first free source code that has the same clue of this rank."""
    taken_numbers = {code.number for code in target_codes}
    free_numbers: defaultdict[tuple[bool, str | None], deque[int]] = defaultdict(deque)
    for code in source_codes:
        if code.clues[rank] and code.number not in taken_numbers:
            free_numbers[code.is_paired, code.clues[rank]].append(code.number)
    for code in target_codes:
        numbers = free_numbers.get((code.is_paired, code.clues[rank]))
        if numbers and not code.number:
            code.number = numbers.popleft()


def _text_with_tags(pieces: list[str | _Tag]) -> str:
    return "".join(piece if isinstance(piece, str) else piece.template.format(piece.code.number) for piece in pieces)


def _text_without_tags(pieces: list[str | _Tag]) -> str:
    """Returns the text alone, with a space wherever only a break separated two words."""
    texts = []
    for piece in pieces:
        if isinstance(piece, str):
            texts.append(piece)
        elif piece.code.is_break:
            texts.append("\0")  # XML cannot hold a NUL, so one can mark each break
    spaced_text = re.sub(r"(?<=[^\s\0])\0+(?=[^\s\0])", " ", "".join(texts))
    return spaced_text.replace("\0", "")
