"""A translation memory's inline codes, as tags such as <1>, </1> and <2/> whose numbers agree on both sides.

What a code holds is the original document's markup, and is never text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..settings import ReadSettings
from .xml import Element, name_of

_AROUND_TEXT = {"g", "pc", "hi"}
_OPENING = {"bpt", "bx", "sc"}
_CLOSING = {"ept", "ex", "ec"}
_ALONE = {"ph", "x", "it", "ut"}
_BREAK_TYPES = {"lb", "pb", "cb", "x-br", "x-html-br", "xlf:lb"}
_BREAK_MARKUP = re.compile(r"<br\b|\\(n|t|line|par|tab)\b|^\s+$", re.IGNORECASE)


@dataclass(eq=False)
class _Code:
    paired: bool
    # What may identify its twin on the other side, the surest first. None matches nothing.
    clues: tuple[str | None, ...]
    parts_words: bool  # as a line break does, and a change of font does not
    number: int = 0


_Piece = str | tuple[str, _Code]  # text, or a tag's template and its code


def segment_texts(source: Element | None, target: Element | None, settings: ReadSettings) -> tuple[str, str]:
    sides = [[] if segment is None else list(_pieces(segment, {})) for segment in (source, target)]
    _number(*(list(dict.fromkeys(piece[1] for piece in side if isinstance(piece, tuple))) for side in sides))

    source_text, target_text = map(_with_tags if settings.inline_tags == "keep" else _without_tags, sides)
    return source_text, target_text


def _with_tags(pieces: list[_Piece]) -> str:
    return "".join(piece if isinstance(piece, str) else piece[0].format(piece[1].number) for piece in pieces)


def _without_tags(pieces: list[_Piece]) -> str:
    # XML cannot hold a NUL, so one can mark each break.
    text = "".join(piece if isinstance(piece, str) else "\0" * piece[1].parts_words for piece in pieces)
    return re.sub(r"(?<=[^\s\0])\0+(?=[^\s\0])", " ", text).replace("\0", "")


def _pieces(element: Element, unclosed: dict[str | None, _Code]) -> Iterator[_Piece]:
    yield element.text or ""
    for child in element:
        name = name_of(child)
        link = child.get("i") or child.get("rid") or child.get("startRef") or child.get("id")
        if name in _AROUND_TEXT:
            code = _code(child, paired=True)
            yield from [("<{}>", code), *_pieces(child, unclosed), ("</{}>", code)]
        elif name in _OPENING:
            unclosed[link] = _code(child, paired=True)
            yield "<{}>", unclosed[link]
        elif name in _CLOSING and link in unclosed:
            yield "</{}>", unclosed.pop(link)
        elif name in _ALONE or name in _CLOSING:
            yield "<{}/>", _code(child, paired=False)
        elif name != "cp":  # which stands for a control character
            yield from _pieces(child, unclosed)  # a mark around ordinary text
        yield child.tail or ""


def _code(element: Element, paired: bool) -> _Code:
    """XLIFF's `id` and TMX's `x` are shared by both sides. Without them, the markup and then the order must do."""
    shared = element.get("x") or element.get("id") or element.get("startRef")
    markup = None if name_of(element) in _AROUND_TEXT else element.text
    types = {element.get(name) for name in ("type", "ctype", "subType")}
    parts_words = bool(types & _BREAK_TYPES or _BREAK_MARKUP.search(markup or ""))
    return _Code(paired, (shared,) if shared else (None, markup, element.get("i"), "next"), parts_words)


def _number(source: list[_Code], target: list[_Code]) -> None:
    for number, code in enumerate(source, start=1):
        code.number = number
    for rank in range(4):
        taken = {code.number for code in target}
        waiting: dict[tuple[bool, str | None], list[int]] = {}
        for code in reversed(source):
            if code.number not in taken and rank < len(code.clues) and code.clues[rank]:
                waiting.setdefault((code.paired, code.clues[rank]), []).append(code.number)
        for code in target:
            if not code.number and rank < len(code.clues) and (twins := waiting.get((code.paired, code.clues[rank]))):
                code.number = twins.pop()
    for number, code in enumerate([code for code in target if not code.number], start=len(source) + 1):
        code.number = number
