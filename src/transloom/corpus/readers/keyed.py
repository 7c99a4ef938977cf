"""Files that hold an application's texts in one language, each under a key: JSON, Java's .properties, and .lang.

Two such files make a corpus. `documents/` translates them, so each text comes with its place in the file.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import javaproperties

from transloom.common.errors import InputError
from transloom.common.files import File, WholeText
from transloom.text.writing_systems import has_half_character

from ..settings import ReadSettings
from .json_text import MAX_DEPTH
from .pair import Pair

SUFFIXES = (".json", ".arb", ".properties", ".lang")

Key = tuple[str, ...]  # the way to a value, through the objects and lists that hold it

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{}",:]+')
# ARB's @key, a schema's $schema, and the usual stand-ins for a comment.
_METADATA_KEY = re.compile(r"@@?[\w-]+$|\$[a-z]+$|//|_+(comment|meta(data)?)(?![a-z])", re.IGNORECASE)
# Chrome and FormatJS keep a text under one of these keys, beside notes for its translator.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_NOTE_KEYS = {"description", "placeholders", "id", "meaning", "example", "context", "comment"}
_PROPERTY_KEY = re.compile(r"[ \t\f]*(?:\\(?:\r\n|.)|[^\s=:\\])*+[ \t\f]*[=:]?[ \t\f]*", re.DOTALL)
_LANG_ENTRY = re.compile(r"^(?P<key>[^#=\n][^=\n]*+)=(?P<value>(?:(?!\t+#)[^\r\n])*+)", re.MULTILINE)
_JAVA_ARGUMENT = re.compile(r"(?<![{$#])\{\d+\s*[,}]")


class Entry(NamedTuple):
    """A text under its key, without the file's escapes. `start` and `end` are the offsets of the value as written."""

    key: Key
    text: str
    key_start: int
    start: int
    end: int


@dataclass
class JsonValue:
    """A value in a JSON text. The items of a list are its members too, under their numbers."""

    kind: str  # "{" for an object, "[" for a list, "null", or "" for any other
    key_start: int  # where its key starts, or the value itself if it has none
    start: int
    end: int = 0
    text: str | None = None  # for a string
    members: dict[str, "JsonValue"] = field(default_factory=dict)


def parse_json(source: WholeText) -> JsonValue:
    """Returns the outermost value. Python's parser checks the text, but does not tell where its values stand."""
    try:
        json.loads(source.text, parse_int=str)
    except json.JSONDecodeError as error:
        raise InputError(f"{source.name}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except RecursionError:
        raise _too_deep_error(source) from None

    holder = JsonValue("", 0, 0)
    open_values = [holder]
    key: re.Match[str] | None = None
    for token in _JSON_TOKEN.finditer(source.text):
        parent = open_values[-1]
        if token[0] in ("]", "}"):
            open_values.pop().end = token.end()
        elif key is None and parent.kind == "{":
            key = token
        else:
            kind = token[0] if token[0] in ("{", "[", "null") else ""
            value = JsonValue(kind, (key or token).start(), token.start(), token.end())
            parent.members[json.loads(key[0]) if key else str(len(parent.members))] = value
            key = None
            if token[0].startswith('"'):
                value.text = json.loads(token[0])
            elif token[0] in ("[", "{"):
                open_values.append(value)
        if len(open_values) > MAX_DEPTH:
            raise _too_deep_error(source)
    return holder.members["0"]


def _too_deep_error(source: WholeText) -> InputError:
    return InputError(f"{source.name} is nested deeper than the limit of {MAX_DEPTH} levels.")


def is_metadata(key: str) -> bool:
    return bool(_METADATA_KEY.match(key))


def json_entries(root: JsonValue) -> Iterator[Entry]:
    """Yields the strings that are for people to read, in order."""
    members = [member for name, member in root.members.items() if not is_metadata(name)]
    # In i18next's files too an object may have a "message" and a "description", but then not every object is so.
    has_notes = all(map(_is_message, members))
    for entry in _strings_in(root, ()):
        if not (has_notes and _NOTE_KEYS.intersection(entry.key[1:2])):
            yield entry


def _strings_in(value: JsonValue, key: Key) -> Iterator[Entry]:
    if value.text is not None:
        yield Entry(key, value.text, value.key_start, value.start, value.end)
    for name, member in value.members.items():
        if not is_metadata(name):
            yield from _strings_in(member, (*key, name))


def _is_message(value: JsonValue) -> bool:
    return not _MESSAGE_KEYS.isdisjoint(value.members) and set(value.members) <= _MESSAGE_KEYS | _NOTE_KEYS


def properties_entries(source: WholeText) -> Iterator[Entry]:
    """Yields the entries of a .properties file."""
    offset = 0
    try:
        for element in javaproperties.parse(source.text):
            if isinstance(element, javaproperties.KeyValue):
                before_value = _PROPERTY_KEY.match(element.source)
                start = offset + (before_value.end() if before_value else 0)
                end = offset + len(element.source.rstrip("\r\n"))
                yield Entry((element.key,), element.value, offset, start, end)
            offset += len(element.source)
    except javaproperties.InvalidUEscapeError as error:
        raise InputError(f"{source.name}, line {source.line_of(offset)}: {error}.") from error


def is_java_format(text: str) -> bool:
    """Returns whether a property is a pattern for Java's MessageFormat, in which an apostrophe is written twice."""
    return bool(_JAVA_ARGUMENT.search(text))


def lang_entries(source: WholeText) -> Iterator[Entry]:
    r"""Yields the entries of a game's .lang file, whose only escape is `\n`, and where a tab and # start a comment."""
    for match in _LANG_ENTRY.finditer(source.text):
        yield Entry((match["key"].strip(),), match["value"].replace("\\n", "\n"), match.start(), *match.span("value"))


def checked_text(entry: Entry, source: WholeText) -> str:
    if has_half_character(entry.text):
        line = source.line_of(entry.start)
        raise InputError(f"{source.name}, line {line}: a \\u escape holds half a character (a lone surrogate).")
    return entry.text


def read_keyed(sources: File, targets: File, settings: ReadSettings) -> Iterator[Pair]:
    """Yields the texts that two files have under the same key. One that only one of them has is yielded as skipped."""
    target_texts = _texts_by_key(targets, settings)
    for key, (source, line) in _texts_by_key(sources, settings).items():
        target, _ = target_texts.pop(key, ("", 0))
        yield Pair(source, target, line, "" if source.strip() and target.strip() else "no_partner")
    for target, line in target_texts.values():
        yield Pair("", target, line, "no_partner")


def _texts_by_key(file: File, settings: ReadSettings) -> dict[Key, tuple[str, int]]:
    """Returns each text of a file, with its line."""
    source = WholeText.read(file, settings.encoding)
    if file.suffix == ".properties":
        entries: Iterator[Entry] = (
            entry._replace(text=entry.text.replace("''", "'")) if is_java_format(entry.text) else entry
            for entry in properties_entries(source)
        )
    else:
        entries = lang_entries(source) if file.suffix == ".lang" else json_entries(parse_json(source))
    return {entry.key: (entry.text, source.line_of(entry.start)) for entry in entries}
