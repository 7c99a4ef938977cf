"""Made-up names and numbers, from which a model learns to copy those that its corpus lacks.

Each takes the place of a word and of its translation. The sentence may then make no sense, but the pair is still right.
"""

import unicodedata
from collections import Counter

import numpy as np
import regex

from .alignment import MAX_WORD_SHARE, MIN_DICE, IdPair, Link, WordAlignment
from .vocabulary import Vocabulary

# This share of the names replaces the first two words, such as "A man", because a name is so often the subject.
SUBJECT_SHARE = 0.5
MAX_DIGITS = 4

_LATIN_WORD = regex.compile(r" \p{Latin}{4,}")


class MadeUpFacts:
    """Puts the same new name or number into both sides of a pair.

    Args:
        sample: The sources and the targets of some training pairs.
        copies_names: Whether the target language spells a name as the source does. If not, no name is made up.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        alignment: WordAlignment,
        sample: tuple[list[np.ndarray], list[np.ndarray]],
        copies_names: bool,
    ) -> None:
        self._vocabulary, self._alignment = vocabulary, alignment
        self._tokens = vocabulary.tokens_of(range(len(vocabulary)))
        self._source_digits, self._target_digits = (_usual_digits(self._tokens, side) for side in sample)
        self._name_material: list[str] = []
        if copies_names:
            self._name_material = [token.strip() for token in self._tokens if _LATIN_WORD.fullmatch(token)]

    def with_name(self, source: np.ndarray, target: np.ndarray, random: np.random.Generator) -> IdPair:
        if not self._name_material:
            return source, target
        # The first letters of a few words make a name that can be pronounced, such as "Marsolti".
        words = [self._name_material[index] for index in random.integers(len(self._name_material), size=3)]
        name = "".join(word[: random.integers(2, 4)] for word in words[: random.integers(2, 4)]).capitalize()
        if random.random() < SUBJECT_SHARE and self._start_alike(source, target):
            return self._replace(source, 0, 1, name), self._replace(target, 0, 1, name)
        return self._replace_a_word(source, target, name, name, random)

    def with_number(self, source: np.ndarray, target: np.ndarray, random: np.random.Generator) -> IdPair:
        """Each side writes the number in its own digits, as Persian writes 17 as ۱۷."""
        digit_count = random.integers(2, MAX_DIGITS + 1)
        number = str(random.integers(10 ** (digit_count - 1), 10**digit_count))
        in_source = "".join(self._source_digits[int(digit)] for digit in number)
        in_target = "".join(self._target_digits[int(digit)] for digit in number)
        return self._replace_a_word(source, target, in_source, in_target, random)

    def _start_alike(self, source: np.ndarray, target: np.ndarray) -> bool:
        """Whether both sides start with two words, of which the second ones translate each other."""
        start_with_words = self._tokens[source[0]].isalpha() and self._tokens[target[0]].isalpha()
        return start_with_words and Link(1, 1) in self._alignment.links(source, target, MIN_DICE)

    def _replace_a_word(
        self, source: np.ndarray, target: np.ndarray, in_source: str, in_target: str, random: np.random.Generator
    ) -> IdPair:
        links = self._alignment.links(source, target, MIN_DICE, MAX_WORD_SHARE)
        if not links:
            return source, target
        link = links[random.integers(len(links))]
        return (
            self._replace(source, link.source, link.source, in_source),
            self._replace(target, link.target, link.target, in_target),
        )

    def _replace(self, ids: np.ndarray, first: int, last: int, text: str) -> np.ndarray:
        """Returns the ids with a text in place of the tokens from `first` to `last`. A space before those stays."""
        if self._tokens[ids[first]].startswith(" "):
            text = " " + text
        [new_ids] = self._vocabulary.encode([text])
        return np.concatenate([ids[:first], new_ids[:-1], ids[last + 1 :]])  # less the new ids' own end token


def _usual_digits(tokens: list[str], sentences: list[np.ndarray]) -> str:
    """Returns the ten digits that the sentences mostly use. In Unicode, the digits of each script follow its zero."""
    zeros = Counter({ord("0"): 0})
    for token, count in zip(tokens, np.bincount(np.concatenate(sentences), minlength=len(tokens)), strict=True):
        if token.strip().isdecimal():
            digit = token.strip()[0]
            zeros[ord(digit) - unicodedata.decimal(digit)] += count
    [(zero, _)] = zeros.most_common(1)
    return "".join(chr(zero + value) for value in range(10))
