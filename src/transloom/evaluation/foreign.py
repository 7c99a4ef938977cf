"""A translation model of another architecture, such as T5 or NLLB, which transformers runs with its own classes."""

import logging
from collections.abc import Sequence
from typing import Any

from transloom.common.errors import InputError, setting
from transloom.search.backend import in_batches
from transloom.search.policy import MAX_INPUT_TOKENS
from transloom.storage.loading import LoadedModel, ModelName, load_stored_model, opening_model
from transloom.text.languages import best_matches
from transloom.translation.limits import SentenceTooLongError

log = logging.getLogger(__name__)


class ForeignModel:
    """A sequence-to-sequence model that our Transformer cannot run. No code from its folder is ever run."""

    BEAM_SIZE = 4
    BATCH_SIZE = 32
    MAX_BATCH_TOKENS = 2048
    # A translation may have this many tokens for each source token, and a few more. That is generous, because another
    # tokenizer may spend many more tokens on one language than on the other.
    LENGTH_RATIO = 3
    LENGTH_SLACK = 10

    def __init__(self, location: str, device_name: str | None) -> None:
        # Only now, because `load_any_model` must open a CTranslate2 export without them.
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        from transloom.search.devices import chosen_device

        device = chosen_device(device_name)
        self._model: Any = AutoModelForSeq2SeqLM.from_pretrained(location, trust_remote_code=False).to(device)
        self._tokenizer: Any = AutoTokenizer.from_pretrained(location, trust_remote_code=False)
        self.config = self._model.config
        # A model with relative positions, such as T5, has no limit of its own.
        self._max_tokens = getattr(self.config, "max_position_embeddings", None) or MAX_INPUT_TOKENS

    @property
    def has_language_tokens(self) -> bool:
        """Whether the model is told its languages by tokens, as NLLB, M2M100 and mBART-50 are."""
        return hasattr(self._tokenizer, "src_lang")

    def choose_direction(self, source_lang: str | None, target_lang: str | None) -> None:
        """Sets the languages of a model that has tokens for them."""
        tokenizer, search = self._tokenizer, self._model.generation_config
        if not self.has_language_tokens:
            return
        if search.forced_bos_token_id is not None and not (source_lang and target_lang):
            return  # it was saved with a direction
        if not (source_lang and target_lang):
            raise InputError(
                f"This model has many languages. Give {setting('source_lang')} and {setting('target_lang')}."
            )
        tokenizer.src_lang = self._language_token(source_lang).strip("_")  # M2M100 writes de as __de__
        search.forced_bos_token_id = tokenizer.convert_tokens_to_ids(self._language_token(target_lang))

    def _language_token(self, lang: str) -> str:
        tokens: list[str] = self._tokenizer.all_special_tokens
        matches = [tokens[index] for index in best_matches(lang, tokens)]
        if not matches:
            raise InputError(f"This model has no token for the language {lang}.")
        if len(matches) > 1:
            raise InputError(f"This model has several tokens for {lang}. Give one of {', '.join(matches)}.")
        return matches[0]

    def refuse_long(self, texts: list[str], lines_before: int) -> None:
        """Refuses a text of which `translate` would cut off the end."""
        for index, length in enumerate(self._lengths(texts), start=lines_before):
            if length > self._max_tokens:
                raise SentenceTooLongError(index, "Line", f"{self._max_tokens:,} tokens")

    def _lengths(self, texts: list[str]) -> list[int]:
        return [len(ids) for ids in self._tokenizer(texts, verbose=False)["input_ids"]]

    def translate(self, texts: list[str], beam_size: int, batch_size: int | None) -> list[str]:
        """Returns one line for each text, in order. An empty text gives an empty line."""
        lengths = self._lengths(texts)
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
    name: ModelName, device_name: str | None = None, trust_remote_code: bool = False, ensemble: Sequence[str] = ()
) -> LoadedModel | ForeignModel:
    """Returns a model, whether or not it is a Transloom model, on the given device or else on the best one.

    `ensemble` names further models to average it with.
    """
    with opening_model(name, trust_remote_code) as stored:
        if stored.format == "foreign":
            if ensemble:
                raise InputError(f"{setting('ensemble')} needs a Transloom or a Marian model, and it is another kind.")
            return ForeignModel(stored.location, device_name)
        model = load_stored_model(stored, device_name)
    if not ensemble:
        return model
    from transloom.storage.ensemble import with_ensemble

    return with_ensemble(model, ensemble, trust_remote_code)
