"""What every reader yields."""

from typing import NamedTuple


class Pair(NamedTuple):
    source: str
    target: str
    line: int  # where a person would look for it: a line, or the row of a file that has no lines
    skipped: str = ""  # why the file itself says that this is no translation
    ragged: bool = False  # its row has more cells than the table has columns
