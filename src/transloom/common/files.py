"""A file as bytes and as lines, whether it is plain, gzipped or inside a zip archive."""

import codecs
import gzip
import logging
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any

import webencodings
import xxhash

from .errors import InputError

log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 16
MAX_LINE_CHARACTERS = 1_000_000
MAX_SEGMENT_CHARACTERS = 100_000
# Text shrinks 3 to 20 times. An archive is refused only when it passes both of these.
MAX_EXPANSION, MAX_EXPANSION_FREE_BYTES = 200, 100_000_000
_USUAL_FOLDERS = {"runs", "models", "data"}
_FILE_ENDINGS = {
    ".tsv", ".tab", ".txt", ".csv", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".tmx", ".xlf", ".xliff",
    ".sdlxliff", ".po", ".pot", ".xlsx", ".xlsm", ".xls", ".gz", ".zip", ".ckpt",
}  # fmt: skip
_ENCODING_ADVICE = "Name its encoding with --encoding (--data.encoding in fit), such as gb18030, cp1252 or utf-16-le."


@dataclass(frozen=True)
class File:
    path: Path
    member: str = ""  # its name inside the zip archive at `path`

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """Without folders, and without `.gz`."""
        return str(self)[: -3 if self.gzipped else None].replace("\\", "/").rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def gzipped(self) -> bool:
        return str(self).lower().endswith(".gz")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with reading(self), ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                try:
                    stream = stack.enter_context(archive.open(self.member))
                except (KeyError, RuntimeError) as error:  # missing, encrypted, or packed by a rare method
                    raise InputError(f"Cannot read {self}: {error}. Unpack the archive first.") from error
            if self.gzipped:
                stream = stack.enter_context(gzip.open(stream))
            yield stream

    def chunks(self) -> Iterator[bytes]:
        with self.open() as stream:
            size = 0
            while chunk := stream.read(CHUNK_BYTES):
                check_expansion(size := size + len(chunk), self)
                yield chunk

    def lines(self, encoding: str = "utf-8") -> Iterator[str]:
        return chain.from_iterable(line_groups(decode(self.chunks(), str(self), encoding), str(self)))

    def fingerprint(self, part: str = "") -> str:
        """Changes with the content, whatever the file's date says."""
        digest = xxhash.xxh3_128(f"{self.suffix}/{part}/".encode())
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()


def check_expansion(unpacked_bytes: int, file: File) -> None:
    if unpacked_bytes > MAX_EXPANSION_FREE_BYTES and unpacked_bytes > MAX_EXPANSION * file.path.stat().st_size > 0:
        raise InputError(
            f"{file} expands past the limit of {MAX_EXPANSION} times its size, which no real corpus does. "
            "If you trust it, unpack it first."
        )


@contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name} is damaged, or is not the archive that its name says: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def decode(
    chunks: Iterable[bytes], name: str, encoding: str = "utf-8", advice: str = _ENCODING_ADVICE
) -> Iterator[str]:
    """Bytes to text. A byte-order mark outranks `encoding`."""
    try:
        "".encode(encoding)  # `codecs` also knows hex and zip, which give no text
        codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known encoding. Try gb18030, cp1252 or utf-16-le.") from None
    line = 1
    try:
        for text in webencodings.iter_decode(chunks, codec, errors="strict")[0]:
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise InputError(f"{name}, line {line}: a NUL byte, so this is not {encoding} text. {advice}")
            line += text.count("\n")
            yield text
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
            encoding = error.encoding
        raise InputError(f"{name}, line {line}: not valid {encoding}. {advice}") from error


def line_groups(texts: Iterable[str], name: str) -> Iterator[list[str]]:
    """The lines that each text completes.

    Only LF and CRLF end a line. `str.splitlines` would also cut at U+2028 or a lone CR, and shift every pair.
    """
    rest, count = "", 0
    for text in texts:
        *lines, rest = (rest + text).split("\n")
        if len(rest) > MAX_LINE_CHARACTERS or (lines and len(lines[0]) > MAX_LINE_CHARACTERS):
            raise InputError(
                f"{name}, line {count + 1}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Put one sentence or one pair on each line, with LF or CRLF line ends."
            )
        count += len(lines)
        yield [line.removesuffix("\r") for line in lines]
    if not count and "\r" in rest.strip():
        raise InputError(f"{name} has only CR line ends, as on an old Mac. Save it with LF or CRLF.")
    if rest:
        yield [rest.removesuffix("\r")]


def looks_like_hub_id(name: str) -> bool:
    """Whether a name that is no file here is `owner/name`, and not a path that was mistyped or given from elsewhere."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII):
        return False
    path = Path(name)
    return not (path.parent.is_dir() or path.parent.name in _USUAL_FOLDERS or path.suffix.lower() in _FILE_ENDINGS)


@cache  # so that it is said once
def announce_hub_request(name: str) -> None:
    log.info("%s is no file or folder here, so it is looked up on the Hugging Face Hub.", name)
