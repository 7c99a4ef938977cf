"""The vocabulary that all the languages share, and how byte-pair encoding (BPE) learns it (section 5.1).

BPE starts from single characters, and keeps merging the commonest pair of neighbouring tokens into a new token. A
character outside the vocabulary falls back to its UTF-8 bytes, such as `<0xE9>`. So there is no unknown token, and any
text comes back exactly as it went in.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from transloom.common.errors import InputError
from transloom.text.spans import MARK

from .vocabulary import LANGUAGE_TAG, Side, Vocabulary

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerFast

PAD, START, END = "<pad>", "<s>", "</s>"
# Every vocabulary has these, so that a new use for a token needs no new vocabulary. Four are unused.
RESERVED = [f"<reserved_{number}>" for number in range(29)]
PLACEHOLDERS = RESERVED[:24]
SYNTHETIC = RESERVED[24]  # goes before a source that the model has written itself
CONTROL_TOKENS = [PAD, START, END, *RESERVED]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]

MIN_LEARNED_TOKENS = 32
MIN_VOCAB_SIZE = len(CONTROL_TOKENS) + len(BYTE_TOKENS) + MIN_LEARNED_TOKENS
# Chinese alone could fill a small vocabulary with characters, and leave no room for English words.
MAX_ALPHABET_SHARE = 2 / 3
MAX_NEW_CHARACTERS = 4000  # of a language that fine-tuning adds
# Merges stay within a word, a short number or one punctuation mark, each with the space before it. So no merge
# can spell a control token or a byte token. The bound on a word keeps training fast on text without spaces.
WORD_PATTERN = r" ?[\p{L}\p{M}]{1,64}| ?\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]|\s{1,16}(?!\S)|\s"


class BpeVocabulary(Vocabulary):
    """A vocabulary that Transloom has learned.

    Args:
        serialized: The content of a `tokenizer.json`.
        has_placeholders: Whether the model learns, or has learned, to copy placeholder tokens into its translation.
    """

    tokenizer_class = "PreTrainedTokenizerFast"  # the name that transformers 4 and 5 both know

    def __init__(self, serialized: str, has_placeholders: bool = False) -> None:
        self.serialized = serialized
        self._tokenizer = _parsed(serialized)
        self.language_tags = _language_tags(self._tokenizer)

        self.source_size = len(self)
        self.pad_id, self.start_id, self.end_id = self.ids_of([PAD, START, END])
        self.placeholder_ids = self.ids_of(PLACEHOLDERS) if has_placeholders else []
        self.control_ids = frozenset(self.ids_of([*CONTROL_TOKENS, *self.language_tags]))
        self.banned_ids = sorted(self.control_ids - {self.end_id})
        self.byte_values = {token_id: value for value, token_id in enumerate(self.ids_of(BYTE_TOKENS))}

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the tokenizer, which another process has to parse only once."""
        return vars(self) | {"_tokenizer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tokenizer=_parsed(state["serialized"]))

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def encode(self, texts: Sequence[str], side: Side = "source") -> list[list[int]]:
        tag = self.ids_of([self.language_tag]) if self.language_tag and side == "source" else []
        return [tag + encoding.ids for encoding in self._tokenizer.encode_batch_fast(list(texts))]

    def decode(self, ids: Sequence[int]) -> str:
        text_ids = [token_id for token_id in ids if token_id not in self.control_ids]
        text = ""
        for are_bytes, run in groupby(text_ids, key=lambda token_id: token_id in self.byte_values):
            if are_bytes:
                text += bytes(self.byte_values[token_id] for token_id in run).decode(errors="ignore")
            else:
                text += "".join(self.tokens_of(run))
        return " ".join(text.replace("\0", "").splitlines())

    def decode_masked(self, ids: Sequence[int]) -> tuple[str, list[int]]:
        """Undoes `encode_masked` for one text: returns it with a mark for each placeholder, and the placeholder ids."""
        placeholder_ids = set(self.placeholder_ids).intersection(ids)
        stretches: list[list[int]] = [[]]
        for token_id in ids:
            if token_id in placeholder_ids:
                stretches.append([])
            else:
                stretches[-1].append(token_id)
        text = MARK.join(self._tokenizer.decode(stretch) for stretch in stretches)
        return text, [token_id for token_id in ids if token_id in placeholder_ids]

    def ids_of(self, tokens: Iterable[str], side: Side = "source") -> list[int]:
        ids = []
        for token in tokens:
            if (token_id := self._tokenizer.token_to_id(token)) is None:
                raise ValueError(f"The vocabulary has no token {token}.")
            ids.append(token_id)
        return ids

    def tokens_of(self, ids: Iterable[int], side: Side = "source") -> list[str]:
        return [self._tokenizer.id_to_token(token_id) or "" for token_id in ids]

    def learned_tokens(self) -> dict[str, int]:
        """Returns each token with its id, leaving out any that a user has added after training."""
        return self._tokenizer.get_vocab(with_added_tokens=False)

    def text_tokens(self) -> dict[str, int]:
        spell_no_text = self.control_ids.union(self.byte_values)
        return {token: token_id for token, token_id in self.learned_tokens().items() if token_id not in spell_no_text}

    def fingerprint(self) -> str:
        return hashlib.sha256(ascii(sorted(self.learned_tokens().items())).encode()).hexdigest()[:16]

    def files(self) -> dict[str, bytes]:
        """The files that transformers 5 would write for this tokenizer do not load under version 4. These do."""
        config = json.dumps(_transformers_settings() | {"tokenizer_class": self.tokenizer_class}, indent=2)
        return {"tokenizer.json": self.serialized.encode(), "tokenizer_config.json": config.encode()}


# Each tokenizer that has encoded text leaves its cache of words behind, even once it is deleted. So copies share one.
@lru_cache(maxsize=8)
def _parsed(serialized: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(serialized)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.add_special_tokens(_language_tags(tokenizer))
    tokenizer.encode_special_tokens = True  # a literal "</s>" in a sentence is text
    return tokenizer


def _language_tags(tokenizer: Tokenizer) -> list[str]:
    added_tokens = tokenizer.get_added_tokens_decoder()
    contents = [added_tokens[token_id].content for token_id in sorted(added_tokens)]
    return list(filter(LANGUAGE_TAG.fullmatch, contents))


def train_tokenizer(texts: Sequence[str], vocab_size: int) -> Tokenizer:
    """Learns up to `vocab_size` tokens: first the control tokens and the bytes, then characters, then merges."""
    if vocab_size < MIN_VOCAB_SIZE:
        raise InputError(f"vocab_size must be at least {MIN_VOCAB_SIZE}, to hold every byte and the control tokens.")
    fixed_tokens = CONTROL_TOKENS + BYTE_TOKENS
    alphabet = _commonest_characters(texts, limit=int((vocab_size - len(fixed_tokens)) * MAX_ALPHABET_SHARE))
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Split(Regex(WORD_PATTERN), behavior="isolated")
    trainer = trainers.BpeTrainer(
        # It reserves memory for so many, and there cannot be more letters and merges than characters in the texts.
        vocab_size=min(vocab_size, len(fixed_tokens) + 2 * sum(map(len, texts))),
        special_tokens=fixed_tokens,
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        min_frequency=2,
        show_progress=False,
    )
    learner.train_from_iterator(texts, trainer)

    # The trainer has marked the byte tokens as special, and decoding would skip them. So the tokenizer is built anew
    # from the learned tokens and merges, with only the control tokens special.
    learned = json.loads(learner.to_str())["model"]
    merges = [tuple(pair) for pair in learned["merges"]]
    tokenizer = Tokenizer(models.BPE(learned["vocab"], merges, byte_fallback=True))
    tokenizer.add_special_tokens(CONTROL_TOKENS)
    tokenizer.pre_tokenizer = learner.pre_tokenizer
    end_token = (END, tokenizer.token_to_id(END))
    tokenizer.post_processor = processors.TemplateProcessing(single=f"$A {END}", special_tokens=[end_token])
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer


def with_more_tokens(vocabulary: BpeVocabulary, tags: Sequence[str], texts: Sequence[str] = ()) -> BpeVocabulary:
    """Returns a vocabulary that also has these language tags, and the characters that it lacks for these texts.

    The new tokens come last, so every old one keeps its id.
    """
    stored = json.loads(vocabulary.serialized)
    ids = stored["model"]["vocab"]
    new_tokens = [token for token in [*tags, *_commonest_characters(texts, MAX_NEW_CHARACTERS)] if token not in ids]
    if not new_tokens:
        return vocabulary
    if len(ids) < len(vocabulary):
        raise InputError("Tokens were added to this model's tokenizer by hand, so it cannot gain a language.")
    for token in new_tokens:
        ids[token] = len(ids)
    tokenizer = Tokenizer.from_str(json.dumps(stored))
    # Other programs then find a tag in a text such as ">>de<< Hello", as they do for OPUS-MT's models.
    tokenizer.add_tokens([AddedToken(tag, rstrip=True, normalized=False) for tag in tags])
    return BpeVocabulary(tokenizer.to_str(), has_placeholders=bool(vocabulary.placeholder_ids))


def _commonest_characters(texts: Sequence[str], limit: int) -> list[str]:
    """Returns the alphabet that merging starts from. The trainer could choose it too, but breaks ties at random.

    A character that comes only once is left to the byte tokens, so that training shows the model those too.
    """
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    repeated = [character for character, count in counts.items() if count > 1]
    return sorted(repeated, key=lambda character: (-counts[character], character))[:limit]


def load_tokenizer(serialized: str) -> "PreTrainedTokenizerFast":
    """Returns the transformers tokenizer for the content of a `tokenizer.json`. Exported models carry this kind."""
    from transformers import PreTrainedTokenizerFast  # only now, because `Vocabulary` does without transformers

    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(serialized), **_transformers_settings())


def _transformers_settings() -> dict[str, Any]:
    return {
        "pad_token": PAD,
        "bos_token": START,
        "eos_token": END,
        "additional_special_tokens": list(RESERVED),
        "split_special_tokens": True,  # a literal "</s>" in a sentence is text
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
    }
