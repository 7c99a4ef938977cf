"""The half of a translator that sees only token ids. It takes any number of sentences, and makes its own batches."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from transloom.data.grouping import group_by_length

from .policy import Hypothesis, SearchPolicy

Sentences = Sequence[list[int]]
Result = TypeVar("Result")

# These bound a batch's memory, whatever the batch size.
MAX_SEARCHED_TOKENS = 32_768  # beams times source tokens
MAX_RATED_TOKENS = 4096  # fewer, because rating holds the logits of every position at once
MAX_LOGITS = 2**25  # a large model reaches this many values first


class Backend(Protocol):
    """An engine that runs a model. `batch_size` is the most sentences that it may take at once."""

    def search(self, sources: Sentences, policy: SearchPolicy, batch_size: int) -> list[list[Hypothesis]]:
        """Returns each source's translations, the best first."""

    def sample(
        self, sources: Sentences, policy: SearchPolicy, seeds: Sentences, temperature: float, batch_size: int
    ) -> list[Hypothesis]:
        """Returns one translation of each source, drawn with that source's seed."""

    def rate(self, sources: Sentences, targets: Sentences, batch_size: int) -> list[float]:
        """Returns the mean log-probability of each target's tokens."""


def pair_lengths(sources: Sentences, targets: Sentences) -> list[int]:
    """Returns the length of each pair's longer side."""
    return [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]


def in_batches(
    work: Callable[[list[int]], list[Result]],
    lengths: list[int],
    max_tokens: int,
    batch_size: int,
    map_batches: Callable[..., Iterable[list[Result]]] = map,
) -> list[Result]:
    """Calls `work` with the indices of sentences of about one length, and returns its results in the first order."""
    batches = [batch.tolist() for batch in group_by_length(np.array(lengths, dtype=int), max_tokens, batch_size)]
    results: dict[int, Result] = {}
    for indices, batch_results in zip(batches, map_batches(work, batches), strict=True):
        results.update(zip(indices, batch_results, strict=True))
    return [results[index] for index in range(len(lengths))]
