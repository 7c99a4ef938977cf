"""A file as bytes and as lines, whether it is plain, gzipped or inside a zip archive."""

import codecs
import gzip
import logging
import re
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any

import webencodings
import xxhash

from .errors import InputError, setting

log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 16
MAX_LINE_CHARACTERS = 1_000_000
MAX_SEGMENT_CHARACTERS = 100_000  # of one sentence, or one cell
MAX_WHOLE_BYTES = 50_000_000  # of a file that is held in memory as one text
# Text shrinks 3 to 20 times. An archive is refused only when it expands far more than that, and is also large.
MAX_EXPANSION = 200
MAX_EXPANSION_FREE_BYTES = 100_000_000

# The format that each ending of a corpus's file stands for.
CORPUS_FORMATS = {
    ".tsv": "tsv", ".tab": "tsv", ".txt": "tsv", ".csv": "csv",
    ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet", ".arrow": "arrow",
    ".tmx": "tmx", ".xlf": "xliff", ".xliff": "xliff", ".sdlxliff": "xliff", ".po": "po",
    ".xlsx": "workbook", ".xlsm": "workbook",
}  # fmt: skip
# A name with one of these endings, or in one of these folders, is a path, and is never sent to the Hub.
_FILE_ENDINGS = {*CORPUS_FORMATS, ".pot", ".xls", ".gz", ".zip", ".ckpt"}
_USUAL_FOLDERS = {"runs", "models", "data"}


@dataclass(frozen=True)
class File:
    """A file on disk, or one inside a zip archive. If its name ends in `.gz`, it is unpacked as it is read."""

    path: Path
    member: str = ""  # its name inside the zip archive at `path`

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """The file's name without its folders and without `.gz`: "train.tsv" for `data/train.tsv.gz`."""
        name = str(self).replace("\\", "/").rpartition("/")[2]
        return name[: -len(".gz")] if self.gzipped else name

    @property
    def suffix(self) -> str:
        """The ending that tells the file's format, in lower case: ".tsv" for `train.TSV.gz`."""
        return PurePosixPath(self.name).suffix.lower()

    @property
    def gzipped(self) -> bool:
        return str(self).lower().endswith(".gz")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yields a stream of the unpacked bytes. A failure to read them becomes an `InputError`."""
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
        """Yields the unpacked bytes a piece at a time, and refuses an archive as soon as it expands too far."""
        with self.open() as stream:
            size = 0
            while chunk := stream.read(CHUNK_BYTES):
                size += len(chunk)
                check_expansion(size, self)
                yield chunk

    def lines(self, encoding: str = "utf-8") -> Iterator[str]:
        """Returns the lines one by one, without their line ends."""
        texts = decode(self.chunks(), str(self), encoding)
        return chain.from_iterable(line_groups(texts, str(self)))

    def fingerprint(self, part: str = "") -> str:
        """Returns a hash of the content, so that an edit shows whatever the file's date says. `part` names a sheet."""
        digest = xxhash.xxh3_128(f"{self.suffix}/{part}/".encode())
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()


@dataclass(frozen=True)
class WholeText:
    """All the text of a file, with its line ends as they are."""

    text: str
    name: str = "The text"
    has_byte_order_mark: bool = False

    @classmethod
    def read(cls, file: File, encoding: str, advice: str | None = None) -> "WholeText":
        """Reads a file, and refuses one that is too large."""
        with file.open() as stream:
            content = stream.read(MAX_WHOLE_BYTES + 1)
        if len(content) > MAX_WHOLE_BYTES:
            raise InputError(f"{file} is larger than the limit of {MAX_WHOLE_BYTES // 10**6} MB. Split it.")
        text = "".join(decode([content], str(file), encoding, advice))
        if "\n" not in text:
            _refuse_cr_line_ends(text, file)
        return cls(text, str(file), has_byte_order_mark(content))

    @property
    def line_end(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def line_of(self, offset: int) -> int:
        """Returns the line, counted from 1, of the character at an offset."""
        return bisect_left(self._line_breaks, offset) + 1

    @cached_property
    def _line_breaks(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]

    def encoded(self, new_text: str) -> bytes:
        """Returns a text that is to take this one's place as UTF-8, with a byte-order mark if this one had one."""
        return new_text.encode("utf-8-sig" if self.has_byte_order_mark else "utf-8")


def has_byte_order_mark(content: bytes) -> bool:
    return content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def check_expansion(unpacked_bytes: int, file: File) -> None:
    """Refuses a zip bomb: a small archive that would fill the memory or the disk."""
    if unpacked_bytes <= MAX_EXPANSION_FREE_BYTES:
        return
    packed_bytes = file.path.stat().st_size  # 0 for a pipe, which has no size to compare with
    if packed_bytes and unpacked_bytes > MAX_EXPANSION * packed_bytes:
        raise InputError(
            f"{file} expands past the limit of {MAX_EXPANSION} times its size, which no real corpus does. "
            "If you trust it, unpack it first."
        )


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Within this context, a failure to read a file or an archive becomes an `InputError` that names it."""
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name} is damaged, or is not the archive that its name says: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def decode(chunks: Iterable[bytes], name: str, encoding: str = "utf-8", advice: str | None = None) -> Iterator[str]:
    """Yields the text of the chunks as they arrive. A byte-order mark outranks `encoding`.

    An error names the file as `name`, and ends with `advice`, which by default is to give the right encoding.
    """
    examples = "gb18030, cp1252 or utf-16-le"
    advice = advice or f"Name its encoding with {setting('data.encoding')}, such as {examples}."
    try:
        "".encode(encoding)  # unlike `codecs.lookup`, this also refuses codecs such as hex, which give no text
    except LookupError:
        raise InputError(f"{setting('data.encoding', encoding)} is not a known encoding. Try {examples}.") from None

    line = 1
    try:
        texts, _ = webencodings.iter_decode(chunks, webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict")
        for text in texts:
            # UTF-16 without a byte-order mark can pass for UTF-8, with a NUL beside every letter.
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise InputError(f"{name}, line {line}: a NUL byte, so this is not {encoding} text. {advice}")
            line += text.count("\n")
            yield text
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            # The lines are counted in text, because in UTF-16 a character such as 上 holds the byte of a newline.
            valid_start = error.object[: error.start].decode(error.encoding, "ignore")
            line += valid_start.count("\n")
            encoding = error.encoding
        raise InputError(f"{name}, line {line}: not valid {encoding}. {advice}") from error


def line_groups(texts: Iterable[str], name: str) -> Iterator[list[str]]:
    """Yields, for each piece of text, the lines that it completes.

    Only LF and CRLF end a line. `str.splitlines` would also cut at U+2028 or a lone CR, and shift every pair after it.
    """
    unfinished_line = ""
    line_count = 0
    for text in texts:
        *lines, unfinished_line = (unfinished_line + text).split("\n")
        # The other lines lie within one piece, so only these two can have grown past the limit.
        first_line = lines[0] if lines else ""
        if max(len(first_line), len(unfinished_line)) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{name}, line {line_count + 1}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Put one sentence or one pair on each line, with LF or CRLF line ends."
            )
        line_count += len(lines)
        yield [line.removesuffix("\r") for line in lines]
    if line_count == 0:
        _refuse_cr_line_ends(unfinished_line, name)
    if unfinished_line:
        yield [unfinished_line.removesuffix("\r")]


def _refuse_cr_line_ends(only_line: str, name: object) -> None:
    if "\r" in only_line.strip():
        raise InputError(f"{name} has only CR line ends, as on an old Mac. Save it with LF or CRLF.")


def looks_like_hub_id(name: str) -> bool:
    """Returns whether a name that is no file here is the Hub's `owner/name`, and not a mistyped path."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII):
        return False
    path = Path(name)
    is_in_folder = path.parent.is_dir() or path.parent.name in _USUAL_FOLDERS
    return not is_in_folder and path.suffix.lower() not in _FILE_ENDINGS


@cache
def announce_hub_request(name: str) -> None:
    """Tells the user, once for each name, that it is about to be sent to the Hub."""
    log.info("%s is no file or folder here, so it is looked up on the Hugging Face Hub.", name)
