"""Files of one sentence a line, as `translate`, `evaluate` and `score` take them."""

import codecs
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from transloom.common.errors import InputError
from transloom.common.files import CHUNK_BYTES, File, decode, line_groups

MAX_GROUP_LINES = 2048


def read_line_groups(name: str | None, encoding: str) -> Iterator[list[str]]:
    """Lines in groups of those that have arrived, so that a file is batched and a pipe never waits for more."""
    if name is None or name == "-":
        stream: Any = sys.stdin.buffer
        name, chunks = "standard input", _unbuffered(stream, encoding)
    else:
        chunks = File(Path(name).expanduser()).chunks()
    for lines in line_groups(decode(chunks, name, encoding), name):
        yield from (lines[start : start + MAX_GROUP_LINES] for start in range(0, len(lines), MAX_GROUP_LINES))


def _unbuffered(stream: Any, encoding: str) -> Iterator[bytes]:
    chunks = iter(lambda: stream.read1(CHUNK_BYTES), b"")  # read1 does not wait for a full chunk
    first = next(chunks, b"")
    # The decoder waits for three bytes, in case they are a byte-order mark. A shorter line must not wait with it.
    yield codecs.BOM_UTF8 * (encoding == "utf-8" and len(first) < 3 and first.endswith(b"\n")) + first
    yield from chunks if first else ()


def read_lines(name: str | None, encoding: str) -> Iterator[str]:
    return chain.from_iterable(read_line_groups(name, encoding))


def read_references(names: list[str], encoding: str, count: int, counted: str) -> list[list[str]]:
    references = [list(read_lines(name, encoding)) for name in names]
    for name, lines in zip(names, references, strict=True):
        if len(lines) != count:
            raise InputError(f"{counted} has {count} lines, but {name} has {len(lines)}. They must match line by line.")
    return references
