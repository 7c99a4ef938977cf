"""Text in, text out."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from typing import Any

from transformers import GenerationConfig, PreTrainedTokenizerFast

from transloom.common.errors import InputError
from transloom.corpus.settings import ReadSettings
from transloom.data.padding import in_batches
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.search.backend import Backend, TorchBackend
from transloom.search.policy import Hypothesis
from transloom.search.threads import map_in_two_threads, thread_batch_size
from transloom.storage.loading import choose_device, load_backend
from transloom.text.languages import are_two_languages
from transloom.text.spans import SpanFinder

from .assembly import Decode, join_pieces, translate_pieces
from .glossary import Glossary
from .glossary_file import GlossarySource, load_glossary
from .limits import check_search, checked_texts, encode_within_limit
from .pieces import Cutter, Piece
from .results import Translation

log = logging.getLogger(__name__)

BATCH_SIZE = 512
# Beams times source tokens. It bounds a batch's memory, whatever the batch size.
MAX_BATCH_TOKENS = 32_768
MAX_RATED_TOKENS = 4096  # rating holds the logits of every position at once

Protect = bool | Sequence[str] | None


class Translator:
    """Translates text with beam search. Make one with `from_pretrained`."""

    def __init__(
        self, backend: Backend, tokenizer: PreTrainedTokenizerFast, config: TransloomConfig, search: GenerationConfig,
        glossary: GlossarySource | Glossary | None = None, protect: Protect = None,
    ) -> None:  # fmt: skip
        self._backend, self._tokenizer, self.config = backend, tokenizer, config
        self._beam_size, self._length_penalty = search_settings(search)
        self._between_languages = are_two_languages(config.source_lang, config.target_lang)
        if isinstance(protect, str):
            raise TypeError("protect takes a list of patterns. For one pattern, give [pattern].")
        patterns = protect if isinstance(protect, Sequence) else ()
        finder = SpanFinder(patterns, standard=self._between_languages if protect is None else protect is not False)
        if not isinstance(glossary, Glossary):
            languages = ReadSettings(source_lang=config.source_lang or "", target_lang=config.target_lang or "")
            glossary = load_glossary(glossary, languages)
        if glossary and not config.carries_placeholders:
            log.warning("This model was trained without placeholders, so sentences that need a term may read badly.")
        self._cutter = Cutter(tokenizer, config, finder, glossary)

    @classmethod
    def from_pretrained(
        cls, model: str | os.PathLike[str], *, device: str | None = None, glossary: GlossarySource | None = None,
        protect: Protect = None,
    ) -> "Translator":  # fmt: skip
        """`model` is a model folder, a run folder or a Hub id.

        Args:
            device: The default is a CUDA GPU if there is one.
            glossary: Source terms and the target terms to use for them: a dict, or a file in any corpus format.
            protect: Whether links, format fields, code and tags come through unchanged, or a list of regular
                expressions to protect as well as those. The default is yes between two languages.
        """
        return cls(*load_backend(model, choose_device(device)), glossary, protect)

    def translate(
        self, texts: Iterable[str], *, beam_size: int | None = None, batch_size: int | None = None,
        split: bool | None = None,
    ) -> list[str]:  # fmt: skip
        """One line for each text, in order. A blank text gives an empty line. Warnings go to the log.

        Args:
            beam_size: 1 is greedy search. The default is the model's own.
            batch_size: Sentences in one batch, at most.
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
        """Like `translate`, with warnings, and up to `n_best` different `candidates` with their scores.

        The first candidate is always the one that `translate` gives.
        """
        check_search(beam_size, batch_size, n_best)
        beams, lines = beam_size or self._beam_size, checked_texts(texts)
        if n_best <= beams:
            return self._search(lines, n_best, beams, batch_size, split)
        # So many candidates need a wider beam, which may prefer another translation.
        translations = self._search(lines, 1, beams, batch_size, split)
        for translation, wider in zip(
            translations, self._search(lines, n_best, n_best, batch_size, split), strict=True
        ):
            others = [candidate for candidate in wider.candidates if candidate.text != translation.text]
            translation.candidates += others[: n_best - 1]
        return translations

    def _search(
        self, lines: list[str], n_best: int, beams: int, batch_size: int | None, split: bool | None
    ) -> list[Translation]:
        def search(pieces: list[Piece]) -> list[list[Hypothesis]]:
            return self._backend.search([piece.ids for piece in pieces], beams, self._length_penalty)

        pieces = self._cut(lines, split)
        self._translate(pieces, search, n_best, MAX_BATCH_TOKENS // beams, batch_size)
        return join_pieces(lines, pieces, n_best, self.config.target_lang)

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
        first_pieces: dict[int, int] = {}
        seeds = {
            piece: [seed, first_line + piece.line, row - first_pieces.setdefault(piece.line, row)]
            for row, piece in enumerate(piece for piece in pieces if piece.ids)
        }

        def sample(some: list[Piece]) -> list[list[Hypothesis]]:
            sources, their_seeds = [piece.ids for piece in some], [seeds[piece] for piece in some]
            return [[drawn] for drawn in self._backend.sample(sources, their_seeds, temperature, self._length_penalty)]

        self._translate(pieces, sample, 1, MAX_BATCH_TOKENS, batch_size)
        return join_pieces(lines, pieces, 1, self.config.target_lang)

    def rate(self, sources: Iterable[str], targets: Iterable[str], *, batch_size: int | None = None) -> list[float]:
        """How well each target translates its source: the mean log-probability of its tokens, 0 at best."""
        check_search(None, batch_size)
        sides = [encode_within_limit(self._tokenizer, side) for side in (sources, targets)]
        if len(sides[0]) != len(sides[1]):
            raise InputError(f"There are {len(sides[0])} sources and {len(sides[1])} targets.")

        def rate(pairs: list[tuple[list[int], list[int]]]) -> list[float]:
            return self._backend.rate(*zip(*pairs, strict=True))

        pairs = list(zip(*sides, strict=True))
        lengths = [max(map(len, pair)) for pair in pairs]
        return in_batches(rate, pairs, lengths, MAX_RATED_TOKENS, batch_size or BATCH_SIZE)

    def _cut(self, lines: list[str], split: bool | None) -> list[Piece]:
        return self._cutter.cut(lines, self._between_languages if split is None else split)

    def _translate(
        self, pieces: list[Piece], decode: Decode, n_best: int, max_tokens: int, batch_size: int | None
    ) -> None:
        def decode_in_batches(some: list[Piece]) -> list[list[Hypothesis]]:
            return self._in_batches(decode, some, max_tokens, batch_size or BATCH_SIZE)

        translate_pieces(self._cutter, pieces, decode_in_batches, n_best)

    def _in_batches(self, decode: Decode, pieces: list[Piece], max_tokens: int, size: int) -> list[list[Hypothesis]]:
        lengths = [len(piece.ids) for piece in pieces]
        threaded = isinstance(self._backend, TorchBackend) and self._backend.threaded
        if threaded and (rows := thread_batch_size(lengths, max_tokens, size)):
            return in_batches(decode, pieces, lengths, max_tokens, rows, map_in_two_threads)
        return in_batches(decode, pieces, lengths, max_tokens, size)


def translator_for(model: TransloomForConditionalGeneration, tokenizer: PreTrainedTokenizerFast) -> Translator:
    return Translator(TorchBackend(model), tokenizer, model.config, model.generation_config)


def translate_test_set(translator: Translator, sources: Iterable[str], **options: Any) -> list[str]:
    """Translates as `Translator.translate` does, but logs no warnings: the score shows what they would."""
    return [found.text for found in translator.search(sources, **options)]


def search_settings(search: GenerationConfig) -> tuple[int, float]:
    """The beam size and the length penalty."""
    return search.num_beams or 4, 1.0 if search.length_penalty is None else search.length_penalty
