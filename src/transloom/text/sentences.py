"""A line cut into pieces like those that the model learned from, and their translations joined again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import regex
import sentencex

from .languages import language_code
from .writing_systems import is_spaced_letter

_WITHOUT_SPACES = {"zh", "yue", "wuu", "lzh", "ja"}
# Where to cut a sentence that is too long, the best first: after a clause, between words, anywhere.
_CUTS = [
    regex.compile(pattern)
    for pattern in (r"[;:]\s+|[；：]|\s[-–—]+\s+", r"[,،]\s+|[，、]", r"\s+", r"\X")
]  # fmt: skip
# A cut this near to an end would leave a fragment, and a rest that is still too long.
MIN_SHARE = 0.15


_LIST_MARK = regex.compile(r"^(?:(?:[-*+•·>]|#+|\(?\d{1,2}[.)])\s+)+")
_QUOTE = regex.compile(r"""["'\p{Pi}\p{Pf}\p{Ps}\p{Pe}]""")
_INNER_END = regex.compile(r"\p{Sentence_Terminal}.*\p{L}")


@dataclass
class Segment:
    text: str
    before: str = ""  # a list mark or an opening quote, which is copied
    after: str = ""
    goes_on: bool = False  # its sentence does, in the next segment


def indentation(line: str) -> str:
    return regex.match(r"[\t\p{Zs}]*", line.lstrip("\ufeff"))[0]


def sentences(text: str, lang: str | None) -> list[Segment]:
    found, code = [], language_code(lang) or "en"
    for line in filter(None, map(str.strip, text.splitlines())):
        rest = _LIST_MARK.sub("", line)
        own = [inner for outer in _split(rest, code) for inner in _within_quotes(outer, code)]
        own[0].before = line.removesuffix(rest) + own[0].before
        found += own
    return found


def _split(text: str, code: str) -> list[str]:
    found: list[str] = []
    end = 0
    for sentence in filter(None, map(str.strip, sentencex.segment(code, text))):
        start = text.find(sentence, end)
        # sentencex also cuts names such as ASP.NET and README.TXT.
        if found and start == end and found[-1].endswith(".") and is_spaced_letter(sentence[0]):
            found[-1] += sentence
        else:
            found.append(sentence)
        end = max(start, end) + len(sentence)
    return found or [text]


def _within_quotes(text: str, code: str) -> list[Segment]:
    """sentencex keeps a quotation or a bracket whole. Given several sentences, a model would drop most of them."""
    if not (_INNER_END.search(text) and _QUOTE.search(text)):
        return [Segment(text)]
    # Where each character stands that is left once the quotes are hidden.
    places = [place for place, character in enumerate(text) if not (character.isspace() or _QUOTE.match(character))]
    cuts, seen = [0], 0
    for sentence in _split(_QUOTE.sub("", text), code)[:-1]:
        seen += len("".join(sentence.split()))
        if text[places[seen]].islower():  # as in: "Go!" he said.
            continue
        gap = text[places[seen - 1] + 1 : places[seen]]
        cuts.append(places[seen - 1] + 1 + len(regex.match(r"[^\s\p{Ps}“‘]*", gap)[0]))  # after any closing quote
    if len(cuts) == 1:
        return [Segment(text)]
    return [_without_lone_quotes(text[start:end].strip()) for start, end in pairwise([*cuts, len(text)])]


def _without_lone_quotes(text: str) -> Segment:
    """The other half of such a quote is in another segment."""
    if len(_QUOTE.findall(regex.sub(r"(?<=\p{L})['’](?=\p{L})", "", text))) == 1:
        if _QUOTE.match(text):
            return Segment(text[1:].strip(), before=text[0])
        if _QUOTE.match(text[-1]):
            return Segment(text[:-1].strip(), after=text[-1])
    return Segment(text)


def clauses(sentence: Segment, fits: Callable[[str], bool]) -> list[Segment]:
    parts = [Segment(text, goes_on=True) for text in _halved(sentence.text, fits)]
    parts[0].before, parts[-1].after, parts[-1].goes_on = sentence.before, sentence.after, False
    return parts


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
    return segment.before + (translation[:-1] + comma if segment.goes_on and comma else translation) + segment.after
