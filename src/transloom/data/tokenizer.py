"""One BPE vocabulary for both languages. Any text round-trips exactly, and there is no unknown token.

Merges start from characters. A character outside the vocabulary falls back to its UTF-8 bytes, `<0xE9>` and so on.
"""

import json
from collections import Counter
from collections.abc import Sequence

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

from transloom.common.errors import InputError

from .tokens import CONTROL_TOKENS, END, END_ID, PAD, RESERVED, START

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
MIN_VOCAB_SIZE = len(CONTROL_TOKENS) + len(BYTE_TOKENS) + 32
# Chinese alone could fill a small vocabulary with characters, and leave no room for English words.
MAX_ALPHABET_SHARE = 2 / 3

# Merges stay within a word, a short number or one punctuation mark, each with the space before it. So no merge
# can spell a control token or a byte token. The bound on a word keeps training fast on text without spaces.
PIECE = r" ?[\p{L}\p{M}]{1,64}| ?\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]|\s{1,16}(?!\S)|\s"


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
