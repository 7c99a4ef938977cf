"""Work on a corpus is kept in the `datasets` cache, under a key made of everything that it depends on."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import xxhash

from .progress import progress

Columns = dict[str, Any]  # a list or an array for each name


def cache_folder() -> Path:
    return Path(datasets.config.HF_DATASETS_CACHE) / "transloom"


def cache_key(*inputs: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr((_code_fingerprint(), inputs)).encode())


@cache
def _code_fingerprint() -> str:
    """A new release, or a student's edit to a rule, must not be served the old results."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


def derive_columns(
    pairs: datasets.Dataset, compute: Callable[[Columns], Columns], types: dict[str, Any], key: str, description: str
) -> datasets.Dataset:
    """New columns for every row, computed in batches, once for each `key`."""
    with progress(description, len(pairs)) as bar:

        def compute_batch(batch: Columns) -> Columns:
            bar.update(len(batch["source"]))
            return compute(batch)

        return pairs.map(
            compute_batch,
            batched=True,
            remove_columns=pairs.column_names,
            features=datasets.Features(types),
            new_fingerprint=cache_key(pairs._fingerprint, description, key),
        )


def column(dataset: datasets.Dataset, name: str) -> np.ndarray:
    """A whole column of a dataset that has not been filtered or shuffled."""
    return np.asarray(dataset.data.column(name).to_numpy())
