"""The parts that a corpus is made of, and how a file, a pair of aligned files or a Hub dataset becomes parts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import datasets

from transloom.common.errors import InputError, command_line, setting
from transloom.common.files import CORPUS_FORMATS, File, announce_hub_request

from .readers.gettext import read_po
from .readers.json_text import read_json, read_jsonl
from .readers.keyed import read_keyed
from .readers.pair import Pair
from .readers.plain_text import read_aligned, read_csv, read_tsv
from .readers.records import BATCH_ROWS, read_arrow, read_batches, read_parquet
from .readers.tmx import read_tmx
from .readers.workbook import read_sheet, sheet_kinds
from .readers.xliff import read_xliff
from .settings import ReadSettings

SUFFIXES = tuple(CORPUS_FORMATS)
LACKS_LANGUAGES = "it has no pairs of these languages"  # a reason for passing something over
# The reader of each format but "workbook", which is read sheet by sheet.
_READERS: dict[str, Callable[[File, ReadSettings], Iterator[Pair]]] = {
    "tsv": read_tsv,
    "csv": read_csv,
    "json": read_json,
    "jsonl": read_jsonl,
    "parquet": read_parquet,
    "arrow": read_arrow,
    "tmx": read_tmx,
    "xliff": read_xliff,
    "po": read_po,
}


@dataclass(frozen=True)
class Part:
    """One file, one sheet, one pair of aligned files, or one split of a Hub dataset. Nothing is read until asked."""

    name: str  # what messages and the report call it
    fingerprint: Callable[[], str]  # returns a hash of its content, for the cache's key
    read: Callable[[], Iterator[Pair]]
    paths: tuple[Path, ...] = ()  # its files on disk, of which a Hub dataset has none
    aligned_names: tuple[str, ...] = ()  # what the report would call each of its two aligned files
    corpus: str = ""  # the corpus that it is in, as the user named it
    name_in_corpus: str = ""  # such as "data/train.tsv"

    @property
    def identity(self) -> str:
        """A name that is the same whichever path the part was reached by, so that it is never read twice."""
        if not self.paths:
            return self.name
        path = self.paths[0]
        return self.name.replace(str(path), str(path.resolve()), 1)


@dataclass(frozen=True)
class Unread:
    """A file or sheet that is passed over. The report lists every one."""

    name: str
    reason: str
    # With "maybe", the user also gets a warning. With "yes", the guard `left_out` refuses the corpus.
    holds_pairs: Literal["no", "maybe", "yes"] = "maybe"


# All that was found in one corpus, by its name within that corpus, such as "data/train.tsv". The names tell the splits.
Contents = Mapping[str, Part | Unread]


def file_parts(name: str, file: File, settings: ReadSettings) -> Contents:
    """Returns the parts of a file that ends in one of `SUFFIXES`. Only a workbook has more than one."""
    file_format = CORPUS_FORMATS[file.suffix]
    if file_format == "workbook":
        return _sheet_parts(name, file, settings)
    read = partial(_READERS[file_format], file, settings)
    return {f"{name}/": Part(str(file), file.fingerprint, read, (file.path,))}


def _sheet_parts(name: str, file: File, settings: ReadSettings) -> Contents:
    kinds = sheet_kinds(file, settings)
    has_several_parts = list(kinds.values()).count("pairs") > 1
    contents: dict[str, Part | Unread] = {}
    for title, kind in kinds.items():
        key = f"{name}/{title}"
        shown_name = f"{file} (sheet {title})"
        if kind == "pairs":
            if not has_several_parts:
                key = f"{name}/"  # the file's name tells the split, whatever its only sheet of pairs is called
            contents[key] = Part(
                shown_name,
                fingerprint=partial(file.fingerprint, title),
                read=partial(read_sheet, file, title, settings),
                paths=(file.path,),
            )
        elif kind == "hidden":
            contents[key] = Unread(shown_name, "the sheet is hidden")
        else:
            contents[key] = Unread(shown_name, "no header names the languages", "yes" if kind == "long" else "maybe")
    return contents


def aligned_part(sources: File, targets: File, settings: ReadSettings, by_key: bool = False) -> Part:
    """Returns the part made of two files, in which line N of one, or each key, translates that of the other."""
    return Part(
        f"{sources} and {targets.name}",
        fingerprint=lambda: sources.fingerprint() + targets.fingerprint(),
        read=partial(read_keyed if by_key else read_aligned, sources, targets, settings),
        paths=(sources.path, targets.path),
        aligned_names=(str(sources), str(targets)),
    )


def hub_parts(dataset_id: str, settings: ReadSettings) -> Contents:
    """Downloads a dataset from the Hugging Face Hub, and returns a part for each of its splits."""
    announce_hub_request(dataset_id)
    try:
        splits = datasets.load_dataset(dataset_id, settings.name)
    except Exception as error:  # datasets, the Hub client and the network each raise errors of their own
        if "scripts are no longer supported" in str(error):
            raise _script_dataset_error(dataset_id, settings.name or "SUBSET") from error
        raise InputError(
            f"{dataset_id} is no local file, and loading it from the Hub failed: {error}\n"
            f"Choose a subset with {setting('data.name')}, or a mirror with the HF_ENDPOINT variable."
        ) from error
    return {str(split): _dataset_part(f"{dataset_id} ({split})", rows, settings) for split, rows in splits.items()}


def _script_dataset_error(dataset_id: str, subset: str) -> InputError:
    download = command_line(
        *("hf", "download", dataset_id, "--repo-type", "dataset", "--revision", "refs/convert/parquet"),
        *("--include", f"{subset}/*", "--local-dir", "parquet"),
    )
    return InputError(
        f"{dataset_id} is a script, and `datasets` no longer runs those. If the Hub has made a Parquet copy of it, "
        f"download that, and give the folder parquet/{subset} as the corpus:\n  {download}"
    )


def _dataset_part(name: str, dataset: datasets.Dataset, settings: ReadSettings) -> Part:
    return Part(
        name,
        fingerprint=lambda: dataset._fingerprint,
        read=lambda: read_batches(dataset.with_format("arrow").iter(BATCH_ROWS), settings, name),
    )


def unread_warnings(passed_over: list[Unread]) -> list[str]:
    """Returns a warning for each reason for which something that may hold pairs was not read."""
    names_by_reason: dict[str, list[str]] = defaultdict(list)
    for unread in passed_over:
        if unread.holds_pairs != "no":
            names_by_reason[unread.reason].append(unread.name)
    return [f"Not read, because {reason}: {first_names(names)}" for reason, names in names_by_reason.items()]


def first_names(names: list[str], limit: int = 10) -> str:
    """Returns the first few names as text for a message, such as "a.tsv, b.tsv and 3 more"."""
    text = ", ".join(names[:limit])
    if len(names) > limit:
        text += f" and {len(names) - limit} more"
    return text
