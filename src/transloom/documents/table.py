"""CSV and TSV files, of which one column is translated into a new one at the end of each row."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count, pairwise

from transloom.common.errors import InputError, setting
from transloom.common.files import File, WholeText
from transloom.corpus.readers.pair import listing
from transloom.corpus.readers.plain_text import Table, csv_table, one_column_table, tsv_table
from transloom.corpus.readers.table import HEAD_ROWS, Row
from transloom.corpus.settings import ReadSettings
from transloom.text.languages import best_matches, language_tag

from .document import Document, DocumentSettings
from .passage import Passage, TranslatedPassage

_STARTS_OF_A_FORMULA = ("=", "+", "-", "@")


class CsvDocument(Document):
    """A table whose rows stay as they are written, and only grow by one cell."""

    read_table: Callable[[File, ReadSettings], Table] = staticmethod(csv_table)

    def __init__(self, file: File, settings: DocumentSettings) -> None:
        self._source = WholeText.read(file, settings.encoding)
        if settings.encoding != "utf-8":  # without the mark, Excel would read the new file in that encoding too
            self._source = replace(self._source, has_byte_order_mark=True)
        self._table = self.read_table(file, settings)
        rows = list(self._table.rows)
        self._header, column = _find_column(rows, file, settings)
        if self._header and len(self._header.cells) == 1 and self._table.delimiter != "\t":
            self._table = one_column_table(file, settings)
            rows = list(self._table.rows)
            self._header, column = _find_column(rows, file, settings)
        self._new_name = _new_column_name(self._header.cells if self._header else [], settings.target_lang)
        first_line = self._header.line if self._header else 1
        self._rows = [row for row in rows if row.line >= first_line]
        if self._header:
            _refuse_broken_rows(self._rows, len(self._header.cells), self._table, file)
        self._rows_with_text = [row for row in self._rows if row is not self._header and row.cells[column:]]
        self.passages = [Passage[None](row.cells[column], row.line) for row in self._rows_with_text]

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        cells = {
            row.line: "".join(result.parts) for row, result in zip(self._rows_with_text, translations, strict=True)
        }
        if self._header:
            cells[self._header.line] = self._new_name
        lines = self._source.text.split("\n")
        width = max((len(row.cells) for row in self._rows), default=0)
        for row in self._rows:
            last = row.line - 1 + sum(cell.count("\n") for cell in row.cells)
            if written := lines[last].removesuffix("\r"):  # a blank line stays blank
                added = self._table.delimiter * (width - len(row.cells) + 1) + self._as_cell(cells.get(row.line, ""))
                lines[last] = written + added + lines[last].removeprefix(written)
        return self._source.encoded("\n".join(lines))

    def _as_cell(self, text: str) -> str:
        """Returns a text as a cell that a spreadsheet takes for text, and never runs as a formula."""
        if text.lstrip(' \t\r\n"').startswith(_STARTS_OF_A_FORMULA):
            text = f"'{text}"
        if not self._table.quotes_cells:
            return text
        # A spreadsheet in another country would cut an unquoted cell at its own delimiter.
        needs_quotes = text != text.strip() or any(mark in text for mark in f'",;\t\r\n{self._table.delimiter}')
        return '"{}"'.format(text.replace('"', '""')) if needs_quotes else text


class TsvDocument(CsvDocument):
    read_table = staticmethod(tsv_table)


def _find_column(rows: list[Row], file: File, settings: DocumentSettings) -> tuple[Row | None, int]:
    """Returns the header, which may stand below a title, and the column. With a number, there is no header."""
    wanted = settings.column or settings.source_lang
    head = [row for row in rows[:HEAD_ROWS] if any(row.cells)]
    if wanted.isdecimal():
        width = max((len(row.cells) for row in rows), default=0)
        if not 1 <= int(wanted) <= width:
            raise InputError(f"{file} has {width} columns, so none is number {wanted}.")
        return None, int(wanted) - 1
    for row in head if settings.column else head[:1]:
        columns = best_matches(wanted, row.cells)
        if len(columns) > 1:
            raise InputError(f"{file} has several columns named {wanted!r}. Give {setting('column')} a number, from 1.")
        if columns:
            return row, columns[0]
    names = max((row.cells for row in head), key=len, default=[])
    raise InputError(
        f"{file} has no column named {wanted!r}. Name the one to translate with {setting('column')}, or give its "
        f"number if the table has no header. It has: {listing(names)}."
    )


def _refuse_broken_rows(rows: list[Row], width: int, table: Table, file: File) -> None:
    """Refuses a row of which a part would go untranslated, because a cell was cut at a delimiter or a line break."""
    for row, following in pairwise([*rows, Row(0, [])]):
        if any(cell.strip() for cell in row.cells[width:]):
            raise InputError(
                f"{file}, line {row.line} has more cells than the header. Name every column, and put quotes around "
                f"a cell that holds {table.delimiter!r}."
            )
        has_open_quote = not table.quotes_cells and row.cells[-1].startswith('"') and row.cells[-1].count('"') % 2
        if has_open_quote and 0 < len(following.cells) < width:
            raise InputError(
                f"{file}, line {row.line}: a quoted cell seems to go on in the next line, but other cells have bare "
                "quotes. Put those cells between quotes too, with each quote inside them doubled."
            )


def _new_column_name(names: list[str], target_lang: str) -> str:
    tag = language_tag(target_lang) or "translation"
    candidates = (tag if number == 1 else f"{tag} {number}" for number in count(1))
    return next(name for name in candidates if name not in names)
