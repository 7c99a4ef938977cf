"""Held-out pairs on their way through a validation or a test: shared out as batches, and gathered again for a score."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from torch import distributed

from transloom.evaluation.metric import TranslationMetric
from transloom.evaluation.scores import bleu_metric
from transloom.model import TransloomConfig
from transloom.storage.run_folder import TextPairs
from transloom.text.languages import language_code

MAX_BATCH_PAIRS = 1024


class HeldOutPair(NamedTuple):
    row: int  # its index in its split
    source: str
    reference: str


class HeldOutBatches:
    """One process's share of a validation or test split. All processes get as many batches, even if some are empty.

    `limit` is the Trainer's limit on these batches, such as `limit_val_batches`.
    """

    def __init__(self, split: TextPairs, rank: int = 0, world_size: int = 1, limit: float | None = None) -> None:
        pairs = [HeldOutPair(row, *texts) for row, texts in enumerate(zip(*split, strict=True))]
        count = math.ceil(len(pairs) / (MAX_BATCH_PAIRS * world_size))
        if limit and limit < 1:  # Lightning refuses a share that comes to less than one batch
            count = max(count, math.ceil(1 / limit))
        self._batches = [pairs[index::count][rank::world_size] for index in range(count)]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[HeldOutPair]]:
        return iter(self._batches)


class BatchResult(NamedTuple):
    summed_loss: float
    tokens: int
    translations: dict[HeldOutPair, str]


@dataclass
class Assessment:
    """The result of a validation or a test."""

    scores: dict[str, Any] = field(default_factory=dict)  # the loss, and what `TranslationMetric` gives
    pairs: list[HeldOutPair] = field(default_factory=list)
    translations: list[str] = field(default_factory=list)

    @classmethod
    def of_batches(cls, results: list[BatchResult], config: TransloomConfig, world_size: int) -> "Assessment":
        """Scores the batches of all processes together, because BLEU is no mean of its parts' scores."""
        if world_size > 1:
            results_by_process: list[Any] = [None] * world_size
            distributed.all_gather_object(results_by_process, results)
            results = list(chain.from_iterable(results_by_process))

        translation_of: dict[HeldOutPair, str] = {}
        for result in results:
            translation_of |= result.translations
        pairs = sorted(translation_of)
        translations = [translation_of[pair] for pair in pairs]
        # If a word splitter is missing, this names our setting, where the metric would name its own argument.
        bleu_metric(config.target_lang, config.bleu_tokenize)
        scores = TranslationMetric(keep_in_memory=True).compute(
            predictions=translations,
            references=[pair.reference for pair in pairs],
            lang=language_code(config.target_lang),
            tokenize=config.bleu_tokenize,
        )
        loss = sum(result.summed_loss for result in results) / sum(result.tokens for result in results)
        return cls({"loss": loss, **scores}, pairs, translations)
