"""From what a user types as CORPUS to its parts: finding files in folders and archives, and pairing aligned ones."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from transloom.common.errors import InputError
from transloom.common.files import File, check_expansion, looks_like_hub_id, reading
from transloom.text.languages import best_matches, language_code, language_of_country

from . import builtin
from .locale_trees import locale_tree_contents
from .parts import LACKS_LANGUAGES, SUFFIXES, Contents, Part, Unread, aligned_part, file_parts, hub_parts
from .readers.pair import OtherLanguagesError, listing, other_languages_error
from .settings import Names, ReadSettings, listed
from .split_names import PartsBySplit, sort_into_splits

# The names of files and folders that hold no pairs.
_NOT_DATA = re.compile(
    r"""
    [._]                                                    # hidden files, and names such as __MACOSX
    | ~\$                                                   # Office's lock files
    | (readme|licen[cs]e|citation|notice|changelog)         # notes for people,
      (?!\.(tsv|csv|xlsx|tmx|xlf|xliff|po)(\.gz)?$) (\.|$)  # unless they are translated, as in notice.tmx
    | (state|dataset_infos?|dataset_dict)\.json$            # what `datasets` keeps beside its data
    | cache-\w+\.arrow$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MONOLINGUAL = re.compile(r"(?<![a-z])mono(lingual)?(?![a-z])", re.IGNORECASE)


class Selection(NamedTuple):
    """The parts to read, and what was passed over in finding them."""

    parts: list[Part]
    passed_over: list[Unread]


def locate(corpus: Names, settings: ReadSettings, held_out: Collection[Part] = ()) -> PartsBySplit:
    """Returns the parts of each split that the corpus has.

    `held_out` has the parts that the user gave as validation or test pairs. Their names need not say so.
    """
    return sort_into_splits(_contents_of_each(corpus, settings), settings, held_out)


def locate_split(corpus: Names, split: str, settings: ReadSettings) -> Selection:
    """Returns the parts of one split or, if the corpus is not divided into splits, all its parts."""
    splits, passed_over = locate(corpus, settings)
    if len(splits) == 1:
        [parts] = splits.values()
        return Selection(parts, passed_over)
    if split not in splits:
        raise InputError(
            f"{', '.join(listed(corpus))} has no {split} split, only: {', '.join(splits)}. Name the file that you mean."
        )
    return Selection(splits[split], passed_over)


def locate_all(corpus: Names, settings: ReadSettings) -> Selection:
    """Returns every part, whatever split its name says."""
    parts: dict[str, Part] = {}
    passed_over = []
    for contents in _contents_of_each(corpus, settings):
        for entry in contents.values():
            if isinstance(entry, Part):
                parts[entry.identity] = entry
            else:
                passed_over.append(entry)
    return Selection(list(parts.values()), passed_over)


def corpus_paths(corpus: Names, settings: ReadSettings) -> list[Path]:
    """Returns the files on disk that the corpus is read from."""
    return [path for part in locate_all(corpus, settings).parts for path in part.paths]


def _contents_of_each(corpus: Names, settings: ReadSettings) -> list[Contents]:
    """Returns all that each corpus holds. One that is in other languages is passed over, unless they all are."""
    if not listed(corpus):
        raise InputError("The list of corpora is empty.")
    corpora: list[Contents] = []
    errors = []
    for name in listed(corpus):
        try:
            corpora.append(_contents(name, settings))
        except OtherLanguagesError as error:
            corpora.append({name: Unread(name, LACKS_LANGUAGES)})
            errors.append(error)
    if len(errors) == len(corpora):
        raise errors[0]
    return corpora


def _contents(corpus: str, settings: ReadSettings) -> Contents:
    """Returns all that one corpus holds, which includes at least one part."""
    path = Path(corpus).expanduser()
    if corpus.startswith(builtin.PREFIX):
        contents = _folder_contents(builtin.fetch(corpus), settings)
    elif corpus and path.is_dir():  # Path("") would be the current folder
        contents = _folder_contents(_files_in_folder(path), settings)
    elif path.is_file() and _is_zip(path):
        contents = _folder_contents(_files_in_zip(path), settings)
    else:
        contents = _file_contents(path, settings) or _hub_contents(corpus, settings)
    parts = {name: entry for name, entry in contents.items() if isinstance(entry, Part)}
    if not parts and (languages := sorted(set().union(*_languages_by_stem(contents, settings).values()))):
        raise other_languages_error(corpus, languages, settings)
    if not parts:
        raise InputError(
            f"{corpus} holds no corpus: no aligned files for the given languages, and no file that ends in "
            f"{', '.join(SUFFIXES)}."
        )
    placed = {name: replace(part, corpus=corpus, name_in_corpus=name.rstrip("/")) for name, part in parts.items()}
    return {**contents, **placed}


def _hub_contents(corpus: str, settings: ReadSettings) -> Contents:
    """Looks on the Hub for a name that is nothing on disk, unless it seems to be a mistyped path."""
    if corpus.startswith(("[", "{")):
        raise InputError(
            f"{corpus} is no file, and cannot be read as a list. Write one as '[a.tsv,{{path: b.tsv, weight: 2}}]', "
            "with a space after each colon, and with a name such as 2021 in double quotes."
        )
    if not looks_like_hub_id(corpus):
        raise InputError(
            f"Found no file or folder {corpus}, and no aligned files {corpus}.{settings.source_lang} "
            f"and {corpus}.{settings.target_lang}."
        )
    return hub_parts(corpus, settings)


def _file_contents(path: Path, settings: ReadSettings) -> Contents:
    """Returns the parts of a single file, or nothing if there is no such file.

    Aligned files are named by either of them, such as `train.en`, or by the stem that they share, such as `train`.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. A corpus is read more than once, so save it to one.")
    file = File(path)
    stem = _aligned_stem(file.name, settings) if path.is_file() else path.name.rstrip("._-")
    siblings = {}
    if stem is not None or file.suffix not in SUFFIXES:
        siblings = {sibling.name: File(sibling) for sibling in sorted(path.parent.glob("*")) if sibling.is_file()}
    if stem is not None and (part := _pair_up(siblings, stem, settings)):
        return {stem: part}
    own_stem = next(_ways_to_cut(file.name)).stem if stem is None else stem
    if languages := _languages_by_stem(siblings, settings).get(own_stem):
        raise other_languages_error(path, sorted(languages), settings)
    if path.is_file() and file.suffix in SUFFIXES:
        return file_parts(file.name, file, settings)
    if stem is None:
        raise InputError(
            f"Cannot tell the format of {path} from its name. Known endings: {', '.join(SUFFIXES)}, "
            f"and .{settings.source_lang} with .{settings.target_lang} for aligned text."
        )
    similar_names = [name for name in siblings if name.startswith(f"{stem}.")]
    if similar_names:
        raise InputError(
            f"{path} needs two aligned files, {stem}.{settings.source_lang} and {stem}.{settings.target_lang}. "
            f"Found: {listing(similar_names)}."
        )
    return {}


def _folder_contents(files: dict[str, File], settings: ReadSettings) -> Contents:
    """Returns the parts among the files of a folder or an archive, and the reason for passing over each other file."""
    contents = locale_tree_contents({name: file for name, file in files.items() if _is_data(name)}, settings)
    files = {name: file for name, file in files.items() if name not in contents}
    files_by_stem: dict[str | None, dict[str, File]] = defaultdict(dict)
    for name, file in files.items():
        if _is_data(name):
            files_by_stem[_aligned_stem(name, settings)][name] = file
        else:
            contents.update(_not_data(name, file))

    unpaired: dict[str, File] = {}
    for stem, group in files_by_stem.items():
        if stem is not None and (part := _pair_up(group, stem, settings)):
            contents[stem] = part
        else:
            unpaired |= group

    aligned_stems = _languages_by_stem(files, settings)
    for name, file in unpaired.items():
        stems = [cut.stem for cut in _language_cuts(name, settings) if cut.stem in aligned_stems]
        if any(stem in contents for stem in stems):
            contents[name] = Unread(str(file), "its ending names another language", holds_pairs="no")
        elif stems:
            contents[name] = Unread(str(file), LACKS_LANGUAGES)
        elif _MONOLINGUAL.search(name) and _language_cuts(name, settings):
            contents[name] = Unread(str(file), "it is in one language, and was not given as monolingual text")
        elif file.suffix in SUFFIXES:
            contents.update(file_parts(name, file, settings))
        elif _aligned_stem(name, settings) is not None:
            raise InputError(f"{file} has no partner: aligned text needs one file for each language.")
        elif language_code(file.suffix):
            contents[name] = Unread(str(file), "its ending names another language", holds_pairs="no")
        else:
            contents[name] = Unread(str(file), "its ending is of no known format")
    return contents


def _files_in_folder(folder: Path) -> dict[str, File]:
    """Returns every file under a folder, by its path within it. A zip archive counts as a folder."""
    files = {}
    for path in sorted(folder.rglob("*")):
        if not path.is_file():
            continue
        name = path.relative_to(folder).as_posix()
        if _is_zip(path) and _is_data(name):
            for member, file in _files_in_zip(path).items():
                files[f"{name}/{member}"] = file
        else:
            files[name] = File(path)
    return files


def _files_in_zip(path: Path) -> dict[str, File]:
    with reading(path), zipfile.ZipFile(path) as archive:
        check_expansion(sum(member.file_size for member in archive.infolist()), File(path))
        members = sorted(name for name in archive.namelist() if not name.endswith("/"))
    return {member.replace("\\", "/").removeprefix("./"): File(path, member) for member in members}


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _is_data(name: str) -> bool:
    """Returns whether a file may hold pairs, going by its name and those of the folders that it is in."""
    return not any(_NOT_DATA.match(piece) for piece in name.split("/"))


def _not_data(name: str, file: File) -> Contents:
    """Returns the entry for a file that is not data. The files of a folder such as `.git` all share the folder's."""
    pieces = name.split("/")
    depth = next(depth for depth, piece in enumerate(pieces) if _NOT_DATA.match(piece))
    path_inside = "/".join(pieces[depth + 1 :])
    shown_name = str(file)
    if path_inside:
        shown_name = shown_name[: -len(f"/{path_inside}")]

    # A folder such as `_posts` may hold real pairs. It has a second key, so that its other files cannot hide that.
    has_one_underscore = pieces[depth].startswith("_") and not pieces[depth].startswith("__")
    if has_one_underscore and (file.suffix in SUFFIXES or language_code(file.suffix)):
        return {f"{shown_name}/pairs": Unread(shown_name, "its name starts with _")}
    return {shown_name: Unread(shown_name, "its name is that of a hidden file, a note or metadata", holds_pairs="no")}


class _AlignedName(NamedTuple):
    """The name of one of two aligned files, cut in two. `train.en` has the stem `train` and the label `en`."""

    stem: str
    label: str


def _ways_to_cut(name: str) -> Iterator[_AlignedName]:
    """Yields each way to cut a name, the longest label first. `train.zh-CN.txt` has the labels `zh-CN` and `CN`."""
    name = re.sub(r"(\.txt)?(\.gz)?$", "", name, count=1, flags=re.IGNORECASE)
    label_start = max(name.rfind("."), name.rfind("/")) + 1
    yield _AlignedName(stem=name[: max(label_start - 1, 0)], label=name[label_start:])
    for index in range(label_start, len(name)):
        if name[index] in "_-":
            yield _AlignedName(stem=name[:index], label=name[index + 1 :])


def _language_cuts(name: str, settings: ReadSettings) -> list[_AlignedName]:
    """Returns the ways to cut a name in which the label is a language."""
    return [cut for cut in _ways_to_cut(name) if settings.language_named(cut.label)]


def _languages_by_stem(names: Iterable[str], settings: ReadSettings) -> dict[str, set[str]]:
    """Returns the stems that files in two or more languages share, each with those languages."""
    languages = defaultdict(set)
    for name in names:
        for stem, label in _language_cuts(name, settings)[:1]:
            languages[stem].add(settings.language_named(label) or label)
    return {stem: codes for stem, codes in languages.items() if len(codes) > 1}


def _wanted_labels(settings: ReadSettings) -> list[str]:
    """Returns what the source's and the target's file end in: the language, or a column such as `cn` for `zh`."""
    sides = [(settings.source_column, settings.source_lang), (settings.target_column, settings.target_lang)]
    return [column if column and language_of_country(column) else language for column, language in sides]


def _aligned_stem(name: str, settings: ReadSettings) -> str | None:
    """Returns the stem of a name that ends in one of the two languages, and None for any other name."""
    for stem, label in _ways_to_cut(name):
        if any(best_matches(wanted, [label]) for wanted in _wanted_labels(settings)):
            return stem
    return None


def _pair_up(files: dict[str, File], stem: str, settings: ReadSettings) -> Part | None:
    """Returns the part made of the source's and the target's file with this stem, or None if either is missing."""
    candidates, labels = [], []
    for name, file in files.items():
        for cut in _ways_to_cut(name):
            if cut.stem == stem:
                candidates.append(file)
                labels.append(cut.label)

    sides = []
    for wanted in _wanted_labels(settings):
        matches = [candidates[index] for index in best_matches(wanted, labels)]
        if len(matches) > 1:
            raise InputError(
                f"More than one file could be {wanted!r}: {', '.join(map(str, matches))}. "
                "Spell the language as the right file does, or move the others."
            )
        sides += matches
    if len(set(sides)) < 2:
        return None
    sources, targets = sides
    return aligned_part(sources, targets, settings)
