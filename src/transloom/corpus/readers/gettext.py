"""The reader of gettext's PO files.

Babel does the parsing, but is given one entry at a time. Its own `read_po` would hold the whole file in memory, merge
entries that repeat a source, and cut short a string that lacks its closing quote.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from babel.messages import Catalog, Message
from babel.messages.pofile import PoFileError, PoFileParser, escape

from transloom.common.errors import InputError
from transloom.common.files import File

from ..settings import ReadSettings
from .pair import BACKWARD, FORWARD, OTHER_LANGUAGES, Pair, direction, other_languages_error

# In these patterns, `#,` starts a line of flags, such as `fuzzy`, and `#~` starts each line of an obsolete entry.
_ENTRY_START = re.compile(r"#,|(#~\s*)?(msgctxt|msgid)\b")
_TRANSLATION_START = re.compile(r"(#~\s*)?msgstr")
_COMMENT = re.compile(r"#(?!,|~(?!\|))")
_ENDS_IN_WHOLE_STRING = re.compile(r'[^"]*"(?:[^"\\]|\\.)*+"')
_LANGUAGE_FIELD = re.compile(r"^Language:[ \t]*([\w-]+)", re.MULTILINE)
_DECLARED_CHARSET = re.compile(rb'"Content-Type:[^"\n]*charset=(?!CHARSET|ASCII)([\w-]+)')
_TAB_AFTER_KEYWORD = re.compile(r'^((?:#~\s*)?msg[\w\[\]]+)\s*(?=")')
# The first alternative only skips an escaped backslash.
_ESCAPED_BYTES = re.compile(r"\\\\|(?P<bytes>(?:\\[0-3]?[0-7]{1,2}|\\x[0-9a-fA-F]{2})+)")


class Entry(NamedTuple):
    """One entry of a PO file."""

    line: int  # the line of its msgid
    message: Message
    obsolete: bool


def read_po(file: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields a pair for each entry of a PO file, and a second pair for an entry that has a plural."""
    file_direction = FORWARD
    for entry in messages(file, settings):
        sources = _plural_forms(entry.message.id)
        targets = _plural_forms(entry.message.string)
        is_header = entry.message.id == "" and not entry.message.context
        if is_header:
            file_direction = _direction_in_header(targets[0], file, settings)
            continue

        skipped = _why_skipped(entry, targets[0])
        for form, (source, target) in enumerate(zip(sources, targets, strict=False)):
            if form > 0 and not target:  # some languages, such as Chinese, have no plural form
                continue
            if file_direction == BACKWARD:
                source, target = target, source
            yield Pair(source, target, entry.line, skipped)


def _plural_forms(text: str | Sequence[str] | None) -> Sequence[str]:
    """Returns the forms of a msgid or msgstr. Babel gives a bare string for an entry that has no plural."""
    if isinstance(text, str):
        return [text]
    return text or []


def _direction_in_header(header: str, file: File, settings: ReadSettings) -> int:
    """Returns which way round to read a file. Its header states at most the language of the translations."""
    field = _LANGUAGE_FIELD.search(header)
    language = field[1] if field else ""
    file_direction = direction("", language, settings)
    if file_direction == OTHER_LANGUAGES:
        raise other_languages_error(file, [language], settings)
    return file_direction


def _why_skipped(entry: Entry, translation: str) -> str:
    """Returns why an entry is no translation to learn from, or "" if it is one."""
    if entry.obsolete:
        return "obsolete"
    if not translation:
        return "untranslated"
    if entry.message.fuzzy:
        return "fuzzy"
    return ""


class _CollectingCatalog(Catalog):
    """A catalog that only lists the messages which Babel's parser adds to it, and merges none of them."""

    num_plurals = 6  # the most that any language has
    received: list[Message]

    def __setitem__(self, id: Any, message: Message) -> None:
        self.received.append(message)


def messages(file: File, settings: ReadSettings) -> Iterator[Entry]:
    """Yields every entry of a PO file, the header and obsolete entries included."""
    catalog = _CollectingCatalog()
    encoding = with_declared_encoding(file, settings).encoding
    for first_line, lines in _lines_by_entry(file.lines(encoding)):
        catalog.received = []
        catalog.obsolete = {}
        try:
            PoFileParser(catalog, abort_invalid=True).parse([with_bytes_decoded(line, encoding) for line in lines])
        except (PoFileError, ValueError, IndexError) as error:
            line = first_line + getattr(error, "lineno", 0)
            # Babel's message ends in "on 3", a line that is counted from the start of the entry.
            cause = str(error).rpartition(" on ")[0] or error
            raise InputError(f"{file}, line {line}: not valid PO ({cause}).") from error
        for message in catalog.received:
            yield Entry(_line_of(message, first_line), message, obsolete=False)
        for message in catalog.obsolete.values():
            yield Entry(_line_of(message, first_line), message, obsolete=True)


def with_declared_encoding(file: File, settings: ReadSettings) -> ReadSettings:
    """Returns the settings with the charset that the file declares, unless the user has named another encoding."""
    declared = _DECLARED_CHARSET.search(next(file.chunks(), b""))
    if declared and settings.encoding == "utf-8":
        return replace(settings, encoding=declared[1].decode())
    return settings


def with_bytes_decoded(text: str, encoding: str) -> str:
    r"""Returns PO text in which escapes such as `\374`, which Babel does not know, have become their characters."""

    def decoded(match: re.Match[str]) -> str:
        if not match["bytes"]:
            return match[0]
        codes = [int(code[1:], 16) if code[0] == "x" else int(code, 8) for code in match[0].split("\\")[1:]]
        try:
            return escape(bytes(codes).decode(encoding))[1:-1]
        except UnicodeError:
            raise InputError(f"{match[0]} is no text in {encoding}") from None

    return _ESCAPED_BYTES.sub(decoded, text)


def _line_of(message: Message, first_line: int) -> int:
    """Returns the line of a message in its file. Babel has counted from the first line of the entry."""
    return first_line + (message.lineno or 1) - 1


def _lines_by_entry(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Yields the number of each entry's first line, and the entry's lines as Babel is to parse them."""
    entry: list[str] = []
    first_line = 1
    has_translation = False
    for number, line in enumerate(lines, start=1):
        line = line.strip()
        if has_translation and _ENTRY_START.match(line):
            yield first_line, entry
            entry = []
            first_line = number
            has_translation = False
        if _TRANSLATION_START.match(line):
            has_translation = True
        entry.append(_line_for_babel(line))
    if any(line and not line.startswith("#,") for line in entry):  # flags alone would be taken for a header
        yield first_line, entry


def _line_for_babel(line: str) -> str:
    """Returns a line as it is, but for a comment, which is blanked, and a broken string, which is made an error."""
    if _COMMENT.match(line):
        return ""
    is_blank = not line.removeprefix("#~").strip()
    if is_blank or line.startswith("#,") or _ENDS_IN_WHOLE_STRING.fullmatch(line):
        return _TAB_AFTER_KEYWORD.sub(r"\1 ", line)  # Babel takes only a space there
    # Babel drops the first and last characters of a string without checking that they are quotes. An unknown keyword
    # in the line's place makes it refuse the line.
    return "unquoted"
