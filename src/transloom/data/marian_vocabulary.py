"""The vocabulary of a Marian model, such as one of OPUS-MT's. It gives the ids that `MarianTokenizer` gives.

`source.spm` and `target.spm` are SentencePiece models, which only cut a text into tokens. `vocab.json` gives the tokens
their ids, and a few models have a `target_vocab.json` for the other side. Anything else becomes `<unk>`.
"""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from transloom.text.spans import MARK

from .vocabulary import LANGUAGE_TAG, Side, Vocabulary, split_language_tag

REQUIRED_FILES = ("source.spm", "target.spm", "vocab.json")
OPTIONAL_FILES = ("tokenizer_config.json", "target_vocab.json", "special_tokens_map.json")
PAD, END, UNKNOWN = "<pad>", "</s>", "<unk>"
SPACE = "▁"  # SentencePiece writes this for a space
TARGET_ONLY_SCORE = -1000.0  # so low that no source is cut into such a token, if it can be spelled otherwise


class MarianVocabulary(Vocabulary):
    """Takes the content of the tokenizer's files by their names, and keeps them byte for byte.

    Attributes:
        settings: The content of `tokenizer_config.json`.
    """

    tokenizer_class = "MarianTokenizer"
    is_published = True

    def __init__(self, files: Mapping[str, bytes]) -> None:
        # A plain import would make transformers demand this package for every model folder that holds this file.
        sentencepiece = import_module("sentencepiece")
        self._files = dict(files)
        self._cutters = {side: sentencepiece.SentencePieceProcessor() for side in ("source", "target")}
        for side, cutter in self._cutters.items():
            cutter.load_from_serialized_proto(files[f"{side}.spm"])
        self.settings: dict[str, Any] = json.loads(files.get("tokenizer_config.json", b"{}"))
        source_ids = json.loads(files["vocab.json"])
        target_ids = json.loads(files["target_vocab.json"]) if self.settings.get("separate_vocabs") else source_ids
        self._ids: dict[str, dict[str, int]] = {"source": source_ids, "target": target_ids}
        self._tokens = {side: {token_id: token for token, token_id in ids.items()} for side, ids in self._ids.items()}
        self.source_size = max(self._tokens["source"]) + 1
        self._target_size = max(self._tokens["target"]) + 1

        for token in (PAD, END, UNKNOWN):
            if token not in source_ids or source_ids[token] != target_ids.get(token):
                raise ValueError(f"The token {token} must have one id, in the source's and the target's vocabulary.")
        self.pad_id, self.end_id, self.unknown_id = self.ids_of([PAD, END, UNKNOWN])
        self.start_id = self.pad_id
        self.control_ids = frozenset([self.pad_id, self.end_id, self.unknown_id])
        self.banned_ids = [self.pad_id]
        self.language_tags = sorted(filter(LANGUAGE_TAG.fullmatch, source_ids), key=source_ids.get)

    @classmethod
    def from_serialized(cls, serialized: str) -> Self:
        return cls({name: base64.b64decode(content) for name, content in json.loads(serialized).items()})

    @classmethod
    def from_tokenizer(cls, tokenizer: Any) -> Self:
        """Returns the vocabulary of a `MarianTokenizer`."""
        with TemporaryDirectory() as folder:
            tokenizer.save_pretrained(folder)
            return cls({path.name: path.read_bytes() for path in Path(folder).iterdir()})

    @cached_property
    def serialized(self) -> str:  # type: ignore[override]
        return json.dumps({name: base64.b64encode(content).decode() for name, content in self._files.items()})

    def __len__(self) -> int:
        return self._target_size

    def encode(self, texts: Sequence[str], side: Side = "source") -> list[list[int]]:
        """A source that begins with a language tag keeps it. Any other gets that of the chosen language."""
        encoded = []
        for text in texts:
            tag = None
            if side == "source":
                tag, text = split_language_tag(text, self)
                tag = tag or self.language_tag
            tokens = self._cutters[side].encode(text, out_type=str)
            encoded.append(self.ids_of([tag, *tokens, END] if tag else [*tokens, END], side))
        return encoded

    def can_read(self, text: str) -> bool:
        """A character of the target language may have an id, though no source had it. So SentencePiece is asked too."""
        cutter, text = self._cutters["source"], text.replace(MARK, " ")
        return cutter.unk_id() not in cutter.encode(text) and self.unknown_id not in self.encode([text])[0]

    def decode(self, ids: Sequence[int]) -> str:
        tokens = self.tokens_of([token_id for token_id in ids if token_id not in self.control_ids], "target")
        # SentencePiece leaves the sign for a space in a token that is not one of its own.
        text = self._cutters["target"].decode_pieces(tokens).replace(SPACE, " ")
        return " ".join(text.splitlines()).strip()

    def ids_of(self, tokens: Iterable[str], side: Side = "source") -> list[int]:
        ids = self._ids[side]
        return [ids.get(token, ids[UNKNOWN]) for token in tokens]

    def tokens_of(self, ids: Iterable[int], side: Side = "source") -> list[str]:
        return [self._tokens[side].get(token_id, "") for token_id in ids]

    def text_tokens(self) -> dict[str, int]:
        cutter = self._cutters["source"]
        return {
            token.replace(SPACE, " "): token_id
            for token, token_id in self._ids["source"].items()
            if token_id not in self.control_ids and not cutter.is_unknown(cutter.piece_to_id(token))
        }

    def fingerprint(self) -> str:
        # transformers lays the JSON files out anew when it saves a tokenizer, so only their content counts.
        ids = json.dumps(self._ids, sort_keys=True).encode()
        return hashlib.sha256(self._files["source.spm"] + self._files["target.spm"] + ids).hexdigest()[:16]

    def as_unigram_tokenizer(self) -> dict[str, Any]:
        """Returns the content of a `tokenizer.json` that cuts sources nearly alike. It normalises only by NFKC."""
        cutter = self._cutters["source"]
        scores = {cutter.id_to_piece(index): cutter.get_score(index) for index in range(cutter.get_piece_size())}
        tokens = self.tokens_of(range(self.source_size))
        spaces = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "always", "split": True}
        source, end = {"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": END, "type_id": 0}}
        flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
        return {
            "version": "1.0",
            "added_tokens": [
                {"id": token_id, "content": tokens[token_id], **flags} for token_id in sorted(self.control_ids)
            ],
            "normalizer": {"type": "NFKC"},
            "pre_tokenizer": spaces,
            "decoder": spaces,
            "post_processor": {
                "type": "TemplateProcessing",
                "single": [source, end],
                "pair": [source, {"Sequence": {"id": "B", "type_id": 0}}, end],
                "special_tokens": {END: {"id": END, "ids": [self.end_id], "tokens": [END]}},
            },
            "model": {
                "type": "Unigram",
                "unk_id": self.unknown_id,
                "vocab": [[token, scores.get(token, TARGET_ONLY_SCORE)] for token in tokens],
            },
        }

    def files(self) -> dict[str, bytes]:
        return self._files
