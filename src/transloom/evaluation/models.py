"""Translating a test set with a Transloom model or, for comparison, with any Hugging Face translation model."""

import logging
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from transloom.common.errors import InputError, setting
from transloom.common.progress import progress
from transloom.search.backend import in_batches
from transloom.search.devices import default_device, named_device
from transloom.storage.loading import LoadedModel, ModelName, load_stored_model, opening_model
from transloom.storage.run_folder import RunFolder
from transloom.translation.limits import SentenceTooLongError
from transloom.translation.translator import Translator, translate_test_set

from .scores import bleu_metric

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

    def translate(self, texts: list[str], beam_size: int, batch_size: int | None) -> list[str]:
        """Returns one line for each text, in order. An empty text gives an empty line."""
        lengths = [len(ids) for ids in self._tokenizer(texts, verbose=False)["input_ids"]]
        too_long_count = sum(length > self._max_tokens for length in lengths)
        if too_long_count:
            log.warning("%d sentences are cut to the model's limit of %d tokens.", too_long_count, self._max_tokens)

        def translate_batch(indices: list[int]) -> list[str]:
            return self._generate([texts[index] for index in indices], beam_size)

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


def load_any_model(
    name: ModelName, device_name: str | None = None, trust_remote_code: bool = False
) -> LoadedModel | ForeignModel:
    """Returns a model, whether or not it is a Transloom model, on the given device or else on the best one."""
    device = named_device(device_name) if device_name else None
    with opening_model(name, trust_remote_code) as stored:
        if stored.format == "foreign":
            return ForeignModel(stored.location, device or default_device())
        return load_stored_model(stored, device)


class Languages(NamedTuple):
    """The direction of a translation. A language that is not known is None."""

    source: str | None
    target: str | None


@dataclass(frozen=True)
class EvaluatedModel:
    """A model, and the way in which it is to translate a test set.

    Attributes:
        name: The folder or the Hub id, as the user gave it.
        prefix: Goes before each source that is not empty, for a model such as T5, which is told its task in that way.
    """

    name: str
    translator: Translator | ForeignModel
    beam_size: int
    prefix: str = ""

    @property
    def is_foreign(self) -> bool:
        return isinstance(self.translator, ForeignModel)

    @property
    def languages(self) -> Languages:
        """The languages that the model's config names. That of a foreign model seldom names any."""
        config = self.translator.config
        return Languages(getattr(config, "source_lang", None), getattr(config, "target_lang", None))

    @property
    def run(self) -> RunFolder | None:
        """The run that trained the model, if the model still lies in it."""
        return RunFolder.around(self.name)

    def translate(self, sources: list[str], batch_size: int | None = None, split: bool | None = None) -> list[str]:
        """Returns the translation of each source of a test set, and shows its progress.

        The options are those of `Translator.translate`. A foreign model never splits a source into sentences.
        """
        texts = [self.prefix + source if source else "" for source in sources]
        window_size = FOREIGN_WINDOW if self.is_foreign else WINDOW
        translations: list[str] = []
        with progress(f"Translating with {self.name}", len(texts), unit="lines") as bar:
            for start in range(0, len(texts), window_size):
                window = texts[start : start + window_size]
                if isinstance(self.translator, ForeignModel):
                    translations += self.translator.translate(window, self.beam_size, batch_size)
                else:
                    try:
                        translations += translate_test_set(
                            self.translator, window, beam_size=self.beam_size, batch_size=batch_size, split=split
                        )
                    except SentenceTooLongError as error:  # it counts from the start of the window
                        raise SentenceTooLongError(start + error.index, "Test pair", error.limit) from None
                bar.update(len(window))
        return translations


def with_prefix(models: list[EvaluatedModel], prefix: str) -> list[EvaluatedModel]:
    """Returns the models with a prefix. Beside a foreign model, ours gets none, because it would translate it too."""
    has_foreign_model = any(model.is_foreign for model in models)
    return [replace(model, prefix=prefix) if model.is_foreign or not has_foreign_model else model for model in models]


def config_with_languages(models: list[EvaluatedModel]) -> Any:
    """Returns the config of the first model that names its languages, or else that of the first model."""
    named = [model for model in models if all(model.languages)]
    return (named or models)[0].translator.config


def shared_bleu_tokenizer(models: list[EvaluatedModel], lang: str) -> str | None:
    """Returns the BLEU tokenizer that the models were trained to be scored with, or None for the language's own.

    It refuses models that differ in this, because BLEU compares only under one tokenizer.
    """
    tokenizers = {model.name: model.translator.config.bleu_tokenize for model in models if not model.is_foreign}
    signatures = {name: bleu_metric(lang, tokenize).tokenizer_signature for name, tokenize in tokenizers.items()}
    if len(set(signatures.values())) > 1:
        listing = " and ".join(f"{name} with {signature}" for name, signature in signatures.items())
        raise InputError(
            f"These models are scored with different BLEU tokenizers, {listing}, so their scores do not compare. "
            f"Choose one for both with {setting('model.bleu_tokenize')}."
        )
    return next(iter(tokenizers.values()), None)
