"""Rows of cells, with or without a header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from transloom.common.errors import InputError

from ..settings import ReadSettings
from .columns import candidates, choose_columns, direction, listing, names_languages, numbered
from .pair import Pair, without_errors
from .row_languages import as_stated, language_columns

Row = tuple[int, list[str]]  # its line, and its cells
HEAD_ROWS = 30
MAX_TITLE_ROWS = 3  # of several cells each
_CHOOSE = "Choose with --source_column and --target_column (in fit: --data.source_column ...)."
_IDENTIFIER = re.compile(r"[!-~]*(\d|_|\w\.\w)[!-~]*")


def read_table(rows: Iterable[Row], settings: ReadSettings, origin: object, delimiter: str = "") -> Iterator[Pair]:
    """`delimiter` is what cut the rows into cells. Where nothing did, as in a workbook, no row counts as ragged."""
    rows = (row for row in rows if any(cell.strip() for cell in row[1]))
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        return
    head = _header_for_labels(head, settings) + head
    header_at = _find_header(head, settings, origin)
    if header_at is None:
        header, stating = None, []
        source, target = _headless_columns(head, settings, origin)
        width = _headless_width(head, delimiter)
    else:
        header = head[header_at][1]
        source, target = choose_columns(header, settings, origin)
        stating, width = language_columns(header, (source, target), settings), len(header)
        # One filled cell is a title. More might have been a pair, so it is counted.
        above = ((line, _filled(cells)) for line, cells in head[:header_at])
        yield from (Pair(cells[0], cells[1], line, "above_header") for line, cells in above if len(cells) > 1)
        head = head[header_at + 1 :]
    for line, cells in chain(head, rows):
        if cells != header:
            cells += [""] * (max(source, target, *stating) + 1 - len(cells))
            surplus = cells[max(width, source + 1, target + 1) :]
            pair = Pair(cells[source], cells[target], line, ragged=bool(delimiter and _filled(surplus)))
            yield as_stated(without_errors(pair, settings), [cells[i] for i in stating], settings)


def _headless_width(head: list[Row], delimiter: str) -> int:
    """Returns the table's number of columns. Most sentences may have a comma, so there the shortest rows tell it."""
    widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
    repeated = [width for width, count in widths.items() if count > 1]
    if delimiter == "," and repeated:
        return min(repeated)
    return widths.most_common(1)[0][0]


def _find_header(head: list[Row], settings: ReadSettings, origin: object) -> int | None:
    """A pair such as `Original` and `Translation` looks like a header, but has pairs above it."""
    place = next((i for i, (_, cells) in enumerate(head) if is_header(cells, settings)), None)
    pairs_above = sum(len(_filled(cells)) > 1 for _, cells in head[: place or 0])
    by_numbers = None not in (numbered("source", settings), numbered("target", settings))
    labels_rows = place is not None and _labels_its_rows(head[place:], settings)
    if by_numbers and (pairs_above or labels_rows):
        return None
    if labels_rows:
        raise InputError(
            f"{origin} names the languages in every row, so it has no header. Its first row is: "
            f"{listing(head[place or 0][1])}. {_CHOOSE}"
        )
    if place and pairs_above > MAX_TITLE_ROWS:
        raise InputError(
            f"{origin}, line {head[place][0]} may be a header, but the {pairs_above} rows above it may be pairs. "
            "If they are, give --source_column 1 --target_column 2 (in fit: --data.source_column ...). "
            "If not, delete them."
        )
    return place


def _labels_its_rows(rows: list[Row], settings: ReadSettings) -> bool:
    """As with `en, de, Hello, Hallo`, where each row looks like a header."""
    first, *others = (cells for _, cells in rows)
    named = [i for side in ("source", "target") for i in candidates(first, side, settings)]
    alike = [cells for cells in others if cells != first and all(cells[i : i + 1] == [first[i]] for i in named)]
    return 2 * len(alike) > len(others)


def _header_for_labels(head: list[Row], settings: ReadSettings) -> list[Row]:
    """Two texts and their two languages in each row, as in DeepL's glossaries, get the header that they imply."""
    rows = [cells for _, cells in head]
    # One row alone might be a header.
    if len(rows) < 2 or any(len(cells) != 4 for cells in rows) or settings.source_column or settings.target_column:
        return []
    for labels in ((2, 3), (0, 1), (0, 2), (1, 3)):
        stated = [[cells[i].strip() for i in labels] for cells in rows]
        if all(map(names_languages, stated)) and any(direction(one, other, settings) for one, other in stated):
            languages, texts = iter(["source_lang", "target_lang"]), iter(["source", "target"])
            return [(0, [next(languages if i in labels else texts) for i in range(4)])]
    return []


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def is_header(cells: list[str], settings: ReadSettings) -> bool:
    names = [cell if len(cell) < 80 else "" for cell in cells]
    sources, targets = candidates(names, "source", settings), candidates(names, "target", settings)
    return bool(sources and targets and len({*sources, *targets}) > 1)


def _headless_columns(head: list[Row], settings: ReadSettings, origin: object) -> tuple[int, int]:
    widest = max(len(cells) for _, cells in head)
    # A few sentences of a one-column file may hold a separator.
    if widest < 2 or (len(head) > 3 and 2 * sum(len(cells) > 1 for _, cells in head) < len(head)):
        raise InputError(
            f"{origin} has one column, and a pair needs two. Put a tab between source and target, or give "
            f"aligned files such as train.{settings.source_lang} and train.{settings.target_lang} by their prefix."
        )
    first = next(cells for _, cells in head if len(cells) > 1)
    flags = [flag for flag in (settings.source_column, settings.target_column) if flag]
    # With more than two columns, a header that names one side does not show which is the other.
    names_a_side = len(first) > 2 and any(candidates(first, side, settings) for side in ("source", "target"))
    if not all(flag.isdecimal() for flag in flags) or (not flags and (names_a_side or names_languages(first))):
        return choose_columns(first, settings, origin)  # says what is missing from that header
    source, target = numbered("source", settings), numbered("target", settings)
    source, target = 0 if source is None else source, 1 if target is None else target
    if source == target or not (0 <= source < widest and 0 <= target < widest):
        raise InputError(f"{origin} has columns 1 to {widest}, so {source + 1} and {target + 1} cannot be a pair.")
    keyed = len(head) > 2 and all(_IDENTIFIER.fullmatch(cells[0].strip()) for _, cells in head[1:])
    if keyed and widest > 2 and not flags:
        raise InputError(
            f"{origin} starts each row with a number or a key, and no header names the languages. Its first row is: "
            f"{listing(first)}. {_CHOOSE}"
        )
    return source, target
