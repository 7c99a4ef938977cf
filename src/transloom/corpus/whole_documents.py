"""Which document each pair is from: the one that a column names or, in a corpus of many files, its file."""

import json
import re
from collections import Counter

import numpy as np
import pyarrow as pa

from transloom.common.errors import InputError, setting

from .hashes import text_hashes
from .origin import Origin
from .readers.pair import listing
from .splits import Split
from .tables import Columns, derive_columns

NO_DOCUMENT = 0  # the number of the pairs that are from no known document
MIN_DOCUMENTS = 20  # fewer files are more likely kinds of text, none of which training should lose
DEFAULT_COLUMN = "document"  # `corpus --output` writes a pair's file under this name

# Pieces of one table, such as `train-00003-of-00030.parquet` or `part_7.csv`. Their rows may be in any order.
_SHARD = re.compile(r"\d[-_]of[-_]\d|(^|/)(train|part|shard|chunk|batch|data|split)[-_.]?\d+(?![a-z])[^/]*$")


def document_files(origin: Origin) -> dict[int, str]:
    """Returns the names of the parts that are documents, by their indices."""
    files = {index: part for index, part in enumerate(origin.parts) if not _SHARD.search(part.name_in_corpus.lower())}
    counts = Counter(part.corpus for part in files.values())
    return {index: part.name_in_corpus for index, part in files.items() if counts[part.corpus] >= MIN_DOCUMENTS}


def document_numbers(train: Split, split_by: str | None) -> np.ndarray | None:
    """Returns a number for each pair, which those of one document share, or None if no documents are known."""
    origin = train.origin
    first_row = json.loads(origin.pairs.row(train.rows[0])["other_columns"] or "{}")
    if split_by or DEFAULT_COLUMN in first_row:
        numbers = _numbers_by_column(train, split_by or DEFAULT_COLUMN)
        if split_by and not numbers.any():
            raise InputError(
                f"No training pair has a value for {setting('data.split_by', split_by)}. It takes a name from a "
                f"table's header, or a field. Beside its texts, {origin.place(train.rows[0])} has: "
                f"{listing(list(first_row))}."
            )
        if split_by or numbers.max() >= MIN_DOCUMENTS:
            return numbers
    if files := list(document_files(origin)):
        parts = origin.pairs.column("part")[train.rows]
        return np.where(np.isin(parts, files), parts + 1, NO_DOCUMENT)
    return None


def _numbers_by_column(train: Split, column: str) -> np.ndarray:
    def hash_values(batch: Columns) -> Columns:
        rows = (json.loads(cells or "{}") for cells in batch["other_columns"])
        values = [{name.casefold(): value for name, value in row.items()}.get(column.casefold(), "") for row in rows]
        return {"hash": text_hashes(ascii(str(value)) if value != "" else "" for value in values)}

    table = derive_columns(train.origin.pairs, train.rows, hash_values, {"hash": pa.uint64()}, column, "Grouping")
    hashes = table.column("hash")
    _, numbers = np.unique(hashes, return_inverse=True)
    return np.where(hashes == text_hashes([""]), NO_DOCUMENT, numbers + 1)
