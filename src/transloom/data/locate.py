"""From what a user types as CORPUS to the parts of each split."""

import logging
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import builtin, hub
from .errors import InputError
from .files import File, reading
from .languages import best_matches
from .readers.aligned import read_aligned
from .readers.columns import listing
from .readers.pair import Pair
from .readers.records import read_dataset, read_jsonl
from .readers.table import read_tsv
from .settings import ReadSettings

log = logging.getLogger(__name__)

READERS: dict[str, Callable[[File, ReadSettings], Iterator[Pair]]] = {
    ".tsv": read_tsv,
    ".tab": read_tsv,
    ".txt": read_tsv,
    ".jsonl": read_jsonl,
    ".ndjson": read_jsonl,
}
_SPLIT_WORDS = {
    "train": "train", "training": "train",
    "validation": "validation", "valid": "validation", "val": "validation", "dev": "validation",
    "newsdev": "validation",
    "test": "test", "testing": "test", "tst": "test", "devtest": "test", "newstest": "test",
}  # fmt: skip
_NOT_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e|citation|notice|changelog)(\.|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """One file, one pair of aligned files, or one split of a dataset."""

    name: str
    fingerprint: Callable[[], str]
    read: Callable[[], Iterator[Pair]]


Splits = dict[str, list[Part]]


def locate(corpus: str, settings: ReadSettings) -> Splits:
    """The parts of "train", and of "validation" and "test" where the corpus has them."""
    if corpus.startswith(builtin.PREFIX):
        return _by_split(_parts(builtin.fetch(corpus), settings), corpus)
    path = Path(corpus).expanduser()
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): File(file) for file in sorted(path.rglob("*")) if file.is_file()}
        return _by_split(_parts(files, settings), corpus)
    if path.is_file() and path.suffix.lower() == ".zip":
        with reading(path), zipfile.ZipFile(path) as archive:
            files = {name: File(path, name) for name in sorted(archive.namelist()) if not name.endswith("/")}
        return _by_split(_parts(files, settings), corpus)
    if parts := _file_or_prefix(path, settings):
        return {"train": parts}
    if hub.looks_like_id(corpus) and File(path).suffix not in READERS:
        datasets = hub.load(corpus, settings.name)
        parts_by_name = {
            split: Part(name, partial(str, dataset._fingerprint), partial(read_dataset, dataset, settings, name))
            for split, dataset in datasets.items()
            for name in [f"{corpus} ({split})"]
        }
        return _by_split(parts_by_name, corpus)
    raise InputError(
        f"Found no file or folder {corpus}, and no aligned files {corpus}.{settings.source_lang} "
        f"and {corpus}.{settings.target_lang}."
    )


def _file_or_prefix(path: Path, settings: ReadSettings) -> list[Part]:
    file = File(path)
    siblings = {other.name: File(other) for other in sorted(path.parent.glob("*")) if other.is_file()}
    if path.is_file():
        aligned = _aligned_stem(file.name, settings)
        if aligned is None or (file.suffix in READERS and not _aligned_part(siblings, aligned, settings)):
            if file.suffix not in READERS:
                raise InputError(
                    f"Cannot tell the format of {path} from its name. Known endings: {', '.join(READERS)}, "
                    f"and .{settings.source_lang} with .{settings.target_lang} for aligned text."
                )
            return [_single_part(file, settings)]
        stem = aligned
    else:
        stem = path.name.rstrip("._-")
    if part := _aligned_part(siblings, stem, settings):
        return [part]
    if near := [name for name in siblings if name.startswith(f"{stem}.")]:
        raise InputError(
            f"{path} needs two aligned files, {stem}.{settings.source_lang} and {stem}.{settings.target_lang}. "
            f"Found: {listing(near)}."
        )
    return []


def _stems_and_labels(name: str) -> Iterator[tuple[str, str]]:
    """Each way to cut `data/train.zh-CN.txt` into a stem and what may be a language, the longest label first."""
    name = re.sub(r"(\.txt)?(\.gz)?$", "", name, count=1, flags=re.IGNORECASE)
    start = max(name.rfind("."), name.rfind("/"))
    yield name[: max(start, 0)], name[start + 1 :]
    for mark in re.finditer(r"[_-]", name[start + 1 :]):
        yield name[: start + 1 + mark.start()], name[start + 1 + mark.end() :]


def _aligned_stem(name: str, settings: ReadSettings) -> str | None:
    for stem, label in _stems_and_labels(name):
        if best_matches(settings.source_lang, [label]) or best_matches(settings.target_lang, [label]):
            return stem
    return None


def _aligned_part(files: dict[str, File], stem: str, settings: ReadSettings) -> Part | None:
    labelled = [(label, file) for name, file in files.items() for its, label in _stems_and_labels(name) if its == stem]
    sides = []
    for language in (settings.source_lang, settings.target_lang):
        found = [labelled[i][1] for i in best_matches(language, [label for label, _ in labelled])]
        if len(found) > 1:
            raise InputError(
                f"More than one file could be {language!r}: {', '.join(map(str, found))}. "
                "Spell the language as the right file does, or move the others."
            )
        sides += found
    if len(set(sides)) < 2:
        return None
    sources, targets = sides
    return Part(
        f"{sources} and {targets.name}",
        lambda: sources.fingerprint() + targets.fingerprint(),
        partial(read_aligned, sources, targets, settings),
    )


def _single_part(file: File, settings: ReadSettings) -> Part:
    return Part(str(file), file.fingerprint, partial(READERS[file.suffix], file, settings))


def _parts(files: dict[str, File], settings: ReadSettings) -> dict[str, Part]:
    """The readable parts among a folder's files, by their names within it."""
    files = {name: file for name, file in files.items() if not any(map(_NOT_DATA.match, name.split("/")))}
    by_stem: dict[str | None, dict[str, File]] = defaultdict(dict)
    for name, file in files.items():
        by_stem[_aligned_stem(name, settings)][name] = file
    parts = {}
    for stem, group in by_stem.items():
        if stem is not None and (part := _aligned_part(group, stem, settings)):
            parts[stem] = part
            continue
        for name, file in group.items():
            if file.suffix in READERS:
                parts[name] = _single_part(file, settings)
            elif stem is not None:
                raise InputError(f"{file} has no partner: aligned text needs one file for each language.")
    return parts


def _split_of(name: str) -> str | None:
    """The last word that names a split decides, so `test-data/train.tsv` is for training."""
    found = [_SPLIT_WORDS[word] for word in re.findall(r"[a-z]+", name.lower()) if word in _SPLIT_WORDS]
    return found[-1] if found else None


def _by_split(parts: dict[str, Part], corpus: str) -> Splits:
    if not parts:
        raise InputError(
            f"{corpus} holds no corpus: no aligned files for the given languages, and no file that ends in "
            f"{', '.join(READERS)}."
        )
    splits: Splits = defaultdict(list)
    for name, part in parts.items():
        splits[_split_of(name) or ""].append(part)
    if unnamed := splits.pop("", None):
        if "train" in splits:
            names = ", ".join(part.name for part in unnamed)
            log.warning("Not read, because the name has no train, validation or test in it: %s", names)
        else:
            splits["train"] = unnamed
    return dict(splits)
