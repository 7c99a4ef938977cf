"""The text layer, which stands between text as people type it and a model that knows only its corpus's way."""

from dataclasses import dataclass, field
from typing import Any

from transloom.data.vocabulary import Vocabulary
from transloom.text.casing import Style, Truecaser, upper
from transloom.text.languages import are_two_languages, language_code
from transloom.text.lexicon import Lexicon
from transloom.text.names import NameFinder
from transloom.text.normalising import Normaliser
from transloom.text.number_words import find_number_words
from transloom.text.numerals import Number, notation_of
from transloom.text.sentences import Segment
from transloom.text.spans import Span, text_between
from transloom.text.stops import match_final_stop
from transloom.text.symbols import find_emoji, find_symbols, find_unknown

from .facts import Facts


class TextLayer:
    """Applies the rules in `text/` for one model between two languages.

    Args:
        config: The model's config, which has its languages and its `token_sides`.
        keeps_facts: Whether numbers, names, symbols and emoji are protected.
    """

    def __init__(self, vocabulary: Vocabulary, config: Any, keeps_facts: bool = True) -> None:
        self._source_lang, self.target_lang = config.source_lang or "", config.target_lang or ""
        self.keeps_facts = keeps_facts
        self._vocabulary = vocabulary
        self._lexicon = source_lexicon(vocabulary, config.token_sides)
        self.normaliser = Normaliser(self._lexicon)
        self.truecaser = Truecaser(self._lexicon, self._source_lang)
        self._name_finder = NameFinder(self._lexicon, self._source_lang, self.target_lang)

    def as_read(self, text: str) -> str:
        """Returns a tidy text much as the model will read it. Capitals and emoji would take far more tokens."""
        text = self.normaliser.normalise("".join(text_between(text, find_emoji(text))))
        return self.truecaser.truecase(text, self.truecaser.style(text))

    def form_of(self, segment: Segment) -> "Form":
        return Form(self, segment, self.truecaser.style(segment.text))

    def find_facts(self, sentence: str, style: Style, terms: list[Span]) -> Facts:
        """Returns the facts of a masked sentence, apart from those within the glossary's terms."""
        if not self.keeps_facts:
            return Facts()
        numbers = self._find_numbers(sentence)
        symbols = [symbol for symbol in find_symbols(sentence) if not self._lexicon.has_read(symbol.text)]
        found = [*find_emoji(sentence), *numbers, *symbols, *self._name_finder.find(sentence, style)]
        spans = _without_overlaps(found, terms)
        if not self._vocabulary.can_read(sentence):
            unknown = find_unknown(sentence, [*spans, *terms], self._vocabulary.can_read)
            spans = _without_overlaps([*spans, *unknown], terms)
        unreadable = [span for span in spans if span.kind in ("emoji", "symbol") or not self._can_read(span.text)]
        in_words = find_number_words(sentence, language_code(self._source_lang) or "") if numbers else []
        values_in_words = frozenset(value for number in in_words for value in number.values) - {"1"}  # an article
        return Facts(spans, numbers, unreadable, values_in_words, self.target_lang)

    def _find_numbers(self, sentence: str) -> dict[Span, Number]:
        if not any(map(str.isdecimal, sentence)):
            return {}
        source, target = notation_of(self._source_lang), notation_of(self.target_lang)
        return {
            Span(number.text, "number", number.start, number.end, source.rewrite(number, target)): number
            for number in source.find(sentence)
        }

    def _can_read(self, text: str) -> bool:
        has_read_symbols = all(self._lexicon.has_read(symbol.text) for symbol in find_symbols(text))
        return has_read_symbols and self._vocabulary.can_read(text)


def is_between_languages(config: Any, vocabulary: Vocabulary) -> bool:
    """Whether a model translates, and so gets a text layer. A published one does, even if it names no languages."""
    return are_two_languages(config.source_lang, config.target_lang) or vocabulary.is_published


@dataclass(frozen=True)
class Form:
    """How one sentence was typed: its case and its ending. The model is spared that, and its translation gets it back.

    Without a layer, nothing is changed.
    """

    layer: TextLayer | None = None
    segment: Segment = field(default_factory=lambda: Segment(""))
    style: Style = "usual"

    def for_model(self, text: str) -> str:
        """Returns the sentence, of which more may have been masked by now, in the case that the model knows."""
        return self.layer.truecaser.truecase(text, self.style) if self.layer else text

    def in_same_case(self, text: str) -> str:
        """Returns words of the target language in capitals, if the sentence is in capitals."""
        return upper(text, self.layer.target_lang) if self.layer and self.style == "capitals" else text

    def for_reader(self, translation: str) -> str:
        """Returns a masked translation in the sentence's case, and with no final stop unless the sentence has one."""
        if self.layer and not self.segment.goes_on:  # `join` sees to the end of a clause
            translation = match_final_stop(self.segment.text, translation)
        return self.in_same_case(translation)


def source_lexicon(vocabulary: Vocabulary, token_sides: str | None) -> Lexicon:
    """Returns what a model has read in its sources. Without `token_sides`, that is taken to be its whole vocabulary."""
    tokens = vocabulary.text_tokens()
    if token_sides:
        tokens = {token: token_id for token, token_id in tokens.items() if token_sides[token_id : token_id + 1] in "sb"}
    return Lexicon(tokens, tokenize=vocabulary.spell)


def _without_overlaps(spans: list[Span], taken: list[Span]) -> list[Span]:
    """Returns the spans in the order of the text, less each that overlaps an earlier one of the list or a taken one."""
    covered = {offset for span in taken for offset in range(span.start, span.end)}
    kept = []
    for span in spans:
        offsets = range(span.start, span.end)
        if covered.isdisjoint(offsets):
            covered.update(offsets)
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)
