"""The glossary: terms that the user wants translated in a fixed way, and how they are found in a text."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import regex

from transloom.common.errors import InputError
from transloom.text.spans import MARK, Span
from transloom.text.writing_systems import UNSPACED

log = logging.getLogger(__name__)

MAX_TERM_CHARACTERS = 200

_LETTER = rf"[^\W{UNSPACED}]"  # or a digit, of a script that puts spaces between words
# This matches at an offset inside a word. A name such as file.txt counts as one word.
_INSIDE_WORD = regex.compile(rf"(?<={_LETTER})(?:{_LETTER}|\.[a-z])|(?<={_LETTER}\.)[a-z]")
_KOREAN_LETTER = regex.compile(r"\p{Hangul}")
# Curly quotes, and hyphens and dashes of any kind, match their plain forms, which the model may be given for them.
_PLAIN_PUNCTUATION = str.maketrans("’‘ʼ“”„\u2010–—", "'''\"\"\"---", "\u00ad")
# The ways in which a text may have a term's accents, ligatures and full-width letters.
_UNICODE_FORMS: tuple[Literal["NFC", "NFD", "NFKC"], ...] = ("NFC", "NFD", "NFKC")


class Glossary:
    """Pairs of a source term and a target term.

    A term matches in upper or lower case, but an entry with the exact spelling comes first. A term in capitals, such as
    "IT", matches only capitals.
    """

    def __init__(self, entries: Iterable[tuple[str, str]] = ()) -> None:
        # For each folded source term, its spellings in the glossary, with the target term of each.
        self._spellings: dict[str, dict[str, str]] = defaultdict(dict)
        # For each folded character, the lengths of the terms that start with it. Only those are tried in a text.
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for source, target in entries:
            self._add(" ".join(source.split()), " ".join(target.split()))

    def _add(self, source: str, target: str) -> None:
        if max(len(source), len(target)) > MAX_TERM_CHARACTERS or MARK in source + target:
            raise InputError(
                f"The glossary's entry {source[:40]!r} is no term: the limit is {MAX_TERM_CHARACTERS} characters."
            )
        if not source or not target:
            log.warning("The glossary's entry %r has no other side, and is left out.", source or target)
            return
        source = unicodedata.normalize("NFC", source.replace("\u00ad", "")) or source
        first_target = self._spellings[_fold(source)].setdefault(source, target)
        if first_target != target:
            log.warning("The glossary gives %r as %r and as %r. The first is used.", source, first_target, target)
        for form in _UNICODE_FORMS:
            spelling = unicodedata.normalize(form, source)
            self._lengths[_fold(spelling[0])].add(len(spelling))

    def __len__(self) -> int:
        return len(self._spellings)

    def find(self, text: str) -> list[Span]:
        """Returns the terms in a text, in order. Of two that overlap, the longer one is kept."""
        if not self._spellings:
            return []
        terms = []
        covered: set[int] = set()  # the offsets of the characters in the terms kept so far
        for term in sorted(self._all_matches(text), key=lambda term: (-len(term.text), term.start)):
            offsets = range(term.start, term.end)
            if covered.isdisjoint(offsets):
                covered.update(offsets)
                terms.append(term)
        return sorted(terms, key=lambda term: term.start)

    def _all_matches(self, text: str) -> list[Span]:
        matches = []
        for start, character in enumerate(text):
            for length in self._lengths.get(_fold(character), ()):
                end = start + length
                if end > len(text):
                    continue
                target = self._look_up(text[start:end])
                if target and _is_whole_words(text, start, end):
                    matches.append(Span(text[start:end], "term", start, end, target))
        return matches

    def _look_up(self, written: str) -> str | None:
        """Returns the target term for a source term as a text spells it, or None if the glossary has no such term."""
        spellings = self._spellings.get(_fold(written), {})
        written = unicodedata.normalize("NFC", written)
        if written in spellings:
            return spellings[written]
        for source, target in spellings.items():
            if written.isupper() or not source.isupper():
                return target
        return None


def count_uses(term: str, text: str) -> int:
    """Returns how often a text has a term as whole words. Its first letter may be a capital, to start a sentence."""
    term, text = unicodedata.normalize("NFC", term), unicodedata.normalize("NFC", text)
    pattern = f"(?i:{regex.escape(term[0])}){regex.escape(term[1:])}"
    return sum(_is_whole_words(text, match.start(), match.end()) for match in regex.finditer(pattern, text))


def _fold(text: str) -> str:
    """Returns the form in which terms are compared: without case, with composed accents, and plain punctuation."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION).casefold()


def _is_whole_words(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` neither starts nor ends in the middle of a word."""
    if _INSIDE_WORD.match(text, start):
        return False
    if _KOREAN_LETTER.match(text, end):  # a Korean particle follows its word without a space
        return True
    return not _INSIDE_WORD.match(text, end)
