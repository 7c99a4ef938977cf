"""The sentence pair that every reader yields, and which way round the languages of a file are to be read."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from transloom.common.errors import InputError
from transloom.text.languages import best_matches, language_code

from ..settings import ReadSettings

# What a spreadsheet shows, and exports, in place of a formula's value. The last four are German Excel's.
_ERROR_CELLS = {
    "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!",
    "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA", "#ERROR!", "#NV", "#BEZUG!", "#WERT!", "#ZAHL!",
}  # fmt: skip

# These are the codes of Indonesian and Norwegian, but more often they name a column of row numbers.
ROW_NUMBER_NAMES = {"id", "no"}

# The results of `direction`.
FORWARD, BACKWARD, OTHER_LANGUAGES = 1, -1, 0


class Pair(NamedTuple):
    """A source sentence and its translation, with what the file tells about them."""

    source: str
    target: str
    line: int  # where a person would look for the pair: its line, or its row in a format that has no lines
    skipped: str = ""  # why the file itself says that this is no translation, such as "fuzzy"
    ragged: bool = False  # whether its row has more cells than the table has columns
    other_columns: str = ""  # its row's other named cells, such as the document that it is from, as a JSON object
    date: str = ""  # when it was last changed, if the format has a place for that


class NoPairsError(InputError):
    """Some files hold no pairs of the wanted languages."""


class OtherLanguagesError(NoPairsError):
    """A file holds only other languages than the wanted ones. Among several files, such a one is passed over."""


def other_languages_error(origin: object, found: list[str], settings: ReadSettings) -> OtherLanguagesError:
    return OtherLanguagesError(
        f"{origin} has no pairs of {settings.source_lang!r} and {settings.target_lang!r}. Its languages: "
        f"{listing(found)}."
    )


def other_columns(cells: Mapping[str, Any]) -> str:
    """Returns a row's further cells as `Pair` holds them. Texts in other languages and nested values are left out."""
    kept = {}
    for name, value in cells.items():
        is_language = name.lower() not in ROW_NUMBER_NAMES and language_code(name)
        if name and not is_language and value not in (None, "") and not isinstance(value, dict | list | bytes):
            kept[name] = value
    return json.dumps(kept, default=str) if kept else ""


def without_error_cells(pair: Pair, settings: ReadSettings) -> Pair:
    """Returns the pair with any side emptied that is a spreadsheet's error, such as #N/A.

    The readers of translation memories do not call this, because there such a string is real text.
    """
    if "error_cell" in settings.disable_rules:
        return pair
    if pair.source.strip() in _ERROR_CELLS:
        pair = pair._replace(source="")
    if pair.target.strip() in _ERROR_CELLS:
        pair = pair._replace(target="")
    return pair


def wanted_labels(settings: ReadSettings) -> tuple[str, str]:
    """Returns the labels to look for in a file, for the source and the target. A named column outranks the language."""
    return settings.source_column or settings.source_lang, settings.target_column or settings.target_lang


def direction(source: str, target: str, settings: ReadSettings) -> int:
    """Returns how the languages that a file states compare with the wanted ones: FORWARD, BACKWARD or OTHER_LANGUAGES.

    A language that the file does not state is given as "", and fits any.
    """
    wanted_source, wanted_target = wanted_labels(settings)
    if _fits(source, wanted_source) and _fits(target, wanted_target):
        return FORWARD
    if _fits(target, wanted_source) and _fits(source, wanted_target):
        return BACKWARD
    return OTHER_LANGUAGES


def _fits(stated: str, wanted: str) -> bool:
    return not stated or bool(best_matches(wanted, [stated]))


def listing(names: list[str]) -> str:
    """Returns the names of a file's columns, languages or sheets, quoted and shortened for a message."""
    return ", ".join(repr(name[:40]) for name in names[:40]) or "nothing"
