"""Translating a test set with a Transloom model or, for comparison, with any Hugging Face translation model."""

import logging
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from transloom.common.progress import progress
from transloom.search.backend import in_batches
from transloom.storage.loading import LoadedModel, ModelName, choose_device, load_stored_model, opening_model
from transloom.translation.limits import SentenceTooLongError
from transloom.translation.translator import Translator, translate_test_set

log = logging.getLogger(__name__)

# A window is the sentences that are translated between two updates of the progress bar.
WINDOW = 2048
FOREIGN_WINDOW = 256


class ForeignModel:
    """A sequence-to-sequence model that is not ours, such as T5 or OPUS-MT. No code from its folder is ever run."""

    BEAM_SIZE = 4
    BATCH_SIZE = 32
    MAX_BATCH_TOKENS = 2048
    # A translation may have this many tokens for each source token, and a few more. That is generous, because another
    # tokenizer may spend many more tokens on one language than on the other.
    LENGTH_RATIO = 3
    LENGTH_SLACK = 10

    def __init__(self, location: str, device: torch.device) -> None:
        self._model: Any = AutoModelForSeq2SeqLM.from_pretrained(location, trust_remote_code=False).to(device)
        self._tokenizer: Any = AutoTokenizer.from_pretrained(location, trust_remote_code=False)
        self.config = self._model.config
        # A model with relative positions, such as T5, has no limit.
        self._max_tokens = getattr(self.config, "max_position_embeddings", None) or 10**6

    def translate(self, texts: list[str], beam_size: int | None, batch_size: int | None) -> list[str]:
        """Returns one line for each text, in order. An empty text gives an empty line."""
        lengths = [len(ids) for ids in self._tokenizer(texts, verbose=False)["input_ids"]]
        too_long_count = sum(length > self._max_tokens for length in lengths)
        if too_long_count:
            log.warning("%d sentences are cut to the model's limit of %d tokens.", too_long_count, self._max_tokens)

        def translate_batch(indices: list[int]) -> list[str]:
            return self._generate([texts[index] for index in indices], beam_size or self.BEAM_SIZE)

        translations = in_batches(translate_batch, lengths, self.MAX_BATCH_TOKENS, batch_size or self.BATCH_SIZE)
        return [translation if text else "" for text, translation in zip(texts, translations, strict=True)]

    def _generate(self, texts: list[str], beam_size: int) -> list[str]:
        inputs = self._tokenizer(texts, padding=True, truncation=True, max_length=self._max_tokens, return_tensors="pt")
        source_length = inputs["input_ids"].size(1)
        ids = self._model.generate(
            inputs["input_ids"].to(self._model.device),
            attention_mask=inputs["attention_mask"].to(self._model.device),
            num_beams=beam_size,
            do_sample=False,
            max_length=min(self._max_tokens, self.LENGTH_RATIO * source_length + self.LENGTH_SLACK),
        )
        decoded = self._tokenizer.batch_decode(ids, skip_special_tokens=True)
        return [" ".join(text.splitlines()).strip() for text in decoded]


def load_any_model(name: ModelName, device_name: str | None = None) -> LoadedModel | ForeignModel:
    """Returns a model, whether or not it is a Transloom model, on the given device or else on the best one."""
    device = choose_device(device_name)
    with opening_model(name) as stored:
        if stored.format == "foreign":
            return ForeignModel(stored.location, device)
        return load_stored_model(stored, device)


def translate_sources(
    model: Translator | ForeignModel,
    sources: list[str],
    *,
    prefix: str = "",
    beam_size: int | None = None,
    batch_size: int | None = None,
    split: bool | None = None,
) -> list[str]:
    """Returns a model's translation of each source of a test set, and shows its progress.

    `prefix` goes before each source that is not empty, for a model such as T5, which is told its task in that way.
    The other options are those of `Translator.translate`. A foreign model never splits a source into sentences.
    """
    texts = [prefix + source if source else "" for source in sources]
    window_size = FOREIGN_WINDOW if isinstance(model, ForeignModel) else WINDOW
    translations: list[str] = []
    with progress("Translating", len(texts), unit="lines") as bar:
        for start in range(0, len(texts), window_size):
            window = texts[start : start + window_size]
            if isinstance(model, ForeignModel):
                translations += model.translate(window, beam_size, batch_size)
            else:
                try:
                    translations += translate_test_set(
                        model, window, beam_size=beam_size, batch_size=batch_size, split=split
                    )
                except SentenceTooLongError as error:  # it counts from the start of the window
                    raise SentenceTooLongError(start + error.index, "Test pair", error.limit) from None
            bar.update(len(window))
    return translations
