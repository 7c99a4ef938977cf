"""Hashes of sentences, by which copies and near-copies are found without holding any text in memory."""

import unicodedata
from collections.abc import Iterable

import numpy as np
import regex
import xxhash

_NOT_WORDS = regex.compile(r"</?\w[^<>]{0,200}>|[^\p{L}\p{M}<]+|<")


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    return np.array([xxhash.xxh3_64_intdigest(text.encode()) for text in texts], dtype=np.uint64)


def fold(text: str) -> str:
    """What is left without case, digits, punctuation, spaces and tags: near-copies fold to the same text.

    Runs store hashes of folded sentences, so a change here is a change of their format.
    """
    return _NOT_WORDS.sub("", unicodedata.normalize("NFKC", text).casefold())


def sentence_hashes(texts: Iterable[str]) -> np.ndarray:
    """Returns the hashes of the folded texts, leaving out those that have no letters."""
    return text_hashes(filter(None, map(fold, texts)))


def pair_hashes(source_hashes: np.ndarray, target_hashes: np.ndarray) -> np.ndarray:
    return mix(source_hashes) ^ target_hashes


def mix(hashes: np.ndarray, seed: int = 0) -> np.ndarray:
    """SplitMix64. Sorting by it is a shuffle that depends on the content and the seed, and not on row order."""
    x = hashes + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> 31)
