"""Finding the source and the target among a table's columns or a record's fields, by their names."""

import re
from typing import Literal

from transloom.common.errors import InputError, setting
from transloom.text.languages import are_two_languages, best_matches, language_code, normalise_label

from ..settings import ReadSettings
from .pair import BACKWARD, OTHER_LANGUAGES, ROW_NUMBER_NAMES, OtherLanguagesError, Pair, direction, listing

Side = Literal["source", "target"]
SIDES: tuple[Side, Side] = ("source", "target")

# Names that say which side a column holds, but not in which language.
_GENERIC_NAMES = {
    "source": re.compile(r"(source|src|original|input)\W?_?(text|string|sentence|segment)?|原文", re.IGNORECASE),
    "target": re.compile(
        r"(target|tgt|trg|translation|translated|output)\W?_?(text|string|sentence|segment)?|译文", re.IGNORECASE
    ),
}
# Names that are taken for the source only if no other column could be it.
_VAGUE_SOURCE_NAMES = {"term", "sentence", "text"}
# Words that may stand beside a language in a column's name, as in `en_text`, `sentence_en` and `Target (German)`.
_FILLER_WORDS = re.compile(
    r"\b(text|sentence|string|segment|term|content|source|src|original|target|tgt|translation)s?\b|文本|句子|原文|译文"
)
# Names of the columns in which each row states its own languages.
_SOURCE_LANGUAGE_NAME = re.compile(r"(source|src)[\W_]?lang(uage)?", re.IGNORECASE)
_TARGET_LANGUAGE_NAME = re.compile(r"(target|tgt|trg)[\W_]?lang(uage)?", re.IGNORECASE)


class ColumnChoiceError(InputError):
    """A file does not show which of its columns hold the pairs.

    The advice names the settings of a corpus. A caller that has no such settings, as the glossary's loader has not,
    can put its own advice after `finding`.
    """

    def __init__(self, finding: str, advice: str) -> None:
        super().__init__(f"{finding} {advice}")
        self.finding = finding


class OtherColumnsError(ColumnChoiceError, OtherLanguagesError):
    """A file's columns name their languages, and one of the wanted languages is not among them."""


def choose_columns(names: list[str], settings: ReadSettings, origin: object) -> tuple[int, int]:
    """Returns the indices of the source column and the target column. Where there is doubt, it refuses to guess."""
    source = _choose_column(names, "source", settings, origin, taken=None)
    target = _choose_column(names, "target", settings, origin, taken=source)
    return source, target


def _choose_column(names: list[str], side: Side, settings: ReadSettings, origin: object, taken: int | None) -> int:
    """Returns the index of the one column that holds this side. `taken` is the column that the other side has."""
    index = numbered_column(side, settings)
    if index is None:
        candidates = candidate_columns(names, side, settings)
    else:
        candidates = [index] if 0 <= index < len(names) else []

    is_undecided = len(candidates) > 1 or candidates == [taken]
    if is_undecided and not are_two_languages(settings.source_lang, settings.target_lang):
        # With one language on both sides, as in paraphrasing, only words like `source` tell the columns apart.
        candidates = _generic_columns(names, side) or candidates
    if len(candidates) == 1 and candidates != [taken]:
        return candidates[0]

    problem = "more than one choice" if len(candidates) > 1 else "nothing"
    wanted = _given_column(side, settings) or _given_language(side, settings)
    bare_labels = [_FILLER_WORDS.sub("", normalise_label(name)).strip() for name in names]
    names_languages = names_several_languages(
        [label for label in bare_labels if label not in ROW_NUMBER_NAMES], settings
    )
    lacks_language = names_languages and not candidates and not _given_column(side, settings)
    error_class = OtherColumnsError if lacks_language else ColumnChoiceError
    raise error_class(
        f"{origin} has {problem} for the {side}, {wanted!r}. It has: {listing(names)}.",
        f"Choose with {setting(f'data.{side}_lang')} or {setting(f'data.{side}_column')}.",
    )


def candidate_columns(names: list[str], side: Side, settings: ReadSettings) -> list[int]:
    """Returns the indices of the columns whose names say that they hold this side.

    The first of these that finds any decides: the name that the user gave, the language, and a word like `source`.
    """
    if given_column := _given_column(side, settings):
        by_given_name = best_matches(given_column, names)
        if by_given_name or not given_column.isdecimal():
            return by_given_name

    language = _given_language(side, settings)
    labels = [normalise_label(name) for name in names]
    bare_labels = [_FILLER_WORDS.sub("", label) for label in labels]
    by_language = best_matches(language, names) or best_matches(language, bare_labels)
    by_generic_name = _generic_columns(names, side)

    if any(labels[index] in ROW_NUMBER_NAMES for index in by_language):
        # A column named `id` is Indonesian only if no other could be, so its rivals are returned with it.
        code = language_code(language)
        same_language = [index for index, label in enumerate(bare_labels) if language_code(label) == code]
        return sorted({*by_language, *same_language, *by_generic_name})
    if by_language:
        return by_language
    if by_generic_name or side == "target":
        return by_generic_name
    return [index for index, label in enumerate(labels) if label in _VAGUE_SOURCE_NAMES]


def numbered_column(side: Side, settings: ReadSettings) -> int | None:
    """Returns the index, from 0, of the column that the user chose by its number. None if they gave no number."""
    given_column = _given_column(side, settings)
    if given_column and given_column.isdecimal():
        return int(given_column) - 1
    return None


def names_several_languages(cells: list[str], settings: ReadSettings) -> bool:
    """Returns whether at least two different languages are named among the cells of a row."""
    codes = {settings.language_named(cell) for cell in cells if len(cell) < 40}
    return len(codes - {None}) > 1


def language_columns(names: list[str], text_columns: tuple[int, int], settings: ReadSettings) -> list[int]:
    """Returns the indices of the `source_lang` and `target_lang` columns, or [] if there are none that apply.

    They apply only to text columns with generic names, such as `source` and `target`, that the user did not choose.
    """
    source, target = text_columns
    texts_are_generic = source in _generic_columns(names, "source") and target in _generic_columns(names, "target")
    user_chose = settings.source_column or settings.target_column
    if user_chose or not texts_are_generic or not are_two_languages(settings.source_lang, settings.target_lang):
        return []
    source_languages = _columns_named(names, _SOURCE_LANGUAGE_NAME)
    target_languages = _columns_named(names, _TARGET_LANGUAGE_NAME)
    if not source_languages or not target_languages:
        return []
    return [source_languages[0], target_languages[0]]


def apply_row_languages(pair: Pair, languages: list[str], settings: ReadSettings) -> Pair:
    """Returns the pair, turned round or marked as skipped if the languages that its row states call for that.

    `languages` holds the row's cells in the `language_columns`. A cell that names no language says nothing.
    """
    if not languages:
        return pair
    source_language, target_language = [label if language_code(label) else "" for label in languages]
    row_direction = direction(source_language, target_language, settings)
    if row_direction == BACKWARD:
        return pair._replace(source=pair.target, target=pair.source)
    if row_direction == OTHER_LANGUAGES:
        return pair._replace(skipped="other_languages")
    return pair


def _generic_columns(names: list[str], side: Side) -> list[int]:
    return _columns_named(names, _GENERIC_NAMES[side])


def _columns_named(names: list[str], pattern: re.Pattern[str]) -> list[int]:
    return [index for index, name in enumerate(names) if pattern.fullmatch(name.strip())]


def _given_column(side: Side, settings: ReadSettings) -> str | None:
    return settings.source_column if side == "source" else settings.target_column


def _given_language(side: Side, settings: ReadSettings) -> str:
    return settings.source_lang if side == "source" else settings.target_lang
