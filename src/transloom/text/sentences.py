"""Splitting a text into sentences and clauses, and joining their translations again.

A model learns from single sentences. Given several at once, it tends to translate one and drop the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import regex
import sentencex

from .languages import language_code
from .writing_systems import is_spaced_letter

# Where to cut a sentence that is too long, the best place first.
_CUT_POINTS = [
    regex.compile(r"[;:]\s+|[；：]|\s[-–—]+\s+"),  # after a semicolon, a colon or a dash
    regex.compile(r"[,،]\s+|[，、]"),  # after a comma
    regex.compile(r"\s+"),  # between words
    regex.compile(r"\X"),  # between any two characters
]
# Each part of a cut sentence has more than this share of it. Less would be a fragment, beside a rest still too long.
MIN_SHARE = 0.15

_INDENTATION = regex.compile(r"[\t\p{Zs}]*")
_LIST_MARK = regex.compile(r"^(?:(?:[-*+•·>]|#+|\(?\d{1,2}[.)])\s+)+")
# Throughout this file, a bracket counts as a quote.
_QUOTE = regex.compile(r"""["'\p{Pi}\p{Pf}\p{Ps}\p{Pe}]""")
_CLOSING_QUOTES = regex.compile(r"[^\s\p{Ps}“‘]*")  # for use on a run of quotes and spaces
_APOSTROPHE = regex.compile(r"(?<=\p{L})['’](?=\p{L})")
_INNER_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}.*\p{L}")

_LANGUAGES_WITHOUT_SPACES = {"zh", "yue", "wuu", "lzh", "ja"}
_COMMA_FOR_FULL_STOP = {".": ",", "。": "，"}


@dataclass
class Segment:
    """A sentence or a clause for the model to translate, with the marks around it that are only copied."""

    text: str
    before: str = ""  # a list mark or an opening quote
    after: str = ""  # a closing quote
    goes_on: bool = False  # whether its sentence continues in the next segment


def indentation(line: str) -> str:
    """Returns the spaces and tabs that a line starts with."""
    return _INDENTATION.match(line.lstrip("\ufeff"))[0]


def sentences(text: str, lang: str | None) -> list[Segment]:
    """Returns the sentences of a text. A line break ends a sentence, and an unknown language is split like English."""
    code = language_code(lang) or "en"
    segments = []
    for line in text.splitlines():
        if line.strip():
            segments += _sentences_of_line(line.strip(), code)
    return segments


def _sentences_of_line(line: str, code: str) -> list[Segment]:
    prose = _LIST_MARK.sub("", line)
    list_mark = line.removesuffix(prose)
    segments = []
    for sentence in _split(prose, code):
        segments += _split_within_quotes(sentence, code)
    segments[0].before = list_mark + segments[0].before
    return segments


def _split(text: str, code: str) -> list[str]:
    """Returns the sentences that sentencex finds, but undoes its cuts inside names such as ASP.NET and README.TXT."""
    parts: list[str] = []
    previous_end = 0
    for part in sentencex.segment(code, text):
        part = part.strip()
        if not part:
            continue
        start = text.find(part, previous_end)
        touches_full_stop = bool(parts) and start == previous_end and parts[-1].endswith(".")
        if touches_full_stop and is_spaced_letter(part[0]):
            parts[-1] += part
        else:
            parts.append(part)
        previous_end = max(start, previous_end) + len(part)
    return parts or [text]


def _split_within_quotes(text: str, code: str) -> list[Segment]:
    """Returns the sentences of a text that sentencex has left whole because they are inside a quotation."""
    may_hide_sentences = _INNER_SENTENCE_END.search(text) and _QUOTE.search(text)
    cuts = _cuts_within_quotes(text, code) if may_hide_sentences else []
    if not cuts:
        return [Segment(text)]
    return [_set_lone_quote_aside(text[start:end].strip()) for start, end in pairwise([0, *cuts, len(text)])]


def _cuts_within_quotes(text: str, code: str) -> list[int]:
    """Returns the offsets in a text at which it would be split into sentences if it had no quotes.

    The text is split with its quotes removed. Each cut is then found again in the original, by counting the characters
    that are neither quotes nor spaces.
    """
    offsets = [offset for offset, character in enumerate(text) if not (character.isspace() or _QUOTE.match(character))]
    cuts = []
    characters_so_far = 0
    for sentence in _split(_QUOTE.sub("", text), code)[:-1]:
        characters_so_far += len("".join(sentence.split()))
        sentence_end = offsets[characters_so_far - 1] + 1
        next_start = offsets[characters_so_far]
        if text[next_start].islower():  # the sentence continues, as in: "Go!" he said.
            continue
        closing_quotes = _CLOSING_QUOTES.match(text[sentence_end:next_start])[0]
        cuts.append(sentence_end + len(closing_quotes))
    return cuts


def _set_lone_quote_aside(text: str) -> Segment:
    """Returns a sentence as a segment. A quote at its edge, whose partner is in another sentence, is only copied."""
    quotes = _QUOTE.findall(_APOSTROPHE.sub("", text))
    if len(quotes) == 1:
        if _QUOTE.match(text[0]):
            return Segment(text[1:].strip(), before=text[0])
        if _QUOTE.match(text[-1]):
            return Segment(text[:-1].strip(), after=text[-1])
    return Segment(text)


def clauses(sentence: Segment, fits: Callable[[str], bool]) -> list[Segment]:
    """Returns a sentence cut into clauses, each short enough for `fits`. One that is short enough stays whole."""
    segments = [Segment(text, goes_on=True) for text in _halve_until_it_fits(sentence.text, fits)]
    segments[0].before = sentence.before
    segments[-1].after = sentence.after
    segments[-1].goes_on = False
    return segments


def _halve_until_it_fits(text: str, fits: Callable[[str], bool]) -> list[str]:
    cut = None if fits(text) else _cut_near_middle(text)
    if cut is None:
        return [text]
    return _halve_until_it_fits(text[:cut].strip(), fits) + _halve_until_it_fits(text[cut:].strip(), fits)


def _cut_near_middle(text: str) -> int | None:
    """Returns the best offset at which to cut a text in two, or None if it cannot be cut."""
    middle = len(text) / 2
    for pattern in _CUT_POINTS:
        offsets = [match.end() for match in pattern.finditer(text)]
        cut = min(offsets, key=lambda offset: abs(offset - middle), default=0)
        if MIN_SHARE * len(text) < cut < (1 - MIN_SHARE) * len(text):
            return cut
    return None


def join(segments: list[Segment], translations: list[str], lang: str | None) -> str:
    """Returns the translations of the segments as one text in the language `lang`, with their marks put back."""
    texts = []
    for segment, translation in zip(segments, translations, strict=False):
        last_character = translation[-1:]
        if segment.goes_on and last_character in _COMMA_FOR_FULL_STOP:
            # A model ends whatever it is given with a full stop, even a clause from the middle of a sentence.
            translation = translation[:-1] + _COMMA_FOR_FULL_STOP[last_character]
        texts.append(segment.before + translation + segment.after)
    space = "" if language_code(lang) in _LANGUAGES_WITHOUT_SPACES else " "
    return space.join(text for text in texts if text)
