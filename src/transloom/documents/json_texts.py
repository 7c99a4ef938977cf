"""JSON files of an application's texts, as i18next, Chrome's extensions and Flutter's ARB have them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from transloom.common.files import File, WholeText
from transloom.corpus.readers.keyed import Entry, JsonValue, Key, checked_text, is_metadata, json_entries, parse_json
from transloom.text.languages import language_tag

from .document import Document, DocumentSettings
from .edits import Edit, EditedText
from .message import Message
from .message_format import PLURAL_CATEGORIES, added_form_warning, plural_categories
from .passage import TranslatedPassage

_UNICODE_ESCAPE = re.compile(r"\\u(?!00[0-7])")


class _Gap(NamedTuple):
    """A member of the source that the existing output lacks, or has empty."""

    key: Key
    value: JsonValue  # in the source
    parent: JsonValue  # in the existing output


class JsonDocument(Document):
    """Each string value is a passage. If the output exists, only those that it lacks are, and they are added to it."""

    def __init__(self, file: File, settings: DocumentSettings) -> None:
        original = WholeText.read(file, settings.encoding)
        original_entries = list(json_entries(parse_json(original)))
        self._source = replace(original, text=_with_all_plural_forms(original, original_entries, settings.target_lang))
        self._root = parse_json(self._source)
        self._locale = language_tag(settings.target_lang).replace("-", "_")

        self._existing = None
        self._entries = list(json_entries(self._root))
        if settings.existing_output:
            self._existing = WholeText.read(settings.existing_output, "utf-8", advice="Save it as UTF-8.")
            self._gaps = list(_gaps(self._root, parse_json(self._existing), ()))
            missing = {gap.key for gap in self._gaps}
            self._entries = [entry for entry in self._entries if _is_within(entry.key, missing)]

        lines = {entry.key: original.line_of(entry.start) for entry in original_entries}
        self.passages = [self._as_passage(entry, lines, settings.target_lang) for entry in self._entries]

    def _as_passage(self, entry: Entry, lines: dict[Key, int], target_lang: str) -> Message[None]:
        text, name = checked_text(entry, self._source), ".".join(entry.key)
        if entry.key in lines:
            return Message(text, lines[entry.key], name, target_lang)
        stem, _, category = entry.key[-1].rpartition("_")
        passage = Message[None](text, lines[(*entry.key[:-1], f"{stem}_other")], name, target_lang)
        passage.warnings.append(added_form_warning(category))
        return passage

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        text = self._source.text
        is_escaped = text.isascii() and bool(_UNICODE_ESCAPE.search(text))
        edits = [
            Edit(entry.start, entry.end, json.dumps("".join(result.parts), ensure_ascii=is_escaped))
            for entry, result in zip(self._entries, translations, strict=True)
            if not result.is_unchanged
        ]
        if (locale := self._root.members.get("@@locale")) and self._locale:  # Flutter refuses a wrong one
            edits.append(Edit(locale.start, locale.end, json.dumps(self._locale)))
        translated = EditedText(text, edits)
        if not self._existing:
            return self._source.encoded(translated.whole())
        return self._existing.encoded(
            EditedText(self._existing.text, self._fillings(self._existing, translated)).whole()
        )

    def _fillings(self, existing: WholeText, translated: EditedText) -> Iterator[Edit]:
        """Yields the edits that give the existing output its missing values, each at the end of its object."""
        filled: set[Key] = set()  # the objects that have got a member by now
        for key, value, parent in self._gaps:
            if empty := parent.members.get(key[-1]):
                start, end, text = empty.start, empty.end, translated.between(value.start, value.end)
            else:
                last = next(reversed(parent.members.values()), None)
                start = end = last.end if last else parent.start + 1
                space = _space_before(existing.text, last) if last else _space_before(self._source.text, value)
                comma = "," if last or key[:-1] in filled else ""
                text = comma + space + translated.between(value.key_start, value.end)
                filled.add(key[:-1])
            yield Edit(start, end, re.sub(r"\r?\n", existing.line_end, text))


def _gaps(source: JsonValue, existing: JsonValue, key: Key) -> Iterator[_Gap]:
    if source.kind != existing.kind:  # somebody has given the key another kind of value, which stays
        return
    for name, value in source.members.items():
        present = existing.members.get(name)
        if is_metadata(name):
            continue
        if present is None or present.text == "" or present.kind == "null":
            yield _Gap((*key, name), value, existing)
        else:
            yield from _gaps(value, present, (*key, name))


def _is_within(key: Key, parents: set[Key]) -> bool:
    return any(key[:depth] in parents for depth in range(1, len(key) + 1))


def _space_before(text: str, value: JsonValue | Entry) -> str:
    """Returns the line break and the indent before a member, or whatever else the file has there."""
    start = value.key_start
    while text[start - 1].isspace():
        start -= 1
    return text[start : value.key_start]


def _with_all_plural_forms(source: WholeText, entries: list[Entry], target_lang: str) -> str:
    """Returns the JSON with a copy of i18next's `dog_other` for each form, such as `dog_few`, that the target needs.

    Without it, i18next would show the source language for those numbers.
    """
    keys = {entry.key for entry in entries}
    edits = []
    for entry in entries:
        if not entry.key or not entry.key[-1].endswith("_other"):
            continue
        stem = entry.key[-1].removesuffix("_other")
        present = {name for name in PLURAL_CATEGORIES if (*entry.key[:-1], f"{stem}_{name}") in keys}
        if len(present) == 1 and "{{count" not in entry.text:  # as `gender_other`, beside `gender_male`
            continue
        member = source.text[entry.key_start : entry.end]
        for name in plural_categories(target_lang, is_ordinal=stem.endswith("_ordinal")):
            if name not in present:
                copy = member.replace('_other"', f'_{name}"', 1)
                edits.append(Edit(entry.key_start, entry.key_start, f"{copy},{_space_before(source.text, entry)}"))
    return EditedText(source.text, edits).whole()
