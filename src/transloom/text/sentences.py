"""Splitting a text into sentences and clauses, and joining their translations again.

A model learns from single sentences. Given several at once, it tends to translate one and drop the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import regex

from .languages import language_code
from .sentence_ends import EMOJI, QUOTE, sentence_ends
from .writing_systems import script_of

# Where to cut a sentence that is too long, the best place first.
_CUT_POINTS = [
    regex.compile(r"[;:؛፤]\s+|[；：]|\s[-–—]+\s+"),  # after a semicolon, a colon or a dash
    regex.compile(r"[,،፣၊།߸᠂]\s+|[，、]"),  # after a comma
    regex.compile(r"\s+"),  # between words
    # Between any two characters. A flag is named first, because `\X` would count all the flags before each one.
    regex.compile(r"\p{Regional_Indicator}{1,2}|\X"),
]
# Each part of a cut sentence has more than this share of it. Less would be a fragment, beside a rest still too long.
MIN_SHARE = 0.15

_INDENTATION = regex.compile(r"[\t\p{Zs}]*")
_HAN_NUMBER = "[一二三四五六七八九十]{1,3}"
_LIST_MARK_FORMS = [
    r"(?:[-*+>]|#{1,9}+)\s",  # without a space, these are parts of words and numbers
    r"[–—―·•‣⁃∙・※\u2190-\u21ff\u25a0-\u25ff\u2700-\u27bf☐-☒]\ufe0f?(?!\d)",  # with arrows, shapes and dingbats
    rf"{EMOJI}++\s",
    r"\[(?:[ xX]|\d{1,3})\]\s",  # a box to tick, or a note's number
    r"\(?(?:\d{1,3}|\p{L}\p{M}?|[ivx]{2,5}|[IVX]{2,5})\)\s",  # 1), (a), iv)
    r"(?P<number>(?:\d{1,3}[.．]){1,4}+)",  # 1., 2.3.
    r"(?:[a-h]|[ivx]{1,5})\.\s(?=\p{L}[^.])",  # a., ii., but not d. h.
    rf"[①-⒛]|[(（]?(?:\d{{1,3}}|{_HAN_NUMBER})）|(?:\d{{1,3}}|{_HAN_NUMBER})、(?!\d|{_HAN_NUMBER})",
]
LIST_MARK = regex.compile(rf"\s*+(?:{'|'.join(_LIST_MARK_FORMS)})\s*+(?=\S)")
MAX_LIST_MARKS = 10  # before one sentence, as in "> - [ ] "

_QUOTE = regex.compile(QUOTE)
_APOSTROPHE = regex.compile(r"(?<=\p{L})['’](?=\p{L})")
# With (?r), a pattern matches backwards from the end.
_EMOJI_AT_END = regex.compile(rf"(?r)(?<=[\p{{Terminal_Punctuation}}…]{QUOTE}?)(?:\s*+{EMOJI})++")
_STOP_OR_COMMA_AT_END = regex.compile(r"(?r)(?<!\.)\s?(?:[.。．｡۔।።։။។,，、،፣၊]|፡፡)")
_WORD_AT_END = regex.compile(r"(?r)\w")

# The comma of each script that has another than the Latin one. In Thai and Khmer, the space alone serves.
_COMMAS = {
    "Hans": "，", "Hant": "，", "Hani": "，", "Yiii": "，", "Jpan": "、", "Arab": "،", "Syrc": "،", "Thaa": "،",
    "Nkoo": "߸", "Ethi": "፣", "Mymr": "၊", "Mong": "᠂", "Tibt": "།", "Thai": "", "Khmr": "",
}  # fmt: skip
# These put no space even between sentences.
_SCRIPTS_WITHOUT_SPACES = {"Hans", "Hant", "Hani", "Yiii", "Jpan"}


@dataclass
class Segment:
    """A sentence or a clause for the model to translate, with the marks around it that are only copied."""

    text: str
    before: str = ""  # a list mark or an opening quote
    after: str = ""  # a closing quote, or the emoji after a sentence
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
    ends = sentence_ends(line, code)
    known_ends = set(ends)
    segments = []
    start = 0
    for end in ends:
        text_start = _skip_list_marks(line, start, known_ends) if end > start else start
        if end > text_start:  # or else this is the stop of a list's number
            segment = Segment(line[text_start:end].strip(), before=line[start:text_start].lstrip())
            segments.append(_set_emoji_aside(segment))
            start = end
    if len(segments) == 1:
        return segments
    return [_set_lone_quote_aside(segment) for segment in segments]


def _skip_list_marks(line: str, start: int, ends: set[int]) -> int:
    """Returns the offset after the list marks with which the sentence at `start` begins."""
    for _ in range(MAX_LIST_MARKS):
        mark = LIST_MARK.match(line, start)
        # Where its full stop could end no sentence, a number is an ordinal, as in "3. Oktober".
        if not mark or (mark["number"] and mark.end("number") not in ends):
            break
        start = mark.end()
    return start


def _set_emoji_aside(segment: Segment) -> Segment:
    """Returns a sentence in which the emoji after its stop are only copied."""
    emoji = _EMOJI_AT_END.match(segment.text)
    if not emoji:
        return segment
    return replace(segment, text=segment.text[: emoji.start()], after=emoji[0])


def _set_lone_quote_aside(segment: Segment) -> Segment:
    """Returns a sentence in which a quote at the edge, whose partner is in another sentence, is only copied."""
    text = segment.text
    quotes = _QUOTE.findall(_APOSTROPHE.sub("", text))
    if len(quotes) == 1:
        if _QUOTE.match(text[0]):
            return replace(segment, text=text[1:].strip(), before=segment.before + text[0])
        if _QUOTE.match(text[-1]):
            return replace(segment, text=text[:-1].strip(), after=text[-1] + segment.after)
    return segment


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
    script = script_of(lang, translations)
    texts = []
    for segment, translation in zip(segments, translations, strict=False):
        if segment.goes_on:
            translation = _end_with_comma(translation, segment.text, _COMMAS.get(script, ","))
        texts.append(segment.before + translation + segment.after)
    space = "" if script in _SCRIPTS_WITHOUT_SPACES else " "
    return space.join(text for text in texts if text)


def _end_with_comma(translation: str, clause: str, comma: str) -> str:
    """Returns a clause's translation with a comma in place of the full stop that a model tends to put after it."""
    if stop := _STOP_OR_COMMA_AT_END.match(translation):
        return translation[: stop.start()] + comma
    if _STOP_OR_COMMA_AT_END.match(clause) and _WORD_AT_END.match(translation):
        return translation + comma
    return translation
