"""From a clean corpus to what training needs: a tokenizer, and the pairs as token ids."""

from dataclasses import dataclass
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
from transformers import PreTrainedTokenizerFast

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError
from transloom.corpus.cache import cache_folder, cache_key, derive_columns
from transloom.corpus.corpus import Corpus, Split
from transloom.corpus.hashes import mix
from transloom.corpus.stored_table import Columns, StoredTable

from .placeholders import MadeUpPlaceholders, encode_with_spans
from .settings import DataSettings
from .tokenizer import load_tokenizer, train_tokenizer
from .tokens import encode

# BPE holds every distinct word in memory, and a sample this large already gives the same common merges.
TOKENIZER_SAMPLE_WIDTH = 8_000_000
SAMPLE_STRETCHES, STRETCH_PAIRS = 50, 1000
TOKEN_SIDES = "-stb"  # as two bits: whether a token came in sources, and whether in targets


@dataclass
class Prepared:
    """The training pairs as token ids."""

    tokenizer: PreTrainedTokenizerFast
    token_ids: datasets.Dataset  # of both sides, on disk
    token_rows: np.ndarray  # for each training pair, its row there
    source_lengths: np.ndarray
    target_lengths: np.ndarray

    @classmethod
    def load(cls, path: Path, tokenizer: PreTrainedTokenizerFast) -> "Prepared":
        """Reads what `save` wrote."""
        table = StoredTable([str(path)], fingerprint="")
        lengths = table.column("source_length"), table.column("target_length")
        return cls(tokenizer, datasets.Dataset.from_file(str(path)), np.arange(len(table)), *lengths)

    def save(self, path: Path) -> None:
        table = StoredTable((file["filename"] for file in self.token_ids.cache_files), fingerprint="")
        schema = pa.schema(table.types)
        with written_atomically(path) as draft, pa.ipc.new_stream(str(draft), schema) as writer:
            for batch in table.record_batches(self.token_rows):
                writer.write_batch(batch)

    def ids(self, pairs: np.ndarray) -> dict[str, list[np.ndarray]]:
        table = self.token_ids.data.fast_gather(self.token_rows[pairs])
        return {side: list(table[side].to_numpy()) for side in ("source", "target")}

    def _sample(self) -> dict[str, list[np.ndarray]]:
        # Whole stretches, because scattered rows would pull the whole file into memory.
        stretches = np.array_split(np.arange(len(self.token_rows)), SAMPLE_STRETCHES)
        return self.ids(np.concatenate([rows[:STRETCH_PAIRS] for rows in stretches]))

    def made_up_placeholders(self) -> MadeUpPlaceholders:
        return MadeUpPlaceholders.learn(self.tokenizer, *self._sample().values())

    def token_sides(self) -> str:
        """See `TransloomConfig`. A side counts if it has a tenth of the token's uses: names stray into both."""
        ids = self._sample()
        source, target = (np.bincount(np.concatenate(ids[side]), minlength=len(self.tokenizer)) for side in ids)
        return "".join(TOKEN_SIDES[kind] for kind in (9 * source > target) + 2 * (9 * target > source))

    def usual_source_tokens(self) -> int:
        """Enough for 99.9% of the training sources, and for an ordinary sentence even if they are all short."""
        return max(20, int(np.quantile(self.source_lengths, 0.999)))

    def max_length_ratio(self) -> float:
        """Room for 99.9% of the training targets, and never less than twice the source."""
        ratios = (self.target_lengths - 10) / self.source_lengths
        return round(max(2.0, float(np.quantile(ratios, 0.999))), 2)


def prepare(corpus: Corpus, settings: DataSettings, tokenizer: PreTrainedTokenizerFast | None = None) -> Prepared:
    """Trains a tokenizer, on the training split alone, unless one is given."""
    train = corpus["train"]
    if tokenizer is None:
        tokenizer = _trained_tokenizer(train, settings.vocab_size)
    ids = _tokenized(train, tokenizer, bool(settings.placeholder_rate))
    source_lengths, target_lengths = ids.column("source_length"), ids.column("target_length")
    fits = np.maximum(source_lengths, target_lengths) <= settings.max_tokens
    if not fits.any():
        raise InputError(f"Every training pair has more than {settings.max_tokens} tokens. Raise --data.max_tokens.")
    train.drop("over_max_tokens", ~fits)
    mapped = datasets.Dataset.from_file(ids.paths[0])  # because each update takes a few rows from all over the file
    return Prepared(tokenizer, mapped, np.flatnonzero(fits), source_lengths[fits], target_lengths[fits])


def _trained_tokenizer(train: Split, vocab_size: int) -> PreTrainedTokenizerFast:
    path = cache_folder() / "tokenizers" / f"{cache_key(train.fingerprint(), vocab_size)}.json"
    if not path.exists():
        measures = train.origin.measures
        rows = train.rows[np.argsort(mix(measures.pair_hash[train.rows]), kind="stable")]
        widths = np.cumsum(measures.source.width[rows] + measures.target.width[rows])
        sources, targets = Split(train.origin, np.sort(rows[widths <= TOKENIZER_SAMPLE_WIDTH])).texts()
        with written_atomically(path) as draft:
            draft.write_text(train_tokenizer(sources + targets, vocab_size).to_str(), encoding="utf-8")
    return load_tokenizer(path.read_text(encoding="utf-8"))


def _tokenized(train: Split, tokenizer: PreTrainedTokenizerFast, masked: bool) -> StoredTable:
    def tokenize(batch: Columns) -> Columns:
        texts = batch["source"], batch["target"]
        encoded = encode_with_spans(tokenizer, *texts) if masked else [encode(tokenizer, side) for side in texts]
        ids = dict(zip(("source", "target"), encoded, strict=True))
        return ids | {f"{side}_length": list(map(len, rows)) for side, rows in ids.items()}

    types = dict.fromkeys(["source", "target"], pa.list_(pa.uint16() if len(tokenizer) <= 2**16 else pa.int32()))
    types |= dict.fromkeys(["source_length", "target_length"], pa.int32())
    key = cache_key(tokenizer.backend_tokenizer.to_str(), masked)
    return derive_columns(train.origin.pairs, train.rows, tokenize, types, key, "Tokenizing")
