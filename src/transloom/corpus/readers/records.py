"""Reading pairs from records with named fields, and the formats that store such records by column: Parquet and Arrow.

A record is `{"en": ..., "de": ...}`, or the same inside a `translation` field, as in Hugging Face's datasets.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pyarrow
import pyarrow.parquet

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.text.languages import best_matches

from ..settings import ReadSettings
from .columns import apply_row_languages, choose_columns, language_columns
from .pair import Pair, other_columns, without_error_cells
from .table import Row, read_table

# The fields are chosen from this many records, because the first record may lack one.
HEAD_RECORDS = 100
BATCH_ROWS = 256
# Two formats share the ending .arrow: the stream that datasets writes, and Feather, which pandas and polars write.
# Only Feather starts with these bytes.
FEATHER_MAGIC = b"ARROW1"


def read_records(records: Iterable[tuple[int, Any]], settings: ReadSettings, origin: object) -> Iterator[Pair]:
    """Yields a pair for each record. Each comes with its line, or with its number in a format that has no lines.

    Records that are lists, such as `["Hello", "Hallo"]`, are read as the rows of a table.
    """
    records = iter(records)
    head = list(islice(records, HEAD_RECORDS))
    if all(isinstance(record, list) for _, record in head):
        rows = (_as_row(record, origin, line) for line, record in chain(head, records))
        yield from read_table(rows, settings, origin)
        return

    names = _field_names(head, origin)
    source_index, target_index = choose_columns(names, settings, origin)
    source_name, target_name = names[source_index], names[target_index]
    language_names = [names[index] for index in language_columns(names, (source_index, target_index), settings)]
    used_names = {source_name, target_name, *language_names}
    for line, record in chain(head, records):
        fields = _fields(record, origin, line)
        source = _as_text(_value_of(source_name, fields), origin, line)
        target = _as_text(_value_of(target_name, fields), origin, line)
        others = other_columns({name: value for name, value in record.items() if name not in used_names})
        pair = without_error_cells(Pair(source, target, line, other_columns=others), settings)
        languages = [str(fields.get(name) or "") for name in language_names]
        yield apply_row_languages(pair, languages, settings)


def _field_names(records: list[tuple[int, Any]], origin: object) -> list[str]:
    """Returns the name of every field that any of the records has, in the order of first appearance."""
    all_fields: dict[str, Any] = {}
    for line, record in records:
        all_fields.update(_fields(record, origin, line))
    return list(all_fields)


def _fields(record: Any, origin: object, line: int) -> dict[str, Any]:
    """Returns the fields among which a record keeps its sentences."""
    if not isinstance(record, dict):
        raise InputError(f'{origin}, record {line}: expected an object such as {{"en": "...", "de": "..."}}.')
    if isinstance(record.get("translation"), dict):
        return record["translation"]
    return record


def _value_of(name: str, fields: dict[str, Any]) -> Any:
    """Returns the value of a field, or None if the record lacks it.

    Files that were joined may spell one language in two ways, so `zh` also finds a field named `zh-CN`.
    """
    if name in fields:
        return fields[name]
    names = list(fields)
    matches = best_matches(name, names)
    if len(matches) != 1:
        return None
    return fields[names[matches[0]]]


def _as_row(record: Any, origin: object, line: int) -> Row:
    if not isinstance(record, list):
        raise InputError(f"{origin}, record {line}: expected a list of a source and a target, like those before it.")
    return Row(line, [_as_text(value, origin, line) for value in record])


def _as_text(value: Any, origin: object, line: int) -> str:
    """Returns a field's value as a sentence. A number or a truth value is spelled as in JSON."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list | bytes):
        message = f"{origin}, record {line}: found a {type(value).__name__} where a sentence should be."
        if isinstance(value, dict) and "0" in value:  # by default, pandas saves a column as an object keyed by row
            message += ' From pandas, save it with orient="records".'
        raise InputError(message)
    return str(value)


def read_parquet(file: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields the pairs of a Parquet file."""
    return read_batches(_parquet_batches(file), settings, file)


def read_arrow(file: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields the pairs of an Arrow file, such as one in a folder that `save_to_disk` of datasets has written."""
    return read_batches(_arrow_batches(file), settings, file)


def read_batches(batches: Iterable[Any], settings: ReadSettings, origin: object) -> Iterator[Pair]:
    """Yields the pairs in batches of Arrow records, which may come from a file or from a Hub dataset."""
    records = chain.from_iterable(batch.to_pylist() for batch in batches)
    try:
        yield from read_records(enumerate(records, start=1), settings, origin)
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError(f"{origin} is damaged, or is not in the format that its name says: {error}") from error


def _parquet_batches(file: File) -> Iterator[pyarrow.RecordBatch]:
    with file.open() as stream:
        yield from pyarrow.parquet.ParquetFile(stream).iter_batches(BATCH_ROWS)


def _arrow_batches(file: File) -> Iterator[pyarrow.RecordBatch]:
    with file.open() as stream:
        is_feather = stream.read(len(FEATHER_MAGIC)) == FEATHER_MAGIC
        stream.seek(0)
        if is_feather:
            reader = pyarrow.ipc.open_file(stream)
            for index in range(reader.num_record_batches):
                yield reader.get_batch(index)
        else:
            yield from pyarrow.ipc.open_stream(stream)
