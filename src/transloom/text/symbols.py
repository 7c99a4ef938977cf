"""Emoji and other symbols, which a model drops or garbles unless its corpus was full of them."""

from collections.abc import Callable, Iterable

import regex

from .sentences import Segment
from .spans import MARK, Span
from .writing_systems import UNSPACED

# One emoji is a picture, a flag's letter or a keycap, with whatever sets its colour or joins it to the next.
_PICTURE = r"\p{Emoji_Presentation}|(?=[\u2600-\U0001ffff])\p{Extended_Pictographic}|\p{Emoji}\ufe0f|[\d#*]\u20e3"
_SMILEY = r"(?<!\S)[:;]-?[()DP](?![\w(])"  # :)
_ONE_EMOJI = rf"(?:{_PICTURE}|{_SMILEY})[\ufe0e\ufe0f\u20e3\u200d\U000e0020-\U000e007f]*+"
EMOJI_RUN = regex.compile(rf"{_ONE_EMOJI}(?: ?{_ONE_EMOJI})*+")
SYMBOL_RUN = regex.compile(r"[\p{Sc}\p{Sm}\p{So}\p{No}]++")
_WORD_OR_CHARACTER = regex.compile(rf"[^\W{UNSPACED}]++|(?=\S)\X")


def find_emoji(text: str) -> list[Span]:
    """Returns each run of emoji in a text."""
    if text.isascii() and ":" not in text and ";" not in text:
        return []
    return [Span(match[0], "emoji", *match.span()) for match in EMOJI_RUN.finditer(text)]


def find_symbols(text: str) -> list[Span]:
    """Returns each run of symbols, such as `€`, `™`, `<` and `½`."""
    return [Span(match[0], "symbol", *match.span()) for match in SYMBOL_RUN.finditer(text)]


def find_unknown(text: str, taken: Iterable[Span], can_read: Callable[[str], bool]) -> list[Span]:
    """Returns each run of words and characters that a vocabulary cannot spell, outside the spans that are `taken`.

    One such letter makes its whole word a span, because the rest of the word would mean nothing to the model.
    """
    for span in taken:
        text = text[: span.start] + "\n" * (span.end - span.start) + text[span.end :]
    runs: list[Span] = []
    for word in _WORD_OR_CHARACTER.finditer(text.replace(MARK, "\n")):
        if not can_read(word[0]):
            start = word.start()
            if runs and text[runs[-1].end : start] in ("", " "):
                start = runs.pop().start
            runs.append(Span(text[start : word.end()], "symbol", start, word.end()))
    return runs


def set_outer_emoji_aside(segment: Segment) -> None:
    """Moves the emoji at a segment's two ends into the text that is copied before and after it."""
    emoji, text = find_emoji(segment.text), segment.text
    if not emoji:
        return
    start, end = 0, len(text)
    if emoji[0].start == 0:
        start = len(text) - len(text[emoji[0].end :].lstrip())
    if emoji[-1].end == len(text):
        end = max(start, len(text[: emoji[-1].start].rstrip()))
    segment.before += text[:start]
    segment.text = text[start:end]
    segment.after = text[end:] + segment.after
