"""The facts of a sentence, which are its numbers, names, symbols and emoji, and whether a translation has kept them."""

from collections.abc import Sequence
from typing import NamedTuple

from transloom.text.names import find_garbled_name, has_name
from transloom.text.numerals import Number, notation_of
from transloom.text.spans import Span

FACT_KINDS = ("number", "name", "symbol", "emoji")


class LostFact(NamedTuple):
    """A fact that has no counterpart in a translation."""

    span: Span
    written: tuple[int, int] | None = None  # the start and the end of what the model seems to have written for it


class Facts:
    """Checks translations for the facts of one sentence.

    Args:
        spans: The sentence's facts, in order.
        numbers: The number that each span of that kind is.
        unreadable: Those that the model cannot read, and that are therefore masked from the start.
    """

    def __init__(
        self,
        spans: Sequence[Span] = (),
        numbers: dict[Span, Number] | None = None,
        unreadable: Sequence[Span] = (),
        target_lang: str = "",
    ) -> None:
        self.spans = spans
        self.unreadable = unreadable
        self._numbers = numbers or {}
        self._target_lang = target_lang

    def lost_in(self, translation: str, placed: Sequence[Span]) -> list[LostFact]:
        """Returns the facts that a masked translation neither has as text, nor among the spans `placed` in it."""
        unplaced = [span for span in self.spans if span not in placed]
        lost = self._lost_numbers(translation, [span for span in unplaced if span.kind == "number"])
        for span in unplaced:
            if span.kind == "name" and not has_name(translation, span.text, self._target_lang):
                lost.append(LostFact(span, find_garbled_name(translation, span.text)))
            elif span.kind in ("symbol", "emoji"):
                lost.append(LostFact(span))
        return lost

    def _lost_numbers(self, translation: str, spans: list[Span]) -> list[LostFact]:
        if not spans:
            return []
        written = notation_of(self._target_lang).find_all(translation)
        strays = list(written)  # the written numbers that stand for none of the source's
        unmatched = []
        for span in spans:
            counterparts = _counterparts(self._numbers[span], written, strays)
            if counterparts is None or _is_copied_as_it_is(span, counterparts):
                unmatched.append(span)
            else:
                strays = [number for number in strays if number not in counterparts]

        strays = [number for number in strays if any(map(str.isdecimal, number.text))]  # a word may be an article
        lost = []
        for span in unmatched:
            copies = [number for number in strays if number.text == span.text]
            if strays:
                stray = (copies or strays)[0]
                strays.remove(stray)
                lost.append(LostFact(span, (stray.start, stray.end)))
            elif not self._numbers[span].may_be_a_word:
                lost.append(LostFact(span))
        return lost


def _is_copied_as_it_is(span: Span, counterparts: list[Number]) -> bool:
    """Whether a number still has the source's notation, though the target language has another."""
    return span.target_text != span.text and any(number.text == span.text for number in counterparts)


def _counterparts(number: Number, written: list[Number], unused: list[Number]) -> list[Number] | None:
    """Returns the numbers of a translation that say what a number of the source says, or None if none do."""
    for candidate in unused:
        if number.is_worth(candidate):
            return [candidate]
    # A date or a time may be written in parts, and in another order. So may "10.30", if it has become "10:30".
    if number.values:
        same = [candidate for candidate in unused if not candidate.values and candidate.parts == number.parts]
        return same[:1] or None
    counterparts = []
    for part in number.parts:
        holders = [candidate for candidate in written if part & candidate.values.union(*candidate.parts)]
        if not holders:
            return None
        counterparts += holders
    return counterparts
