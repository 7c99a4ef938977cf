"""Held-out pairs on their way through a validation or a test: shared out as batches, and gathered again for a score."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from torch import distributed

from transloom.common.errors import InputError, setting
from transloom.corpus.corpus import read_split
from transloom.corpus.readers.pair import NoPairsError
from transloom.corpus.settings import MixtureSettings, Names, listed
from transloom.evaluation.metric import TranslationMetric
from transloom.evaluation.scores import bleu_metric, mean_scores
from transloom.model import TransloomConfig
from transloom.storage.run_folder import HeldOut, TextPairs
from transloom.text.languages import Direction, language_code

MAX_BATCH_PAIRS = 1024


class HeldOutPair(NamedTuple):
    row: int  # its index in its split
    source: str
    reference: str
    direction: Direction


class HeldOutBatches:
    """One process's share of a validation or test split. All processes get as many batches, even if some are empty.

    `limit` is the Trainer's limit on these batches, such as `limit_val_batches`.
    """

    def __init__(self, split: HeldOut, rank: int = 0, world_size: int = 1, limit: float | None = None) -> None:
        rows = [(*texts, direction) for direction, pairs in split.items() for texts in zip(*pairs, strict=True)]
        pairs = [HeldOutPair(index, *row) for index, row in enumerate(rows)]
        count = math.ceil(len(pairs) / (MAX_BATCH_PAIRS * world_size))
        if limit and limit < 1:  # Lightning refuses a share that comes to less than one batch
            count = max(count, math.ceil(1 / limit))
        self._batches = [pairs[index::count][rank::world_size] for index in range(count)]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[HeldOutPair]]:
        return iter(self._batches)


def read_held_out(corpus: Names, split: str, settings: MixtureSettings, directions: list[Direction]) -> HeldOut:
    """Returns the pairs of a corpus to score on, in those of the directions that it has."""
    held_out: HeldOut = {}
    for direction in directions:
        try:
            held_out[direction] = TextPairs(*read_split(corpus, split, settings.for_direction(direction)))
        except NoPairsError:
            if direction == directions[-1] and not held_out:
                raise
    if len({(*pairs.sources, *pairs.targets) for pairs in held_out.values()}) < len(held_out):
        raise InputError(
            f"{', '.join(listed(corpus))} does not name its languages. Choose one direction, with "
            f"{setting('data.source_lang')} and {setting('data.target_lang')}."
        )
    return held_out


class BatchResult(NamedTuple):
    """What the model made of a batch's pairs of one direction."""

    direction: Direction
    summed_loss: float
    tokens: int
    translations: dict[HeldOutPair, str]


@dataclass
class Assessment:
    """The result of a validation or a test."""

    # The loss and what `TranslationMetric` gives. `mean_scores` has the form for several directions.
    scores: dict[str, Any] = field(default_factory=dict)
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
        scores = {
            direction: _scores(direction, [result for result in results if result.direction == direction], config)
            for direction in dict.fromkeys(pair.direction for pair in pairs)
        }
        return cls(mean_scores(scores), pairs, [translation_of[pair] for pair in pairs])


def _scores(direction: Direction, results: list[BatchResult], config: TransloomConfig) -> dict[str, Any]:
    lang = config.target_lang or direction.target
    # If a word splitter is missing, this names our setting, where the metric would name its own argument.
    bleu_metric(lang, config.bleu_tokenize)
    scores = TranslationMetric(keep_in_memory=True).compute(
        predictions=[translation for result in results for translation in result.translations.values()],
        references=[pair.reference for result in results for pair in result.translations],
        lang=language_code(lang),
        tokenize=config.bleu_tokenize,
    )
    return {"loss": sum(result.summed_loss for result in results) / sum(result.tokens for result in results), **scores}
