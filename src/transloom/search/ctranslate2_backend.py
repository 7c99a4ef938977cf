"""Searching with CTranslate2, for a folder from `export --format ctranslate2`."""

from collections.abc import Sequence
from itertools import repeat
from statistics import fmean
from typing import Any

import torch
from transformers import PreTrainedTokenizerFast

from transloom.common.errors import InputError, import_extra
from transloom.data.tokens import CONTROL_TOKENS, banned_after
from transloom.model import TransloomConfig

from .backend import Batch
from .policy import Hypothesis


class CTranslate2Backend:
    def __init__(
        self, folder: str, config: TransloomConfig, tokenizer: PreTrainedTokenizerFast, device: torch.device
    ) -> None:
        if device.type not in ("cpu", "cuda"):
            raise InputError(f"CTranslate2 runs on cpu or cuda, not {device.type}.")
        self._config = config
        self._tokenizer: Any = tokenizer.backend_tokenizer
        self._engine = import_extra("ctranslate2", "ctranslate2").Translator(
            folder, device.type, device_index=device.index or 0, intra_threads=torch.get_num_threads()
        )

    def search(self, sources: Batch, beam_size: int, length_penalty: float) -> list[list[Hypothesis]]:
        limits = [self._config.max_translation_length(len(ids)) for ids in sources]
        results = self._engine.translate_batch(
            self._tokens(sources),
            beam_size=beam_size,
            num_hypotheses=beam_size,
            patience=2,  # with 1 it stops once a beam's worth have ended, even if one that is still running leads
            length_penalty=length_penalty,
            max_input_length=0,
            max_decoding_length=max(limits),  # it takes one for the whole batch, so each is cut to its own below
            suppress_sequences=[[CONTROL_TOKENS[token_id]] for token_id in banned_after(sources)],
            return_scores=True,
            return_end_token=True,
        )

        def hypothesis(tokens: list[str], score: float, limit: int) -> Hypothesis:
            # It knows no length offset, so its translations are ranked again.
            score *= len(tokens) ** length_penalty / self._config.length_divisor(len(tokens), length_penalty)
            return Hypothesis(list(map(self._tokenizer.token_to_id, tokens[:limit])), score)

        return [
            sorted(map(hypothesis, result.hypotheses, result.scores, repeat(limit)), key=lambda found: -found.score)
            for result, limit in zip(results, limits, strict=True)
        ]

    def sample(
        self, sources: Batch, seeds: Sequence[Sequence[int]], temperature: float, length_penalty: float
    ) -> list[Hypothesis]:
        raise InputError(
            "CTranslate2 cannot take a seed for each sentence. To sample, give the run or its model folder."
        )

    def rate(self, sources: Batch, targets: Batch) -> list[float]:
        without_ends = self._tokens([ids[:-1] for ids in targets])  # it adds them itself
        results = self._engine.score_batch(self._tokens(sources), without_ends, max_input_length=0)
        return [fmean(result.log_probs) for result in results]

    def _tokens(self, batch: Batch) -> list[list[str]]:
        return [list(map(self._tokenizer.id_to_token, ids)) for ids in batch]
