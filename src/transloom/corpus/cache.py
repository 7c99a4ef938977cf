"""Work on a corpus is kept as tables in the `datasets` cache, under a key made of everything that it depends on."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa
import xxhash
from filelock import FileLock

from transloom.common.errors import InputError
from transloom.common.progress import progress

# Some rows of a table, as a list or an array for each column's name.
Columns = dict[str, Any]

# The packages whose code decides what is stored in the cache.
_PACKAGES_THAT_PREPARE = ("common", "text", "corpus", "data")


def cache_folder() -> Path:
    """Returns our folder in the cache. It holds whole corpora as plain text, so only its owner may enter it."""
    folder = Path(datasets.config.HF_DATASETS_CACHE) / "transloom"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise InputError(
            f"Cannot use the cache {folder}: {error.strerror}. Set HF_DATASETS_CACHE to a folder of your own."
        ) from error
    return folder


def cache_key(*inputs: object) -> str:
    """Returns a hash of the inputs and of our code, so that an edit to a rule is never served the old results."""
    return xxhash.xxh3_64_hexdigest(repr((_code_fingerprint(), inputs)).encode())


@cache
def _code_fingerprint() -> str:
    root = Path(__file__).parents[1]
    digest = xxhash.xxh3_64()
    for package in _PACKAGES_THAT_PREPARE:
        for file in sorted((root / package).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def cached(key: str, fill: Callable[[Path], object]) -> Path:
    """Returns the folder for a key. Unless it is there and whole, `fill` first writes its files, and is given its path.

    A checksum is written last. So work that was cut short, and files that were damaged later, are both made anew.
    """
    folder = cache_folder() / "work" / key
    checksum = folder / "checksum"
    with FileLock(folder.with_suffix(".lock")):
        if not checksum.is_file() or checksum.read_bytes() != _checksum_of(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
            fill(folder)
            checksum.write_bytes(_checksum_of(folder))
    return folder


def _checksum_of(folder: Path) -> bytes:
    digests = []
    for path in sorted([*folder.rglob("*.arrow"), *folder.rglob("*.json")]):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, xxhash.xxh3_64).hexdigest())
    return " ".join(digests).encode()


def write_table(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Writes an Arrow file. Given only a path, Arrow would leave the file open, and Windows could not rename it."""
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


class _BatchLocation(NamedTuple):
    path: str
    byte_offset: int


class StoredTable:
    """A table in Arrow files, which is read one batch of rows at a time.

    `datasets.Dataset` would map the files into memory, where every page that was touched counts towards the process's
    size. Reading batches keeps that size small, however large the corpus is.
    """

    def __init__(self, paths: Iterable[str], fingerprint: str) -> None:
        self.paths = list(paths)
        self.fingerprint = fingerprint
        self._batch_locations: list[_BatchLocation] = []
        batch_sizes = []
        for path in self.paths:
            with pa.OSFile(path) as file:
                reader = pa.ipc.open_stream(file)
                self._schema = reader.schema
                byte_offset = file.tell()
                for batch in reader:
                    self._batch_locations.append(_BatchLocation(path, byte_offset))
                    batch_sizes.append(len(batch))
                    byte_offset = file.tell()
        # Batch i has the rows from _batch_starts[i] up to _batch_starts[i + 1].
        self._batch_starts = np.cumsum([0, *batch_sizes])

    def __len__(self) -> int:
        return int(self._batch_starts[-1])

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {column.name: column.type for column in self._schema}

    def row(self, row: int) -> dict[str, Any]:
        """Returns one row's value for each column."""
        columns = self.take(np.array([row]))
        return {name: values[0] for name, values in columns.items()}

    def take(self, rows: np.ndarray) -> Columns:
        """Returns these rows all at once, in the order given."""
        # They are read in the file's order, so that no batch is read twice.
        order = np.argsort(rows, kind="stable")
        table = pa.Table.from_batches(self.record_batches(rows[order]), self._schema)
        return table.take(np.argsort(order)).to_pydict()

    def batches(self, rows: np.ndarray) -> Iterator[Columns]:
        """Yields these rows a batch at a time, as Python lists."""
        for batch in self.record_batches(rows):
            yield batch.to_pydict()

    def record_batches(self, rows: np.ndarray) -> Iterator[pa.RecordBatch]:
        """Yields these rows a batch at a time, as Arrow arrays. It is quickest when the rows are in ascending order."""
        if not len(rows):
            return
        batch_of_row = np.searchsorted(self._batch_starts, rows, side="right") - 1
        boundaries = np.flatnonzero(np.diff(batch_of_row)) + 1
        batch_indices = batch_of_row[[0, *boundaries]]
        for index, rows_in_batch in zip(batch_indices, np.split(rows, boundaries), strict=True):
            yield self._read_batch(index).take(rows_in_batch - self._batch_starts[index])

    def column(self, name: str) -> np.ndarray:
        """Returns a whole column of numbers or booleans."""
        # np.array copies. A view would keep its whole batch alive, with the text of the other columns.
        return np.concatenate([np.array(part) for part in self.column_parts(name)])

    def column_parts(self, name: str) -> Iterator[pa.Array]:
        """Yields a column a batch at a time."""
        for index in range(len(self._batch_locations)):
            yield self._read_batch(index)[name]

    def _read_batch(self, index: int) -> pa.RecordBatch:
        location = self._batch_locations[index]
        with pa.OSFile(location.path) as file:
            file.seek(location.byte_offset)
            return pa.ipc.read_record_batch(pa.ipc.read_message(file), self._schema)


def derive_columns(
    pairs: StoredTable,
    rows: np.ndarray,
    compute: Callable[[Columns], Columns],
    types: dict[str, pa.DataType],
    key: str,
    description: str,
) -> StoredTable:
    """Returns a new table, which `compute` makes from these rows of `pairs`, batch by batch. The table is cached.

    `key` must hold everything else that the result depends on. `description` labels the progress bar.
    """
    fingerprint = cache_key(pairs.fingerprint, xxhash.xxh3_64_hexdigest(rows.tobytes()), description, key)
    schema = pa.schema(types)

    def computed_batches() -> Iterator[pa.RecordBatch]:
        with progress(description, len(rows)) as bar:
            for batch in pairs.batches(rows):
                yield pa.RecordBatch.from_pydict(compute(batch), schema)
                bar.update(len(batch["source"]))

    folder = cached(fingerprint, lambda folder: write_table(folder / "columns.arrow", schema, computed_batches()))
    return StoredTable([str(folder / "columns.arrow")], fingerprint)
