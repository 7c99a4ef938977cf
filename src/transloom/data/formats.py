"""Which reader a file's name asks for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .files import File
from .readers.arrow import read_arrow, read_parquet
from .readers.delimited import read_csv, read_tsv
from .readers.gettext import read_po
from .readers.json_text import read_json, read_jsonl
from .readers.pair import Pair
from .readers.tmx import read_tmx
from .readers.workbook import read_sheet, sheets_with_pairs
from .readers.xliff import read_xliff
from .settings import ReadSettings

_READERS: dict[str, Callable[[File, ReadSettings], Iterator[Pair]]] = {
    ".tsv": read_tsv, ".tab": read_tsv, ".txt": read_tsv, ".csv": read_csv,
    ".json": read_json, ".jsonl": read_jsonl, ".ndjson": read_jsonl,
    ".parquet": read_parquet, ".arrow": read_arrow,
    ".tmx": read_tmx, ".xlf": read_xliff, ".xliff": read_xliff, ".sdlxliff": read_xliff, ".po": read_po,
}  # fmt: skip
_WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (*_READERS, *_WORKBOOKS)


@dataclass(frozen=True)
class Part:
    """One file, one sheet, one pair of aligned files, or one split of a Hub dataset."""

    name: str
    fingerprint: Callable[[], str]
    read: Callable[[], Iterator[Pair]]
    paths: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Unread:
    """A file or sheet that the user may expect to be read."""

    name: str
    reason: str


def first_names(names: list[str]) -> str:
    return ", ".join(names[:10]) + f" and {len(names) - 10} more" * (len(names) > 10)


def parts_of(file: File, settings: ReadSettings) -> dict[str, Part | Unread]:
    """By their names within the file, which only a workbook's sheets have."""
    if file.suffix not in _WORKBOOKS:
        return {"": Part(str(file), file.fingerprint, partial(_READERS[file.suffix], file, settings), (file.path,))}
    titles, other_tables = sheets_with_pairs(file, settings)
    parts: dict[str, Part | Unread] = {}
    for title in titles:
        reading = partial(file.fingerprint, title), partial(read_sheet, file, title, settings)
        parts[title * (len(titles) > 1)] = Part(f"{file} (sheet {title})", *reading, (file.path,))
    return parts | {title: Unread(f"{file} (sheet {title})", "no header names the languages") for title in other_tables}
