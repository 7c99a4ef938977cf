"""Searching with the CTranslate2 engine, for a folder that `export --format ctranslate2` has written."""

import os
import sys
from statistics import fmean
from typing import Any

from transloom.common.errors import InputError, import_extra
from transloom.data.vocabulary import Vocabulary

from .backend import MAX_RATED_TOKENS, MAX_SEARCHED_TOKENS, Sentences, in_batches, pair_lengths
from .policy import Hypothesis, SearchPolicy, best_first


def import_ctranslate2() -> Any:
    # On Windows, it and torch each bring Intel's OpenMP, whose second copy would end the process.
    if os.name == "nt" and "torch" in sys.modules:
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    return import_extra("ctranslate2", "ctranslate2")


class CTranslate2Backend:
    """A `Backend` over CTranslate2, which takes and gives tokens as strings."""

    def __init__(self, folder: str, vocabulary: Vocabulary, device_name: str) -> None:
        device, _, index = device_name.partition(":")
        if device not in ("cpu", "cuda") or not (index or "0").isdecimal():
            raise InputError(f"CTranslate2 runs on cpu or cuda, not {device_name}.")
        self._vocabulary = vocabulary
        self._engine = import_ctranslate2().Translator(folder, device, device_index=int(index or 0))
        # It looks for its CUDA libraries only at the first sentence, and their lack should show while it is loaded.
        self.rate([[vocabulary.end_id] * 2], [[vocabulary.end_id] * 2], batch_size=1)

    def search(self, sources: Sentences, policy: SearchPolicy, batch_size: int) -> list[list[Hypothesis]]:
        def search_batch(indices: list[int]) -> list[list[Hypothesis]]:
            return self._search([sources[index] for index in indices], policy)

        lengths = [len(source) for source in sources]
        return in_batches(search_batch, lengths, MAX_SEARCHED_TOKENS // policy.beam_size, batch_size)

    def _search(self, sources: Sentences, policy: SearchPolicy) -> list[list[Hypothesis]]:
        vocabulary = self._vocabulary
        limits = [policy.length_limit(source) for source in sources]
        results = self._engine.translate_batch(
            [vocabulary.tokens_of(source) for source in sources],
            beam_size=policy.beam_size,
            num_hypotheses=policy.beam_size,
            patience=2,  # with 1 it stops once `beam_size` translations have ended, even if a live beam leads them
            length_penalty=policy.length_penalty,
            max_input_length=0,
            max_decoding_length=max(limits),  # it takes one limit for the batch, so each is cut to its own below
            suppress_sequences=[[token] for token in vocabulary.tokens_of(policy.banned_for(sources), "target")],
            return_scores=True,
            return_end_token=True,
        )
        translations = []
        for result, limit in zip(results, limits, strict=True):
            hypotheses = []
            for tokens, engine_score in zip(result.hypotheses, result.scores, strict=True):
                # The engine knows no length offset, so its length penalty is undone, and ours is applied.
                logprob = engine_score * len(tokens) ** policy.length_penalty
                ids = vocabulary.ids_of(tokens[:limit], "target")
                hypotheses.append(Hypothesis(ids, policy.score(logprob, len(tokens))))
            translations.append(best_first(hypotheses))
        return translations

    def sample(
        self, sources: Sentences, policy: SearchPolicy, seeds: Sentences, temperature: float, batch_size: int
    ) -> list[Hypothesis]:
        raise InputError(
            "CTranslate2 cannot take a seed for each sentence. To sample, give the run or its model folder."
        )

    def rate(self, sources: Sentences, targets: Sentences, batch_size: int) -> list[float]:
        def rate_batch(indices: list[int]) -> list[float]:
            results = self._engine.score_batch(
                [self._vocabulary.tokens_of(sources[index]) for index in indices],
                # It adds the end token itself.
                [self._vocabulary.tokens_of(targets[index][:-1], "target") for index in indices],
                max_input_length=0,
            )
            return [fmean(result.log_probs) for result in results]

        return in_batches(rate_batch, pair_lengths(sources, targets), MAX_RATED_TOKENS, batch_size)
