"""Records with named fields: a `translation` field that holds the languages, or one field for each."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from transloom.common.errors import InputError
from transloom.text.languages import best_matches

from ..settings import ReadSettings
from .columns import choose_columns
from .pair import Pair, without_errors
from .row_languages import as_stated, language_columns
from .table import read_table

# The fields are chosen from this many records, because the first may lack one.
HEAD_RECORDS = 100


def read_records(records: Iterable[tuple[int, Any]], settings: ReadSettings, origin: object) -> Iterator[Pair]:
    records = iter(records)
    head = list(islice(records, HEAD_RECORDS))
    if all(isinstance(record, list) for _, record in head):
        rows = (
            (line, [_text(cell, origin, line) for cell in _listed(row, origin, line)])
            for line, row in chain(head, records)
        )
        yield from read_table(rows, settings, origin)
        return
    names = list(dict.fromkeys(name for line, record in head for name in _fields(record, origin, line)))
    chosen = choose_columns(names, settings, origin)
    keys, stating = [names[i] for i in chosen], [names[i] for i in language_columns(names, chosen, settings)]
    for line, record in chain(head, records):
        fields = _fields(record, origin, line)
        languages = [str(fields.get(key) or "") for key in stating]
        if not all(key in fields for key in keys):  # as when files that spell a language differently were joined
            fields = {key: fields.get(key, _respelled(key, fields)) for key in keys}
        pair = Pair(_text(fields[keys[0]], origin, line), _text(fields[keys[1]], origin, line), line)
        yield as_stated(without_errors(pair, settings), languages, settings)


def _respelled(key: str, fields: dict[str, Any]) -> Any:
    found = best_matches(key, list(fields))
    return list(fields.values())[found[0]] if len(found) == 1 else None


def _fields(record: Any, origin: object, line: int) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f'{origin}, record {line}: expected an object such as {{"en": "...", "de": "..."}}.')
    return record["translation"] if isinstance(record.get("translation"), dict) else record


def _listed(row: Any, origin: object, line: int) -> list[Any]:
    if not isinstance(row, list):
        raise InputError(f"{origin}, record {line}: expected a list of a source and a target, like those before it.")
    return row


def _text(value: Any, origin: object, line: int) -> str:
    if isinstance(value, dict | list | bytes):
        advice = ' From pandas, save it with orient="records".' * (isinstance(value, dict) and "0" in value)
        raise InputError(f"{origin}, record {line}: found a {type(value).__name__} where a sentence should be.{advice}")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
