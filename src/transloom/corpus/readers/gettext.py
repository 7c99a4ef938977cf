"""gettext PO files."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from babel.messages import Catalog, Message
from babel.messages.pofile import PoFileError, PoFileParser

from transloom.common.errors import InputError
from transloom.common.files import File

from ..settings import ReadSettings
from .columns import OtherLanguagesError, direction
from .pair import Pair

_ENTRY_START = re.compile(r"#,|(#~\s*)?(msgctxt|msgid)\s")
_TRANSLATION = re.compile(r"(#~\s*)?msgstr")
_COMMENT = re.compile(r"#(?!,|~(?!\|))")


class _Inbox(Catalog):
    """Takes what Babel's parser finds, where a catalog would keep it all and merge repeats."""

    num_plurals = 6  # the most that any language has
    received: list[Message]

    def __setitem__(self, id: Any, message: Message) -> None:
        self.received.append(message)


def read_po(file: File, settings: ReadSettings) -> Iterator[Pair]:
    step = 1
    for line, message, obsolete in messages(file, settings):
        sources, targets = ((text,) if isinstance(text, str) else text or () for text in (message.id, message.string))
        if message.id == "" and not message.context:
            stated = re.search(r"^Language:[ \t]*([\w-]+)", targets[0], re.MULTILINE)
            if not (step := direction("", stated[1] if stated else "", settings)):
                raise OtherLanguagesError(file, [stated[1] if stated else ""], settings)
            continue
        skipped = "obsolete" if obsolete else "untranslated" if not targets[0] else "fuzzy" * message.fuzzy
        for form, (source, target) in enumerate(zip(sources, targets, strict=False)):
            if form == 0 or target:  # Chinese has no second form
                source, target = (source, target)[::step]
                yield Pair(source, target, line, skipped)


def messages(file: File, settings: ReadSettings) -> Iterator[tuple[int, Message, bool]]:
    inbox = _Inbox()
    for start, lines in _entries(file.lines(settings.encoding)):
        inbox.received, inbox.obsolete = [], {}
        try:
            PoFileParser(inbox, abort_invalid=True).parse(lines)
        except (PoFileError, ValueError, IndexError) as error:
            line = start + getattr(error, "lineno", 0)
            raise InputError(
                f"{file}, line {line}: not valid PO ({str(error).rpartition(' on ')[0] or error})."
            ) from error
        for obsolete, found in enumerate([inbox.received, inbox.obsolete.values()]):
            yield from ((start + (message.lineno or 1) - 1, message, bool(obsolete)) for message in found)


def _entries(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """One entry's lines at a time, with the number of the first, so that the file is never all in memory."""
    entry: list[str] = []
    start, translated = 1, False
    for number, line in enumerate(map(str.strip, lines), start=1):
        if translated and _ENTRY_START.match(line):
            yield start, entry
            start, entry, translated = number, [], False
        translated = translated or bool(_TRANSLATION.match(line))
        if not _COMMENT.match(line) and line.removeprefix("#~").strip() and not line.startswith("#,"):
            # Babel takes the first and last characters for quotes unseen, and so would cut a broken string short.
            line = line if re.fullmatch(r'[^"]*"(?:[^"\\]|\\.)*+"', line) else "unquoted"
        entry.append("" if _COMMENT.match(line) else line)
    if any(line and not line.startswith("#,") for line in entry):
        yield start, entry
