"""Lines cut into the pieces that a model translates, with their spans and terms set apart."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

from transloom.data.tokenizer import Vocabulary
from transloom.search.policy import MAX_INPUT_TOKENS
from transloom.text.sentences import Segment, clauses, sentences
from transloom.text.spans import MARK, Span, SpanFinder, partners_of, text_between
from transloom.text.writing_systems import trim

from .glossary import Glossary
from .limits import MAX_INPUT_CHARACTERS, SentenceTooLongError
from .protection import Guard
from .results import Candidate

# Times the length that nearly all training sentences stayed within.
FAR_LONGER = 1.25
# The work on one piece grows with the square of their number.
MAX_PIECE_SPANS = 500
# While a line is split, the stops in a term such as "Yahoo! Mail" are characters that Unicode keeps for such uses.
_HIDDEN_STOPS = {ord(stop): ord(MARK) + offset for offset, stop in enumerate(".!?。！？", start=1)}
_STOPS = {hidden: stop for stop, hidden in _HIDDEN_STOPS.items()}


@dataclass(eq=False)
class Piece:
    line: int
    segment: Segment
    guard: Guard | None  # if the line has spans or the piece has terms
    ids: list[int] = field(default_factory=list)  # empty if the piece is copied
    candidates: list[Candidate] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Cutter:
    vocabulary: Vocabulary
    source_lang: str | None
    usual_source_tokens: int
    finder: SpanFinder
    glossary: Glossary

    def __post_init__(self) -> None:
        self.longest = min(int(FAR_LONGER * self.usual_source_tokens), MAX_INPUT_TOKENS)

    def cut(self, lines: list[str], split: bool) -> list[Piece]:
        """Blank lines get no piece."""
        pieces = [piece for line, text in enumerate(lines) for piece in self._pieces(line, trim(text), split)]
        worded = []
        for piece in pieces:
            text, guard = piece.segment.text, piece.guard
            # For a text without letters, a model would invent words.
            if guard.has_words if guard else (not split or any(map(str.isalpha, text))):
                worded.append(piece)
            else:
                piece.candidates = [Candidate(guard.copy() if guard else text, 0.0)]
        self.encode(worded)
        # Without placeholders spans go in as text, unless that makes the sentence too long for the model.
        too_long = [piece for piece in worded if piece.guard and len(piece.ids) > self.longest]
        for guard in filter(None, (piece.guard for piece in too_long)):
            guard.hide([])
        self.encode(too_long)
        for piece in worded:
            if len(piece.ids) > MAX_INPUT_TOKENS:
                raise SentenceTooLongError(piece.line)
        return pieces

    def encode(self, pieces: list[Piece]) -> None:
        sources = [piece.guard.source() if piece.guard else (piece.segment.text, []) for piece in pieces]
        encoded = self.vocabulary.encode_masked([text for text, _ in sources], [ids for _, ids in sources])
        for piece, ids in zip(pieces, encoded, strict=True):
            piece.ids = ids

    def _pieces(self, line: int, text: str, split: bool) -> Iterator[Piece]:
        if not split and len(text) > MAX_INPUT_CHARACTERS:
            raise SentenceTooLongError(line)
        spans = self.finder.find(text)
        masked = MARK.join(text_between(text, spans))
        segments = self._split(masked) if split else [Segment(masked)] * bool(masked)
        remaining, partners, in_line = iter(spans), partners_of(spans), frozenset(span.text for span in spans)
        owned = [(segment, list(islice(remaining, segment.text.count(MARK)))) for segment in segments]
        _return_closing_tags(owned)
        for segment, own in owned:
            _peel_tags(segment, own, partners)
            terms = self.glossary.find(segment.text)
            if len(own) + len(terms) > MAX_PIECE_SPANS:
                raise SentenceTooLongError(line, limit=f"{MAX_PIECE_SPANS} protected spans and terms")
            yield Piece(line, segment, self._guard(segment.text, own, terms, in_line) if spans or terms else None)

    def _split(self, text: str) -> list[Segment]:
        def fits(part: str) -> bool:
            most = len(part.encode()) + 1  # if every byte were a token
            if most <= self.longest or most >= MAX_INPUT_CHARACTERS:
                return most <= self.longest
            return len(self.vocabulary.encode([part.replace(MARK, ".")])[0]) <= self.longest

        return [
            part
            for sentence in self._sentences(text)
            for part in (clauses(sentence, fits) if any(map(str.isalpha, sentence.text)) else [sentence])
        ]

    def _sentences(self, text: str) -> list[Segment]:
        terms = self.glossary.find(text)
        hidden = [*(term.text[:-1].translate(_HIDDEN_STOPS) + term.text[-1] for term in terms), ""]
        found = sentences("".join(map(str.__add__, text_between(text, terms), hidden)), self.source_lang)
        return [replace(sentence, text=sentence.text.translate(_STOPS)) for sentence in found] if terms else found

    def _guard(self, text: str, spans: list[Span], terms: list[Span], in_line: frozenset[str]) -> Guard:
        between = text_between(text, terms)
        remaining, ordered = iter(spans), []
        for part, term in zip(between, [*terms, None], strict=True):
            ordered += [*islice(remaining, part.count(MARK)), *filter(None, [term])]
        hidden = set(spans if self.vocabulary.placeholder_ids else ())
        return Guard(MARK.join(between).split(MARK), ordered, hidden, self.vocabulary, self.finder, in_line)


def _return_closing_tags(owned: list[tuple[Segment, list[Span]]]) -> None:
    """A sentence is cut off at its full stop, which leaves its closing tags to the next one."""
    for (earlier, its_spans), (segment, spans) in pairwise(owned):
        while (
            segment.text[:1] == MARK and spans[0].tag and not spans[0].opens and not (earlier.after or segment.before)
        ):
            earlier.text, segment.text = earlier.text + MARK, segment.text[1:].lstrip()
            its_spans.append(spans.pop(0))


def _peel_tags(segment: Segment, spans: list[Span], partners: dict[Span, Span]) -> None:
    """Tags around the whole piece, or whose partners are in other pieces, need no model to place them."""
    while spans:
        first = spans[0] if segment.text[0] == MARK and spans[0] in partners else None
        last = spans[-1] if segment.text[-1] == MARK and spans[-1] in partners else None
        if first and (partners[first] is last or partners[first] not in spans):
            rest = segment.text[1:].lstrip()
            segment.before += spans.pop(0).text + segment.text[1:].removesuffix(rest)
        elif last and partners[last] not in spans:
            rest = segment.text[:-1].rstrip()
            segment.after = segment.text[:-1].removeprefix(rest) + spans.pop().text + segment.after
        else:
            return
        segment.text = rest
