"""Records with named fields: a `translation` field that holds the languages, or one field for each."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..files import File
from ..settings import ReadSettings
from .columns import choose_columns
from .pair import Pair

if TYPE_CHECKING:
    from datasets import Dataset


def read_jsonl(file: File, settings: ReadSettings) -> Iterator[Pair]:
    def records() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(file.lines(settings.encoding), start=1):
            try:
                if line.strip():
                    yield number, json.loads(line, parse_int=str, parse_float=str)
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", error)
                raise InputError(f"{file}, line {number}: not one whole JSON value ({reason}).") from error

    return read_records(records(), settings, file)


def read_dataset(dataset: "Dataset", settings: ReadSettings, origin: object) -> Iterator[Pair]:
    rows = (row for batch in dataset.with_format("arrow").iter(1000) for row in batch.to_pylist())
    return read_records(enumerate(rows, start=1), settings, origin)


def read_records(records: Iterable[tuple[int, Any]], settings: ReadSettings, origin: object) -> Iterator[Pair]:
    keys: list[str] = []
    for line, record in records:
        fields = _fields(record, origin, line)
        if not keys:
            names = list(fields)
            keys = [names[i] for i in choose_columns(names, settings, origin)]
        source, target = (_text(fields.get(key), key, origin, line) for key in keys)
        yield Pair(source, target, line)


def _fields(record: Any, origin: object, line: int) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f'{origin}, record {line}: expected an object such as {{"en": "...", "de": "..."}}.')
    return record["translation"] if isinstance(record.get("translation"), dict) else record


def _text(value: Any, key: str, origin: object, line: int) -> str:
    if isinstance(value, dict | list | bytes):
        raise InputError(f"{origin}, record {line}: {key!r} holds a {type(value).__name__}, not text.")
    return "" if value is None else str(value)
