"""Excel workbooks. Each visible sheet is a table."""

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

from transloom.common.errors import InputError
from transloom.common.files import File, check_expansion

from ..settings import ReadSettings
from .columns import listing, names_languages
from .pair import Pair
from .table import HEAD_ROWS, Row, is_header, read_table

# A headless table is "long" if it is no mere page of notes, and may well hold pairs.
SheetKind = Literal["pairs", "long", "other", "hidden"]


def sheet_kinds(file: File, settings: ReadSettings) -> dict[str, SheetKind]:
    """Returns the kind of each sheet that is not empty. Those with a header hold pairs, or else the only table."""
    with _opened(file) as book:
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        hidden = [sheet.title for sheet in book.worksheets if sheet not in visible]
        heads = {sheet.title: [cells for _, cells in islice(_rows(sheet), HEAD_ROWS)] for sheet in visible}
    headed = [title for title, head in heads.items() if any(is_header(cells, settings) for cells in head)]
    tables = [title for title, head in heads.items() if any(sum(map(bool, cells)) > 1 for cells in head)]
    if not headed and len(tables) > 1 and not (settings.source_column and settings.target_column):
        raise InputError(
            f"{file} has the sheets {listing(tables)}, and none has a header that names {settings.source_lang!r} and "
            f"{settings.target_lang!r}. Add one, or read them all with --source_column and --target_column."
        )
    chosen = headed or tables or list(heads)[:1]
    kinds: dict[str, SheetKind] = dict.fromkeys(chosen, "pairs")
    for title, head in heads.items():
        if head and title not in chosen:
            is_long = title in tables and len(head) == HEAD_ROWS and not names_languages(head[0])
            kinds[title] = "long" if is_long else "other"
    for title in hidden:
        kinds[title] = "hidden"
    return kinds


def read_sheet(file: File, title: str, settings: ReadSettings) -> Iterator[Pair]:
    with _opened(file) as book:
        yield from read_table(_rows(book[title]), settings, f"{file} (sheet {title})")


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no text
    with file.open() as stream:
        try:
            check_expansion(sum(member.file_size for member in zipfile.ZipFile(stream).infolist()), file)
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
                yield book
        except InputError:
            raise
        except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError) as error:
            raise InputError(f"{file} is damaged, has a password or is not an .xlsx workbook: {error}") from error


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state a wrong size, and rows beyond it would be lost
    rows = ((number, [_text(cell) for cell in row]) for number, row in enumerate(sheet.iter_rows(), start=1))
    return (row for row in rows if any(row[1]))


def _text(cell: Any) -> str:
    """Excel stores what looks like a number or a date as one."""
    match value := cell.value:
        case None:
            return ""
        case str():
            return unescape(value)
        case bool():
            return str(value).upper()
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
        case int() | float() if zeros := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format or ""):
            decimals = len(zeros[2] or "")
            digits = len(zeros[1]) + (decimals and decimals + 1)
            return f"{value * (100 if zeros[3] else 1):0{digits}.{decimals}f}{zeros[3]}"
        case float():
            return f"{value:.15g}"
    return str(value)
