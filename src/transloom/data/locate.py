"""From what a user types as CORPUS to the parts of each split."""

import logging
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from . import builtin, hub
from .errors import InputError
from .files import File, check_expansion, reading
from .formats import SUFFIXES, Part, parts_of
from .languages import best_matches
from .readers.aligned import read_aligned
from .readers.columns import listing
from .settings import Names, ReadSettings, listed

log = logging.getLogger(__name__)

_SPLIT_WORDS = {
    "train": "train", "training": "train",
    "validation": "validation", "valid": "validation", "val": "validation", "dev": "validation",
    "newsdev": "validation",
    "test": "test", "testing": "test", "tst": "test", "devtest": "test", "newstest": "test",
}  # fmt: skip
# Hidden files, Office's locks, notes for people, and what `datasets` keeps beside its data.
_NOT_DATA = re.compile(
    r"[._]|~\$|(readme|licen[cs]e|citation|notice|changelog)(\.|$)"
    r"|(state|dataset_infos?|dataset_dict)\.json$|cache-\w+\.arrow$",
    re.IGNORECASE,
)

Splits = dict[str, list[Part]]


def locate(corpus: Names, settings: ReadSettings) -> Splits:
    """The parts of "train", "validation" and "test". A corpus that is all one split is "train"."""
    splits: Splits = defaultdict(list)
    seen: set[str] = set()
    for name in listed(corpus):
        for split, parts in _by_split(_find(name, settings), name).items():
            splits[split] += [part for part in parts if part.name not in seen]  # train.en and train.de are one part
            seen.update(part.name for part in parts)
    if not splits:
        raise InputError("The list of corpora is empty.")
    return dict(splits) if len(splits) > 1 else {"train": next(iter(splits.values()))}


def _find(corpus: str, settings: ReadSettings) -> dict[str, Part]:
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
    if hub.looks_like_id(corpus) and File(path).suffix not in (*SUFFIXES, ".zip"):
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


def _file_or_prefix(path: Path, settings: ReadSettings) -> dict[str, Part]:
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
    )


def _named_parts(name: str, file: File, settings: ReadSettings) -> dict[str, Part]:
    return {f"{name}/{inner}": part for inner, part in parts_of(file, settings).items()}


def _parts(files: dict[str, File], settings: ReadSettings) -> dict[str, Part]:
    """The readable parts among a folder's files, by their names within it."""
    files = {name: file for name, file in files.items() if _is_data(name)}
    by_stem: dict[str | None, dict[str, File]] = defaultdict(dict)
    for name, file in files.items():
        by_stem[_aligned_stem(name, settings)][name] = file
    parts = {}
    for stem, group in by_stem.items():
        if stem is not None and (part := _aligned_part(group, stem, settings)):
            parts[stem] = part
            continue
        for name, file in group.items():
            if file.suffix in SUFFIXES:
                parts |= _named_parts(name, file, settings)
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
            f"{', '.join(SUFFIXES)}."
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
