"""What every reader yields."""

from typing import NamedTuple

from ..settings import ReadSettings

# What a spreadsheet shows, and exports, in place of a formula's value. The last four are German Excel's.
_ERROR_CELLS = {
    "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!",
    "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA", "#ERROR!", "#NV", "#BEZUG!", "#WERT!", "#ZAHL!",
}  # fmt: skip


class Pair(NamedTuple):
    source: str
    target: str
    line: int  # where a person would look for it: a line, or the row of a file that has no lines
    skipped: str = ""  # why the file itself says that this is no translation
    ragged: bool = False  # its row has more cells than the table has columns


def without_errors(pair: Pair, settings: ReadSettings) -> Pair:
    """Empties a side that is a spreadsheet's error. In a translation memory it is text, so those readers keep it."""
    if "error_cell" in settings.disable_rules:
        return pair
    if pair.source.strip() in _ERROR_CELLS:
        pair = pair._replace(source="")
    if pair.target.strip() in _ERROR_CELLS:
        pair = pair._replace(target="")
    return pair
