"""Parquet, and Arrow files, such as those of a `save_to_disk` folder or a Hub dataset."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow
import pyarrow.parquet

from transloom.common.errors import InputError
from transloom.common.files import File

from ..settings import ReadSettings
from .pair import Pair
from .records import read_records

BATCH_ROWS = 256
# Two formats share the ending .arrow: the stream that datasets writes, and Feather, which pandas and polars write.
FEATHER_MAGIC = b"ARROW1"


def read_parquet(file: File, settings: ReadSettings) -> Iterator[Pair]:
    def batches() -> Iterator[Any]:
        with file.open() as stream:
            yield from pyarrow.parquet.ParquetFile(stream).iter_batches(BATCH_ROWS)

    return read_batches(batches(), settings, file)


def read_arrow(file: File, settings: ReadSettings) -> Iterator[Pair]:
    def batches() -> Iterator[Any]:
        with file.open() as stream:
            is_feather = stream.read(len(FEATHER_MAGIC)) == FEATHER_MAGIC
            stream.seek(0)
            if is_feather:
                reader = pyarrow.ipc.open_file(stream)
                yield from map(reader.get_batch, range(reader.num_record_batches))
            else:
                yield from pyarrow.ipc.open_stream(stream)

    return read_batches(batches(), settings, file)


def read_batches(batches: Iterable[Any], settings: ReadSettings, origin: object) -> Iterator[Pair]:
    try:
        yield from read_records(enumerate((row for batch in batches for row in batch.to_pylist()), 1), settings, origin)
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError(f"{origin} is damaged, or is not in the format that its name says: {error}") from error
