"""`Translator`: text in, text out. It cuts and protects the text, and leaves the token ids to a backend."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from transloom.common.errors import InputError
from transloom.corpus.settings import ReadSettings
from transloom.data.direction import directions_of, exact_direction
from transloom.data.placeholders import encode_with_spans
from transloom.data.vocabulary import split_language_tag
from transloom.search.policy import Hypothesis
from transloom.text.languages import Direction
from transloom.text.normalising import composed
from transloom.text.spans import SpanFinder
from transloom.text.writing_systems import trim

from .assembly import by_language_tag, join_pieces, translate_pieces
from .glossary import Glossary
from .glossary_file import GlossarySource, load_glossary
from .limits import check_search, checked_texts, encode_within_limit
from .line_breaks import on_one_line
from .memory import Memory
from .pieces import Attempt, Piece, Preprocessor
from .results import Translation
from .text_layer import TextLayer, is_between_languages

if TYPE_CHECKING:
    from transloom.storage.loading import LoadedModel

log = logging.getLogger(__name__)

BATCH_SIZE = 512

Protect = bool | Sequence[str] | None


class Translator:
    """Translates text with beam search. Make one with `from_pretrained` or `from_model`."""

    def __init__(
        self, model: "LoadedModel", glossary: GlossarySource | Glossary | None = None, protect: Protect = None
    ) -> None:
        self._model, self.config = model, model.config
        self._given = glossary, protect
        self._other_directions: dict[tuple[str | None, str | None], Translator] = {}
        if self.config.directions and not (self.config.source_lang and self.config.target_lang):
            _span_finder(protect, True, [])  # refuses a faulty pattern now
            return  # each of its directions will get a translator of its own
        source_lang, target_lang = self.config.source_lang, self.config.target_lang
        translates = is_between_languages(self.config, model.vocabulary)
        finder = _span_finder(protect, translates, self.config.protected_patterns or [])
        if not isinstance(glossary, Glossary):
            glossary = load_glossary(
                glossary, ReadSettings(source_lang=source_lang or "", target_lang=target_lang or "")
            )
        if glossary and not model.vocabulary.placeholder_ids and not model.vocabulary.is_published:
            log.warning("This model was trained without placeholders, so sentences that need a term may read badly.")
        layer = TextLayer(model.vocabulary, self.config, protect is not False) if translates else None
        self._preprocessor = Preprocessor(
            model.vocabulary, source_lang, self.config.usual_source_tokens, finder, glossary, layer, split=bool(layer)
        )

    @property
    def directions(self) -> list[Direction]:
        """Each (source_lang, target_lang) that the model translates."""
        return directions_of(self.config)

    @classmethod
    def from_pretrained(
        cls,
        model: str | os.PathLike[str],
        *,
        device: str | None = None,
        glossary: GlossarySource | None = None,
        protect: Protect = None,
        trust_remote_code: bool = False,
    ) -> "Translator":
        """Returns a translator for a model folder, a run folder or a Hub id.

        Args:
            device: Where the model runs. The default is a CUDA GPU if there is one.
            glossary: Source terms and the target terms to use for them: a dict, or a file in any corpus format.
            protect: Whether links, format fields, code, tags, numbers, names and emoji come through unchanged, or a
                list of regular expressions to protect as well. The default is yes between two languages. The patterns
                that the model was trained with count too, unless this is False.
            trust_remote_code: Whether a variant of the model may run the code in its folder.
        """
        from transloom.storage.loading import load_for_translating  # only now, because this package needs no torch

        return cls(load_for_translating(model, device, trust_remote_code), glossary, protect)

    @classmethod
    def from_model(
        cls, model: Any, tokenizer: Any, *, glossary: GlossarySource | None = None, protect: Protect = None
    ) -> "Translator":
        """Returns a translator for a model and its tokenizer that are in memory.

        It uses the model's current weights, on the model's device. A model that is being trained translates without
        dropout, and stays in training mode.
        """
        from transloom.storage.networks import load_from_memory

        return cls(load_from_memory(model, tokenizer), glossary, protect)

    def translate(
        self,
        texts: Iterable[str],
        *,
        beam_size: int | None = None,
        batch_size: int | None = None,
        split: bool | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> list[str]:
        """Returns each text's translation, with its line breaks. A blank text gives "". Warnings go to the log.

        Args:
            beam_size: The number of beams, where 1 is greedy search. The default is the model's own.
            batch_size: The most sentences in one batch.
            split: Whether to translate a text sentence by sentence. The default is yes between two languages.
            source_lang, target_lang: The direction, where the model leaves a choice. One that it lacks is refused.
        """
        translations = self.search(
            texts,
            beam_size=beam_size,
            batch_size=batch_size,
            split=split,
            source_lang=source_lang,
            target_lang=target_lang,
        )
        for number, translation in enumerate(translations, start=1):
            for warning in translation.warnings:
                log.warning("Line %d: %s", number, warning)
        return [translation.text for translation in translations]

    def search(
        self,
        texts: Iterable[str],
        *,
        n_best: int = 1,
        beam_size: int | None = None,
        batch_size: int | None = None,
        split: bool | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> list[Translation]:
        """Translates like `translate`, but returns each text's warnings, and up to `n_best` candidates with scores.

        The first candidate is always the one that `translate` gives.
        """
        check_search(beam_size, batch_size, n_best)
        beam_size = beam_size or self._model.policy.beam_size

        def search(tag: str | None, lines: list[str]) -> list[Translation]:
            translator = self._for_direction(source_lang, tag or target_lang)
            return translator._search_for_candidates(lines, n_best, beam_size, batch_size, split)

        return by_language_tag(checked_texts(texts), self._model.vocabulary, search)

    def _search_for_candidates(
        self, lines: list[str], n_best: int, beam_size: int, batch_size: int | None, split: bool | None
    ) -> list[Translation]:
        if n_best <= beam_size:
            return self._search(lines, n_best, beam_size, batch_size, split)

        # So many candidates need a wider beam, which may prefer another translation.
        translations = self._search(lines, 1, beam_size, batch_size, split)
        from_wider_beam = self._search(lines, n_best, n_best, batch_size, split)
        for translation, wider in zip(translations, from_wider_beam, strict=True):
            others = [candidate for candidate in wider.candidates if candidate.text != translation.text]
            translation.candidates += others[: n_best - 1]
        return translations

    def _search(
        self, lines: list[str], n_best: int, beam_size: int, batch_size: int | None, split: bool | None
    ) -> list[Translation]:
        pieces = self._translated_pieces(lines, n_best, beam_size, batch_size, split)
        return join_pieces(lines, pieces, n_best, self.config.target_lang)

    def _translated_pieces(
        self, lines: list[str], n_best: int, beam_size: int, batch_size: int | None, split: bool | None
    ) -> list[Piece]:
        policy = replace(self._model.policy, beam_size=beam_size)

        def search(pieces: list[Piece]) -> list[list[Hypothesis]]:
            return self._model.backend.search([piece.ids for piece in pieces], policy, batch_size or BATCH_SIZE)

        preprocessor = self._preprocessor_for(split)
        pieces = preprocessor.cut(lines)
        translate_pieces(preprocessor, pieces, search, n_best)
        return pieces

    def follow(self, text: str) -> tuple[Translation, list[Attempt]]:
        """Returns a text's translation, and what the model read and wrote for each of its sentences."""
        pieces = self._translated_pieces([text], 1, self._model.policy.beam_size, None, None)
        [translation] = join_pieces([text], pieces, 1, self.config.target_lang)
        return translation, [part.attempt for piece in pieces for part in piece.parts or [piece] if part.attempt]

    def sentence_ends(self, line: str) -> list[int]:
        """Returns the offsets at which a line can be cut without changing its translation, and then its length."""
        return self._preprocessor.sentence_ends(line)

    def sample(
        self,
        texts: Iterable[str],
        *,
        seed: int = 0,
        temperature: float = 1.0,
        batch_size: int | None = None,
        split: bool | None = None,
        first_line: int = 0,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> list[Translation]:
        """Translates by drawing each token at random.

        The draws depend only on the seed and on each text's line number, which is counted from `first_line`.
        """
        check_search(None, batch_size)
        if seed < 0 or not 1e-6 <= temperature < math.inf:
            raise InputError("The seed must be 0 or more, and the temperature finite and 1e-6 or more.")

        def sample(tag: str | None, lines: list[str]) -> list[Translation]:
            translator = self._for_direction(source_lang, tag or target_lang)
            return translator._sample(lines, seed, temperature, batch_size, split, first_line)

        return by_language_tag(checked_texts(texts), self._model.vocabulary, sample)

    def _sample(
        self,
        lines: list[str],
        seed: int,
        temperature: float,
        batch_size: int | None,
        split: bool | None,
        first_line: int,
    ) -> list[Translation]:
        preprocessor = self._preprocessor_for(split)
        pieces = preprocessor.cut(lines)

        seeds: dict[Piece, list[int]] = {}
        earlier_pieces: Counter[int] = Counter()  # for each line

        def sample(waiting: list[Piece]) -> list[list[Hypothesis]]:
            for piece in waiting:
                if piece not in seeds:
                    seeds[piece] = [seed, first_line + piece.line, earlier_pieces[piece.line]]
                    earlier_pieces[piece.line] += 1
            hypotheses = self._model.backend.sample(
                [piece.ids for piece in waiting],
                self._model.policy,
                [seeds[piece] for piece in waiting],
                temperature,
                batch_size or BATCH_SIZE,
            )
            return [[hypothesis] for hypothesis in hypotheses]

        translate_pieces(preprocessor, pieces, sample, n_best=1)
        return join_pieces(lines, pieces, 1, self.config.target_lang)

    def rate(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        batch_size: int | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> list[float]:
        """Returns how well each target translates its source: the mean log-probability of its tokens, 0 at best."""
        check_search(None, batch_size)
        vocabulary, sources, targets = self._model.vocabulary, checked_texts(sources), checked_texts(targets)
        config = self.config
        if not all(split_language_tag(source, vocabulary)[0] for source in sources):
            config, vocabulary = exact_direction(config, vocabulary, source_lang, target_lang)
        if is_between_languages(config, vocabulary):  # accents are composed, as they are when a corpus is read
            sources, targets = [composed(text) for text in sources], [composed(text) for text in targets]
        source_ids = encode_within_limit(vocabulary, sources)
        target_ids = encode_within_limit(vocabulary, targets, "target")
        if len(source_ids) != len(target_ids):
            raise InputError(f"There are {len(source_ids)} sources and {len(target_ids)} targets.")
        if patterns := self.config.protected_patterns:  # the model has seen their matches only as placeholders
            sources, targets = [trim(text) for text in sources], [trim(text) for text in targets]
            source_ids, target_ids = encode_with_spans(vocabulary, sources, targets, SpanFinder(patterns))
        return self._model.backend.rate(source_ids, target_ids, batch_size or BATCH_SIZE)

    @property
    def memory(self) -> Memory:
        return self._preprocessor.memory

    def with_memory(self, memory: Memory) -> "Translator":
        """Returns a translator that reuses a memory's texts and sentences. This one must have a single direction."""
        translator = copy(self)
        translator._preprocessor = replace(self._preprocessor, memory=memory)
        return translator

    def count_tokens(self, texts: Sequence[str]) -> int:
        """Returns the number of tokens in these texts, with which the time to translate them grows."""
        return sum(len(self._model.vocabulary.spell(text)) for text in texts)

    def _for_direction(self, source_lang: str | None, target_lang: str | None) -> "Translator":
        """Returns the translator of the same model between these languages, where None means this one's own."""
        directed = exact_direction(self.config, self._model.vocabulary, source_lang, target_lang)
        languages = directed.config.source_lang, directed.config.target_lang
        if languages == (self.config.source_lang, self.config.target_lang):
            return self
        if languages not in self._other_directions:
            self._other_directions[languages] = Translator(self._model.turned_to(directed), *self._given)
        return self._other_directions[languages]

    def _preprocessor_for(self, split: bool | None) -> Preprocessor:
        return self._preprocessor if split is None else replace(self._preprocessor, split=split)


def _span_finder(protect: Protect, is_between_languages: bool, stored_patterns: list[str]) -> SpanFinder:
    if isinstance(protect, str):
        raise TypeError("protect takes a list of patterns. For one pattern, give [pattern].")
    if protect is None:
        protect = is_between_languages or bool(stored_patterns)
    if isinstance(protect, Sequence):
        return SpanFinder([*stored_patterns, *protect])
    return SpanFinder(stored_patterns) if protect else SpanFinder(standard=False)


def translate_test_set(translator: Translator, sources: Iterable[str], **options: Any) -> list[str]:
    """Returns one line for each source. It logs no warnings, because the score shows what they would."""
    return [on_one_line(translation.text) for translation in translator.search(sources, **options)]
