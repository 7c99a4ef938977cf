"""Words and phrases, cut out of sentence pairs, from which a model learns not to invent a sentence around a word."""

from itertools import combinations

import numpy as np

from transloom.text.casing import upper

from .alignment import IdPair, Link, WordAlignment
from .vocabulary import Vocabulary

# How sure it must be that two words translate each other.
MIN_DICE = 0.2
MAX_PHRASE_DISTANCE = 3  # from a phrase's first token to its last
MAX_TOKENS = 6  # of either side of a short pair
CAPITALISED_SHARE = 0.3


class ShortPairs:
    """Makes pairs of the words and the phrases that are known to translate each other."""

    def __init__(self, vocabulary: Vocabulary, alignment: WordAlignment, source_lang: str) -> None:
        self._vocabulary, self._alignment, self._source_lang = vocabulary, alignment, source_lang
        self._tokens = vocabulary.tokens_of(range(len(vocabulary)))

    def cut_out_of(self, pairs: list[IdPair], random: np.random.Generator) -> list[IdPair]:
        """Returns the short pairs within some pairs, but no more than take up the same room in a batch."""
        found = [texts for source, target in pairs for texts in self._words_and_phrase(source, target, random)]
        short_pairs = []
        # Each comes once, or else the commonest words would fill the update.
        for source_text, target_text in dict.fromkeys(found):
            if random.random() < CAPITALISED_SHARE:
                source_text = upper(source_text[0], self._source_lang) + source_text[1:]
            source, target = self._vocabulary.encode([source_text, target_text])
            if max(len(source), len(target)) <= MAX_TOKENS:
                short_pairs.append((np.array(source), np.array(target)))

        room = len(pairs) * max(len(ids) for pair in pairs for ids in pair)
        chosen = random.permutation(len(short_pairs))[: room // MAX_TOKENS]
        return [short_pairs[index] for index in chosen]

    def _words_and_phrase(
        self, source: np.ndarray, target: np.ndarray, random: np.random.Generator
    ) -> list[tuple[str, str]]:
        """Returns the source and the target text of each aligned word of a pair, and of one of its phrases."""
        links = self._alignment.links(source, target, MIN_DICE)
        stretches = [(link, link) for link in links]
        if phrases := _phrases(links):
            stretches.append(phrases[random.integers(len(phrases))])

        texts = []
        for first, last in stretches:
            source_tokens = [self._tokens[token_id] for token_id in source[first.source : last.source + 1]]
            target_tokens = [self._tokens[token_id] for token_id in target[first.target : last.target + 1]]
            if all(token.strip().isalpha() for token in source_tokens + target_tokens):
                # The target keeps the space before it, and so the very tokens that the model knows from sentences.
                texts.append(("".join(source_tokens).strip(), "".join(target_tokens)))
        return texts


def _phrases(links: list[Link]) -> list[tuple[Link, Link]]:
    """Returns the first and the last link of each short phrase."""
    return [(first, last) for first, last in combinations(links, 2) if _is_phrase(first, last, links)]


def _is_phrase(first: Link, last: Link, links: list[Link]) -> bool:
    """Whether the words from one link to another say the same on both sides, as far as the links can tell."""
    if not last.closely_follows(first, MAX_PHRASE_DISTANCE):
        return False
    # A longer side mostly has a word that the other puts elsewhere, as in "A man" and "Ein bärtiger Mann".
    if last.source - first.source != last.target - first.target:
        return False
    # No word inside the phrase may be linked to one outside it.
    return all(
        (first.source <= link.source <= last.source) == (first.target <= link.target <= last.target) for link in links
    )
