"""What a model's tokens tell about the text that it was trained on, so that no list of words need be stored."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache

# A token that no source had is as unlikely as about this many that were there.
UNREAD_TOKEN_FACTOR = 2.5


class Lexicon:
    """The characters and the words that a model has read in its sources.

    Args:
        tokens: The id of each token that came in the sources. BPE gives the commoner tokens the lower ids.
        tokenize: Returns the ids of a text, without an end token.

    Attributes:
        words: The tokens that follow a space, without it. A word that the sources often had is among them.
    """

    def __init__(self, tokens: Mapping[str, int], tokenize: Callable[[str], list[int]]) -> None:
        self._tokens = tokens
        self._tokenize = tokenize
        self._ids = frozenset(tokens.values())
        self._unread_cost = UNREAD_TOKEN_FACTOR * math.log(max(self._ids, default=1))
        self.characters = frozenset("".join(tokens))
        self.words = frozenset(token[1:] for token in tokens if token[:1] == " " and token[1:2].isalpha())
        self.is_lower_case = "".join(self.characters).islower() and any(
            len(word) > 1 and word.islower() for word in self.words
        )
        self.cost = lru_cache(maxsize=2**16)(self._cost)

    def __len__(self) -> int:
        return len(self._tokens)

    def has_read(self, text: str) -> bool:
        """Whether each character of a text came in the sources."""
        return self.characters.issuperset(text)

    def has_word(self, word: str) -> bool:
        """Whether a word, in just this spelling, is a token of its own: after a space, or at a sentence's start."""
        return word in self.words or (word[0].isupper() and len(word) > 1 and word in self._tokens)

    def token_count(self, word: str) -> int:
        """Returns the number of tokens that spell a word after a space."""
        return len(self._tokenize(" " + word))

    def _cost(self, text: str) -> float:
        """Returns how unusual a spelling is. By Zipf's law, a token's probability is about one over its rank."""
        ids = self._tokenize(text)
        return sum(math.log(token_id + 1) if token_id in self._ids else self._unread_cost for token_id in ids)
