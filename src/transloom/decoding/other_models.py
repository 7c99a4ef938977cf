"""Any Hugging Face sequence-to-sequence model, to hold a Transloom model against."""

import logging
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from transloom.data.padding import group_by_length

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
        lengths = np.array([len(ids) for ids in self._tokenizer(texts, verbose=False)["input_ids"]])
        if (lengths > most).any():
            log.warning("%d sentences are cut to the model's limit of %d tokens.", (lengths > most).sum(), most)
        translations = [""] * len(texts)
        not_blank = np.flatnonzero([bool(text) for text in texts])
        for rows in group_by_length(lengths, MAX_BATCH_TOKENS, batch_size or BATCH_SIZE, not_blank):
            batch = [texts[row] for row in rows]
            inputs = self._tokenizer(batch, padding=True, truncation=True, max_length=most, return_tensors="pt")
            ids = self._model.generate(
                inputs["input_ids"].to(self._model.device),
                attention_mask=inputs["attention_mask"].to(self._model.device),
                num_beams=beam_size or BEAM_SIZE,
                do_sample=False,
                max_length=min(most, LENGTH_RATIO * int(lengths[rows].max()) + LENGTH_SLACK),
            )
            for row, text in zip(rows, self._tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True):
                translations[row] = " ".join(text.splitlines()).strip()
        return translations
