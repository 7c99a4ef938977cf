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
from transloom.text.writing_systems import is_spaced_letter

from .repair import MaskedTranslation

# Each form is a prefix and a first number. A span gets the next form if the model has lost it in one, or has no Latin
# letters. The bare numbers have three digits, which no language groups, spells out or takes for a year.
FORMS = [("X", 1), ("", 731)]


class StandIns:
    """Chooses the stand-ins for one sentence, and finds them in its translations.

    Args:
        sentence: All the text that the model may read or write for it, which no stand-in may be mistaken for.
    """

    def __init__(self, vocabulary: Vocabulary, sentence: str) -> None:
        self._sentence = sentence.upper()
        self._forms = [(prefix, first) for prefix, first in FORMS if vocabulary.can_read(f"{prefix}{first}")]
        self._losses: Counter[Span] = Counter()
        self.texts: dict[Span, str] = {}

    def assign(self, spans: Iterable[Span]) -> None:
        """Gives each span a stand-in, in the first form that the model has not yet lost it in."""
        unused = [self._unused_texts(prefix, first) for prefix, first in self._forms]
        self.texts = {span: next(unused[self._losses[span]]) for span in spans if not self.have_failed(span)}

    def _unused_texts(self, prefix: str, first: int) -> Iterator[str]:
        for number in count(first):
            if f"{prefix}{number}" not in self._sentence and not (prefix and f"{prefix} {number}" in self._sentence):
                yield f"{prefix}{number}"

    def note_losses(self, lost: Iterable[Span]) -> None:
        self._losses.update(span for span in lost if span in self.texts)

    def have_failed(self, span: Span) -> bool:
        """Whether the model has lost a span in every form that it can read."""
        return self._losses[span] >= len(self._forms)

    def put_spans_back(self, text: str) -> MaskedTranslation:
        """Returns a translation with a span in place of each stand-in. One that is repeated is dropped."""
        spans = {stand_in: span for span, stand_in in self.texts.items()}
        # A model may change the case, or add a space after the letter. A longer code or number is none of ours.
        stand_ins = "|".join(regex.sub(r"(?<=\D)", " ?", stand_in) for stand_in in spans)
        pattern = rf"(?i)(?<![\p{{Latin}}\d]|\d[.,])({stand_ins})(?![.,]?\d)"
        first, *rest = regex.split(pattern, text.replace(MARK, ""))
        translation = MaskedTranslation(first)
        for written, after in zip(rest[::2], rest[1::2], strict=True):
            if span := spans.pop(written.upper().replace(" ", ""), None):
                # A tag's stand-in was set off from the words inside it. That space is needless if one lies outside.
                if span.closes and not is_spaced_letter(after[:1]):
                    translation.text = translation.text.rstrip(" ")
                if span.opens and not is_spaced_letter(translation.text[-1:]):
                    after = after.lstrip(" ")
                translation.append_span(span)
            translation.append_text(after)
        return translation


def set_off(before: str, stand_in: str, after: str) -> str:
    """Returns a stand-in with the text on its two sides, and with spaces where it would be a part of a word."""
    if is_spaced_letter(before[-1:]):
        before += " "
    if is_spaced_letter(after[:1]):
        after = " " + after
    return before + stand_in + after
