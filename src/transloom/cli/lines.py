"""Files of one sentence a line, as `translate`, `evaluate` and `score` take them."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transloom.data.errors import InputError
from transloom.data.files import CHUNK_BYTES, File, decode, split_lines


def read_lines(name: str | None, encoding: str) -> Iterator[str]:
    if name not in (None, "-"):
        return File(Path(str(name)).expanduser()).lines(encoding)
    stream: Any = sys.stdin.buffer
    chunks = iter(lambda: stream.read1(CHUNK_BYTES), b"")  # read1 does not wait for a full chunk
    return split_lines(decode(chunks, "standard input", encoding), "standard input")


def read_references(names: list[str], encoding: str, count: int, counted: str) -> list[list[str]]:
    references = [list(read_lines(name, encoding)) for name in names]
    for name, lines in zip(names, references, strict=True):
        if len(lines) != count:
            raise InputError(f"{counted} has {count} lines, but {name} has {len(lines)}. They must match line by line.")
    return references
