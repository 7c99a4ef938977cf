"""Readers of plain text: a pair of aligned files, TSV and CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import NamedTuple

from transloom.common.errors import InputError
from transloom.common.files import MAX_SEGMENT_CHARACTERS, File

from ..settings import ReadSettings
from .pair import Pair, without_error_cells
from .table import HEAD_ROWS, Row, is_header, read_table

# Where two delimiters fit a CSV file equally well, the earlier one wins, which is the rarer one in sentences.
_DELIMITERS = "\t;|,"
# Excel may state the delimiter on a first line of its own, such as `sep=;`.
_DELIMITER_HINT = re.compile(r"sep=(.)")
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_CELL = rf'(?:{_QUOTED_CELL.pattern}|[^"\t\n]*+)'
# A TSV row in which each cell is either quoted as in CSV, or has no quote at all.
_WELL_QUOTED_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+")


def read_aligned(sources: File, targets: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields the pairs of two files in which line N of one translates line N of the other."""
    lines = zip_longest(sources.lines(settings.encoding), targets.lines(settings.encoding))
    for number, (source, target) in enumerate(lines, start=1):
        if source is not None and target is not None:
            yield without_error_cells(Pair(source, target, number), settings)
            continue
        surplus_line = source or target or ""
        if surplus_line.strip():  # blank lines at the end of one file shift nothing
            raise InputError(
                f"Aligned files must have the same number of lines, but {sources} has "
                f"{_count_lines(sources, settings)} and {targets} has {_count_lines(targets, settings)}."
            )


def _count_lines(file: File, settings: ReadSettings) -> int:
    return sum(1 for _ in file.lines(settings.encoding))


class Table(NamedTuple):
    """The rows of a TSV or CSV file, and how the file writes them."""

    rows: Iterator[Row]
    delimiter: str
    quotes_cells: bool = True  # whether a cell may stand between quotes. If not, a quote is text


def read_tsv(file: File, settings: ReadSettings) -> Iterator[Pair]:
    return read_table(tsv_table(file, settings).rows, settings, file, "\t")


def tsv_table(file: File, settings: ReadSettings) -> Table:
    """Returns the rows of a file with tabs between its cells. A first pass finds out whether its quotes are text."""
    lines = file.lines(settings.encoding)
    if _uses_csv_quoting(file.lines(settings.encoding)):
        return Table(_csv_rows(lines, "\t", file), "\t")
    return Table((Row(number, line.split("\t")) for number, line in enumerate(lines, start=1)), "\t", False)


def _uses_csv_quoting(lines: Iterable[str]) -> bool:
    """Returns whether a TSV file quotes its cells as CSV does, which is how spreadsheets and pandas write it.

    In most TSV files a quote is text. So quoting is assumed only if every quote in the file fits it, and the file shows
    why its writer would have quoted: some cells need it, or all cells have it, or just the cells with commas have it.
    """
    some_cell_needs_quotes = False
    has_unquoted_text = False
    has_unquoted_comma = False
    quoted_cells_with_commas = 0

    row = ""
    for line in lines:
        row += line
        quote_count = row.count('"')
        if quote_count % 2:  # a quoted cell would go on in the next line
            if len(row) > MAX_SEGMENT_CHARACTERS:
                return False
            row += "\n"
            continue
        unquoted_text = row
        if quote_count:
            if not _WELL_QUOTED_ROW.fullmatch(row):
                return False
            quoted_cells = _QUOTED_CELL.findall(row)
            some_cell_needs_quotes |= any(_needs_its_quotes(cell) for cell in quoted_cells)
            quoted_cells_with_commas += sum("," in cell for cell in quoted_cells)
            unquoted_text = _QUOTED_CELL.sub("", row)
        has_unquoted_text |= bool(unquoted_text.strip())
        has_unquoted_comma |= "," in unquoted_text
        row = ""

    if row:  # the last quote was never closed
        return False
    commas_are_always_quoted = quoted_cells_with_commas > 2 and not has_unquoted_comma
    return some_cell_needs_quotes or not has_unquoted_text or commas_are_always_quoted


def _needs_its_quotes(quoted_cell: str) -> bool:
    """Returns whether a cell holds a doubled quote or a line break, which a writer cannot leave unquoted."""
    content = quoted_cell[1:-1]
    # With a tab in it too, the "cell" is more likely several rows that lie between two stray quotes.
    has_line_break = "\n" in content and "\t" not in content
    return '""' in content or has_line_break


def read_csv(file: File, settings: ReadSettings) -> Iterator[Pair]:
    table = csv_table(file, settings)
    return read_table(table.rows, settings, file, table.delimiter)


def one_column_table(file: File, settings: ReadSettings) -> Table:
    """Returns the rows of a CSV file of one column, with the delimiter that its writer would have quoted."""
    for delimiter in ",;":
        with suppress(InputError):
            rows = list(_csv_rows(file.lines(settings.encoding), delimiter, file))
            if all(len(row.cells) <= 1 for row in rows):
                return Table(iter(rows), delimiter)
    return csv_table(file, settings)


def csv_table(file: File, settings: ReadSettings) -> Table:
    """Returns the rows of a CSV file, whose delimiter is the one that it states, or else the one that fits it best."""
    # A row may span several lines, so this takes more lines than a table's head has rows.
    first_lines = list(islice(file.lines(settings.encoding), 10 * HEAD_ROWS))
    hint = _DELIMITER_HINT.fullmatch(first_lines[0].strip(" ")) if first_lines else None
    lines = file.lines(settings.encoding)
    if hint:
        return Table(islice(_csv_rows(lines, hint[1], file), 1, None), hint[1])  # the hint is no row of the table
    fits = {delimiter: _fit_of(delimiter, first_lines, settings) for delimiter in _DELIMITERS}
    delimiter = max(fits, key=lambda delimiter: fits[delimiter]) if any(max(fits.values())) else ","
    return Table(_csv_rows(lines, delimiter, file), delimiter)


class _Fit(NamedTuple):
    """How well a delimiter fits a file. The greater fit is the better one, so a header outranks any number of rows."""

    finds_header: bool
    rows_of_equal_width: int


def _fit_of(delimiter: str, lines: list[str], settings: ReadSettings) -> _Fit:
    rows = []
    with suppress(InputError):  # the rows before a bad quote still count
        for row in _csv_rows(lines, delimiter, origin=""):
            rows.append(row.cells)
    rows_by_width = Counter(len(cells) for cells in rows if len(cells) > 1)
    return _Fit(
        finds_header=any(is_header(cells, settings) for cells in rows[:HEAD_ROWS]),
        rows_of_equal_width=max(rows_by_width.values(), default=0),
    )


def _csv_rows(lines: Iterable[str], delimiter: str, origin: object) -> Iterator[Row]:
    """Yields the rows of text that is quoted as in CSV, where a quoted cell may hold delimiters and line breaks."""
    # The csv module would end a row at a lone CR, so a NUL stands in for that. Decoding has refused any real NUL.
    masked_lines = (line.replace("\r", "\0") + "\n" for line in lines)
    reader = csv.reader(masked_lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    first_line = 1
    try:
        for cells in reader:
            yield Row(first_line, [cell.replace("\0", "\r") for cell in cells])
            first_line = reader.line_num + 1
    except csv.Error as error:
        cause = str(error)
        if "field limit" in cause:
            cause = f"a cell is longer than the limit of {MAX_SEGMENT_CHARACTERS:,} characters"
        raise InputError(
            f"{origin}, line {first_line}: {cause}. In CSV, a cell that starts with a quote ends with one, and a quote "
            'inside it is doubled ("").'
        ) from error
