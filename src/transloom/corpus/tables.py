"""Tables on disk, of which little is ever in memory, and the making of one table from another on all cores."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pyarrow as pa
import xxhash
from joblib.externals.loky import get_reusable_executor

from transloom.common.progress import progress

from .cache import cache_key, cached

# Some rows of a table, as a list or an array for each column's name.
Columns = dict[str, Any]

BATCH_ROWS = 1000
MIN_ROWS_OF_A_WORKER = 50_000  # it takes a few seconds to start
BATCHES_OF_A_TASK = 8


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

    @property
    def metadata(self) -> dict[bytes, bytes]:
        return self._schema.metadata or {}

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
        batch_of_row = np.searchsorted(self._batch_starts[1:], rows, side="right")
        boundaries = np.flatnonzero(batch_of_row[1:] != batch_of_row[:-1]) + 1
        batch_indices = batch_of_row[[0, *boundaries]]
        del batch_of_row  # a generator would hold on to it
        for index, rows_in_batch in zip(batch_indices, np.split(rows, boundaries), strict=True):
            yield self._read_batch(index).take(rows_in_batch - self._batch_starts[index])

    def column(self, name: str) -> np.ndarray:
        """Returns a whole column of numbers or booleans."""
        column = np.empty(len(self), self._schema.field(name).type.to_pandas_dtype())
        for start, part in zip(self._batch_starts[:-1], self.column_parts(name), strict=True):
            column[start : start + len(part)] = part.to_numpy(zero_copy_only=False)
        return column

    def column_parts(self, name: str) -> Iterator[pa.Array]:
        """Yields a column a batch at a time."""
        for index in range(len(self._batch_locations)):
            yield self._read_batch(index)[name]

    def _read_batch(self, index: int) -> pa.RecordBatch:
        location = self._batch_locations[index]
        with pa.OSFile(location.path) as file:
            file.seek(location.byte_offset)
            return pa.ipc.read_record_batch(pa.ipc.read_message(file), self._schema)


def map_on_cores(work: Callable[[Any], Any], tasks: Iterable[Any], rows: int) -> Iterator[Any]:
    """Yields the work's result for each task, in order. It uses as many processes as so many rows are worth."""
    workers = max(1, min(joblib.cpu_count(), rows // MIN_ROWS_OF_A_WORKER))
    in_parallel = joblib.Parallel(workers, "loky", return_as="generator", batch_size=1, max_nbytes=None)
    yield from in_parallel(joblib.delayed(work)(task) for task in tasks)
    if workers > 1:  # idle workers would hold on to their memory through the steps that follow
        get_reusable_executor(reuse=True).shutdown()


def derive_columns(
    pairs: StoredTable,
    rows: np.ndarray,
    compute: Callable[[Columns], Columns],
    types: dict[str, pa.DataType],
    key: str,
    description: str,
) -> StoredTable:
    """Returns a new table, which `compute` makes from these rows of `pairs`, batch by batch. The table is cached.

    `compute` may run in other processes. A batch also has the column "row", with its rows' numbers. `key` must hold
    everything else that the result depends on. `description` labels the progress bar.
    """
    fingerprint = cache_key(
        pairs.fingerprint, xxhash.xxh3_64_hexdigest(np.ascontiguousarray(rows).data), description, key
    )
    schema = pa.schema(types)

    def tasks() -> Iterator[pa.RecordBatch]:
        batches, start = pairs.record_batches(rows), 0
        while group := list(islice(batches, BATCHES_OF_A_TASK)):
            batch = pa.concat_batches(group)
            yield batch.append_column("row", pa.array(rows[start : start + len(batch)]))
            start += len(batch)

    def compute_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        slices = (batch.slice(start, BATCH_ROWS).to_pydict() for start in range(0, len(batch), BATCH_ROWS))
        return pa.concat_batches([pa.RecordBatch.from_pydict(compute(columns), schema) for columns in slices])

    def computed_batches() -> Iterator[pa.RecordBatch]:
        with progress(description, len(rows)) as bar:
            for batch in map_on_cores(compute_batch, tasks(), len(rows)):
                yield batch
                bar.update(len(batch))

    folder = cached(fingerprint, lambda folder: write_table(folder / "columns.arrow", schema, computed_batches()))
    return StoredTable([str(folder / "columns.arrow")], fingerprint)
