"""Readers of JSON Lines and JSON. Both stream their records, so that a large file is never all in memory."""

import json
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

import ijson

from transloom.common.errors import InputError
from transloom.common.files import File, decode
from transloom.text.writing_systems import trim

from ..settings import ReadSettings
from .columns import choose_columns
from .pair import Pair, listing
from .records import read_records

MAX_DEPTH = 100
# The key under which `_survey_lists` reports a list that is the whole file.
_WHOLE_FILE = ""


def read_jsonl(file: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields the pairs of a file that has one JSON record on each line."""
    return read_records(_records_by_line(file, settings), settings, file)


def _records_by_line(file: File, settings: ReadSettings) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(settings.encoding), start=1):
        text = trim(line)
        if not text:
            continue
        try:
            # A number stays as it is written, so that 1.50 does not become 1.5. NaN is a missing value.
            record = json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)
        except (ValueError, RecursionError) as error:
            message = f"{file}, line {number}: not one whole JSON value ({getattr(error, 'msg', error)})."
            if text in ("[", "{"):
                message += " If one value spans the lines, give the file the ending .json."
            raise InputError(message) from error
        yield number, record


def read_json(file: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields the pairs of a JSON file, in any of the shapes that `_records` knows."""
    try:
        yield from read_records(enumerate(_records(file, settings), start=1), settings, file)
    except (ijson.JSONError, UnicodeError) as error:
        # The parser's message spans several lines, the last of which is only an arrow.
        cause = " ".join(str(error).split()).partition(" (right here)")[0]
        raise InputError(f"{file} is not valid JSON: {cause}") from error


def _records(file: File, settings: ReadSettings) -> Iterator[Any]:
    """Returns the records of a JSON file, which may have any of these shapes:

    - one record after another: `{"en": "a", "de": "b"} {"en": "c", "de": "d"}`
    - a list of records: `[{"en": "a", "de": "b"}]`
    - an object that holds such a list: `{"data": [{"en": "a", "de": "b"}]}`
    - an object with a list for each column: `{"en": ["a"], "de": ["b"]}`
    """
    lists = _survey_lists(file, settings)
    if not lists:
        return _values_at("", file, settings)

    record_lists = [key for key, holds_records in lists.items() if holds_records]
    if not record_lists:
        return _records_from_columns(list(lists), file, settings)
    if len(record_lists) > 1:
        raise InputError(f"{file} holds several lists of records: {listing(record_lists)}. Give each its own file.")

    key = record_lists[0]
    records = _values_at("item" if key == _WHOLE_FILE else f"{key}.item", file, settings)
    if key == "data" and "columns" in lists:  # with orient="split", pandas keeps a table's header apart from its rows
        return chain(_values_at("columns", file, settings), records)
    return records


def _survey_lists(file: File, settings: ReadSettings) -> dict[str, bool]:
    """Returns the key of each list in the file's outermost object, and whether that list holds records.

    Empty lists are left out. If the file has several values one after another, the result is empty.
    """
    lists: dict[str, bool] = {}
    depth = 0  # how many lists and objects are open
    key = ""  # the latest key of the outermost object
    previous_event = ""
    for event, value in ijson.basic_parse(_as_utf8(file, settings), multiple_values=True):
        if depth == 0 and previous_event:  # a second value follows the first
            return {}
        opens_container = event in ("start_map", "start_array")
        is_first_item = previous_event == "start_array" and event != "end_array"
        if is_first_item and depth == 1:
            lists[_WHOLE_FILE] = True
        elif is_first_item and depth == 2 and _WHOLE_FILE not in lists:
            lists[key] = opens_container

        if event == "map_key" and depth == 1:
            key = value
        elif event in ("end_map", "end_array"):
            depth -= 1
        elif opens_container:
            depth += 1
        if depth > MAX_DEPTH:
            raise InputError(f"{file} is nested deeper than the limit of {MAX_DEPTH} levels.")
        previous_event = event
    return lists


def _records_from_columns(keys: list[str], file: File, settings: ReadSettings) -> Iterator[dict[str, Any]]:
    """Yields the records of a file that has a list for each column, by reading two of the lists side by side."""
    source_index, target_index = choose_columns(keys, settings, file)
    source_key, target_key = keys[source_index], keys[target_index]
    sources = _values_at(f"{source_key}.item", file, settings)
    targets = _values_at(f"{target_key}.item", file, settings)
    missing = object()  # None would not do, because a list may hold null
    for source, target in zip_longest(sources, targets, fillvalue=missing):
        if source is missing or target is missing:
            raise InputError(f"In {file}, the lists {source_key!r} and {target_key!r} differ in length.")
        yield {source_key: source, target_key: target}


def _values_at(path: str, file: File, settings: ReadSettings) -> Iterator[Any]:
    """Streams the values at one of ijson's paths, where `data.item` means each item of the list named `data`."""
    return ijson.items(_as_utf8(file, settings), path, multiple_values=True)


def _as_utf8(file: File, settings: ReadSettings) -> Any:
    """Returns the file as a stream of UTF-8, the only encoding that ijson reads."""
    texts = decode(file.chunks(), str(file), settings.encoding)
    return ijson.from_iter(text.encode() for text in texts if text)  # an empty chunk would end the stream
