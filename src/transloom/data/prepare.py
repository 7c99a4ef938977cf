"""From a clean training split to what training needs: a vocabulary, and the pairs as token ids. Both are cached."""

from dataclasses import dataclass
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError, setting
from transloom.corpus.cache import Columns, StoredTable, cache_key, cached, derive_columns, write_table
from transloom.corpus.hashes import mix
from transloom.corpus.splits import Split
from transloom.text.spans import SpanFinder

from .placeholders import encode_with_spans
from .settings import DataSettings
from .tokenizer import BpeVocabulary, train_tokenizer
from .vocabulary import Vocabulary

# BPE holds every distinct word in memory, and a sample this large already gives the same common merges.
TOKENIZER_SAMPLE_LETTERS = 8_000_000
SAMPLE_STRETCHES, STRETCH_PAIRS = 50, 1000


@dataclass
class TokenizedPairs:
    """The training pairs as token ids. The ids stay on disk, and only their lengths are held in memory."""

    vocabulary: Vocabulary
    dataset: datasets.Dataset  # its columns "source" and "target" hold the ids
    rows: np.ndarray  # each pair's row in the dataset, which also holds the pairs that were too long
    source_lengths: np.ndarray
    target_lengths: np.ndarray

    def ids(self, indices: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Returns the sources and the targets of the pairs with these indices."""
        table = self.dataset.data.fast_gather(self.rows[indices])
        return list(table["source"].to_numpy()), list(table["target"].to_numpy())

    def sample(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Returns the sources and the targets of up to 50,000 pairs from all over the corpus, for statistics."""
        # They are taken in stretches, because scattered rows would pull the whole file into memory.
        stretches = np.array_split(np.arange(len(self.rows)), SAMPLE_STRETCHES)
        return self.ids(np.concatenate([indices[:STRETCH_PAIRS] for indices in stretches]))

    def save(self, path: Path) -> None:
        """Writes the ids of the pairs that are kept, so that a run can resume without the corpus or the cache."""
        table = StoredTable((file["filename"] for file in self.dataset.cache_files), fingerprint="")
        with written_atomically(path) as draft:
            write_table(draft, pa.schema(table.types), table.record_batches(self.rows))

    def close(self) -> None:
        """Lets go of the file of ids, which Windows could not delete while it is mapped into memory."""
        del self.dataset

    @classmethod
    def load(cls, path: Path, vocabulary: Vocabulary) -> "TokenizedPairs":
        """Reads the file that `save` wrote."""
        table = StoredTable([str(path)], fingerprint="")
        lengths = table.column("source_length"), table.column("target_length")
        return cls(vocabulary, datasets.Dataset.from_file(str(path)), np.arange(len(table)), *lengths)


def prepare(train: Split, settings: DataSettings, vocabulary: Vocabulary | None = None) -> TokenizedPairs:
    """Tokenizes a training split, and drops from it the pairs that have too many tokens.

    A vocabulary is learned from the split, unless that of an earlier model is given.
    """
    if vocabulary is None or isinstance(vocabulary, BpeVocabulary):
        serialized = vocabulary.serialized if vocabulary else _train_tokenizer_once(train, settings.vocab_size)
        vocabulary = BpeVocabulary(serialized, has_placeholders=bool(settings.placeholder_rate))
    table = _tokenize_once(train, vocabulary, settings.protect)
    source_lengths, target_lengths = table.column("source_length"), table.column("target_length")
    fits = np.maximum(source_lengths, target_lengths) <= settings.max_tokens
    if not fits.any():
        raise InputError(
            f"Every training pair has more than {settings.max_tokens} tokens. Raise {setting('data.max_tokens')}."
        )
    train.drop("over_max_tokens", ~fits)
    # The file is mapped into memory, because each update takes a few rows from all over it.
    dataset = datasets.Dataset.from_file(table.paths[0])
    return TokenizedPairs(vocabulary, dataset, np.flatnonzero(fits), source_lengths[fits], target_lengths[fits])


def _train_tokenizer_once(train: Split, vocab_size: int) -> str:
    """Returns the serialized tokenizer of a split, from the cache if it is there."""

    def train_into(folder: Path) -> None:
        measures = train.origin.measures
        # Sorting by a hash is a shuffle that needs no seed, and does not depend on the order of the files.
        shuffled = train.rows[np.argsort(mix(measures.pair_hash[train.rows]), kind="stable")]
        letters_so_far = np.cumsum(measures.source.width[shuffled] + measures.target.width[shuffled])
        sample = Split(train.origin, np.sort(shuffled[letters_so_far <= TOKENIZER_SAMPLE_LETTERS]))
        sources, targets = sample.texts()
        (folder / "tokenizer.json").write_text(train_tokenizer(sources + targets, vocab_size).to_str(), "utf-8")

    folder = cached(cache_key(train.fingerprint(), vocab_size), train_into)
    return (folder / "tokenizer.json").read_text("utf-8")


def _tokenize_once(train: Split, vocabulary: Vocabulary, patterns: list[str]) -> StoredTable:
    """Returns a table with the token ids and the lengths of each pair, from the cache if it is there."""

    def tokenize(texts: Columns) -> Columns:
        if vocabulary.placeholder_ids:
            sources, targets = encode_with_spans(vocabulary, texts["source"], texts["target"], SpanFinder(patterns))
        else:
            sources, targets = vocabulary.encode(texts["source"]), vocabulary.encode(texts["target"], "target")
        return {
            "source": sources,
            "target": targets,
            "source_length": [len(ids) for ids in sources],
            "target_length": [len(ids) for ids in targets],
        }

    ids_type = pa.list_(pa.uint16() if max(len(vocabulary), vocabulary.source_size) <= 2**16 else pa.int32())
    types = {"source": ids_type, "target": ids_type, "source_length": pa.int32(), "target_length": pa.int32()}
    key = cache_key(vocabulary.serialized, vocabulary.placeholder_ids, vocabulary.language_tag, patterns)
    return derive_columns(train.origin.pairs, train.rows, tokenize, types, key, "Tokenizing")
