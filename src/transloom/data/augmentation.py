"""Ways to get more out of few pairs: the reverse direction, token dropout, placeholders, noise and second copies.

They all change the pairs of one update, with that update's own random numbers.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .alignment import WordAlignment
from .noise import Noise
from .placeholders import MadeUpPlaceholders
from .tokenizer import BpeVocabulary
from .vocabulary import Vocabulary

if TYPE_CHECKING:  # translating imports this file too, and should not wait for `datasets` to load
    from .prepare import TokenizedPairs
    from .settings import DataSettings


class Example(NamedTuple):
    source: np.ndarray
    decoder_input: np.ndarray  # the target, shifted right: to predict `a b c </s>`, the decoder reads `<s> a b c`
    target: np.ndarray


@dataclass
class Augmentation:
    """Turns pairs of token ids into training examples. `DataSettings` explains the rates, and 0 turns each one off."""

    vocabulary: Vocabulary
    reverse_fraction: float = 0.0
    token_dropout: float = 0.0
    consistency: float = 0.0
    placeholder_rate: float = 0.0
    placeholders: MadeUpPlaceholders | None = None
    noise: Noise | None = None

    @classmethod
    def for_pairs(cls, pairs: "TokenizedPairs", settings: "DataSettings") -> "Augmentation":
        """Returns the augmentation that the settings ask for. It learns from the pairs which words are aligned."""
        vocabulary = pairs.vocabulary
        placeholders = noise = None
        if settings.placeholder_rate or settings.noise_rate:
            assert isinstance(vocabulary, BpeVocabulary)  # a published model takes neither
            sample = pairs.sample()
            alignment = WordAlignment(vocabulary, *sample)
            if settings.placeholder_rate:
                placeholders = MadeUpPlaceholders(vocabulary, alignment)
            if settings.noise_rate:
                languages = settings.source_lang, settings.target_lang
                noise = Noise(settings.noise_rate, vocabulary, alignment, sample, *languages)
        return cls(
            vocabulary,
            reverse_fraction=settings.reverse_fraction,
            token_dropout=settings.token_dropout,
            consistency=settings.consistency,
            placeholder_rate=settings.placeholder_rate,
            placeholders=placeholders,
            noise=noise,
        )

    def apply(
        self, sources: list[np.ndarray], targets: list[np.ndarray], progress: float, random: np.random.Generator
    ) -> list[list[Example]]:
        """Returns the examples of one update, at the given fraction of the run.

        The result holds one list, with an example for each pair. For the consistency loss it holds two such lists,
        which differ only in the tokens that are hidden.
        """
        learns_both_directions = progress < self.reverse_fraction
        # While the model learns both directions it is far from overfitting, so a second copy would be wasted.
        copies: list[list[Example]] = [[], []] if self.consistency and not learns_both_directions else [[]]
        # Placeholders lengthen a pair, and one long pair widens its whole batch. So they go to half of the pairs in a
        # few updates, and not to a few pairs in every update.
        placeholders = self.placeholders if random.random() < 2 * self.placeholder_rate else None
        pairs = list(zip(sources, targets, strict=True))
        if self.noise and not learns_both_directions:  # a pair that is turned round would have typos in its target
            pairs = self.noise.add_to(pairs, random)

        for source, target in pairs:
            if placeholders and random.random() < max(0.5, self.placeholder_rate):
                source, target = placeholders.add_to(source, target, random)
            start_id = self.vocabulary.start_id
            if learns_both_directions and random.random() < 0.5:
                assert self.vocabulary.reverse_start_id is not None
                source, target = target, source
                start_id = self.vocabulary.reverse_start_id
            decoder_input = np.concatenate([[start_id], target[:-1]])
            for examples in copies:
                examples.append(
                    Example(self._drop_tokens(source, random), self._drop_tokens(decoder_input, random), target)
                )
        return copies

    def _drop_tokens(self, ids: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Token dropout: returns the ids with a random share of them hidden. Control tokens are never hidden."""
        if not self.token_dropout or self.vocabulary.hidden_id is None:
            return ids
        dropped = ids.astype(np.int64)
        for index in np.flatnonzero(random.random(len(ids)) < self.token_dropout):
            if ids[index] not in self.vocabulary.control_ids:
                dropped[index] = self.vocabulary.hidden_id
        return dropped
