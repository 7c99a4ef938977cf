"""What the rest of Transloom knows of a vocabulary. `tokenizer.py` has our own kind, and how it is learned.

A protected span is a part of a sentence that must come through unchanged, such as a link. The model sees a placeholder
token in its stead, and copies that into the translation.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Literal

import regex

from transloom.text.spans import MARK

# Our own vocabulary is the same on both sides. A published model's may cut, and even number, its targets differently.
Side = Literal["source", "target"]
LANGUAGE_TAG = regex.compile(r">>[^<>\s]{1,40}<<")


class Vocabulary(ABC):
    """Turns text into token ids and back, and knows which ids are special. No other code assumes an id.

    Attributes:
        serialized: All that it is made of, as one string for a checkpoint.
        tokenizer_class: The class of transformers that reads its files.
        is_published: Whether it came with a model that someone else has trained, and so has no reserved tokens.
        source_size: The number of tokens that a source can be made of.
        pad_id: Fills the short rows of a batch.
        start_id: The decoder's first input.
        end_id: Ends every source and every target.
        control_ids: All the ids that spell no text.
        banned_ids: The control tokens that a translation may not hold.
        placeholder_ids: The first stands for a sentence's first protected span, and so on. The list may be empty.
        byte_values: The value of each byte token, by its id.
        unknown_id: Stands for text that no token spells. Our own vocabulary has no need of one.
        language_tags: In a model of several target languages, the tokens that choose one, such as `>>deu<<`.
        language_tag: The one of those that every source begins with, once a language has been chosen.
    """

    serialized: str
    tokenizer_class: str
    is_published: bool = False
    source_size: int
    pad_id: int
    start_id: int
    end_id: int
    control_ids: frozenset[int]
    banned_ids: list[int]
    placeholder_ids: Sequence[int] = ()
    byte_values: Mapping[int, int] = {}
    unknown_id: int | None = None
    language_tags: Sequence[str] = ()
    language_tag: str | None = None

    @abstractmethod
    def __len__(self) -> int:
        """Returns the number of tokens that a translation can be made of."""

    @abstractmethod
    def encode(self, texts: Sequence[str], side: Side = "source") -> list[list[int]]:
        """Returns the token ids of each text, which end in the end token."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str:
        """Returns a model's output as one line of text, without control tokens or bytes that make no character."""

    @abstractmethod
    def ids_of(self, tokens: Iterable[str], side: Side = "source") -> list[int]:
        """Returns the id of each token."""

    @abstractmethod
    def tokens_of(self, ids: Iterable[int], side: Side = "source") -> list[str]:
        """Returns the token of each id. An embedding table may be larger than the vocabulary: its spare ids give ''."""

    @abstractmethod
    def text_tokens(self) -> dict[str, int]:
        """Returns the text of each token that a source can be cut into, with its id."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Returns a hash of the tokens, by which a model can tell its own vocabulary from another."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """Returns the name and the content of each of its files in a model folder."""

    def spell(self, text: str) -> list[int]:
        """Returns the ids that spell a part of a source, so without the chosen language's tag and the end token."""
        [ids] = self.encode([text])
        return ids[1:-1] if self.language_tag else ids[:-1]

    def can_read(self, text: str) -> bool:
        """Whether the source's tokens can spell a text. Only a vocabulary with an unknown token ever cannot."""
        return True

    def encode_masked(
        self, texts: Sequence[str], placeholders: Sequence[Sequence[int]], side: Side = "source"
    ) -> list[list[int]]:
        """Encodes texts in which a mark stands for each protected span. The marks become the given placeholder ids.

        A text that is given no placeholders is encoded just as it is.
        """
        stretches = [text.split(MARK) if ids else [text] for text, ids in zip(texts, placeholders, strict=True)]
        encoded_stretches = iter(self.encode(list(chain.from_iterable(stretches)), side))
        tag_length = 1 if self.language_tag and side == "source" else 0  # only the first stretch keeps its tag
        encoded = []
        for placeholder_ids in placeholders:
            ids = next(encoded_stretches)
            for placeholder_id in placeholder_ids:
                ids[-1] = placeholder_id  # in place of the stretch's end token
                ids += next(encoded_stretches)[tag_length:]
            encoded.append(ids)
        return encoded


def split_language_tag(text: str, vocabulary: Vocabulary) -> tuple[str | None, str]:
    """Returns the language tag that a source begins with, if it is one of a published model's, and the rest."""
    match = LANGUAGE_TAG.match(text, pos=len(text) - len(text.lstrip(" ")))
    if match and vocabulary.is_published and match[0] in vocabulary.language_tags:
        return match[0], text[match.end() :].lstrip(" ")
    return None, text
