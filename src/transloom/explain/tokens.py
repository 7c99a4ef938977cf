"""Tokens as a person would read them, and the merges by which byte-pair encoding (BPE) arrives at them."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from transloom.data.tokenizer import BYTE_TOKENS

BROKEN_CHARACTER = "◌"  # the label of a byte that makes no character with its neighbours
_BYTE_VALUES = {token: value for value, token in enumerate(BYTE_TOKENS)}


def labels(tokenizer: PreTrainedTokenizerFast, ids: Sequence[int]) -> list[str]:
    """Returns a readable label for each token id of a transformers tokenizer, as `label_tokens` writes it."""
    return label_tokens(tokenizer.backend_tokenizer.id_to_token(token_id) or "" for token_id in ids)


def label_tokens(tokens: Iterable[str]) -> list[str]:
    """Returns each token as it is, except that a byte token shows the character that it is part of, as in `鑫 1/3`."""
    token_labels: list[str] = []
    for are_bytes, run in groupby(tokens, key=lambda token: token in _BYTE_VALUES):
        if are_bytes:
            token_labels += _label_bytes(bytes(_BYTE_VALUES[token] for token in run))
        else:
            token_labels += run
    return token_labels


def _label_bytes(utf8: bytes) -> list[str]:
    byte_labels = []
    # "surrogateescape" decodes each byte that makes no character to a character of its own, in this range.
    for character in utf8.decode(errors="surrogateescape"):
        if "\udc80" <= character <= "\udcff":
            byte_labels.append(BROKEN_CHARACTER)
        elif character.isascii():
            byte_labels.append(character)
        else:
            size = len(character.encode())
            byte_labels += [f"{character} {part}/{size}" for part in range(1, size + 1)]
    return byte_labels


class MergeStep(NamedTuple):
    """A word after one merge. The step before any merge has the word's characters, the index -1 and the rank 0."""

    tokens: list[str]
    merged_index: int  # the index of the token that this merge has made
    rank: int  # 1 for the merge that training learned first, and so on


def merge_histories(tokenizer: PreTrainedTokenizerFast, text: str) -> dict[str, list[MergeStep]]:
    """Returns, for each word of a text, the steps by which a transformers tokenizer merges it into tokens."""
    return replay_merges(tokenizer.backend_tokenizer, text)


def replay_merges(tokenizer: Tokenizer, text: str) -> dict[str, list[MergeStep]]:
    """Returns, for each word of a text, the steps from its characters to its tokens."""
    merges = json.loads(tokenizer.to_str())["model"]["merges"]
    ranks = {tuple(pair): rank for rank, pair in enumerate(merges, start=1)}
    return {word: _merge_word(word, ranks) for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)}


def _merge_word(word: str, ranks: dict[tuple[str, ...], int]) -> list[MergeStep]:
    """Encodes a word by BPE: of all its neighbouring pairs, it keeps merging the one that was learned first."""
    tokens = list(word)
    steps = [MergeStep(tokens, merged_index=-1, rank=0)]
    while True:
        possible_merges = [(ranks[pair], index) for index, pair in enumerate(pairwise(tokens)) if pair in ranks]
        if not possible_merges:
            return steps
        rank, index = min(possible_merges)
        tokens = [*tokens[:index], tokens[index] + tokens[index + 1], *tokens[index + 2 :]]
        steps.append(MergeStep(tokens, index, rank))
