"""Noise: training on text as people type it, and on what a corpus lacks.

A corpus holds tidy, whole sentences about a few people and things. A model that has seen nothing else turns any input
into one of those: a typo changes the subject, 17 becomes 195, and the word "dog" becomes "Ein Hotdog."
"""

import numpy as np

from transloom.text.names import copies_names

from .alignment import IdPair, WordAlignment
from .made_up_facts import MadeUpFacts
from .short_pairs import ShortPairs
from .tokenizer import BpeVocabulary
from .typist import Typist

# This share of the noisy updates is cut up into words and phrases.
CUT_UP_SHARE = 0.08
# What the pairs of any other noisy update get. Each is drawn by itself, so a pair may get several.
TYPO_SHARE = 0.75
LOWER_CASE_SHARE = 0.15
NO_STOP_SHARE = 0.3
NAME_SHARE = 0.15
NUMBER_SHARE = 0.1


class Noise:
    """Alters the pairs of an update.

    Args:
        rate: The share of the updates that are noisy.
        sample: The sources and the targets of some training pairs.
    """

    def __init__(
        self,
        rate: float,
        vocabulary: BpeVocabulary,
        alignment: WordAlignment,
        sample: tuple[list[np.ndarray], list[np.ndarray]],
        source_lang: str,
        target_lang: str,
    ) -> None:
        self._rate = rate
        self._typist = Typist(vocabulary, source_lang)
        self._facts = MadeUpFacts(vocabulary, alignment, sample, copies_names(source_lang, target_lang))
        self._short_pairs = ShortPairs(vocabulary, alignment, source_lang)

    def add_to(self, pairs: list[IdPair], random: np.random.Generator) -> list[IdPair]:
        """Returns the pairs to train on in place of the given ones."""
        # A typo lengthens a source, and one long source widens its whole batch. So noise goes to the pairs of some
        # updates, and not to some pairs of every update. Likewise a word is never padded to the length of a sentence.
        if random.random() >= self._rate:
            return pairs
        if random.random() < CUT_UP_SHARE:
            return self._short_pairs.cut_out_of(pairs, random) or pairs
        return [self._alter(source, target, random) for source, target in pairs]

    def _alter(self, source: np.ndarray, target: np.ndarray, random: np.random.Generator) -> IdPair:
        if random.random() < TYPO_SHARE:
            source = self._typist.with_typo(source, target, random)
        if random.random() < LOWER_CASE_SHARE:
            source = self._typist.in_lower_case(source)
        if random.random() < NO_STOP_SHARE:
            source, target = self._typist.without_stop(source, target)
        if random.random() < NAME_SHARE:
            source, target = self._facts.with_name(source, target, random)
        if random.random() < NUMBER_SHARE:
            source, target = self._facts.with_number(source, target, random)
        return source, target
