"""Reading a file or standard input with one sentence on each line, for `translate`, `evaluate` and `score`."""

import codecs
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from transloom.common.errors import InputError
from transloom.common.files import CHUNK_BYTES, File, decode, has_byte_order_mark, line_groups

MAX_GROUP_LINES = 2048


def read_line_groups(name: str | None, encoding: str) -> Iterator[list[str]]:
    """Yields the lines that have arrived so far, in groups, so that a file is batched and a pipe is answered at once.

    A name of None or "-" means standard input.
    """
    if name is None or name == "-":
        name = "standard input"
        chunks = _standard_input_chunks(encoding)
    else:
        chunks = File(Path(name).expanduser()).chunks()
    for lines in line_groups(decode(chunks, name, encoding), name):
        for start in range(0, len(lines), MAX_GROUP_LINES):
            yield lines[start : start + MAX_GROUP_LINES]


def _standard_input_chunks(encoding: str) -> Iterator[bytes]:
    """Yields bytes as soon as they arrive: `read1` does not wait for a full chunk."""
    stream: Any = sys.stdin.buffer
    chunk = stream.read1(CHUNK_BYTES)
    # The decoder holds back the first three bytes, in case they are a byte-order mark. A shorter first line would go
    # unanswered until the next one came, so it is given the mark that the decoder is waiting for.
    if encoding == "utf-8" and len(chunk) < 3 and chunk.endswith(b"\n"):
        chunk = codecs.BOM_UTF8 + chunk
    while chunk:
        yield chunk
        chunk = stream.read1(CHUNK_BYTES)


def read_lines(name: str | None, encoding: str) -> Iterator[str]:
    """Yields each line of a file or of standard input, without its line end."""
    return chain.from_iterable(read_line_groups(name, encoding))


def line_margins(file: File, encoding: str) -> Iterator[tuple[str, str]]:
    """Yields what comes before and after the text of each line: a byte-order mark, spaces, and the line end."""
    mark = "\ufeff" if has_byte_order_mark(next(file.chunks(), b"")) else ""
    unfinished = ""
    for text in decode(file.chunks(), str(file), encoding):
        *lines, unfinished = (unfinished + text).split("\n")
        for line in lines:
            yield _margins_of(f"{line}\n", mark)
            mark = ""
    yield _margins_of(unfinished, mark)


def _margins_of(line: str, mark: str) -> tuple[str, str]:
    before, _, after = line.partition(line.strip()) if line.strip() else (line, "", "")
    return mark + before, after


def read_references(names: list[str], encoding: str, count: int, counted: str) -> list[list[str]]:
    """Returns the lines of each reference file. Each must have `count` lines, as the text named `counted` has."""
    references = [list(read_lines(name, encoding)) for name in names]
    for name, lines in zip(names, references, strict=True):
        if len(lines) != count:
            raise InputError(f"{counted} has {count} lines, but {name} has {len(lines)}. They must match line by line.")
    return references
