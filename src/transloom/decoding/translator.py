"""Text in, text out."""

import logging
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from transformers import GenerationConfig, PreTrainedTokenizerFast

from transloom.data.errors import InputError
from transloom.data.languages import are_two_languages
from transloom.data.padding import group_by_length
from transloom.data.tokenizer import END_ID, MAX_INPUT_TOKENS, decode_line, encode
from transloom.model import TransloomConfig, TransloomForConditionalGeneration

from . import segments
from .backend import Backend, TorchBackend
from .beam_search import Hypothesis
from .limits import MAX_INPUT_CHARACTERS, check_search, checked_texts, encode_within_limit, trim
from .loading import choose_device, load_backend
from .translation import Candidate, Translation, best_combinations, has_loop

log = logging.getLogger(__name__)

BATCH_SIZE = 256
# Beams times source tokens. It bounds a batch's memory, whatever the batch size.
MAX_BATCH_TOKENS = 32_768
MAX_RATED_TOKENS = 4096  # rating holds the logits of every position at once
# Times the length that nearly all training sentences stayed within.
FAR_LONGER = 1.25
_Result = TypeVar("_Result")


@dataclass
class _Piece:
    line: int
    segment: segments.Segment
    ids: list[int]  # empty if the piece is copied, because it has no letters
    found: list[Hypothesis] = field(default_factory=list)


class Translator:
    """Translates text with beam search. Make one with `from_pretrained`."""

    def __init__(
        self, backend: Backend, tokenizer: PreTrainedTokenizerFast, config: TransloomConfig, search: GenerationConfig
    ) -> None:
        self._backend, self._tokenizer = backend, tokenizer
        self._beam_size, self._length_penalty = search_settings(search)
        self._longest = min(int(FAR_LONGER * config.usual_source_tokens), MAX_INPUT_TOKENS)
        self.config = config

    @classmethod
    def from_pretrained(cls, model: str | os.PathLike[str], *, device: str | None = None) -> "Translator":
        """`model` is a model folder, a run folder or a Hub id. The device is a CUDA GPU if there is one."""
        return cls(*load_backend(model, choose_device(device)))

    def translate(
        self, texts: Iterable[str], *, beam_size: int | None = None, batch_size: int | None = None,
        split: bool | None = None,
    ) -> list[str]:  # fmt: skip
        """One line for each text, in order. A blank text gives an empty line. Warnings go to the log.

        Args:
            beam_size: 1 is greedy search. The default is the model's own.
            batch_size: Sentences translated at once, at most.
            split: Whether to translate a text sentence by sentence. The default is yes between two languages.
        """
        translations = self.search(texts, beam_size=beam_size, batch_size=batch_size, split=split)
        for number, translation in enumerate(translations, start=1):
            for warning in translation.warnings:
                log.warning("Line %d: %s", number, warning)
        return [translation.text for translation in translations]

    def search(
        self, texts: Iterable[str], *, n_best: int = 1, beam_size: int | None = None, batch_size: int | None = None,
        split: bool | None = None,
    ) -> list[Translation]:  # fmt: skip
        """Like `translate`, with warnings, and up to `n_best` different `candidates` with their scores."""
        check_search(beam_size, batch_size, n_best)
        beams, lines = max(beam_size or self._beam_size, n_best), checked_texts(texts)
        pieces = self._cut(lines, split)

        worded = [piece for piece in pieces if piece.ids]

        def search(rows: np.ndarray) -> list[list[Hypothesis]]:
            return self._backend.search([worded[row].ids for row in rows], beams, self._length_penalty)

        results = _in_batches(search, [len(piece.ids) for piece in worded], MAX_BATCH_TOKENS // beams, batch_size)
        for piece, found in zip(worded, results, strict=True):
            piece.found = found if n_best > 1 else found[:1]
        return self._join(lines, pieces, n_best)

    def sample(
        self, texts: Iterable[str], *, seed: int = 0, temperature: float = 1.0, batch_size: int | None = None,
        split: bool | None = None, first_line: int = 0,
    ) -> list[Translation]:  # fmt: skip
        """Draws each token at random. The draws follow the seed and the text's place, counted from `first_line`."""
        check_search(None, batch_size)
        if seed < 0 or not 1e-6 <= temperature < math.inf:
            raise InputError("The seed must be 0 or more, and the temperature finite and 1e-6 or more.")
        lines = checked_texts(texts)
        pieces = self._cut(lines, split)
        worded = [piece for piece in pieces if piece.ids]
        first_pieces: dict[int, int] = {}
        seeds = [
            [seed, first_line + piece.line, row - first_pieces.setdefault(piece.line, row)]
            for row, piece in enumerate(worded)
        ]

        def sample(rows: np.ndarray) -> list[Hypothesis]:
            sources, their_seeds = [worded[row].ids for row in rows], [seeds[row] for row in rows]
            return self._backend.sample(sources, their_seeds, temperature, self._length_penalty)

        results = _in_batches(sample, [len(piece.ids) for piece in worded], MAX_BATCH_TOKENS, batch_size)
        for piece, drawn in zip(worded, results, strict=True):
            piece.found = [drawn]
        return self._join(lines, pieces, 1)

    def rate(self, sources: Iterable[str], targets: Iterable[str], *, batch_size: int | None = None) -> list[float]:
        """How well each target translates its source: the mean log-probability of its tokens, 0 at best."""
        check_search(None, batch_size)
        sides = [encode_within_limit(self._tokenizer, side) for side in (sources, targets)]
        if len(sides[0]) != len(sides[1]):
            raise InputError(f"There are {len(sides[0])} sources and {len(sides[1])} targets.")

        def rate(rows: np.ndarray) -> list[float]:
            return self._backend.rate(*([side[row] for row in rows] for side in sides))

        return _in_batches(
            rate, [max(map(len, pair)) for pair in zip(*sides, strict=True)], MAX_RATED_TOKENS, batch_size
        )

    def _cut(self, lines: list[str], split: bool | None) -> list[_Piece]:
        """Blank lines get no piece."""
        if not (are_two_languages(self.config.source_lang, self.config.target_lang) if split is None else split):
            whole = enumerate(encode_within_limit(self._tokenizer, lines))
            return [_Piece(line, segments.Segment(lines[line]), ids) for line, ids in whole if len(ids) > 1]

        def fits(text: str) -> bool:
            most = len(text.encode()) + 1  # if every byte were a token
            return most <= self._longest or (most < MAX_INPUT_CHARACTERS and self._tokens(text) <= self._longest)

        found = [
            (line, sentence)
            for line, text in enumerate(lines)
            for sentence in segments.sentences(trim(text), self.config.source_lang)
        ]
        pieces = []
        encoded = encode(self._tokenizer, [sentence.text for _, sentence in found])
        for (line, sentence), ids in zip(found, encoded, strict=True):
            if not any(map(str.isalpha, sentence.text)):  # a model would invent words for it
                pieces.append(_Piece(line, sentence, []))
            elif len(ids) <= self._longest:
                pieces.append(_Piece(line, sentence, ids))
            else:
                parts = segments.clauses(sentence, fits)
                pieces += [_Piece(line, part, encode_within_limit(self._tokenizer, [part.text])[0]) for part in parts]
        return pieces

    def _tokens(self, text: str) -> int:
        return len(encode(self._tokenizer, [text])[0])

    def _join(self, lines: list[str], pieces: list[_Piece], n_best: int) -> list[Translation]:
        by_line: list[list[_Piece]] = [[] for _ in lines]
        for piece in pieces:
            by_line[piece.line].append(piece)
        translations = []
        for line, own in zip(lines, by_line, strict=True):
            indent, parts = segments.indentation(line) if own else "", [piece.segment for piece in own]
            candidates = [
                Candidate(indent + segments.join(parts, texts, self.config.target_lang), score)
                for texts, score in best_combinations([self._candidates(piece) for piece in own], n_best)
            ]
            warnings = dict.fromkeys(warning for piece in own if piece.ids for warning in self._warnings(piece))
            translations.append(Translation(candidates, list(warnings)))
        return translations

    def _candidates(self, piece: _Piece) -> list[Candidate]:
        """Different tokens can spell the same text."""
        scores = {} if piece.ids else {piece.segment.text: 0.0}
        for ids, score in piece.found:
            scores.setdefault(decode_line(self._tokenizer, ids), score)
        return [Candidate(text, score) for text, score in scores.items()]

    def _warnings(self, piece: _Piece) -> list[str]:
        ids = piece.found[0].ids
        faults = {
            "A sentence far longer than those in training was translated in parts.": piece.segment.goes_on,
            "It is far longer than the sentences in training, so parts may be lost.": len(piece.ids) > self._longest,
            "The translation reached its length limit, and is cut off.": ids[-1:] != [END_ID],
            "The translation repeats itself.": has_loop(ids) and not has_loop(piece.ids),
        }
        return [warning for warning, applies in faults.items() if applies]


def _in_batches(
    work: Callable[[np.ndarray], list[_Result]], lengths: list[int], max_tokens: int, batch_size: int | None
) -> list[_Result]:
    """`work` gets rows of about one length. Its results come back in the order of the rows."""
    results: dict[int, _Result] = {}
    for rows in group_by_length(np.array(lengths, dtype=int), max_tokens, batch_size or BATCH_SIZE):
        results |= zip(rows.tolist(), work(rows), strict=True)
    return [results[row] for row in range(len(lengths))]


def translator_for(model: TransloomForConditionalGeneration, tokenizer: PreTrainedTokenizerFast) -> Translator:
    return Translator(TorchBackend(model), tokenizer, model.config, model.generation_config)


def translate_test_set(
    translator: Translator, sources: Iterable[str], beam_size: int | None = None, batch_size: int | None = None
) -> list[str]:
    """Its own segments, unsplit. The score shows what warnings would."""
    return [found.text for found in translator.search(sources, beam_size=beam_size, batch_size=batch_size, split=False)]


def search_settings(search: GenerationConfig) -> tuple[int, float]:
    """The beam size and the length penalty."""
    return search.num_beams or 4, 1.0 if search.length_penalty is None else search.length_penalty
