"""One BPE vocabulary for both languages. Any text round-trips exactly, and there is no unknown token.

Merges start from characters. A character outside the vocabulary falls back to its UTF-8 bytes, `<0xE9>` and so on.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

from .errors import InputError

PAD, START, END = "<pad>", "<s>", "</s>"
PAD_ID, START_ID, END_ID = range(3)
# Spare ids, so that placeholders and direction tags need no new vocabulary.
RESERVED = [f"<reserved_{number}>" for number in range(29)]
CONTROL_TOKENS = [PAD, START, END, *RESERVED]
PLACEHOLDER_IDS = range(3, 27)  # the first stands for a sentence's first protected span, and so on
HIDDEN_ID = 30  # in place of a token that token dropout has hidden
REVERSE_START_ID = 31  # starts the decoder when it is to translate back into the source language
NEVER_GENERATED = [token_id for token_id in range(len(CONTROL_TOKENS)) if token_id != END_ID]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
MIN_VOCAB_SIZE = len(CONTROL_TOKENS) + len(BYTE_TOKENS) + 32
# Of a sentence to translate. Attention's memory grows with the square of the length.
MAX_INPUT_TOKENS = 2048
# Chinese alone could fill a small vocabulary with characters, and leave no room for English words.
MAX_ALPHABET_SHARE = 2 / 3

# Merges stay within a word, a short number or one punctuation mark, each with the space before it. So no merge
# can spell a control token or a byte token. The bound on a word keeps training fast on text without spaces.
PIECE = r" ?[\p{L}\p{M}]{1,64}| ?\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]|\s{1,16}(?!\S)|\s"
_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")


def has_placeholders(ids: Sequence[int]) -> bool:
    return not set(ids).isdisjoint(PLACEHOLDER_IDS)


def banned_after(sources: Iterable[Sequence[int]]) -> list[int]:
    """The tokens that a translation of these may not have. Placeholders are allowed if they have any."""
    allowed = PLACEHOLDER_IDS if any(map(has_placeholders, sources)) else ()
    return [token_id for token_id in NEVER_GENERATED if token_id not in allowed]


def train_tokenizer(texts: Sequence[str], vocab_size: int) -> Tokenizer:
    if vocab_size < MIN_VOCAB_SIZE:
        raise InputError(f"vocab_size must be at least {MIN_VOCAB_SIZE}, to hold every byte and the control tokens.")
    fixed = CONTROL_TOKENS + BYTE_TOKENS
    alphabet = _common_characters(texts, int((vocab_size - len(fixed)) * MAX_ALPHABET_SHARE))
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Split(Regex(PIECE), behavior="isolated")
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=fixed,
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        min_frequency=2,
        show_progress=False,
    )
    learner.train_from_iterator(texts, trainer)

    # The trainer made the byte tokens special, and decoding would skip them. Here they are ordinary entries.
    learned = json.loads(learner.to_str())["model"]
    tokenizer = Tokenizer(models.BPE(learned["vocab"], [tuple(pair) for pair in learned["merges"]], byte_fallback=True))
    tokenizer.add_special_tokens(CONTROL_TOKENS)
    tokenizer.pre_tokenizer = learner.pre_tokenizer
    tokenizer.post_processor = processors.TemplateProcessing(single=f"$A {END}", special_tokens=[(END, END_ID)])
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer


def _common_characters(texts: Sequence[str], limit: int) -> list[str]:
    """Chosen here because the trainer's own limit breaks ties at random.

    A character seen once is left to the byte tokens, so that training shows the model those too.
    """
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    return sorted((char for char in counts if counts[char] > 1), key=lambda char: (-counts[char], char))[:limit]


def load_tokenizer(serialized: str) -> PreTrainedTokenizerFast:
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(serialized),
        pad_token=PAD,
        bos_token=START,
        eos_token=END,
        extra_special_tokens=RESERVED,
        split_special_tokens=True,  # a literal "</s>" in a sentence is text
        clean_up_tokenization_spaces=False,
        model_input_names=["input_ids", "attention_mask"],
    )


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
