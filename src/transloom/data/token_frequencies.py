"""How common each token is in each of a model's languages, which tells whose word a token is, and whose a text is.

A language's frequencies are a string with a letter for each token. The letter's place in the alphabet is the token's
cost in bits, -log2 of its probability, so "a" is the commonest. "z" is for a token that never came.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from string import ascii_lowercase

from .vocabulary import Vocabulary

UNSEEN = ascii_lowercase[-1]
MAX_SIDE_BITS = 3  # a token counts as a side's own unless the other side uses it over 2 ** 3 times as often
# No token costs more than this in a text, so that one foreign name cannot outweigh all its other words.
MAX_TEXT_BITS = 20
# A text is unusual for a language if it costs so many times the usual bits, and then those of a rare word more.
UNUSUAL_COST, RARE_WORD_BITS = 1.25, 12


def frequencies_of(counts: Sequence[int]) -> str:
    """Returns the letters for the number of times that each token came."""
    total, letters = sum(counts), []
    for count in counts:
        if count:
            letters.append(ascii_lowercase[min(round(math.log2(total / count)), len(ascii_lowercase) - 2)])
        else:
            letters.append(UNSEEN)
    return "".join(letters)


def merged(first: str, second: str) -> str:
    """Returns the frequencies of a model that has read both kinds of text. Each token has its commoner letter."""
    return "".join(min(letters) for letters in zip_longest(first, second, fillvalue=UNSEEN))


def token_sides(source_frequencies: str, target_frequencies: str) -> str:
    """Returns a config's `token_sides` for one direction."""
    sides = []
    for source, target in zip(source_frequencies, target_frequencies, strict=True):
        in_sources = source != UNSEEN and (target == UNSEEN or ord(source) - ord(target) <= MAX_SIDE_BITS)
        in_targets = target != UNSEEN and (source == UNSEEN or ord(target) - ord(source) <= MAX_SIDE_BITS)
        sides.append(side_letter(in_sources, in_targets))
    return "".join(sides)


def side_letter(in_sources: bool, in_targets: bool) -> str:
    if in_sources:
        return "b" if in_targets else "s"
    return "t" if in_targets else "-"


def reads_as(language: str, ids: Sequence[int], frequencies: Mapping[str, str]) -> bool:
    """Whether a text is no likelier in any other of a model's languages."""
    bits = bits_by_language(ids, frequencies)
    return bits[language] == min(bits.values())


def bits_by_language(ids: Sequence[int], frequencies: Mapping[str, str]) -> dict[str, int]:
    """Returns what a text's tokens cost in each language. It is likeliest in the cheapest: this is naive Bayes."""
    bits = {}
    for language, letters in frequencies.items():
        costs = (ascii_lowercase.index(letters[token_id]) for token_id in ids if token_id < len(letters))
        bits[language] = sum(min(cost, MAX_TEXT_BITS) for cost in costs)
    return bits


def is_unusual(text: str, bits: int, vocabulary: Vocabulary, letters: str) -> bool:
    """Whether a text costs far more bits than one of its length does in the language with these frequencies.

    A text in a third language does, because it is cut into many short tokens.
    """
    usual_bits = len(text) * _usual_bits_of_a_character(vocabulary, letters)
    return bits > UNUSUAL_COST * usual_bits + RARE_WORD_BITS


@lru_cache
def _usual_bits_of_a_character(vocabulary: Vocabulary, letters: str) -> float:
    bits = characters = 0.0
    for token, token_id in vocabulary.text_tokens().items():
        if token_id < len(letters) and letters[token_id] != UNSEEN:
            cost = ascii_lowercase.index(letters[token_id])
            probability = 2.0**-cost
            bits += probability * cost
            characters += probability * len(token)
    return bits / characters if characters else math.inf
