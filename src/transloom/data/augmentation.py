"""Ways to get more out of few pairs: made-up placeholders, and noise.

Both change the pairs of one update, with that update's own random numbers.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from transloom.text.languages import Direction

from .alignment import WordAlignment
from .direction import tagged_for
from .noise import Noise
from .placeholders import MadeUpPlaceholders
from .tokenizer import BpeVocabulary
from .vocabulary import Vocabulary

if TYPE_CHECKING:  # translating imports this file too, and should not wait for `datasets` to load
    from .pairs import TokenizedPairs
    from .settings import DataSettings


class Example(NamedTuple):
    source: np.ndarray
    decoder_input: np.ndarray  # the target, shifted right: to predict `a b c </s>`, the decoder reads `<s> a b c`
    target: np.ndarray


@dataclass
class Augmentation:
    """Turns pairs of token ids into training examples. `DataSettings` explains the rates, and 0 turns each one off."""

    vocabulary: Vocabulary
    placeholder_rate: float = 0.0
    placeholders: MadeUpPlaceholders | None = None
    noise: Noise | None = None

    @classmethod
    def for_direction(cls, direction: Direction, pairs: "TokenizedPairs", settings: "DataSettings") -> "Augmentation":
        """Returns the augmentation that the settings ask for. It learns from the pairs which words are aligned."""
        vocabulary = tagged_for(None, pairs.vocabulary)
        placeholders = noise = None
        if settings.placeholder_rate or settings.noise_rate:
            assert isinstance(vocabulary, BpeVocabulary)  # a published model takes neither
            sample = pairs.sample(direction)
            alignment = WordAlignment(vocabulary, *sample)
            if settings.placeholder_rate:
                placeholders = MadeUpPlaceholders(vocabulary, alignment)
            if settings.noise_rate:
                noise = Noise(settings.noise_rate, vocabulary, alignment, sample, *direction)
        return cls(vocabulary, settings.placeholder_rate, placeholders, noise)

    def apply(
        self, sources: list[np.ndarray], targets: list[np.ndarray], random: np.random.Generator, tag_count: int = 0
    ) -> list[Example]:
        """Returns the examples of one update. Its sources all begin with the same `tag_count` tags, which stay."""
        # Placeholders lengthen a pair, and one long pair widens its whole batch. So they go to half of the pairs in a
        # few updates, and not to a few pairs in every update.
        share_of_pairs = max(0.5, self.placeholder_rate)
        share_of_updates = self.placeholder_rate / share_of_pairs
        placeholders = self.placeholders if random.random() < share_of_updates else None
        tags = sources[0][:tag_count]
        pairs = [(source[tag_count:], target) for source, target in zip(sources, targets, strict=True)]
        if self.noise:
            pairs = self.noise.add_to(pairs, random)

        examples = []
        for source, target in pairs:
            if placeholders and random.random() < share_of_pairs:
                source, target = placeholders.add_to(source, target, random)
            decoder_input = np.concatenate([[self.vocabulary.start_id], target[:-1]])
            examples.append(Example(np.concatenate([tags, source]), decoder_input, target))
        return examples
