"""From what a user types as CORPUS to the parts of each split."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from transloom.common.errors import InputError
from transloom.common.files import File, check_expansion, looks_like_hub_id, reading
from transloom.text.languages import best_matches, language_code, language_of_country

from . import builtin, hub
from .formats import SUFFIXES, Part, Unread, parts_of
from .readers.pair import listing
from .readers.plain_text import read_aligned
from .settings import Names, ReadSettings, listed, refusal_by
from .split_names import splits_of, title_of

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
    passed_over: list[Unread]


class _Named(NamedTuple):
    """A part, and what its name says."""

    part: Part
    split: str | None  # None if it says nothing, and lies beside a training file
    title: str  # the rest of its name: `blood` for `blood-test.tsv`


def locate(corpus: Names, settings: ReadSettings, held_out: Collection[Part] = ()) -> Located:
    """`held_out` has the parts that the user gave as validation or test pairs, whose names so need not say it."""
    found = [_find_some(name, settings) for name in listed(corpus)]
    if not found:
        raise InputError("The list of corpora is empty.")
    passed_over = [part for some in found for part in some.values() if isinstance(part, Unread)]
    named: dict[str, _Named] = {}
    for one in (one for some in found for one in _with_splits(some, settings)):
        key = _identity(one.part)  # train.en and train.de are one part
        if key not in named or named[key].split is None:
            named[key] = one
    given = {_identity(part) for part in held_out}
    unexplained = [one for key, one in named.items() if key not in given]
    for one in unexplained:
        if one.split is None:
            reason = "its name says no split, beside a training file (to train on it, give it after the folder)"
            passed_over.append(Unread(one.part.name, reason, holds_pairs="yes"))
    if "left_out" not in settings.disable_rules:
        _refuse_doubtful_names(unexplained)
        for unread in passed_over:
            if unread.holds_pairs == "yes":
                raise refusal_by("left_out", f"{unread.name} would be left out, because {unread.reason}.")
    splits: dict[str, list[Part]] = defaultdict(list)
    for one in named.values():
        if one.split:
            splits[one.split].append(one.part)
    return Located(dict(splits) if len(splits) > 1 else {"train": next(iter(splits.values()))}, passed_over)


def locate_all(corpus: Names, settings: ReadSettings) -> tuple[list[Part], list[Unread]]:
    """Returns every part, whatever split its name says, and what was passed over."""
    found = [part for name in listed(corpus) for part in _find_some(name, settings).values()]
    parts = {_identity(part): part for part in found if isinstance(part, Part)}
    return list(parts.values()), [part for part in found if isinstance(part, Unread)]


def corpus_paths(corpus: Names, settings: ReadSettings) -> list[Path]:
    return [path for part in locate_all(corpus, settings)[0] for path in part.paths]


def _identity(part: Part) -> str:
    """Returns the same for a part, by whichever path it was reached."""
    if not part.paths:  # a Hub dataset
        return part.name
    path = part.paths[0]
    return part.name.replace(str(path), str(path.resolve()), 1)


def _find_some(corpus: str, settings: ReadSettings) -> _Found:
    found = _find(corpus, settings)
    if not any(isinstance(part, Part) for part in found.values()):
        raise InputError(
            f"{corpus} holds no corpus: no aligned files for the given languages, and no file that ends in "
            f"{', '.join(SUFFIXES)}."
        )
    return found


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
    if looks_like_hub_id(corpus):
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
        if any(best_matches(wanted, [label]) for wanted in _file_labels(settings)):
            return stem
    return None


def _file_labels(settings: ReadSettings) -> list[str]:
    """Returns what the names of aligned files end in: each side's language, or a column such as `cn` for `zh`."""
    sides = [(settings.source_column, settings.source_lang), (settings.target_column, settings.target_lang)]
    return [column if column and language_of_country(column) else language for column, language in sides]


def _aligned_part(files: dict[str, File], stem: str, settings: ReadSettings) -> Part | None:
    labelled = [(label, file) for name, file in files.items() for its, label in _stems_and_labels(name) if its == stem]
    sides = []
    for language in _file_labels(settings):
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
    parts: dict[str, Part | Unread] = {}
    for name, file in files.items():
        if not _is_data(name):
            parts |= _not_data(name, file)
    files = {name: file for name, file in files.items() if _is_data(name)}
    by_stem: dict[str | None, dict[str, File]] = defaultdict(dict)
    for name, file in files.items():
        by_stem[_aligned_stem(name, settings)][name] = file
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
            else:
                parts[name] = Unread(str(file), "its ending names another language", holds_pairs="no")
    return parts


def _not_data(name: str, file: File) -> dict[str, Unread]:
    """A folder such as `.git` is listed once, and not file by file."""
    pieces = name.split("/")
    depth = next(depth for depth, piece in enumerate(pieces) if _NOT_DATA.match(piece))
    inside = "/".join(pieces[depth + 1 :])
    shown = str(file)[: -len(inside) - 1] if inside else str(file)
    if re.match(r"_(?!_)", pieces[depth]) and (file.suffix in SUFFIXES or language_code(file.suffix)):
        return {f"{shown}/pairs": Unread(shown, "its name starts with _")}
    return {shown: Unread(shown, "its name is that of a hidden file, a note or metadata", holds_pairs="no")}


def _with_splits(found: _Found, settings: ReadSettings) -> Iterator[_Named]:
    """Yields each part with the split that its name says. One that says none is for training, unless another is."""
    parts = {name: part for name, part in found.items() if isinstance(part, Part)}
    splits, titles = splits_of(list(parts)), [title_of(name) for name in parts]
    has_held_out = "validation" in splits or "test" in splits
    has_plain_train = ("train", "") in zip(splits, titles, strict=True)
    # With neither beside it, `safety-training.tsv` is one more document, and the others are trained on with it.
    takes_names_at_their_word = has_held_out or has_plain_train or "left_out" in settings.disable_rules
    split_of_unnamed = None if "train" in splits and takes_names_at_their_word else "train"
    for part, split, title in zip(parts.values(), splits, titles, strict=True):
        yield _Named(part, split or split_of_unnamed, title)


def _refuse_doubtful_names(named: list[_Named]) -> None:
    """`blood-test.tsv` is a test split only beside a plain `train.tsv`, or one such as `blood-train.tsv`."""
    for one in named:
        if one.split not in ("validation", "test") or not one.title:
            continue
        others = [other for other in named if other.split != one.split]
        is_confirmed = any(other.title == one.title or (other.split == "train" and not other.title) for other in others)
        if others and not is_confirmed:
            raise refusal_by(
                "left_out",
                f"By its name, {one.part.name} would be the {one.split} split, and not be trained on. If it is one, "
                f"also give it as --{one.split} (in fit: --data.{one.split}). If not, rename it.",
            )
