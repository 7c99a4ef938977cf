"""Reading pairs from rows of cells, which may or may not have a header.

The layout is worked out from the head of the table, which is its first `HEAD_ROWS` rows that are not empty. Where the
head leaves a doubt, the table is refused, because a wrong guess would train on the wrong text without a word.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from transloom.common.errors import InputError, setting

from ..settings import ReadSettings
from .columns import (
    SIDES,
    ColumnChoiceError,
    apply_row_languages,
    candidate_columns,
    choose_columns,
    language_columns,
    names_several_languages,
    numbered_column,
)
from .pair import OTHER_LANGUAGES, Pair, direction, listing, other_columns, without_error_cells

HEAD_ROWS = 30
# This many rows of several cells may stand above a header as its title. More than that look like pairs.
MAX_TITLE_ROWS = 3
# A cell of this many characters is a sentence, and not the name of a column.
_SENTENCE_LENGTH = 80
# A row number or a key, such as `17`, `menu_close` or `menu.open`.
_KEY = re.compile(r"[!-~]*(\d|_|\w\.\w)[!-~]*")
# The orders in which a table with no header may give two texts and their two languages.
_IMPLIED_HEADERS = [
    ("source", "target", "source_lang", "target_lang"),
    ("source_lang", "target_lang", "source", "target"),
    ("source_lang", "source", "target_lang", "target"),
    ("source", "source_lang", "target", "target_lang"),
]


class Row(NamedTuple):
    """The cells of one row of a table, and the line on which the row starts."""

    line: int
    cells: list[str]


class _Layout(NamedTuple):
    """Where a table keeps what. Columns are counted from 0."""

    source: int
    target: int
    width: int  # the number of columns
    language_columns: list[int]  # those in which each row states its languages, if there are any
    other_columns: dict[str, int]  # the rest of those that have a name


def read_table(rows: Iterable[Row], settings: ReadSettings, origin: object, delimiter: str = "") -> Iterator[Pair]:
    """Yields a pair for each row that is not empty, a title or a header.

    `origin` names the table in messages. `delimiter` is the character that cut the rows into cells. Where none did,
    as in a workbook, no row can have been cut wrongly, and so none counts as ragged.
    """
    rows = (row for row in rows if _filled(row.cells))
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        return
    if implied_header := _implied_header(head, settings):
        head.insert(0, Row(0, implied_header))

    header_index = _find_header(head, settings, origin)
    if header_index is None:
        header = None
        source, target = _columns_without_header(head, settings, origin)
        layout = _Layout(source, target, _width_without_header(head, delimiter), [], {})
    else:
        header = head[header_index].cells
        source, target = choose_columns(header, settings, origin)
        languages = language_columns(header, (source, target), settings)
        others = {name.strip(): index for index, name in enumerate(header) if index not in (source, target, *languages)}
        layout = _Layout(source, target, len(header), languages, others)
        yield from _pairs_above_header(head[:header_index])
        head = head[header_index + 1 :]

    for row in chain(head, rows):
        if row.cells != header:  # files that were joined repeat their header
            yield _pair_of(row, layout, delimiter, settings)


def is_header(cells: list[str], settings: ReadSettings) -> bool:
    """Returns whether a row names a column for the source, and another one for the target."""
    names = [cell if len(cell) < _SENTENCE_LENGTH else "" for cell in cells]
    sources = candidate_columns(names, "source", settings)
    targets = candidate_columns(names, "target", settings)
    return bool(sources and targets) and len({*sources, *targets}) > 1


def _pair_of(row: Row, layout: _Layout, delimiter: str, settings: ReadSettings) -> Pair:
    """Returns the pair in a row. The cells that a short row lacks are read as empty."""
    cells_needed = max(layout.source, layout.target, *layout.language_columns) + 1
    cells = row.cells + [""] * (cells_needed - len(row.cells))
    surplus_cells = cells[max(layout.width, cells_needed) :]
    is_ragged = bool(delimiter and _filled(surplus_cells))
    others = {name: cells[index].strip() for name, index in layout.other_columns.items() if index < len(cells)}
    source, target = cells[layout.source], cells[layout.target]
    pair = Pair(source, target, row.line, ragged=is_ragged, other_columns=other_columns(others))
    languages = [cells[index] for index in layout.language_columns]
    return apply_row_languages(without_error_cells(pair, settings), languages, settings)


def _pairs_above_header(rows: list[Row]) -> Iterator[Pair]:
    """Yields the rows that might have been pairs, as skipped, so that they are counted. A lone cell is only a title."""
    for row in rows:
        cells = _filled(row.cells)
        if len(cells) > 1:
            yield Pair(cells[0], cells[1], row.line, skipped="above_header")


def _implied_header(head: list[Row], settings: ReadSettings) -> list[str] | None:
    """Returns a header for a table whose rows are all like `Hello, Hallo, EN, DE`, as in DeepL's glossaries."""
    user_chose = settings.source_column or settings.target_column
    has_four_columns = all(len(row.cells) == 4 for row in head)
    if user_chose or not has_four_columns or len(head) < 2:  # one row alone might itself be a header
        return None
    for header in _IMPLIED_HEADERS:
        source_column, target_column = header.index("source_lang"), header.index("target_lang")
        labels = [[row.cells[source_column].strip(), row.cells[target_column].strip()] for row in head]
        all_are_languages = all(names_several_languages(row_labels, settings) for row_labels in labels)
        any_is_wanted = any(direction(source, target, settings) != OTHER_LANGUAGES for source, target in labels)
        if all_are_languages and any_is_wanted:
            return list(header)
    return None


def _find_header(head: list[Row], settings: ReadSettings, origin: object) -> int | None:
    """Returns the index of the header among the rows of the head, or None if the table has no header.

    Two kinds of row only look like a header: a pair such as `Original` and `Translation`, which has other pairs above
    it, and a row such as `en, de, web, Hello, Hallo`, whose languages the rows below it repeat.
    """
    index = next((index for index, row in enumerate(head) if is_header(row.cells, settings)), None)
    if index is None:
        return None
    candidate = head[index]
    pairs_above = sum(len(_filled(row.cells)) > 1 for row in head[:index])
    is_repeated = _names_are_repeated(candidate, head[index + 1 :], settings)

    user_gave_numbers = all(numbered_column(side, settings) is not None for side in SIDES)
    if user_gave_numbers and (pairs_above or is_repeated):
        return None
    if settings.is_glossary and pairs_above and not _has_language_labels(candidate.cells, settings):
        return None
    if is_repeated:
        raise _no_header_error(f"{origin} names the languages in every row, so it has no header.", candidate.cells)
    if pairs_above > MAX_TITLE_ROWS:
        raise ColumnChoiceError(
            f"{origin}, line {candidate.line} may be a header, but the {pairs_above} rows above it may be pairs.",
            f"If they are, give {setting('data.source_column', '1')} {setting('data.target_column', '2')}. "
            "If not, delete them.",
        )
    return index


def _has_language_labels(cells: list[str], settings: ReadSettings) -> bool:
    """Returns whether a row has both languages just as the user or the model spells them, such as `en` and `de`."""
    return {settings.source_lang, settings.target_lang} <= {cell.strip() for cell in cells}


def _names_are_repeated(candidate: Row, rows_below: list[Row], settings: ReadSettings) -> bool:
    """Returns whether most rows below a would-be header have the very cells that made it look like one."""
    names = candidate.cells
    columns = candidate_columns(names, "source", settings) + candidate_columns(names, "target", settings)
    repeats = 0
    for row in rows_below:
        has_the_names = all(index < len(row.cells) and row.cells[index] == names[index] for index in columns)
        if has_the_names and row.cells != names:  # an exact copy is the header of a file that was joined on
            repeats += 1
    return repeats > len(rows_below) / 2


def _columns_without_header(head: list[Row], settings: ReadSettings, origin: object) -> tuple[int, int]:
    """Returns the source and target columns of a table with no header: those that the user gave, or the first two."""
    split_rows = [row.cells for row in head if len(row.cells) > 1]
    # A few sentences of a one-column file may happen to hold the delimiter.
    few_are_split = len(head) > 3 and len(split_rows) < len(head) / 2
    if not split_rows or few_are_split:
        raise InputError(
            f"{origin} has one column, and a pair needs two. Put a tab between source and target, or give "
            f"aligned files such as train.{settings.source_lang} and train.{settings.target_lang} by their prefix."
        )
    first_row = split_rows[0]
    width = max(len(cells) for cells in split_rows)

    given_columns = [column for column in (settings.source_column, settings.target_column) if column]
    if given_columns:
        expects_header = not all(column.isdecimal() for column in given_columns)
    else:
        expects_header = _is_incomplete_header(first_row, settings)
    if expects_header:
        return choose_columns(first_row, settings, origin)  # whose error says what that header lacks

    source = numbered_column("source", settings)
    target = numbered_column("target", settings)
    if source is None:
        source = 0
    if target is None:
        target = 1
    if source == target or not (0 <= source < width and 0 <= target < width):
        raise InputError(f"{origin} has columns 1 to {width}, so {source + 1} and {target + 1} cannot be a pair.")

    starts_with_keys = len(head) > 2 and all(_KEY.fullmatch(row.cells[0].strip()) for row in head[1:])
    if starts_with_keys and width > 2 and not given_columns:
        finding = f"{origin} starts each row with a number or a key, and no header names the languages."
        raise _no_header_error(finding, first_row)
    return source, target


def _is_incomplete_header(cells: list[str], settings: ReadSettings) -> bool:
    """Returns whether a row seems meant as a header, although it does not name both of the wanted sides."""
    names_one_side = any(candidate_columns(cells, side, settings) for side in SIDES)
    has_own_label = not {settings.source_lang, settings.target_lang}.isdisjoint(cell.strip() for cell in cells)
    # With more than two columns, the name of one side does not show which column is the other.
    return has_own_label or (names_one_side and len(cells) > 2) or names_several_languages(cells, settings)


def _width_without_header(head: list[Row], delimiter: str) -> int:
    """Returns the number of columns of a table with no header, which as a rule is that of most of its rows."""
    rows_by_width = Counter(len(row.cells) for row in head if len(row.cells) > 1)
    repeated_widths = [width for width, count in rows_by_width.items() if count > 1]
    if delimiter == "," and repeated_widths:
        # Most rows may have been cut at an unquoted comma in a sentence, so the narrowest ones are trusted.
        return min(repeated_widths)
    commonest_width, _ = rows_by_width.most_common(1)[0]
    return commonest_width


def _no_header_error(finding: str, first_row: list[str]) -> ColumnChoiceError:
    return ColumnChoiceError(
        f"{finding} Its first row is: {listing(first_row)}.",
        f"Choose with {setting('data.source_column')} and {setting('data.target_column')}.",
    )


def _filled(cells: list[str]) -> list[str]:
    """Returns the cells that are not blank."""
    return [cell for cell in cells if cell.strip()]
