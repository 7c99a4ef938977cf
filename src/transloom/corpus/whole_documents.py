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
from .settings import CorpusSettings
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
    # Files that were given one by one count as one corpus.
    corpus_sizes = Counter(part.corpus for part in origin.parts)
    corpora = {index: part.corpus if corpus_sizes[part.corpus] > 1 else None for index, part in files.items()}
    counts = Counter(corpora.values())
    return {index: part.name_in_corpus for index, part in files.items() if counts[corpora[index]] >= MIN_DOCUMENTS}


def document_numbers(train: Split, settings: CorpusSettings) -> np.ndarray | None:
    """Returns a number for each pair, which those of one document share, or None if no documents are known."""
    origin, split_by = train.origin, settings.split_by
    first_rows = np.array([rows[0] for rows in origin.kept_by_part()])
    columns = [name for cells in origin.pairs.take(first_rows)["other_columns"] for name in json.loads(cells or "{}")]
    if split_by or DEFAULT_COLUMN in map(str.casefold, columns):
        numbers = _numbers_by_column(train, split_by or DEFAULT_COLUMN)
        if numbers.max() >= (1 if split_by else MIN_DOCUMENTS):
            return numbers
    if split_by:
        finding = (
            f"No training pair of {settings.source_lang} and {settings.target_lang} has a value for "
            f"{setting('data.split_by', split_by)}. It takes a name from a table's header, or a field. Beside their "
            f"texts, they have: {listing(list(dict.fromkeys(columns)))}."
        )
        if not settings.all_langs:
            raise InputError(finding)
        origin.warnings.append(finding)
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
