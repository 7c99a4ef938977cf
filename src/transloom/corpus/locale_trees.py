"""Finding the pairs of files in an application's localisation folder, which has a file or a folder for each language.

| Source | Target |
|---|---|
| `lang/en_us.json` | `lang/zh_cn.json` |
| `locales/en/app.json` | `locales/zh/app.json` |
| `app_en.arb` | `app_zh.arb` |
| `messages.properties` | `messages_zh.properties` |
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.text.languages import best_matches

from .parts import Part, Unread, aligned_part
from .readers.keyed import SUFFIXES
from .settings import ReadSettings


def locale_tree_contents(files: dict[str, File], settings: ReadSettings) -> dict[str, Part | Unread]:
    """Returns an entry for each file that belongs to such a tree, by its name. With no pair of files, there is none."""
    names_by_pattern: dict[str, dict[str, str]] = defaultdict(dict)  # "locales/*/app.json" -> label -> name
    for name, file in files.items():
        if file.suffix in SUFFIXES:
            for pattern, label in _language_labels(name, settings):
                names_by_pattern[pattern][label] = name

    contents: dict[str, Part | Unread] = {}
    for pattern, names in names_by_pattern.items():
        source = _name_for(settings.source_lang, names, files)
        target = _name_for(settings.target_lang, names, files)
        # Java keeps an application's own language in the file that has no label.
        unlabelled = pattern.replace("_*.properties", ".properties")
        if not source and unlabelled in files:
            source = unlabelled
        if source and target and source != target:
            contents[source] = contents[target] = aligned_part(files[source], files[target], settings, by_key=True)
    if not contents:
        return {}

    labelled = [(label, name) for names in names_by_pattern.values() for label, name in names.items()]
    for label, name in labelled:
        if best_matches(settings.source_lang, [label]) or best_matches(settings.target_lang, [label]):
            contents.setdefault(name, Unread(str(files[name]), "it has no partner in the other language"))
    for _, name in labelled:
        contents.setdefault(name, Unread(str(files[name]), "it is in another language", holds_pairs="no"))
    return contents


def _language_labels(name: str, settings: ReadSettings) -> Iterator[tuple[str, str]]:
    """Yields each label in a path that names a language, after the path with a star in its place."""
    *folders, file_name = name.split("/")
    for index, folder in enumerate(folders):
        if settings.language_named(folder):
            yield "/".join([*folders[:index], "*", *folders[index + 1 :], file_name]), folder
    stem, suffix = re.split(r"(?=\.\w+(?:\.gz)?$)", file_name, maxsplit=1)
    for start in [0, *(match.end() for match in re.finditer(r"[._-]", stem))]:
        # In train.en-de.json, the two languages are those of the file's own pairs.
        is_second_language = stem[:start].endswith("-") and settings.language_named(re.split(r"\W", stem)[-2])
        if settings.language_named(stem[start:]) and not is_second_language:
            yield "/".join([*folders, f"{stem[:start]}*{suffix}"]), stem[start:]


def _name_for(language: str, names_by_label: dict[str, str], files: dict[str, File]) -> str | None:
    labels = list(names_by_label)
    matches = [names_by_label[labels[index]] for index in best_matches(language, labels)]
    if len(matches) > 1:
        raise InputError(
            f"More than one file could be {language!r}: {', '.join(str(files[name]) for name in matches)}. "
            "Spell the language as the right file does, or move the others."
        )
    return matches[0] if matches else None
