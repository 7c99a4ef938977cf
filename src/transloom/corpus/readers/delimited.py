"""TSV and CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from transloom.common.errors import InputError
from transloom.common.files import MAX_SEGMENT_CHARACTERS, File

from ..settings import ReadSettings
from .pair import Pair
from .table import HEAD_ROWS, Row, is_header, read_table

_DELIMITERS = "\t;|,"  # where two fit a file equally well, the one that is rarer in sentences wins
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_CELL = rf'(?:{_QUOTED_CELL.pattern}|[^"\t\n]*+)'
_WELL_QUOTED_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+")


def read_tsv(file: File, settings: ReadSettings) -> Iterator[Pair]:
    lines = file.lines(settings.encoding)
    if _is_spreadsheet_quoted(file.lines(settings.encoding)):
        return read_table(_quoted_rows(lines, "\t", file), settings, file, "\t")
    return read_table(enumerate((line.split("\t") for line in lines), start=1), settings, file, "\t")


def _is_spreadsheet_quoted(lines: Iterable[str]) -> bool:
    """In most TSV files a quote is text. Spreadsheets and pandas write CSV's quoting instead.

    That is assumed only if every quote in the file fits it, and the file shows a reason for quoting.
    """
    row, has_reason, bare_cells, bare_commas, quoted_commas = "", False, False, False, 0
    for line in lines:
        row += line
        if row.count('"') % 2:
            if len(row) > MAX_SEGMENT_CHARACTERS:
                return False
            row += "\n"
            continue
        if '"' in row and not _WELL_QUOTED_ROW.fullmatch(row):
            return False
        quoted, rest = (_QUOTED_CELL.findall(row), _QUOTED_CELL.sub("", row)) if '"' in row else ([], row)
        has_reason |= any('""' in cell[1:-1] or ("\n" in cell and "\t" not in cell) for cell in quoted)
        bare_cells |= bool(rest.strip())
        bare_commas |= "," in rest
        quoted_commas += sum("," in cell for cell in quoted)
        row = ""
    return not row and (has_reason or not bare_cells or (quoted_commas > 2 and not bare_commas))


def read_csv(file: File, settings: ReadSettings) -> Iterator[Pair]:
    head = list(islice(file.lines(settings.encoding), 10 * HEAD_ROWS))
    delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(head, delimiter, settings))
    rows = _quoted_rows(file.lines(settings.encoding), delimiter, file)
    if head and re.fullmatch(r"sep=.", head[0].strip(" ")):  # Excel's own hint
        delimiter = head[0][4]
        rows = islice(_quoted_rows(file.lines(settings.encoding), delimiter, file), 1, None)
    return read_table(rows, settings, file, delimiter)


def _fit(head: list[str], delimiter: str, settings: ReadSettings) -> tuple[bool, int]:
    """Whether this delimiter finds a header, and how many rows it cuts into the same number of cells."""
    rows: list[list[str]] = []
    with suppress(InputError):  # the rows before a bad quote still count
        rows.extend(cells for _, cells in _quoted_rows(head, delimiter, ""))
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return any(is_header(cells, settings) for cells in rows[:HEAD_ROWS]), max(widths.values(), default=0)


def _quoted_rows(lines: Iterable[str], delimiter: str, origin: object) -> Iterator[Row]:
    # csv would end a row at a lone CR. A NUL stands in for it: decoding has refused any real one.
    masked = (line.replace("\r", "\0") + "\n" for line in lines)
    reader = csv.reader(masked, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    line = 1
    try:
        for cells in reader:
            yield line, [cell.replace("\0", "\r") for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        overlong = f"a cell is longer than the limit of {MAX_SEGMENT_CHARACTERS:,} characters"
        cause = overlong if "field limit" in str(error) else error
        raise InputError(
            f"{origin}, line {line}: {cause}. In CSV, a cell that starts with a quote ends with one, and a quote "
            'inside it is doubled ("").'
        ) from error
