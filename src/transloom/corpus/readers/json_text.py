"""JSON Lines, and JSON: a list of records, an object that holds one, or an object with a list for each column."""

import json
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

import ijson

from transloom.common.errors import InputError
from transloom.common.files import File, decode

from ..settings import ReadSettings
from .columns import choose_columns, listing
from .pair import Pair
from .records import read_records

MAX_DEPTH = 100
_MISSING = object()


def read_jsonl(file: File, settings: ReadSettings) -> Iterator[Pair]:
    def records() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(file.lines(settings.encoding), start=1):
            try:
                if line := line.lstrip("\ufeff").strip():
                    yield number, json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None)
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", error)
                advice = " If one value spans the lines, give the file the ending .json." * (line in ("[", "{"))
                raise InputError(f"{file}, line {number}: not one whole JSON value ({reason}).{advice}") from error

    return read_records(records(), settings, file)


def read_json(file: File, settings: ReadSettings) -> Iterator[Pair]:
    def items(prefix: str) -> Iterator[Any]:
        return ijson.items(ijson.from_iter(_utf8(file, settings)), prefix, multiple_values=True)

    try:
        lists = _lists(ijson.basic_parse(ijson.from_iter(_utf8(file, settings)), multiple_values=True), file)
        of_records = [key for key, holds_records in lists.items() if holds_records]
        if len(of_records) > 1:
            raise InputError(f"{file} holds several lists of records: {listing(of_records)}. Give each its own file.")
        if of_records or not lists:
            records = items(f"{of_records[0]}.item".lstrip(".") if of_records else "")
            if of_records == ["data"] and "columns" in lists:  # pandas keeps a table's header apart from its rows
                records = chain(items("columns"), records)
        else:
            keys = [list(lists)[i] for i in choose_columns(list(lists), settings, file)]
            records = _zipped(keys, [items(f"{key}.item") for key in keys], file)
        yield from read_records(enumerate(records, start=1), settings, file)
    except (ijson.JSONError, UnicodeError) as error:
        raise InputError(
            f"{file} is not valid JSON: {' '.join(str(error).split()).split(' (right here)')[0]}"
        ) from error


def _utf8(file: File, settings: ReadSettings) -> Iterator[bytes]:
    return (text.encode() for text in decode(file.chunks(), str(file), settings.encoding) if text)


def _lists(events: Iterator[tuple[str, Any]], file: File) -> dict[str, bool]:
    """For each list in the top object, whether it holds records. Empty for one record after another."""
    lists: dict[str, bool] = {}
    depth, key, previous = 0, "", ""
    for event, value in events:
        if depth == 0 and previous:
            return {}
        if previous == "start_array" and depth == 1 and event != "end_array":
            lists[""] = True
        elif previous == "start_array" and depth == 2 and "" not in lists and event != "end_array":
            lists[key] = event.startswith("start")
        if event == "map_key" and depth == 1:
            key = value
        depth += event.startswith("start") - event.startswith("end")
        if depth > MAX_DEPTH:
            raise InputError(f"{file} is nested deeper than the limit of {MAX_DEPTH} levels.")
        previous = event
    return lists


def _zipped(keys: list[str], columns: list[Iterator[Any]], file: File) -> Iterator[dict[str, Any]]:
    for values in zip_longest(*columns, fillvalue=_MISSING):
        if _MISSING in values:
            raise InputError(f"In {file}, the lists {keys[0]!r} and {keys[1]!r} differ in length.")
        yield dict(zip(keys, values, strict=True))
