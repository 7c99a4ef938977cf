"""The reader of Excel workbooks, in which each visible sheet is a table."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, Literal

import openpyxl
from openpyxl.utils.escape import unescape

from transloom.common.errors import InputError, setting
from transloom.common.files import File, check_expansion

from ..settings import ReadSettings
from .columns import ColumnChoiceError, names_several_languages
from .pair import Pair, listing
from .table import HEAD_ROWS, Row, is_header, read_table

# Only a sheet of "pairs" is read. A "long" one is a table with no header that is too long to be a page of notes, and
# so may well hold pairs too.
SheetKind = Literal["pairs", "long", "other", "hidden"]
# A number format that only fixes the digits, such as `000`, `0.00` or `0%`.
_FIXED_DIGITS = re.compile(r"0+(?:\.(?P<decimals>0+))?(?P<percent>%?)")


def sheet_kinds(file: File, settings: ReadSettings) -> dict[str, SheetKind]:
    """Returns the kind of each sheet, by its title. An empty sheet is left out, unless it is hidden or the only choice.

    The pairs are in the sheets whose header names the languages. If no sheet has such a header, they are in the only
    sheet that has several columns.
    """
    heads: dict[str, list[Row]] = {}
    hidden_titles = []
    with _open_workbook(file) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                heads[sheet.title] = list(islice(_rows(sheet), HEAD_ROWS))
            else:
                hidden_titles.append(sheet.title)

    titles_with_header = [title for title, head in heads.items() if _has_header(head, settings)]
    table_titles = [title for title, head in heads.items() if _has_several_columns(head)]
    user_chose = settings.source_column and settings.target_column
    if not user_chose:  # a sheet that names other languages is no candidate
        table_titles = [title for title in table_titles if not names_several_languages(heads[title][0].cells, settings)]
    if not titles_with_header and len(table_titles) > 1 and not user_chose:
        raise ColumnChoiceError(
            f"{file} has the sheets {listing(table_titles)}, and none has a header that names "
            f"{settings.source_lang!r} and {settings.target_lang!r}.",
            f"Add one, or read them all with {setting('data.source_column')} and {setting('data.target_column')}.",
        )

    # With no table at all, the first sheet is read, so that the error says what is wrong with it.
    titles_to_read = titles_with_header or table_titles or list(heads)[:1]
    kinds: dict[str, SheetKind] = dict.fromkeys(titles_to_read, "pairs")
    for title, head in heads.items():
        if head and title not in titles_to_read:
            is_long_table = title in table_titles and len(head) == HEAD_ROWS
            kinds[title] = "long" if is_long_table else "other"
    for title in hidden_titles:
        kinds[title] = "hidden"
    return kinds


def read_sheet(file: File, title: str, settings: ReadSettings) -> Iterator[Pair]:
    """Yields the pairs in one sheet of a workbook."""
    with _open_workbook(file) as book:
        yield from read_table(_rows(book[title]), settings, f"{file} (sheet {title})")


def _has_header(head: list[Row], settings: ReadSettings) -> bool:
    return any(is_header(row.cells, settings) for row in head)


def _has_several_columns(head: list[Row]) -> bool:
    return any(len(row.cells) - row.cells.count("") > 1 for row in head)


@contextmanager
def _open_workbook(file: File) -> Iterator[Any]:
    """Opens a workbook for streaming, with the saved value of each formula in the formula's place."""
    warnings.filterwarnings("ignore", module="openpyxl")  # it warns about styles and extensions, which hold no text
    with file.open() as stream:
        try:
            unpacked_bytes = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
            check_expansion(unpacked_bytes, file)
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
                yield book
        except InputError:  # which is a ValueError too, but already names its cause
            raise
        except (zipfile.BadZipFile, LookupError, ValueError, TypeError, SyntaxError) as error:
            raise InputError(f"{file} is damaged, has a password or is not an .xlsx workbook: {error}") from error


def _rows(sheet: Any) -> Iterator[Row]:
    """Yields the rows of a sheet that are not empty."""
    sheet.reset_dimensions()  # some programs state a wrong size, and the rows beyond it would be lost
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        texts = [_cell_text(cell) for cell in cells]
        if any(texts):
            yield Row(number, texts)


def _cell_text(cell: Any) -> str:
    """Returns a cell's value as the text that was typed. Excel stores what looks like a number or a date as one."""
    value = cell.value
    match value:
        case None:
            return ""
        case str():
            return unescape(value)
        case bool():
            return str(value).upper()
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
        case int() | float():
            return _number_text(value, cell.number_format or "")
    return str(value)


def _number_text(number: int | float, number_format: str) -> str:
    """Returns a number as Excel shows it, if its format is a simple one: 7 in the format `000` is "007"."""
    fixed_digits = _FIXED_DIGITS.fullmatch(number_format)
    if not fixed_digits:
        return f"{number:.15g}" if isinstance(number, float) else str(number)  # Excel keeps 15 digits
    if fixed_digits["percent"]:
        number *= 100
    decimals = len(fixed_digits["decimals"] or "")
    width = len(number_format.removesuffix("%"))
    return f"{number:0{width}.{decimals}f}{fixed_digits['percent']}"
