"""Hashes of sentences, by which copies and near-copies are found without holding any text in memory.

Runs store these hashes, so a change to what any function here returns is a change of their format.
"""

import unicodedata
from collections.abc import Iterable

import numpy as np
import regex
import xxhash

# A tag, or a run of anything but letters and their accents, or a "<" that starts no tag.
_NOT_WORDS = regex.compile(r"</?\w[^<>]{0,200}>|[^\p{L}\p{M}<]+|<")
CHUNK = 1_000_000


def fold(text: str) -> str:
    """Returns the text without case, digits, punctuation, spaces and tags. Near-copies fold to the same text."""
    return _NOT_WORDS.sub("", unicodedata.normalize("NFKC", text).casefold())


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    """Returns a 64-bit hash of each text, exactly as it is written."""
    return np.array([xxhash.xxh3_64_intdigest(text.encode()) for text in texts], dtype=np.uint64)


def sentence_hashes(texts: Iterable[str]) -> np.ndarray:
    """Returns the hashes of the folded texts, leaving out those that have no letters."""
    folded_texts = (fold(text) for text in texts)
    return text_hashes(text for text in folded_texts if text)


def pair_hashes(source_hashes: np.ndarray, target_hashes: np.ndarray) -> np.ndarray:
    """Returns one hash for each pair. Only the source's is scrambled, so that a pair differs from its reverse."""
    return mix(source_hashes) ^ target_hashes


def is_among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Returns `np.isin(hashes, known)`, which would sort all the hashes, and so need several times their memory."""
    known, is_known = np.sort(known), np.zeros(len(hashes), dtype=bool)
    if len(known):
        for start in range(0, len(hashes), CHUNK):
            chunk = hashes[start : start + CHUNK]
            is_known[start : start + CHUNK] = known.take(np.searchsorted(known, chunk), mode="clip") == chunk
    return is_known


def repeated_hashes(*arrays: np.ndarray) -> np.ndarray:
    """Returns the hashes that come more than once in the arrays together."""
    hashes = np.concatenate(arrays)
    hashes.sort()
    return np.unique(hashes[1:][hashes[1:] == hashes[:-1]])


def mix(hashes: np.ndarray, seed: int = 0) -> np.ndarray:
    """Returns the hashes scrambled by SplitMix64.

    Sorting by the result is a shuffle that depends on the content and the seed, and not on the order of the rows.
    """
    x = hashes + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        x ^= x >> shift
        x *= np.uint64(factor)
    return x
