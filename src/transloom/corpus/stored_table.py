"""A table in the `datasets` cache, read a batch at a time.

`datasets` maps its files, and each page that it has touched then counts as the process's memory.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

Columns = dict[str, Any]  # a list or an array for each name


class StoredTable:
    def __init__(self, paths: Iterable[str], fingerprint: str) -> None:
        self.paths, self.fingerprint = list(paths), fingerprint
        self._places: list[tuple[str, int]] = []  # of each batch
        sizes = [0]
        for path in self.paths:
            with pa.OSFile(path) as file:
                reader = pa.ipc.open_stream(file)
                self._schema, start = reader.schema, file.tell()
                for batch in reader:
                    self._places.append((path, start))
                    sizes.append(len(batch))
                    start = file.tell()
        self._first_rows = np.cumsum(sizes)

    def __len__(self) -> int:
        return int(self._first_rows[-1])

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {column.name: column.type for column in self._schema}

    def row(self, row: int) -> dict[str, Any]:
        return {name: value for name, [value] in self.take(np.array([row])).items()}

    def take(self, rows: np.ndarray) -> Columns:
        """In any order, and all at once."""
        order = np.argsort(rows, kind="stable")
        table = pa.Table.from_batches(self.record_batches(rows[order]), self._schema)
        return table.take(np.argsort(order)).to_pydict()

    def batches(self, rows: np.ndarray) -> Iterator[Columns]:
        return (batch.to_pydict() for batch in self.record_batches(rows))

    def column(self, name: str) -> np.ndarray:
        # Copies, because a view would keep its whole batch alive.
        return np.concatenate([np.array(part) for part in self.column_parts(name)])

    def column_parts(self, name: str) -> Iterator[pa.Array]:
        return (self._read(index)[name] for index in range(len(self._places)))

    def record_batches(self, rows: np.ndarray) -> Iterator[pa.RecordBatch]:
        indices = np.searchsorted(self._first_rows, rows, side="right") - 1
        starts = np.flatnonzero(np.diff(indices, prepend=-1))
        for index, own in zip(indices[starts], np.split(rows, starts[1:]), strict=False):
            yield self._read(index).take(own - self._first_rows[index])

    def _read(self, index: int) -> pa.RecordBatch:
        path, start = self._places[index]
        with pa.OSFile(path) as file:
            file.seek(start)
            return pa.ipc.read_record_batch(pa.ipc.read_message(file), self._schema)
