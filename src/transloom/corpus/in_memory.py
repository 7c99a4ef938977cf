"""A corpus that a script holds in memory: a `Dataset`, a `DatasetDict`, a DataFrame or a list of pairs.

It is written to the cache, under a name that follows its content, and is then read like any file. So it gets the same
checks, other processes can read it, and a run that is resumed notices if it has changed.
"""

import filecmp
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import datasets
import pandas as pd
import xxhash

from transloom.common.errors import InputError
from transloom.common.files import File

from .cache import cache_folder
from .settings import CORPUS_SETTINGS
from .tables import write_table

BATCH_ROWS = 10_000
_WHOLE_CORPORA = (str, os.PathLike, datasets.Dataset, datasets.DatasetDict, pd.DataFrame)


def with_named_corpora(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns data settings in which a path stands for each corpus that was given in memory."""
    names = {name: _names_of(settings[name]) for name in CORPUS_SETTINGS if settings.get(name) is not None}
    if isinstance(monolingual := settings.get("monolingual"), Mapping):
        names["monolingual"] = json.loads(json.dumps(dict(monolingual), default=os.fspath))
    return {**settings, **names}


def _names_of(corpus: Any) -> Any:
    if _has_weight(corpus):
        return {**corpus, "path": _name_of(corpus["path"])}
    if isinstance(corpus, list | tuple) and all(
        isinstance(item, _WHOLE_CORPORA) or _has_weight(item) for item in corpus
    ):
        return [_names_of(item) for item in corpus]
    return _name_of(corpus)


def _has_weight(corpus: Any) -> bool:
    return isinstance(corpus, Mapping) and corpus.keys() == {"path", "weight"}


def _name_of(corpus: Any) -> str:
    if isinstance(corpus, str | os.PathLike):
        return os.fspath(corpus)
    splits = corpus if isinstance(corpus, Mapping) else {"pairs": corpus}
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        files = [_write_split(pairs, Path(scratch), str(name)) for name, pairs in splits.items()]
        content = "".join(file.name + File(file).fingerprint() for file in files)
        # A model card shows the last part of the path as the name of the corpus.
        folder = cache_folder() / "given" / xxhash.xxh3_128_hexdigest(content.encode()) / "pairs-from-python"
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            stored = folder / file.name
            if not (stored.exists() and filecmp.cmp(file, stored, shallow=False)):
                file.replace(stored)
    return str(folder)


def _write_split(pairs: Any, folder: Path, name: str) -> Path:
    """Writes one split to a file in the folder, and returns the file's path."""
    if not name.isidentifier():
        raise InputError(f"{name!r} is no name for a split. The names are train, validation and test.")
    if isinstance(pairs, datasets.Dataset):
        path = folder / f"{name}.arrow"
        tables = pairs.with_format("arrow").iter(BATCH_ROWS)
        batches = (batch for table in tables for batch in table.combine_chunks().to_batches())
        write_table(path, pairs.features.arrow_schema, batches)
        return path
    path = folder / f"{name}.jsonl"
    with path.open("w", encoding="ascii", newline="\n") as file:
        for record in _records(pairs):
            file.write(json.dumps(record, default=str) + "\n")
    return path


def _records(pairs: Any) -> Iterator[Any]:
    """Yields each pair as a list of its two sentences, or as a dict of its fields."""
    if isinstance(pairs, pd.DataFrame):
        frame = pairs.astype(object).where(pairs.notna(), None)  # a missing sentence must not become the word "nan"
        has_named_columns = not isinstance(frame.columns, pd.RangeIndex)
        pairs = frame.to_dict("records") if has_named_columns else frame.to_numpy().tolist()
    if isinstance(pairs, str | bytes) or not isinstance(pairs, Iterable):
        raise InputError(
            f"A corpus is a path, a Dataset, a DatasetDict, a DataFrame or a list of pairs, not {type(pairs).__name__}."
        )
    for number, pair in enumerate(pairs, start=1):
        if isinstance(pair, Mapping):
            yield dict(pair)
        elif isinstance(pair, Iterable) and not isinstance(pair, str | bytes):
            yield [None if pd.isna(sentence) is True else sentence for sentence in pair]
        else:
            raise InputError(
                f"Item {number} of the corpus is a {type(pair).__name__}, not a pair. For two lists of sentences, give "
                "list(zip(sources, targets))."
            )
