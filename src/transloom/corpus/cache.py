"""Work on a corpus is kept in the `datasets` cache, under a key made of everything that it depends on."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import xxhash

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError
from transloom.common.progress import progress

from .stored_table import Columns, StoredTable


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
    return xxhash.xxh3_64_hexdigest(repr((_code_fingerprint(), inputs)).encode())


@cache
def _code_fingerprint() -> str:
    """A new release, or a student's edit to a rule, must not be served the old results."""
    package = Path(__file__).parents[1]
    files = sorted(file for folder in ("common", "text", "corpus", "data") for file in (package / folder).rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


def derive_columns(
    pairs: StoredTable, rows: np.ndarray, compute: Callable[[Columns], Columns], types: dict[str, pa.DataType],
    key: str, description: str,
) -> StoredTable:  # fmt: skip
    """New columns for these rows, computed in batches, once for each `key`."""
    fingerprint = cache_key(pairs.fingerprint, xxhash.xxh3_64_hexdigest(rows.tobytes()), description, key)
    path, schema = cache_folder() / "columns" / f"{fingerprint}.arrow", pa.schema(types)
    if not path.exists():
        with (
            progress(description, len(rows)) as bar,
            written_atomically(path) as draft,
            pa.ipc.new_stream(str(draft), schema) as writer,
        ):
            for batch in pairs.batches(rows):
                writer.write_batch(pa.RecordBatch.from_pydict(compute(batch), schema))
                bar.update(len(batch["source"]))
    return StoredTable([str(path)], fingerprint)
