"""A line cut into pieces like those that the model learned from, and their translations joined again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import regex
import sentencex

from transloom.data.languages import language_code

_WITHOUT_SPACES = {"zh", "yue", "wuu", "lzh", "ja"}
# Where to cut a sentence that is too long, the best first: after a clause, between words, anywhere.
_CUTS = [
    regex.compile(pattern)
    for pattern in (r"[;:]\s+|[；：]|\s[-–—]+\s+", r"[,،]\s+|[，、]", r"\s+", r"\X")
]  # fmt: skip
# A cut this near to an end would leave a fragment, and a rest that is still too long.
MIN_SHARE = 0.15


@dataclass
class Segment:
    text: str
    goes_on: bool = False  # its sentence does, in the next segment


def indentation(line: str) -> str:
    return regex.match(r"[\t\p{Zs}]*", line.lstrip("\ufeff"))[0]


def sentences(line: str, lang: str | None) -> list[str]:
    found = (sentence.strip() for sentence in sentencex.segment(language_code(lang) or "en", line))
    return [sentence for sentence in found if sentence]


def clauses(sentence: str, fits: Callable[[str], bool]) -> list[Segment]:
    *first, last = _halved(sentence, fits)
    return [*(Segment(text, goes_on=True) for text in first), Segment(last)]


def _halved(text: str, fits: Callable[[str], bool]) -> Iterator[str]:
    if not fits(text):
        for pattern in _CUTS:
            places = (match.end() for match in pattern.finditer(text))
            middle = min(places, key=lambda place: abs(place - len(text) / 2), default=0)
            if MIN_SHARE * len(text) < middle < (1 - MIN_SHARE) * len(text):
                for half in (text[:middle], text[middle:]):
                    yield from _halved(half.strip(), fits)
                return
    yield text


def join(segments: list[Segment], translations: list[str], lang: str | None) -> str:
    space = "" if language_code(lang) in _WITHOUT_SPACES else " "
    pieces = map(_as_part_of_its_sentence, segments, translations)
    return space.join(filter(None, pieces))


def _as_part_of_its_sentence(segment: Segment, translation: str) -> str:
    """A model ends whatever it is given with a full stop."""
    comma = {".": ",", "。": "，"}.get(translation[-1:])
    return translation[:-1] + comma if segment.goes_on and comma else translation
