"""The way into the model: lines are cut into pieces, whose spans are masked and whose text is encoded."""

from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import NamedTuple

from transloom.data.tokenizer import Vocabulary
from transloom.search.policy import MAX_INPUT_TOKENS
from transloom.text.sentences import Segment, clauses, sentences
from transloom.text.spans import MARK, Span, SpanFinder, pair_tags, text_between
from transloom.text.writing_systems import trim

from .glossary import Glossary
from .limits import MAX_INPUT_CHARACTERS, SentenceTooLongError
from .protection import ModelInput, ProtectedSentence
from .results import Candidate

# A model translates well up to this many times the length that nearly all of its training sentences stayed within.
RELIABLE_LENGTH_FACTOR = 1.25
# The work on one piece grows with the square of the number of its spans.
MAX_PIECE_SPANS = 500

# A stop inside a term, as in "Yahoo! Mail", must end no sentence. So while a line is split, each such stop is swapped
# for one of the characters after the mark, which Unicode also keeps for a program's own use.
_HIDE_STOPS = {ord(stop): ord(MARK) + offset for offset, stop in enumerate(".!?。！？", start=1)}
_RESTORE_STOPS = {stand_in: stop for stop, stand_in in _HIDE_STOPS.items()}


@dataclass(eq=False)
class Piece:
    """One segment of a line on its way through the model.

    Attributes:
        line: The index of its line.
        protected: The segment with its spans and terms. It is None if the line has no spans and the segment no terms.
        ids: What the model reads. It is empty if the piece is copied and not translated.
        candidates: Its translations, the best first.
    """

    line: int
    segment: Segment
    protected: ProtectedSentence | None
    ids: list[int] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _MaskedSegment(NamedTuple):
    """A segment, and the span that each mark in its text stands for."""

    segment: Segment
    spans: list[Span]


@dataclass
class Preprocessor:
    """Turns lines into pieces for one model. `usual_source_tokens` is from that model's config."""

    vocabulary: Vocabulary
    source_lang: str | None
    usual_source_tokens: int
    finder: SpanFinder
    glossary: Glossary

    def __post_init__(self) -> None:
        self.max_reliable_tokens = min(int(RELIABLE_LENGTH_FACTOR * self.usual_source_tokens), MAX_INPUT_TOKENS)

    def cut(self, lines: list[str], split: bool) -> list[Piece]:
        """Returns the encoded pieces of all the lines. A blank line has none, and without `split` any other has one."""
        pieces = []
        for line, text in enumerate(lines):
            pieces += self._cut_line(line, trim(text), split)

        # Given a text without letters, a model would invent words. So such a piece is copied.
        for_model = []
        for piece in pieces:
            if piece.protected and not piece.protected.has_words():
                piece.candidates = [Candidate(piece.protected.copy_without_model(), score=0.0)]
            elif split and not _has_letters(piece.segment.text):
                piece.candidates = [Candidate(piece.segment.text, score=0.0)]
            else:
                for_model.append(piece)
        self.encode(for_model)

        # A model without placeholders gets the spans as text, unless that makes the sentence too long for it.
        shortened = []
        for piece in for_model:
            if piece.protected and len(piece.ids) > self.max_reliable_tokens:
                piece.protected.mask_protected_spans()
                shortened.append(piece)
        self.encode(shortened)

        for piece in for_model:
            if len(piece.ids) > MAX_INPUT_TOKENS:
                raise SentenceTooLongError(piece.line)
        return pieces

    def encode(self, pieces: list[Piece]) -> None:
        """Sets the ids of each piece. It must be called again when more of a piece has been masked."""
        inputs = [
            piece.protected.model_input() if piece.protected else ModelInput(piece.segment.text) for piece in pieces
        ]
        texts = [model_input.text for model_input in inputs]
        placeholders = [model_input.placeholder_ids for model_input in inputs]
        for piece, ids in zip(pieces, self.vocabulary.encode_masked(texts, placeholders), strict=True):
            piece.ids = ids

    def _cut_line(self, line: int, text: str, split: bool) -> list[Piece]:
        if not text:
            return []
        if not split and len(text) > MAX_INPUT_CHARACTERS:
            raise SentenceTooLongError(line)
        # The spans are masked first, so that the dots in a link end no sentence.
        line_spans = self.finder.find(text)
        masked_text = MARK.join(text_between(text, line_spans))
        segments = self._split(masked_text) if split else [Segment(masked_text)]
        line_span_texts = frozenset(span.text for span in line_spans)

        pieces = []
        for segment, spans in _share_out_spans(segments, line_spans):
            terms = self.glossary.find(segment.text)
            if len(spans) + len(terms) > MAX_PIECE_SPANS:
                raise SentenceTooLongError(line, limit=f"{MAX_PIECE_SPANS} protected spans and terms")
            protected = None
            if line_spans or terms:
                protected = self._protect(segment.text, spans, terms, line_span_texts)
            pieces.append(Piece(line, segment, protected))
        return pieces

    def _split(self, text: str) -> list[Segment]:
        """Returns the sentences of a text, with any that is too long for the model cut into clauses."""
        segments = []
        for sentence in self._sentences(text):
            if _has_letters(sentence.text):
                segments += clauses(sentence, self._is_short_enough)
            else:
                segments.append(sentence)
        return segments

    def _is_short_enough(self, text: str) -> bool:
        # At worst every byte is a token, and the end token follows. That settles most texts without encoding them.
        most_tokens = len(text.encode()) + 1
        if most_tokens <= self.max_reliable_tokens:
            return True
        if most_tokens >= MAX_INPUT_CHARACTERS:
            return False
        [ids] = self.vocabulary.encode([text.replace(MARK, ".")])  # a placeholder is one token, as a full stop is
        return len(ids) <= self.max_reliable_tokens

    def _sentences(self, text: str) -> list[Segment]:
        """Returns the sentences of a text, none of which ends inside a glossary term."""
        terms = self.glossary.find(text)
        if not terms:
            return sentences(text, self.source_lang)
        between = text_between(text, terms)
        without_stops = between[0]
        for term, after in zip(terms, between[1:], strict=True):
            # A stop that ends a term, as in "etc.", may end the sentence too.
            without_stops += term.text[:-1].translate(_HIDE_STOPS) + term.text[-1] + after
        return [
            replace(sentence, text=sentence.text.translate(_RESTORE_STOPS))
            for sentence in sentences(without_stops, self.source_lang)
        ]

    def _protect(
        self, masked_text: str, spans: list[Span], terms: list[Span], line_span_texts: frozenset[str]
    ) -> ProtectedSentence:
        """Returns a sentence in which the terms have joined the spans, in the order of the text."""
        between_terms = text_between(masked_text, terms)
        remaining_spans = iter(spans)
        spans_and_terms = list(islice(remaining_spans, between_terms[0].count(MARK)))
        for term, after in zip(terms, between_terms[1:], strict=True):
            spans_and_terms.append(term)
            spans_and_terms += islice(remaining_spans, after.count(MARK))
        between = MARK.join(between_terms).split(MARK)
        return ProtectedSentence(between, spans_and_terms, line_span_texts, self.vocabulary, self.finder)


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _share_out_spans(segments: list[Segment], line_spans: list[Span]) -> list[_MaskedSegment]:
    """Returns each segment of a line with those of the line's spans that the model has to place in it."""
    if not line_spans:
        return [_MaskedSegment(segment, []) for segment in segments]
    remaining_spans = iter(line_spans)
    masked_segments = []
    for segment in segments:
        spans = list(islice(remaining_spans, segment.text.count(MARK)))
        masked_segments.append(_MaskedSegment(segment, spans))

    for previous, current in pairwise(masked_segments):
        _move_closing_tags_back(previous, current)
    partners = pair_tags(line_spans)
    for segment, spans in masked_segments:
        _set_outer_tags_aside(segment, spans, partners)
    return masked_segments


def _move_closing_tags_back(previous: _MaskedSegment, current: _MaskedSegment) -> None:
    """Gives a sentence back its closing tags. "<b>Stop.</b> Go." is split at the full stop, just before the tag."""
    if previous.segment.after or current.segment.before:
        return  # a quote or a list mark stands between the two, and a tag may not pass it
    while current.segment.text.startswith(MARK) and current.spans[0].closes:
        previous.segment.text += MARK
        previous.spans.append(current.spans.pop(0))
        current.segment.text = current.segment.text[1:].lstrip()


def _set_outer_tags_aside(segment: Segment, spans: list[Span], partners: dict[Span, Span]) -> None:
    """Moves the tags that need no model to place them into the text that is copied before and after the segment.

    Those are the tags at its two ends that enclose all of it, or whose partners are in other segments.
    """
    while spans:
        first, last = spans[0], spans[-1]
        starts_with_tag = segment.text.startswith(MARK) and first in partners
        ends_with_tag = segment.text.endswith(MARK) and last in partners
        is_enclosed = starts_with_tag and ends_with_tag and partners[first] is last
        if is_enclosed or (starts_with_tag and partners[first] not in spans):
            rest = segment.text[1:].lstrip()
            spaces = segment.text[1:].removesuffix(rest)
            segment.before += spans.pop(0).text + spaces
        elif ends_with_tag and partners[last] not in spans:
            rest = segment.text[:-1].rstrip()
            spaces = segment.text[:-1].removeprefix(rest)
            segment.after = spaces + spans.pop().text + segment.after
        else:
            return
        segment.text = rest
