"""Text in, text out."""

import os
from collections.abc import Iterable

import numpy as np
from transformers import GenerationConfig, PreTrainedTokenizerFast

from transloom.data.errors import InputError
from transloom.data.files import has_half_character
from transloom.data.padding import group_by_length
from transloom.data.tokenizer import MAX_INPUT_TOKENS, decode_line, encode
from transloom.model import TransloomConfig, TransloomForConditionalGeneration

from .backend import Backend, TorchBackend
from .loading import choose_device, load_backend

MAX_INPUT_CHARACTERS = 65 * MAX_INPUT_TOKENS  # no token is longer than 65
MAX_BEAM_SIZE = 256
BATCH_SIZE = 256
# Beams times source tokens. It bounds a batch's memory, whatever the batch size.
MAX_BATCH_TOKENS = 32_768


class Translator:
    """Translates sentences with beam search. Make one with `from_pretrained`."""

    def __init__(
        self, backend: Backend, tokenizer: PreTrainedTokenizerFast, config: TransloomConfig, search: GenerationConfig
    ) -> None:
        self._backend, self._tokenizer = backend, tokenizer
        self._beam_size = search.num_beams or 4
        self._length_penalty = 1.0 if search.length_penalty is None else search.length_penalty
        self.config = config

    @classmethod
    def from_pretrained(cls, model: str | os.PathLike[str], *, device: str | None = None) -> "Translator":
        """`model` is a model folder, a run folder or a Hub id. The device is a CUDA GPU if there is one."""
        return cls(*load_backend(model, choose_device(device)))

    def translate(
        self, texts: Iterable[str], *, beam_size: int | None = None, batch_size: int | None = None
    ) -> list[str]:
        """One line for each text, in order. A blank text gives an empty line.

        Args:
            beam_size: 1 is greedy search. The default is the model's own.
            batch_size: Sentences translated at once, at most.
        """
        if isinstance(texts, str):
            raise TypeError("translate takes a list of sentences. For one sentence, use translate([text])[0].")
        beam_size = self._beam_size if beam_size is None else beam_size
        check_search(beam_size, batch_size)
        sources = encode_within_limit(self._tokenizer, texts)
        translations = [""] * len(sources)
        lengths = np.array([len(ids) for ids in sources], dtype=int)
        not_blank = np.flatnonzero(lengths > 1)
        for rows in group_by_length(lengths, MAX_BATCH_TOKENS // beam_size, batch_size or BATCH_SIZE, not_blank):
            outputs = self._backend.search([sources[row] for row in rows], beam_size, self._length_penalty)
            for row, ids in zip(rows, outputs, strict=True):
                translations[row] = decode_line(self._tokenizer, ids)
        return translations


def translator_for(model: TransloomForConditionalGeneration, tokenizer: PreTrainedTokenizerFast) -> Translator:
    return Translator(TorchBackend(model), tokenizer, model.config, model.generation_config)


def check_search(beam_size: int | None, batch_size: int | None = None) -> None:
    if beam_size is not None and not 1 <= beam_size <= MAX_BEAM_SIZE:
        raise InputError(f"beam_size must be from 1 to {MAX_BEAM_SIZE}, not {beam_size}.")
    if batch_size is not None and batch_size < 1:
        raise InputError(f"batch_size must be at least 1, not {batch_size}.")


class SentenceTooLongError(InputError):
    def __init__(self, index: int, where: str = "Sentence") -> None:
        super().__init__(
            f"{where} {index + 1} is longer than the limit of {MAX_INPUT_TOKENS:,} tokens. Split it into sentences."
        )
        self.index = index


def encode_within_limit(tokenizer: PreTrainedTokenizerFast, texts: Iterable[str]) -> list[list[int]]:
    """Trims each text, as reading a corpus does."""
    trimmed = []
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"Sentence {index + 1} is {type(text).__name__}, not str.")
        trimmed.append(text.lstrip("\ufeff").strip())
        if len(trimmed[-1]) > MAX_INPUT_CHARACTERS:
            raise SentenceTooLongError(index)
        if has_half_character(text):
            raise InputError(f"Sentence {index + 1} holds half a character (a lone surrogate).")
    encoded = encode(tokenizer, trimmed)
    for index, ids in enumerate(encoded):
        if len(ids) > MAX_INPUT_TOKENS:
            raise SentenceTooLongError(index)
    return encoded
