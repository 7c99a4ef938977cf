"""Ways to get more out of few pairs. Each changes the pairs of one update, with that update's own random numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .placeholders import MadeUpPlaceholders
from .tokens import CONTROL_TOKENS, HIDDEN_ID, REVERSE_START_ID, START_ID


class Example(NamedTuple):
    source: np.ndarray
    decoder_input: np.ndarray  # the target, shifted right
    target: np.ndarray


@dataclass
class Augmentation:
    """See `DataSettings`. The default changes nothing."""

    reverse_fraction: float = 0.0
    token_dropout: float = 0.0
    placeholder_rate: float = 0.0
    placeholders: MadeUpPlaceholders | None = None
    consistency: float = 0.0

    def copies(self, progress: float) -> int:
        """How often each pair is shown. While the model still learns both directions, it is far from overfitting."""
        return 2 if self.consistency and progress >= self.reverse_fraction else 1

    def examples(
        self, pairs: Iterable[tuple[np.ndarray, np.ndarray]], progress: float, random: np.random.Generator
    ) -> list[Example]:
        """A pair's copies follow one another, and differ only in their hidden tokens."""
        # One longer pair widens its whole batch. So placeholders go to half the pairs of a few updates.
        placeholders = self.placeholders if random.random() < 2 * self.placeholder_rate else None
        examples = []
        for source, target in pairs:
            start = START_ID
            if placeholders and random.random() < max(0.5, self.placeholder_rate):
                source, target = placeholders.added(source, target, random)
            if progress < self.reverse_fraction and random.random() < 0.5:
                source, target, start = target, source, REVERSE_START_ID
            shifted = np.concatenate([[start], target[:-1]])
            for _ in range(self.copies(progress)):
                examples.append(Example(self._hide_some(source, random), self._hide_some(shifted, random), target))
        return examples

    def _hide_some(self, ids: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if not self.token_dropout:
            return ids
        return np.where((random.random(len(ids)) < self.token_dropout) & (ids >= len(CONTROL_TOKENS)), HIDDEN_ID, ids)
