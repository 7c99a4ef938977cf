"""Translating a test set with a Transloom model or, for comparison, with any Hugging Face translation model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from transloom.common.errors import InputError, setting
from transloom.common.progress import progress
from transloom.storage.run_folder import RunFolder
from transloom.translation.limits import SentenceTooLongError
from transloom.translation.translator import Translator, translate_test_set

from .foreign import ForeignModel
from .scores import bleu_metric

# A window is the sentences that are translated between two updates of the progress bar.
WINDOW = 2048
FOREIGN_WINDOW = 256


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
        takes_prefix: Whether it may be such a model.
        ensemble: The names of the models that it is averaged with.
    """

    name: str
    translator: Translator | ForeignModel
    beam_size: int
    prefix: str = ""
    takes_prefix: bool = False
    ensemble: Sequence[str] = ()

    @property
    def is_foreign(self) -> bool:
        return isinstance(self.translator, ForeignModel)

    @property
    def languages(self) -> Languages:
        """The languages that the model's config names. That of a foreign model seldom names any."""
        config = self.translator.config
        return Languages(getattr(config, "source_lang", None), getattr(config, "target_lang", None))

    @property
    def title(self) -> str:
        """What a report calls it."""
        return " + ".join([self.name, *self.ensemble])

    @property
    def runs(self) -> list[RunFolder]:
        """The runs that trained the model and those of its ensemble, as far as they still lie in them."""
        return [run for name in (self.name, *self.ensemble) if (run := RunFolder.around(name))]

    def was_trained_on(self, sources: list[str], targets: list[str]) -> list[bool]:
        """Returns, for each pair, whether one of those runs was trained on one of its sentences."""
        was_seen = np.zeros(len(sources), dtype=bool)
        for run in self.runs:
            was_seen |= run.was_trained_on(sources, targets)
        return list(map(bool, was_seen))

    def translate(self, sources: list[str], batch_size: int | None = None, split: bool | None = None) -> list[str]:
        """Returns the translation of each source of a test set, and shows its progress.

        The options are those of `Translator.translate`. A foreign model never splits a source into sentences.
        """
        texts = [self.prefix + source if source else "" for source in sources]
        window_size = FOREIGN_WINDOW if self.is_foreign else WINDOW
        translations: list[str] = []
        with progress(f"Translating with {self.title}", len(texts), unit="lines") as bar:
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
    """Returns the models with a prefix. If only one of two takes it, the other gets none. It would translate it too."""
    takers = [model for model in models if model.takes_prefix] or models
    return [replace(model, prefix=prefix) if model in takers else model for model in models]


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
