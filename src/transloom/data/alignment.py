"""Word alignment: which words of a training pair translate each other, to judge by the pairs that they share."""

from typing import NamedTuple

import numpy as np

from transloom.text.writing_systems import is_spaced_letter

from .vocabulary import Vocabulary

MIN_SHARED_PAIRS = 3
# Before a word and its translation are replaced, it must be this sure that they translate each other.
MIN_DICE = 0.4
# Words that come in a larger share of the pairs are mostly articles and the like, which nothing replaces.
MAX_WORD_SHARE = 0.05
MAX_COUNTED_COOCCURRENCES = 4_000_000

# The token ids of a source and of its target.
IdPair = tuple[np.ndarray, np.ndarray]


class Link(NamedTuple):
    """The indices of a source token and a target token that translate each other."""

    source: int
    target: int

    def closely_follows(self, other: "Link", max_distance: int) -> bool:
        """Whether this link's words come after the other's on both sides, by at most so many tokens."""
        return 0 < self.source - other.source <= max_distance and 0 < self.target - other.target <= max_distance


class WordAlignment:
    """Learns the usual translation of each word from a sample of the training pairs. A word is one token here.

    The usual translation is the target word with the highest Dice coefficient: twice the pairs that have both words,
    over the pairs that have the one plus the pairs that have the other.
    """

    def __init__(self, vocabulary: Vocabulary, sources: list[np.ndarray], targets: list[np.ndarray]) -> None:
        # Each of these arrays has one value for each token id.
        tokens = [token or " " for token in vocabulary.tokens_of(range(len(vocabulary)))]
        self._continues_word = np.array([is_spaced_letter(token[0]) for token in tokens])
        self._continues_word[list(vocabulary.byte_values)] = True
        is_word = np.array([token.strip().isalpha() for token in tokens])
        self._translation, self._dice, self._share_of_pairs = _usual_translations(sources, targets, is_word)

    def links(self, source: np.ndarray, target: np.ndarray, min_dice: float, max_share: float = 1.0) -> list[Link]:
        """Returns the whole words of a pair that translate each other and no other, in the order of the source.

        Args:
            min_dice: How sure a link must be, from 0 to 1.
            max_share: Source words that come in a larger share of the pairs are left out.
        """
        is_wanted = (self._dice[source] >= min_dice) & (self._share_of_pairs[source] <= max_share)
        is_linked = (self._translation[source][:, None] == target) & is_wanted[:, None]  # (source, target)
        is_linked &= (is_linked.sum(axis=0) == 1) & (is_linked.sum(axis=1, keepdims=True) == 1)
        is_linked &= self._is_whole_word(source)[:, None] & self._is_whole_word(target)
        return [Link(*indices) for indices in np.argwhere(is_linked).tolist()]

    def _is_whole_word(self, ids: np.ndarray) -> np.ndarray:
        """Returns, for each token, whether it is joined to neither of its neighbours."""
        joins = self._continues_word[ids[1:]]  # between each token and the next
        return ~(np.append(False, joins) | np.append(joins, False))


def _usual_translations(
    sources: list[np.ndarray], targets: list[np.ndarray], is_word: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns, for each token id: its usual translation or -1, their Dice coefficient, and its share of the sources."""
    vocab_size = len(is_word)
    word_sets = [
        (np.unique(source[is_word[source]]).astype(np.int64), np.unique(target[is_word[target]]).astype(np.int64))
        for source, target in zip(sources, targets, strict=True)
    ]
    # A pair costs as much as its source words times its target words, so the cheapest pairs are counted first.
    costs = np.array([len(source) * len(target) for source, target in word_sets])
    cheapest_first = np.argsort(costs, kind="stable")
    affordable = max(1, np.searchsorted(np.cumsum(costs[cheapest_first]), MAX_COUNTED_COOCCURRENCES))
    word_sets = [word_sets[index] for index in cheapest_first[:affordable]]

    source_counts = np.bincount(np.concatenate([source for source, _ in word_sets]), minlength=vocab_size)
    target_counts = np.bincount(np.concatenate([target for _, target in word_sets]), minlength=vocab_size)
    # Each co-occurrence of two words is written as one number, so that numpy can count them.
    cooccurrences = np.concatenate([(source[:, None] * vocab_size + target).ravel() for source, target in word_sets])
    distinct, shared_counts = np.unique(cooccurrences, return_counts=True)
    source_words, target_words = np.divmod(distinct, vocab_size)
    dice = 2 * shared_counts / (source_counts[source_words] + target_counts[target_words])

    candidates = np.flatnonzero(shared_counts >= MIN_SHARED_PAIRS)
    best_first = candidates[np.argsort(-dice[candidates], kind="stable")]
    aligned_sources, best_of_each = np.unique(source_words[best_first], return_index=True)
    translation, best_dice = np.full(vocab_size, -1), np.zeros(vocab_size)
    translation[aligned_sources] = target_words[best_first[best_of_each]]
    best_dice[aligned_sources] = dice[best_first[best_of_each]]
    return translation, best_dice, source_counts / len(word_sets)
