"""The training pairs as token ids, and the files in which a run keeps them for its other processes and for resuming."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import datasets
import numpy as np
import pyarrow as pa

from transloom.common.atomic import write_text, written_atomically
from transloom.corpus.tables import StoredTable, write_table
from transloom.text.languages import Direction

from .vocabulary import Vocabulary

SAMPLE_STRETCHES, STRETCH_PAIRS = 50, 1000


class TokenizedSource(NamedTuple):
    """Some pairs that lie side by side, and have one direction and one weight."""

    direction: Direction
    size: int  # the number of pairs
    repeats: float = 1.0  # the times that each comes in an epoch
    tag_count: int = 0  # the tokens before the text of each source, such as the target language's tag
    is_helper: bool = False  # whether the direction is learned only in order to back-translate


@dataclass
class TokenizedPairs:
    """The ids stay on disk, and only their lengths are held in memory."""

    vocabulary: Vocabulary
    sources: list[TokenizedSource]  # in the order of the pairs
    dataset: datasets.Dataset  # its columns "source" and "target" hold the ids
    rows: np.ndarray  # each pair's row in the dataset, which also holds the pairs that were too long
    source_lengths: np.ndarray
    target_lengths: np.ndarray

    @property
    def directions(self) -> list[Direction]:
        """The directions that the model is to offer."""
        return list(dict.fromkeys(source.direction for source in self.sources if not source.is_helper))

    def ranges(self) -> Iterator[tuple[TokenizedSource, range]]:
        """Yields each source with the indices of its pairs."""
        start = 0
        for source in self.sources:
            yield source, range(start, start + source.size)
            start += source.size

    def ids(self, indices: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Returns the sources and the targets of the pairs with these indices."""
        table = self.dataset.data.fast_gather(self.rows[indices])
        return list(table["source"].to_numpy()), list(table["target"].to_numpy())

    def sample(self, direction: Direction) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Returns the sources, without tags, and the targets of up to 50,000 pairs of a direction, for statistics."""
        own = [(source, indices) for source, indices in self.ranges() if source.direction == direction]
        # They are taken in stretches, because scattered rows would pull the whole file into memory.
        stretches = np.array_split(np.concatenate([np.arange(r.start, r.stop) for _, r in own]), SAMPLE_STRETCHES)
        sources, targets = self.ids(np.concatenate([indices[:STRETCH_PAIRS] for indices in stretches]))
        tag_count = own[0][0].tag_count
        return [ids[tag_count:] for ids in sources], targets

    def epoch_tokens(self) -> int:
        """Returns about how many target tokens an epoch has."""
        tokens = (source.repeats * self.target_lengths[own.start : own.stop].sum() for source, own in self.ranges())
        return round(sum(tokens))

    @classmethod
    def joined(cls, parts: Sequence["TokenizedPairs"]) -> "TokenizedPairs":
        """Returns the pairs of all the parts, one after another."""
        first_rows = np.cumsum([0, *(len(part.dataset) for part in parts[:-1])])
        return cls(
            parts[0].vocabulary,
            [source for part in parts for source in part.sources],
            datasets.concatenate_datasets([part.dataset for part in parts]),
            np.concatenate([part.rows + int(first_row) for part, first_row in zip(parts, first_rows, strict=True)]),
            np.concatenate([part.source_lengths for part in parts]),
            np.concatenate([part.target_lengths for part in parts]),
        )

    def save(self, path: Path) -> None:
        """Writes the ids of the pairs that are kept, and beside them a manifest of their sources."""
        table = StoredTable((file["filename"] for file in self.dataset.cache_files), fingerprint="")
        with written_atomically(path) as draft:
            write_table(draft, pa.schema(table.types), table.record_batches(self.rows))
        write_text(manifest_of(path), json.dumps([source._asdict() for source in self.sources], indent=2) + "\n")

    def close(self) -> None:
        """Lets go of the file of ids, which Windows could not delete while it is mapped into memory."""
        del self.dataset

    @classmethod
    def load(cls, path: Path, vocabulary: Vocabulary) -> "TokenizedPairs":
        """Reads the files that `save` wrote."""
        entries = json.loads(manifest_of(path).read_bytes())
        sources = [TokenizedSource(**entry | {"direction": Direction(*entry["direction"])}) for entry in entries]
        return cls.from_table(StoredTable([str(path)], fingerprint=""), vocabulary, sources)

    @classmethod
    def from_table(cls, table: StoredTable, vocabulary: Vocabulary, sources: list[TokenizedSource]) -> "TokenizedPairs":
        # The files are mapped into memory, because each update takes a few rows from all over them.
        dataset = datasets.concatenate_datasets([datasets.Dataset.from_file(path) for path in table.paths])
        lengths = table.column("source_length"), table.column("target_length")
        return cls(vocabulary, sources, dataset, np.arange(len(table), dtype=np.int32), *lengths)

    def only(self, is_kept: np.ndarray) -> "TokenizedPairs":
        """Returns those of the pairs whose flag is True."""
        sources = [source._replace(size=int(is_kept[own.start : own.stop].sum())) for source, own in self.ranges()]
        return TokenizedPairs(
            self.vocabulary,
            [source for source in sources if source.size],
            self.dataset,
            self.rows[is_kept],
            self.source_lengths[is_kept],
            self.target_lengths[is_kept],
        )


def manifest_of(ids_file: Path) -> Path:
    return ids_file.with_suffix(".json")
