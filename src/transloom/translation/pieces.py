"""The way into the model: lines are cut into pieces, whose spans are masked and whose text is encoded."""

from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import NamedTuple

from transloom.data.vocabulary import Vocabulary
from transloom.search.policy import MAX_INPUT_TOKENS, Hypothesis
from transloom.text.normalising import tidy
from transloom.text.sentences import Segment, clauses, sentences
from transloom.text.spans import MARK, Span, SpanFinder, pair_tags, text_between
from transloom.text.symbols import set_outer_emoji_aside
from transloom.text.writing_systems import trim

from .facts import Facts
from .glossary import Glossary
from .limits import MAX_INPUT_CHARACTERS, SentenceTooLongError
from .line_breaks import split_into_rows
from .memory import Memory
from .omissions import divide
from .protection import ModelInput, ProtectedSentence
from .results import Candidate, Translation
from .text_layer import Form, TextLayer

# A model translates well up to this many times the length that nearly all of its training sentences stayed within.
RELIABLE_LENGTH_FACTOR = 1.25
# The work on one piece grows with the square of the number of its spans.
MAX_PIECE_SPANS = 500

# A stop inside a term, as in "Yahoo! Mail", must end no sentence. So while a line is split, each such stop is swapped
# for one of the characters after the mark, which Unicode also keeps for a program's own use.
_HIDE_STOPS = {ord(stop): ord(MARK) + offset for offset, stop in enumerate(".!?。！？", start=1)}
_RESTORE_STOPS = {stand_in: stop for stop, stand_in in _HIDE_STOPS.items()}


class Attempt(NamedTuple):
    """One pass of a piece through the model."""

    source_ids: list[int]
    hypothesis: Hypothesis
    masked: list[Span]  # what the model did not get as text


@dataclass(eq=False)
class Piece:
    """One segment of a line on its way through the model.

    Attributes:
        line: The index of its line.
        spans: The protected span that each mark in the segment stands for.
        line_span_texts: The texts of the protected spans in its whole line.
        form: How it was typed.
        protected: The segment with its spans, terms and facts. It is None if there are none of those to look after.
        ids: What the model reads. It is empty if the piece is copied and not translated.
        candidates: Its translations, the best first.
        attempt: The pass that gave the best of those.
        parts: The pieces that take its place, if the model could not translate all of it at once.
        is_part: Whether it is one of those.
        is_reused: Whether its translation is from a memory.
    """

    line: int
    segment: Segment
    spans: list[Span]
    line_span_texts: frozenset[str]
    form: Form = field(default_factory=Form)
    protected: ProtectedSentence | None = None
    ids: list[int] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    attempt: Attempt | None = None
    warnings: list[str] = field(default_factory=list)
    parts: list["Piece"] = field(default_factory=list)
    is_part: bool = False
    is_reused: bool = False

    def as_translation(self) -> Translation:
        return Translation(self.candidates, self.warnings, self.candidates[0] if self.ids else None, self.is_reused)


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
    layer: TextLayer | None  # only a model between two languages has one
    split: bool  # whether a line may be cut into sentences and clauses
    memory: Memory = field(default_factory=Memory)

    def __post_init__(self) -> None:
        self.max_reliable_tokens = min(int(RELIABLE_LENGTH_FACTOR * self.usual_source_tokens), MAX_INPUT_TOKENS)

    def cut(self, lines: list[str]) -> list[Piece]:
        """Returns the encoded pieces of all the lines. A blank line has none, and without `split` any other has one."""
        pieces = []
        for line, text in enumerate(lines):
            pieces += self._cut_line(line, trim(text))
        self.prepare(pieces)
        return pieces

    def divide(self, piece: Piece) -> list[Piece]:
        """Returns the encoded parts of a piece of which the model has left something out, or none if it stays whole."""
        segments = divide(piece.segment)
        if piece.is_part or not self.split or len(segments) == 1:
            return []
        parts = self._pieces(piece.line, segments, piece.spans, piece.line_span_texts)
        for part in parts:
            part.is_part = True
        self.prepare(parts)
        return parts

    def sentence_ends(self, line: str) -> list[int]:
        """Returns the offsets at which a line can be cut, so that each part is translated alone as it is in the line.

        Those are the ends of its sentences, outside any quotation or pair of tags. The last is the line's length.
        """
        spans = self.finder.find(line)
        first, *rest = text_between(line, spans)
        masked = first + "".join(MARK * len(span.text) + after for span, after in zip(spans, rest, strict=True))
        enclosed = [range(tag.start, partner.end) for tag, partner in pair_tags(spans).items() if tag.opens]
        # A segment has every visible character of its stretch of the line, so counting those finds its end.
        offsets = [offset + 1 for offset, character in enumerate(masked) if not character.isspace()]
        ends, characters, quotes = [], 0, 0
        for segment in self._sentences(masked)[:-1] if self.split else []:
            written = "".join((segment.before + segment.text + segment.after).split())
            characters += len(written)
            quotes += sum(map(written.count, '"“”„«»「」'))
            if quotes % 2 == 0 and not any(offsets[characters - 1] in stretch for stretch in enclosed):
                ends.append(offsets[characters - 1])
        return [*ends, len(line)]

    def prepare(self, pieces: list[Piece]) -> list[Piece]:
        """Encodes and returns the pieces that need the model. It is called again when more of one has been masked."""
        # Given a text without letters, a model would invent words. So such a piece is copied.
        for_model = []
        for piece in pieces:
            if piece.is_reused:
                continue
            if piece.protected and not piece.protected.has_words():
                piece.candidates = [Candidate(piece.protected.copy_without_model(), score=0.0)]
            elif (self.split or not piece.segment.text) and not _has_letters(piece.segment.text):
                piece.candidates = [Candidate(piece.segment.text, score=0.0)]
            else:
                for_model.append(piece)
        self._encode(for_model)

        # A model without placeholders gets the spans as text, unless that makes the sentence too long for it.
        shortened = []
        for piece in for_model:
            if piece.protected and len(piece.ids) > self.max_reliable_tokens:
                piece.protected.mask_protected_spans()
                shortened.append(piece)
        self._encode(shortened)

        for piece in for_model:
            if len(piece.ids) > MAX_INPUT_TOKENS:
                raise SentenceTooLongError(piece.line)
        return for_model

    def _encode(self, pieces: list[Piece]) -> None:
        inputs = [_model_input(piece) for piece in pieces]
        texts = [model_input.text for model_input in inputs]
        placeholders = [model_input.placeholder_ids for model_input in inputs]
        for piece, ids in zip(pieces, self.vocabulary.encode_masked(texts, placeholders), strict=True):
            piece.ids = ids

    def _cut_line(self, line: int, text: str) -> list[Piece]:
        if not text:
            return []
        if reused := self._from_memory(line, Segment(text), spans=[]):
            return [reused]
        if not self.split and len(text) > MAX_INPUT_CHARACTERS:
            raise SentenceTooLongError(line)
        # The spans are masked first, so that the dots in a link end no sentence.
        line_spans = self.finder.find(text)
        masked_text = MARK.join(text_between(text, line_spans))
        segments = self._segments(masked_text)
        return self._pieces(line, segments, line_spans, frozenset(span.text for span in line_spans))

    def _segments(self, text: str) -> list[Segment]:
        """Returns the segments of a masked text. A line break is among what is copied before the next segment."""
        if not self.split and not self.layer:
            return [Segment(text)]
        segments = []
        for line_break, row in split_into_rows(text):
            if self.layer and _has_letters(row):
                row = tidy(row).strip()
            row_segments = self._split(row) if self.split and row else [Segment(row)]
            row_segments[0].before = line_break + row_segments[0].before
            segments += row_segments
        return segments

    def _pieces(
        self, line: int, segments: list[Segment], spans: list[Span], line_span_texts: frozenset[str]
    ) -> list[Piece]:
        pieces = []
        for segment, own_spans in _share_out_spans(segments, spans):
            piece = self._from_memory(line, segment, own_spans)
            if not piece:
                piece = Piece(line, segment, own_spans, line_span_texts)
                self._protect(piece)
            pieces.append(piece)
        return pieces

    def _from_memory(self, line: int, segment: Segment, spans: list[Span]) -> Piece | None:
        """Returns a finished piece if the memory has the segment, in which each of the spans is masked."""
        first, *rest = segment.text.split(MARK, len(spans)) if spans else [segment.text]
        target = self.memory.find(first + "".join(span.text + after for span, after in zip(spans, rest, strict=True)))
        if target is None:
            return None
        return Piece(line, segment, [], frozenset(), candidates=[Candidate(target, score=0.0)], is_reused=True)

    def _split(self, text: str) -> list[Segment]:
        """Returns the sentences of a text, with any that is too long for the model cut into clauses."""
        segments = []
        for sentence in self._sentences(text):
            if _has_letters(sentence.text) and not self.memory.find(sentence.text):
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
        if self.layer:
            text = self.layer.as_read(text)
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

    def _protect(self, piece: Piece) -> None:
        """Finds the form, the terms and the facts of a piece."""
        segment, facts = piece.segment, Facts()
        if self.layer and _has_letters(segment.text):  # what is only copied, such as a list mark, stays as it was typed
            segment.text = self.layer.normaliser.normalise(segment.text)
        if self.layer and self.layer.keeps_facts:
            set_outer_emoji_aside(segment)
        terms = self.glossary.find(segment.text)
        if len(piece.spans) + len(terms) > MAX_PIECE_SPANS:
            raise SentenceTooLongError(piece.line, limit=f"{MAX_PIECE_SPANS} protected spans and terms")
        if self.layer:
            piece.form = self.layer.form_of(segment)
            facts = self.layer.find_facts(segment.text, piece.form.style, terms)

        stretches = sorted([*terms, *facts.spans], key=lambda span: span.start)
        if piece.line_span_texts or stretches:
            between, spans = _mask_further(segment.text, piece.spans, stretches)
            piece.protected = ProtectedSentence(
                between, spans, piece.line_span_texts, self.vocabulary, self.finder, facts, piece.form
            )


def _mask_further(masked_text: str, spans: list[Span], further: list[Span]) -> tuple[list[str], list[Span]]:
    """Returns the text between all the spans, and all the spans in order. The `further` ones are of the masked text."""
    between_further = text_between(masked_text, further)
    remaining_spans = iter(spans)
    all_spans = list(islice(remaining_spans, between_further[0].count(MARK)))
    for span, after in zip(further, between_further[1:], strict=True):
        all_spans.append(span)
        all_spans += islice(remaining_spans, after.count(MARK))
    return MARK.join(between_further).split(MARK), all_spans


def _model_input(piece: Piece) -> ModelInput:
    if piece.protected:
        return piece.protected.model_input()
    return ModelInput(piece.form.for_model(piece.segment.text))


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
