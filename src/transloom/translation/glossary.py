"""The user's own terms, and where they stand in a text."""

import logging
from collections import defaultdict
from collections.abc import Iterable

import regex

from transloom.common.errors import InputError
from transloom.text.spans import MARK, Span
from transloom.text.writing_systems import UNSPACED

log = logging.getLogger(__name__)

MAX_TERM_CHARACTERS = 200
_LETTER = rf"[^\W{UNSPACED}]"
_INSIDE_WORD = regex.compile(rf"(?<={_LETTER})(?:{_LETTER}|\.[a-z])|(?<={_LETTER}\.)[a-z]")  # file.txt is one word
_KOREAN = regex.compile(r"\p{Hangul}")  # its particles follow a word with no space
_SAME_LENGTH_SPELLINGS = str.maketrans("’\u00a0\u2011", "' -")


def _folded(text: str) -> str:
    return text.translate(_SAME_LENGTH_SPELLINGS).casefold()


def _is_whole(text: str, start: int, end: int) -> bool:
    return not _INSIDE_WORD.match(text, start) and bool(not _INSIDE_WORD.match(text, end) or _KOREAN.match(text, end))


class Glossary:
    """A term matches in any case, but its exact spelling comes first, and one in capitals matches only those."""

    def __init__(self, entries: Iterable[tuple[str, str]] = ()) -> None:
        self._spellings: dict[str, dict[str, str]] = defaultdict(dict)  # folded source -> source -> target
        self._lengths: dict[str, set[int]] = defaultdict(set)  # of the terms that start with a character
        for entry in entries:
            source, target = (" ".join(term.split()) for term in entry)
            if max(len(source), len(target)) > MAX_TERM_CHARACTERS or MARK in source + target:
                raise InputError(
                    f"The glossary's entry {source[:40]!r} is no term: the limit is {MAX_TERM_CHARACTERS} characters."
                )
            if not (source and target):
                log.warning("The glossary's entry %r has no other side, and is left out.", source or target)
            elif (first := self._spellings[_folded(source)].setdefault(source, target)) != target:
                log.warning("The glossary gives %r as %r and as %r. The first is used.", source, first, target)
            else:
                self._lengths[_folded(source[0])].add(len(source))

    def __len__(self) -> int:
        return len(self._spellings)

    def find(self, text: str) -> list[Span]:
        """In order. Of two that overlap, the longer wins."""
        found = [
            term
            for start, character in enumerate(text if self._lengths else "")
            for length in self._lengths.get(_folded(character), ())
            if start + length <= len(text) and (term := self._term_at(text, start, start + length))
        ]
        taken, terms = bytearray(len(text)), []
        for term in sorted(found, key=lambda term: (-len(term.text), term.start)):
            if not any(taken[term.start : term.end]):
                taken[term.start : term.end] = b"\1" * len(term.text)
                terms.append(term)
        return sorted(terms, key=lambda term: term.start)

    def _term_at(self, text: str, start: int, end: int) -> Span | None:
        written = text[start:end]
        if not (spellings := self._spellings.get(_folded(written))) or not _is_whole(text, start, end):
            return None
        loose = (target for source, target in spellings.items() if not source.isupper() or written.isupper())
        target = spellings.get(written) or next(loose, None)
        return Span(written, "term", start, end, target) if target else None


def uses(term: str, text: str) -> int:
    """How often `term` is in `text` as whole words. It may start a sentence with a capital."""
    found = regex.finditer(f"(?i:{regex.escape(term[0])}){regex.escape(term[1:])}", text)
    return sum(_is_whole(text, *match.span()) for match in found)
