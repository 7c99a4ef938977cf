"""Stand-ins, which carry spans through a model that has no placeholder tokens.

A model that has read much text copies a code or a number, and puts it where the grammar wants it. So "Open {name}."
goes in as "Open X1.", and the span replaces the code in what comes out.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count

import regex

from transloom.data.vocabulary import Vocabulary
from transloom.text.spans import MARK, Span
from transloom.text.writing_systems import UNSPACED, is_spaced_letter

from .repair import MaskedTranslation

# Each form is a prefix and a first number. A span gets the next form if the model has lost it in one, or has no Latin
# letters. The bare numbers have three digits, which no language groups, spells out or takes for a year.
FORMS = [("X", 1), ("", 731)]
# A model may change the letter's case, or put a space after it. A part of a longer code or number is no stand-in.
_LIKE_A_STAND_IN = regex.compile(
    r"((?<!\p{Latin})[Xx](?: \d{1,2}|\d{1,3})|(?<![\p{Latin}\d]|\d[.,])\d{3,4})(?![.,]?\d)"
)
_FIRST_WORD = regex.compile(rf"[^\W{UNSPACED}]*+")
_LAST_WORD = regex.compile(rf"(?r)[^\W{UNSPACED}]*+")  # (?r) matches backwards from the end


class StandIns:
    """Chooses the stand-ins for one sentence, and finds them in its translations.

    Args:
        sentence: All the text that the model may read or write for it, which no stand-in may be mistaken for.
    """

    def __init__(self, vocabulary: Vocabulary, sentence: str) -> None:
        self._sentence = sentence.upper()
        self._forms = [(prefix, first) for prefix, first in FORMS if vocabulary.can_read(f"{prefix}{first}")]
        self._losses: Counter[Span] = Counter()
        self._touching_words: dict[Span, tuple[str, str]] = {}  # those before and after a span, as in file_{n}b
        self.texts: dict[Span, str] = {}

    def assign(self, spans: Iterable[Span]) -> None:
        """Gives each span a stand-in, in the first form that the model has not yet lost it in."""
        unused = [self._unused_texts(prefix, first) for prefix, first in self._forms]
        self.texts = {span: next(unused[self._losses[span]]) for span in spans if not self.have_failed(span)}

    def _unused_texts(self, prefix: str, first: int) -> Iterator[str]:
        for number in count(first):
            if f"{prefix}{number}" not in self._sentence and not (prefix and f"{prefix} {number}" in self._sentence):
                yield f"{prefix}{number}"

    def set_off(self, before: str, span: Span, after: str) -> str:
        """Returns a span's stand-in with the text on its two sides, and with spaces where it would touch a word."""
        word_before, word_after = _LAST_WORD.match(before)[0], _FIRST_WORD.match(after)[0]
        self._touching_words[span] = word_before, word_after
        if word_before:
            before += " "
        if word_after:
            after = " " + after
        return before + self.texts[span] + after

    def note_losses(self, lost: Iterable[Span]) -> None:
        self._losses.update(span for span in lost if span in self.texts)

    def have_failed(self, span: Span) -> bool:
        """Whether the model has lost a span in every form that it can read."""
        return self._losses[span] >= len(self._forms)

    def put_spans_back(self, text: str) -> MaskedTranslation:
        """Returns a translation with a span in place of each stand-in. One that is repeated or made up is dropped."""
        unplaced = {stand_in: span for span, stand_in in self.texts.items()}
        first, *rest = _LIKE_A_STAND_IN.split(text.replace(MARK, ""))
        translation = MaskedTranslation(first)
        for written, after in zip(rest[::2], rest[1::2], strict=True):
            stand_in = written.upper().replace(" ", "")
            is_made_up = written[0] == "X" and written == stand_in and written not in self._sentence
            if stand_in in unplaced:
                self._append_span(translation, unplaced.pop(stand_in), after)
            elif is_made_up or stand_in in self.texts.values():
                translation.append_text(after)
            else:
                translation.text += written + after
        return translation

    def _append_span(self, translation: MaskedTranslation, span: Span, after: str) -> None:
        """Appends a span and the text after it, without the spaces that `set_off` has brought in."""
        # Inside a tag the space goes, unless it is the only one between two words.
        if span.closes and not is_spaced_letter(after[:1]):
            translation.text = translation.text.rstrip(" ")
        if span.opens and not is_spaced_letter(translation.text[-1:]):
            after = after.lstrip(" ")
        # A symbol clings to its neighbour in any language. Another span does so only if the model has copied that word.
        word_before, word_after = self._touching_words[span]
        is_symbol = span.kind == "symbol" and not any(map(str.isalpha, span.text))
        if word_before and (is_symbol or self._last_word(translation) == word_before):
            translation.text = translation.text.rstrip(" ")
        if word_after and (is_symbol or _FIRST_WORD.match(after.lstrip(" "))[0] == word_after):
            after = after.lstrip(" ")
        translation.append_span(span)
        translation.append_text(after)

    def _last_word(self, translation: MaskedTranslation) -> str:
        """Returns the last word as the model wrote it, which may be a stand-in."""
        text = translation.text.rstrip(" ")
        return self.texts[translation.spans[-1]] if text.endswith(MARK) else str(_LAST_WORD.match(text)[0])
