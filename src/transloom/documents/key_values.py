"""Files with a `key=value` on each line: Java's .properties, and the .lang files of games."""

import re
from abc import abstractmethod
from collections.abc import Iterator

import javaproperties

from transloom.common.files import File, WholeText
from transloom.corpus.readers.keyed import Entry, checked_text, is_java_format, lang_entries, properties_entries

from .document import Document, DocumentSettings
from .edits import Edit, EditedText
from .message import Message
from .passage import TranslatedPassage

_NEEDLESS_ESCAPE = re.compile(r"\\\\|\\([:=#! ])")  # the first alternative only skips an escaped backslash


class _KeyValueDocument(Document):
    """Each value is a passage. If the output exists, only those that it lacks are, and they are added to it."""

    def __init__(self, file: File, settings: DocumentSettings) -> None:
        self._source = WholeText.read(file, settings.encoding)
        self._encoding = settings.encoding
        self._existing = settings.existing_output and WholeText.read(settings.existing_output, settings.encoding)
        self._existing_entries = {entry.key: entry for entry in self.entries_of(self._existing or WholeText(""))}
        translated_keys = {key for key, entry in self._existing_entries.items() if entry.text.strip()}
        self._entries = [entry for entry in self.entries_of(self._source) if entry.key not in translated_keys]
        self.passages = [
            Message[None](
                checked_text(entry, self._source),
                self._source.line_of(entry.key_start),
                entry.key[0],
                settings.target_lang,
                is_java=self.is_java_format(entry.text),
            )
            for entry in self._entries
        ]

    @abstractmethod
    def entries_of(self, source: WholeText) -> Iterator[Entry]: ...

    @abstractmethod
    def escaped(self, text: str) -> str: ...

    def is_java_format(self, text: str) -> bool:
        return False

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        source, output = self._source.text, self._existing or self._source
        edits, added_lines = [], []
        for entry, result in zip(self._entries, translations, strict=True):
            value = source[entry.start : entry.end] if result.is_unchanged else self.escaped("".join(result.parts))
            line = source[entry.key_start : entry.start] + value
            if not self._existing:
                edits.append(Edit(entry.start, entry.end, value))
            elif empty := self._existing_entries.get(entry.key):
                edits.append(Edit(empty.key_start, empty.end, line))
            else:
                added_lines.append(line + output.line_end)
        text = EditedText(output.text, edits).whole()
        if added_lines and text and not text.endswith("\n"):
            text += output.line_end
        return self.encoded(text + "".join(added_lines), output)

    def encoded(self, text: str, output: WholeText) -> bytes:
        return output.encoded(text)


class PropertiesDocument(_KeyValueDocument):
    """New values are written in ASCII, with escapes, which Java reads alike whichever encoding it expects."""

    def entries_of(self, source: WholeText) -> Iterator[Entry]:
        return properties_entries(source)

    def is_java_format(self, text: str) -> bool:
        return is_java_format(text)

    def escaped(self, text: str) -> str:
        # The library escapes a value as it would a key. Only a value's first character needs that.
        first, rest = javaproperties.escape(text[:1]), javaproperties.escape(text[1:])
        return first + _NEEDLESS_ESCAPE.sub(lambda match: match[1] or match[0], rest)

    def encoded(self, text: str, output: WholeText) -> bytes:
        """Returns the file in its own encoding, since a program that expects Latin-1 would misread it in UTF-8."""
        return output.encoded(text) if output.has_byte_order_mark else text.encode(self._encoding)


class LangDocument(_KeyValueDocument):
    def entries_of(self, source: WholeText) -> Iterator[Entry]:
        return lang_entries(source)

    def escaped(self, text: str) -> str:
        return text.replace("\n", "\\n")
