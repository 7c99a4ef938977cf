"""The control tokens that every vocabulary starts with, and the way from text to token ids and back."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from transformers import PreTrainedTokenizerFast

PAD, START, END = "<pad>", "<s>", "</s>"
PAD_ID, START_ID, END_ID = range(3)
# Spare ids, so that placeholders and direction tags need no new vocabulary.
RESERVED = [f"<reserved_{number}>" for number in range(29)]
CONTROL_TOKENS = [PAD, START, END, *RESERVED]
PLACEHOLDER_IDS = range(3, 27)  # the first stands for a sentence's first protected span, and so on
HIDDEN_ID = 30  # in place of a token that token dropout has hidden
REVERSE_START_ID = 31  # starts the decoder when it is to translate back into the source language
NEVER_GENERATED = [token_id for token_id in range(len(CONTROL_TOKENS)) if token_id != END_ID]
# Of a sentence to translate. Attention's memory grows with the square of the length.
MAX_INPUT_TOKENS = 2048
_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")


def has_placeholders(ids: Sequence[int]) -> bool:
    return not set(ids).isdisjoint(PLACEHOLDER_IDS)


def banned_after(sources: Iterable[Sequence[int]]) -> list[int]:
    """The tokens that a translation of these may not have. Placeholders are allowed if they have any."""
    allowed = PLACEHOLDER_IDS if any(map(has_placeholders, sources)) else ()
    return [token_id for token_id in NEVER_GENERATED if token_id not in allowed]


def vocabulary_hash(tokenizer: PreTrainedTokenizerFast) -> str:
    """Returns a hash of the learned tokens and their ids. Tokens that a user adds later do not change it."""
    vocabulary = tokenizer.backend_tokenizer.get_vocab(with_added_tokens=False)
    return hashlib.sha256(ascii(sorted(vocabulary.items())).encode()).hexdigest()[:16]


def encode(tokenizer: PreTrainedTokenizerFast, texts: Sequence[str]) -> list[list[int]]:
    """Each text's ids, ending in the end token."""
    # transformers' own call also finds each token's place in the text, and leaves its options set on the backend.
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True
    return [encoding.ids for encoding in backend.encode_batch_fast(list(texts))]


def decode_line(tokenizer: PreTrainedTokenizerFast, ids: Sequence[int]) -> str:
    return decode_text(tokenizer, ids).strip()


def decode_text(tokenizer: PreTrainedTokenizerFast, ids: Sequence[int]) -> str:
    """A model's output on one line, without control tokens or bytes that make no whole character."""
    backend = tokenizer.backend_tokenizer
    tokens = [backend.id_to_token(token_id) or "" for token_id in ids if token_id >= len(CONTROL_TOKENS)]
    pieces: list[str] = []
    for are_bytes, run in groupby(tokens, key=lambda token: bool(_BYTE_TOKEN.fullmatch(token))):
        pieces += (_whole_characters if are_bytes else list)(run)
    return " ".join(backend.decoder.decode(pieces).replace("\0", "").splitlines())


def _whole_characters(byte_tokens: Iterable[str]) -> list[str]:
    return list(bytes(int(token[3:5], 16) for token in byte_tokens).decode(errors="ignore"))
