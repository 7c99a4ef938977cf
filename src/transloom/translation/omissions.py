"""Noticing that a model has left out a sentence or a clause, and where to cut the source so that it cannot."""

import regex

from transloom.text.sentences import Segment, clauses
from transloom.text.writing_systems import width

# A translation is incomplete if it has less than this share of its source's width. Short sources vary too much.
MIN_WIDTH_SHARE, MIN_SOURCE_WIDTH = 0.35, 50
# A source may hold two sentences, if the first seemed to end in an abbreviation. Then less is enough to show a loss.
MIN_WIDTH_SHARE_OF_TWO = 0.65
MIN_SENTENCE_SHARE = 0.25  # of such a source, for each of the two

# A stop before a capital, unless it ends a title such as "Dr."
_INNER_STOP = regex.compile(r"(?<!\b\p{Lu}\p{Ll}{1,3})\p{Sentence_Terminal} (?=\p{Lu})")
_STOP_BEFORE_WORD = regex.compile(r"\p{Sentence_Terminal}\W{0,5}\w")


def is_incomplete(source: str, translation: str) -> bool:
    """Whether a translation is too short to say all that its source says."""
    if not any(map(str.isalnum, translation)):
        return True
    share = width(translation) / max(1, width(source))
    if share < MIN_WIDTH_SHARE and width(source) >= MIN_SOURCE_WIDTH:
        return True
    if share < MIN_WIDTH_SHARE_OF_TWO and not _STOP_BEFORE_WORD.search(translation):
        return _second_sentence_start(source) is not None
    return False


def divide(segment: Segment) -> list[Segment]:
    """Returns a segment cut in two, between sentences or else between clauses. A short one stays whole."""
    text = segment.text
    if cut := _second_sentence_start(text):
        first, second = Segment(text[:cut].strip(), before=segment.before), Segment(text[cut:], after=segment.after)
        parts = [first, second]
    elif width(text) >= MIN_SOURCE_WIDTH:
        parts = clauses(segment, fits=lambda part: len(part) < len(text))
    else:
        return [segment]
    parts[-1].goes_on = segment.goes_on
    return parts


def _second_sentence_start(text: str) -> int | None:
    for stop in _INNER_STOP.finditer(text):
        if MIN_SENTENCE_SHARE <= stop.end() / len(text) <= 1 - MIN_SENTENCE_SHARE:
            return int(stop.end())
    return None
