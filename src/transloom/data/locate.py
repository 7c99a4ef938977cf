"""From what a user types as CORPUS to the parts of each split."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from transloom.text.errors import InputError
from transloom.text.languages import best_matches, language_code

from . import builtin, hub
from .files import File, check_expansion, looks_like_hub_id, reading
from .formats import SUFFIXES, Part, Unread, first_names, parts_of
from .readers.aligned import read_aligned
from .readers.columns import listing
from .settings import Names, ReadSettings, listed
from .split_names import splits_of

# Hidden files, Office's locks, notes for people, and what `datasets` keeps beside its data.
_NOT_DATA = re.compile(
    r"[._]|~\$|(readme|licen[cs]e|citation|notice|changelog)(?!\.(tsv|csv|xlsx|tmx|xlf|xliff|po)(\.gz)?$)(\.|$)"
    r"|(state|dataset_infos?|dataset_dict)\.json$|cache-\w+\.arrow$",
    re.IGNORECASE,
)

_Found = Mapping[str, Part | Unread]


@dataclass
class Located:
    splits: dict[str, list[Part]]  # "train", "validation" and "test". A corpus that is all one split is "train"
    warnings: list[str]


def locate(corpus: Names, settings: ReadSettings) -> Located:
    splits: dict[str, list[Part]] = defaultdict(list)
    unread: dict[str, list[str]] = defaultdict(list)
    seen: set[str] = set()
    for name in listed(corpus):
        for split, part in _with_splits(_find(name, settings), name):
            if isinstance(part, Unread):
                unread[part.reason].append(part.name)
            elif part.name not in seen:  # train.en and train.de are one part
                splits[split].append(part)
                seen.add(part.name)
    if not splits:
        raise InputError("The list of corpora is empty.")
    warnings = [f"Not read, because {reason}: {first_names(names)}" for reason, names in unread.items()]
    return Located(dict(splits) if len(splits) > 1 else {"train": next(iter(splits.values()))}, warnings)


def corpus_paths(corpus: Names, settings: ReadSettings) -> list[Path]:
    return [path for parts in locate(corpus, settings).splits.values() for part in parts for path in part.paths]


def _find(corpus: str, settings: ReadSettings) -> _Found:
    """Its parts, by the names that say which split each belongs to."""
    if corpus.startswith(builtin.PREFIX):
        return _parts(builtin.fetch(corpus), settings)
    path = Path(corpus).expanduser()
    if corpus and path.is_dir():
        files: dict[str, File] = {}
        for file in sorted(file for file in path.rglob("*") if file.is_file()):
            name = file.relative_to(path).as_posix()
            files |= _members(file, f"{name}/") if _is_zip(file) and _is_data(name) else {name: File(file)}
        return _parts(files, settings)
    if path.is_file() and _is_zip(path):
        return _parts(_members(path), settings)
    if parts := _file_or_prefix(path, settings):
        return parts
    if looks_like_hub_id(corpus) and File(path).suffix not in (*SUFFIXES, ".zip"):
        return hub.load(corpus, settings)
    raise InputError(
        f"Found no file or folder {corpus}, and no aligned files {corpus}.{settings.source_lang} "
        f"and {corpus}.{settings.target_lang}."
    )


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _is_data(name: str) -> bool:
    return not any(map(_NOT_DATA.match, name.split("/")))


def _members(path: Path, prefix: str = "") -> dict[str, File]:
    with reading(path), zipfile.ZipFile(path) as archive:
        check_expansion(sum(member.file_size for member in archive.infolist()), File(path))
        names = sorted(name for name in archive.namelist() if not name.endswith("/"))
    return {prefix + name.replace("\\", "/").removeprefix("./"): File(path, name) for name in names}


def _file_or_prefix(path: Path, settings: ReadSettings) -> _Found:
    file = File(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. A corpus is read more than once, so save it to one.")
    stem = _aligned_stem(file.name, settings) if path.is_file() else path.name.rstrip("._-")
    siblings = (
        {} if stem is None else {other.name: File(other) for other in sorted(path.parent.glob("*")) if other.is_file()}
    )
    if stem is not None and (part := _aligned_part(siblings, stem, settings)):
        return {stem: part}
    if path.is_file() and file.suffix in SUFFIXES:
        return _named_parts(file.name, file, settings)
    if stem is None:
        raise InputError(
            f"Cannot tell the format of {path} from its name. Known endings: {', '.join(SUFFIXES)}, "
            f"and .{settings.source_lang} with .{settings.target_lang} for aligned text."
        )
    if near := [name for name in siblings if name.startswith(f"{stem}.")]:
        raise InputError(
            f"{path} needs two aligned files, {stem}.{settings.source_lang} and {stem}.{settings.target_lang}. "
            f"Found: {listing(near)}."
        )
    return {}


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
        (sources.path, targets.path),
    )


def _named_parts(name: str, file: File, settings: ReadSettings) -> _Found:
    return {f"{name}/{inner}": part for inner, part in parts_of(file, settings).items()}


def _parts(files: dict[str, File], settings: ReadSettings) -> _Found:
    """The readable parts among a folder's files, by their names within it."""
    files = {name: file for name, file in files.items() if _is_data(name)}
    by_stem: dict[str | None, dict[str, File]] = defaultdict(dict)
    for name, file in files.items():
        by_stem[_aligned_stem(name, settings)][name] = file
    parts: dict[str, Part | Unread] = {}
    for stem, group in by_stem.items():
        if stem is not None and (part := _aligned_part(group, stem, settings)):
            parts[stem] = part
            continue
        for name, file in group.items():
            if file.suffix in SUFFIXES:
                parts |= _named_parts(name, file, settings)
            elif stem is not None:
                raise InputError(f"{file} has no partner: aligned text needs one file for each language.")
            elif not language_code(file.suffix):
                parts[name] = Unread(str(file), "its ending is of no known format")
    return parts


def _with_splits(found: _Found, corpus: str) -> Iterator[tuple[str, Part | Unread]]:
    parts = {name: part for name, part in found.items() if isinstance(part, Part)}
    if not parts:
        raise InputError(
            f"{corpus} holds no corpus: no aligned files for the given languages, and no file that ends in "
            f"{', '.join(SUFFIXES)}."
        )
    splits = splits_of(list(parts))
    for split, part in zip(splits, parts.values(), strict=True):
        if not split and "train" in splits:
            yield "", Unread(part.name, "its name says no split (to train on it, give it after the folder)")
        else:
            yield split or "train", part
    yield from (("", part) for part in found.values() if isinstance(part, Unread))
