"""Tokens as a person would read them, and how BPE arrived at them."""

import json
from collections.abc import Sequence
from itertools import groupby, pairwise

import torch.nn.functional as F
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from transloom.data.tokenizer import BYTE_TOKENS

_BYTE_VALUES = {token: value for value, token in enumerate(BYTE_TOKENS)}
PART_OF_A_CHARACTER = "◌"


def labels(tokenizer: PreTrainedTokenizerFast, ids: Sequence[int]) -> list[str]:
    """Each byte token shows the character that it is part of, as in `鑫 1/3`."""
    shown: list[str] = []
    tokens = [tokenizer.backend_tokenizer.id_to_token(token_id) or "" for token_id in ids]
    for are_bytes, run in groupby(tokens, key=_BYTE_VALUES.__contains__):
        if not are_bytes:
            shown += run
            continue
        for character in bytes(_BYTE_VALUES[token] for token in run).decode(errors="surrogateescape"):
            if "\udc80" <= character <= "\udcff":
                shown.append(PART_OF_A_CHARACTER)
            else:
                size = len(character.encode())
                shown += [character + f" {part}/{size}" * (size > 1) for part in range(1, size + 1)]
    return shown


def merge_histories(tokenizer: PreTrainedTokenizerFast, text: str) -> dict[str, list[tuple[list[str], int, int]]]:
    """For each word, its pieces at each step: with the place of the new piece, and the number of its merge."""
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    numbers = {tuple(pair): number for number, pair in enumerate(merges, start=1)}
    histories = {}
    for word, _ in tokenizer.backend_tokenizer.pre_tokenizer.pre_tokenize_str(text):
        pieces = list(word)
        histories[word] = [(pieces, -1, 0)]
        while known := [(numbers[pair], place) for place, pair in enumerate(pairwise(pieces)) if pair in numbers]:
            number, place = min(known)
            pieces = [*pieces[:place], pieces[place] + pieces[place + 1], *pieces[place + 2 :]]
            histories[word].append((pieces, place, number))
    return histories


def neighbours(table: Tensor, token_id: int, among: Tensor, count: int = 6) -> list[tuple[int, float]]:
    """The rows of `table` with the highest cosine to this token's, of those that `among` marks."""
    cosines = F.cosine_similarity(table, table[token_id], dim=-1).masked_fill(~among, -2)
    cosines[token_id] = -2
    best = cosines.topk(count)
    return [pair for pair in zip(best.indices.tolist(), best.values.tolist(), strict=True) if pair[1] > -2]
