"""The facts of a sentence, which are its numbers, names, symbols and emoji, and whether a translation has kept them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from transloom.text.names import find_garbled_name, has_name
from transloom.text.numerals import Number, notation_of
from transloom.text.spans import Span

FACT_KINDS = ("number", "name", "symbol", "emoji")


class LostFact(NamedTuple):
    """A fact that has no counterpart in a translation."""

    span: Span
    written: tuple[int, int] | None = None  # the start and the end of what the model seems to have written for it


@dataclass
class Facts:
    """Checks translations for the facts of one sentence.

    Attributes:
        spans: The sentence's facts, in order.
        numbers: The number that each span of that kind is.
        unreadable: Those that the model cannot read, and that are therefore masked from the start.
        values_in_words: The values of the sentence's number words, which a translation may write in digits.
    """

    spans: Sequence[Span] = ()
    numbers: dict[Span, Number] = field(default_factory=dict)
    unreadable: Sequence[Span] = ()
    values_in_words: frozenset[str] = frozenset()
    target_lang: str = ""

    def lost_in(self, translation: str, placed: Sequence[Span]) -> list[LostFact]:
        """Returns the facts that a masked translation neither has as text, nor among the spans `placed` in it."""
        unplaced = [span for span in self.spans if span not in placed]
        lost = self._lost_numbers(translation, unplaced)
        for span in unplaced:
            if span.kind == "name" and not has_name(translation, span.text, self.target_lang):
                lost.append(LostFact(span, find_garbled_name(translation, span.text)))
            elif span.kind in ("symbol", "emoji"):
                lost.append(LostFact(span))
        return lost

    def invented_in(self, translation: str, placed: Sequence[Span]) -> list[Number]:
        """Returns the numbers in digits that a masked translation has, and that stand for none of the source's."""
        _, strays = self._match_numbers(translation, [span for span in self.spans if span not in placed])
        quantities = {number.start for number in notation_of(self.target_lang).find(translation)}  # 12月 is none
        return [number for number in strays if number.start in quantities]

    def _lost_numbers(self, translation: str, unplaced: list[Span]) -> list[LostFact]:
        if self.numbers.keys().isdisjoint(unplaced):
            return []
        unmatched, strays = self._match_numbers(translation, unplaced)
        lost = []
        for span in unmatched:
            copies = [number for number in strays if number.text == span.text]
            if strays:
                stray = (copies or strays)[0]
                strays.remove(stray)
                lost.append(LostFact(span, (stray.start, stray.end)))
            elif not self.numbers[span].may_be_a_word:
                lost.append(LostFact(span))
        return lost

    def _match_numbers(self, translation: str, unplaced: list[Span]) -> tuple[list[Span], list[Number]]:
        """Returns the source's numbers that have no counterpart, and likewise the translation's numbers in digits."""
        spans = [span for span in unplaced if span in self.numbers]
        source_values = {value for span in spans for value in self.numbers[span].values}
        written = notation_of(self.target_lang).find_all(translation)
        strays, matched = list(written), set()
        # Dates and times come last, because their parts could be taken from any number.
        for span in sorted(spans, key=lambda span: not self.numbers[span].values):
            counterparts = _counterparts(self.numbers[span], written, strays, source_values)
            if counterparts is not None and not _is_copied_as_it_is(span, counterparts):
                matched.add(span)
                strays = [number for number in strays if number not in counterparts]
        in_digits = [number for number in strays if any(map(str.isdecimal, number.text))]  # a word may be an article
        now_in_digits = self.values_in_words.difference(*(word.values for word in strays if word not in in_digits))
        unexplained = [number for number in in_digits if number.values.isdisjoint(now_in_digits)]
        return [span for span in spans if span not in matched], unexplained


def _is_copied_as_it_is(span: Span, counterparts: list[Number]) -> bool:
    """Whether a number still has the source's notation, though the target language has another."""
    return span.target_text != span.text and any(number.text == span.text for number in counterparts)


def _counterparts(
    number: Number, written: list[Number], unused: list[Number], source_values: set[str]
) -> list[Number] | None:
    """Returns the numbers of a translation that say what a number of the source says, or None if none do."""
    for candidate in unused:
        if number.is_worth(candidate):
            return [candidate]
    if number.values:
        # It may have become a time, as "5.30pm" becomes "17:30" or "17.30 Uhr", or a part of a score, as in "2:0".
        for candidate in written:
            is_time = not candidate.values or any(len(readings) > 1 for readings in candidate.parts)  # on both clocks
            is_same_time = is_time and candidate.parts == number.parts
            if is_same_time or _is_part(number, candidate, source_values):
                return [candidate]
        return None
    # A date or a time may be written in parts, and in another order.
    counterparts = []
    for part in number.parts:
        holders = [candidate for candidate in written if part & candidate.values.union(*candidate.parts)]
        if not holders:
            return None
        counterparts += holders
    return counterparts


def _is_part(number: Number, whole: Number, source_values: set[str]) -> bool:
    """Whether a number is among the parts of another, all of which come from the source. Zeros are not listed there."""
    if whole.values and len(whole.parts) < 2:
        return False
    is_among_them = "0" in number.values or any(part & number.values for part in whole.parts)
    return is_among_them and all(part & source_values for part in whole.parts)
