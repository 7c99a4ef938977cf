"""Any Hugging Face sequence-to-sequence model, to hold a Transloom model against."""

import logging
import os
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from transloom.search.backend import in_batches
from transloom.storage.loading import opening_model

log = logging.getLogger(__name__)

BEAM_SIZE, BATCH_SIZE, MAX_BATCH_TOKENS = 4, 32, 2048
# Generous, because another tokenizer may spend many more tokens on one language than on the other.
LENGTH_RATIO, LENGTH_SLACK = 3, 10


class OtherModel:
    """Only models that transformers itself has the code for."""

    def __init__(self, location: str, device: torch.device) -> None:
        self._model: Any = AutoModelForSeq2SeqLM.from_pretrained(location, trust_remote_code=False).to(device)
        self._tokenizer: Any = AutoTokenizer.from_pretrained(location, trust_remote_code=False)
        self.config = self._model.config

    def translate(self, texts: list[str], beam_size: int | None, batch_size: int | None) -> list[str]:
        most = getattr(self.config, "max_position_embeddings", None) or 10**6
        lengths = [len(ids) for ids in self._tokenizer(texts, verbose=False)["input_ids"]]
        if too_long := sum(length > most for length in lengths):
            log.warning("%d sentences are cut to the model's limit of %d tokens.", too_long, most)

        def generate(indices: list[int]) -> list[str]:
            batch = [texts[index] for index in indices]
            inputs = self._tokenizer(batch, padding=True, truncation=True, max_length=most, return_tensors="pt")
            ids = self._model.generate(
                inputs["input_ids"].to(self._model.device),
                attention_mask=inputs["attention_mask"].to(self._model.device),
                num_beams=beam_size or BEAM_SIZE,
                do_sample=False,
                max_length=min(most, LENGTH_RATIO * inputs["input_ids"].size(1) + LENGTH_SLACK),
            )
            decoded = self._tokenizer.batch_decode(ids, skip_special_tokens=True)
            return [" ".join(text.splitlines()).strip() for text in decoded]

        translations = in_batches(generate, lengths, MAX_BATCH_TOKENS, batch_size or BATCH_SIZE)
        return [text and translation for text, translation in zip(texts, translations, strict=True)]


def load_other_model(name: str | os.PathLike[str], device: torch.device) -> OtherModel | None:
    """None if it is one of ours."""
    with opening_model(name) as stored:
        return OtherModel(stored.location, device) if stored.format == "foreign" else None
