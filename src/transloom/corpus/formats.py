"""Which reader a file's name asks for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from transloom.common.files import File

from .readers.gettext import read_po
from .readers.json_text import read_json, read_jsonl
from .readers.pair import Pair
from .readers.plain_text import read_csv, read_tsv
from .readers.records import read_arrow, read_parquet
from .readers.tmx import read_tmx
from .readers.workbook import read_sheet, sheet_kinds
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
    """A file or sheet that is passed over."""

    name: str
    reason: str
    # Every one is listed. One that may hold pairs also gets a warning, and one that seems to is refused.
    holds_pairs: Literal["no", "maybe", "yes"] = "maybe"


def first_names(names: list[str]) -> str:
    return ", ".join(names[:10]) + f" and {len(names) - 10} more" * (len(names) > 10)


def unread_warnings(passed_over: list[Unread]) -> list[str]:
    """Returns a warning for each reason for which something that may hold pairs was not read."""
    names: dict[str, list[str]] = {}
    for unread in passed_over:
        if unread.holds_pairs != "no":
            names.setdefault(unread.reason, []).append(unread.name)
    return [f"Not read, because {reason}: {first_names(some)}" for reason, some in names.items()]


def parts_of(file: File, settings: ReadSettings) -> dict[str, Part | Unread]:
    """By their names within the file, which only a workbook's sheets have."""
    if file.suffix not in _WORKBOOKS:
        return {"": Part(str(file), file.fingerprint, partial(_READERS[file.suffix], file, settings), (file.path,))}
    kinds = sheet_kinds(file, settings)
    has_several = list(kinds.values()).count("pairs") > 1
    parts: dict[str, Part | Unread] = {}
    for title, kind in kinds.items():
        name = f"{file} (sheet {title})"
        if kind == "pairs":
            reading = partial(file.fingerprint, title), partial(read_sheet, file, title, settings)
            parts[title if has_several else ""] = Part(name, *reading, (file.path,))
        elif kind == "hidden":
            parts[title] = Unread(name, "the sheet is hidden")
        else:
            parts[title] = Unread(name, "no header names the languages", "yes" if kind == "long" else "maybe")
    return parts
