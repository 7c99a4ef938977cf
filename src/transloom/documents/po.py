"""gettext PO files, whose untranslated entries are filled in and marked as fuzzy."""

import logging
import re
from collections import Counter
from typing import NamedTuple

from babel.messages import Message as PoMessage

from transloom.common.errors import setting
from transloom.common.files import File, WholeText
from transloom.corpus.readers.gettext import messages, read_po, with_bytes_decoded, with_declared_encoding
from transloom.corpus.settings import ReadSettings
from transloom.translation.memory import Memory
from transloom.translation.memory_file import settled_entries

from .document import Document, DocumentSettings
from .localisation import StoredTranslation, check_languages, log_filled_units, note_for_reviewer
from .message import Message
from .passage import TranslatedPassage
from .po_editing import Header, PoLines

log = logging.getLogger(__name__)

_RARE_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*\\(?:[abfv]|0?[0-3]?[0-7](?![0-7])|x[01])")  # for a control character
_HIGH_BYTE_LINE = re.compile(r'^(?:#~ *)?(?:msg|").*\\(?:[23][0-7][0-7]|x[89a-fA-F]).*', re.MULTILINE)


class _Entry(NamedTuple):
    """An entry that has no translation yet."""

    line: int  # the line of its msgid
    flags: list[str]
    is_plural: bool
    sources: list[str]  # the text to translate for each msgstr


class PoDocument(Document):
    """A PO file or a template. Each different source text of an untranslated entry is a passage."""

    def __init__(self, file: File, settings: DocumentSettings) -> None:
        encoding = with_declared_encoding(file, settings).encoding
        self._text = WholeText.read(file, encoding).text
        parsed = [(line, message) for line, message, is_obsolete in messages(file, settings) if not is_obsolete]
        if encoding.lower() != "utf-8":  # the output is in UTF-8, where those bytes would mean something else
            self._text = _HIGH_BYTE_LINE.sub(lambda line: with_bytes_decoded(line[0], encoding), self._text)
        self._header = _find_header(parsed, settings.target_lang)
        check_languages(file, "", self._header.field("Language"), settings)

        lines = PoLines(self._text)
        self._entries = []
        for line, message in parsed:
            if _needs_translation(message, line, lines):
                flags = lines.flags(line)
                sources = _source_of_each_form(message, flags, self._header)
                self._entries.append(_Entry(line, flags, message.pluralizable, sources))
        # Plural forms with the same source share one passage.
        self.passages = [
            Message[None](source, entry.line, "", settings.target_lang, is_java="java-format" in entry.flags)
            for entry in self._entries
            for source in dict.fromkeys(entry.sources)
        ]
        self.approved = Memory(settled_entries(read_po(file, settings), file))

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        remaining = iter(translations)
        lines = PoLines(self._text)
        filled = 0
        for entry in self._entries:
            results = {source: next(remaining) for source in dict.fromkeys(entry.sources)}
            forms = [_as_format_string("".join(results[source].parts), source, entry.flags) for source in entry.sources]
            if all(forms):
                lines.set_translation(entry.line, forms, entry.is_plural)
                lines.mark_fuzzy(entry.line)
                lines.set_note(entry.line, note_for_reviewer(list(results.values())))
                filled += 1
            else:
                advice = f"Name its fields with {setting('protect')}."
                log.warning("Line %d is left untranslated: its format would break. %s", entry.line, advice)
        header_text = self._header.completed(has_plurals=any(entry.is_plural for entry in self._entries))
        if header_text != self._header.text:
            lines.set_header(self._header.line, header_text)
        log_filled_units(filled)
        return lines.text().encode()

    @staticmethod
    def stored_translations(file: File, settings: ReadSettings) -> list[StoredTranslation]:
        translations = []
        for _, message, _ in messages(file, settings):
            if message.id or message.context:  # the header has neither
                forms = [message.string] if isinstance(message.string, str) else message.string or ()
                translations += [StoredTranslation(form, is_reviewed=not message.fuzzy) for form in forms if form]
        return translations

    @staticmethod
    def merge_advice(output: File, input_file: File | None) -> str:
        return f"Merge first, with: msgmerge {output} {input_file or 'TEMPLATE.pot'} --output-file merged.po"


def _find_header(parsed: list[tuple[int, PoMessage]], target_lang: str) -> Header:
    """Returns the header, which is the entry with an empty msgid, or an empty one if the file has none."""
    for line, message in parsed:
        if message.id == "" and not message.context:
            return Header(str(message.string or ""), line, target_lang)
    return Header("", None, target_lang)


def _needs_translation(message: PoMessage, line: int, lines: PoLines) -> bool:
    """Returns whether to fill in an entry. One that lacks a translation but must be left alone gets a warning."""
    forms = message.string or ()
    if message.pluralizable and 0 < sum(map(bool, forms)) < lines.form_count(line):
        log.warning("Line %d is left as it is: only some of its plural forms have a translation.", line)
    if not message.id or any(forms) or message.id == "translator-credits":
        return False
    if _RARE_ESCAPE.search(lines.raw_source(line)):
        log.warning("Line %d is left untranslated: it has an escape for a control character.", line)
        return False
    return True


def _source_of_each_form(message: PoMessage, flags: list[str], header: Header) -> list[str]:
    """Returns the text to translate for each of the target language's plural forms.

    The singular serves the form that covers the number 1. But "One file" cannot serve a form that also covers 21, as
    "%d file" can, and no singular serves a language that has only one form.
    """
    if isinstance(message.id, str):
        return [message.id]
    singular, plural = message.id[:2]
    numbers_by_form = header.numbers_by_plural_form()
    singular_shows_number = _directives(singular, flags) == _directives(plural, flags)
    singular_fits_other_numbers = singular_shows_number and len(numbers_by_form) > 1
    sources = []
    for numbers in numbers_by_form:
        takes_singular = 1 in numbers and (max(numbers) == 1 or singular_fits_other_numbers)
        sources.append(singular if takes_singular else plural)
    return sources


# An entry with a flag such as `c-format` is a format string. Its translation must take the same arguments.


class _FormatSyntax(NamedTuple):
    """How the format strings of some programming languages are written. Each field but the first is a pattern."""

    languages: str  # as gettext's flags name them
    directive: str
    special_character: str = "(?!)"  # is doubled to stand for itself. The default matches nothing
    movable_directive: str = ""  # starts a directive that names its argument. The default matches every one


_FORMAT_SYNTAXES = [
    _FormatSyntax(
        languages="awk boost c elisp go java-printf javascript lua objc perl php python ruby tcl",
        directive=r"%(?:\([^)]*\))?[-+#' \d.*$]*(?:<\w+>|\{\w+\}|[hlLqjzt]*[a-zA-Z@%])",
        special_character="%",
        movable_directive=r"%(?:[%(<{]|\d+\$)",
    ),
    _FormatSyntax(
        languages="c++ csharp python-brace rust",
        directive=r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*\}",
        special_character="[{}]",
        movable_directive=r"\{[^:!}]|\}",
    ),
    _FormatSyntax(languages="java perl-brace", directive=r"\{\w+(?:,\w+)*\}"),
    _FormatSyntax(languages="kde qt qt-plural", directive=r"%L?(?:\d+|n)"),
    _FormatSyntax(languages="sh", directive=r"\$\w+|\$\{\w+\}"),
]


def _flagged_syntaxes(flags: list[str]) -> list[_FormatSyntax]:
    languages = {flag.removesuffix("-format") for flag in flags if flag.endswith("-format")}
    return [syntax for syntax in _FORMAT_SYNTAXES if languages.intersection(syntax.languages.split())]


def _directives(text: str, flags: list[str]) -> Counter[str]:
    """Returns how often each format directive occurs in a text."""
    counts: Counter[str] = Counter()
    for syntax in _flagged_syntaxes(flags):
        counts.update(re.findall(syntax.directive, text))
    return counts


def _as_format_string(translation: str, source: str, flags: list[str]) -> str:
    """Returns a translation with its stray special characters escaped, or "" if it takes other arguments."""
    for syntax in _flagged_syntaxes(flags):
        translation = _escape_stray_characters(translation, source, syntax)
        if not _takes_same_arguments(translation, source, syntax):
            return ""
    return translation


def _escape_stray_characters(translation: str, source: str, syntax: _FormatSyntax) -> str:
    """Doubles each special character that is not part of one of the source's directives."""
    longest_first = sorted(set(re.findall(syntax.directive, source)), key=len, reverse=True)
    pattern = "|".join([*map(re.escape, longest_first), f"(?P<stray>{syntax.special_character})"])
    return re.sub(pattern, lambda match: match[0] + match[0] if match["stray"] else match[0], translation)


def _takes_same_arguments(translation: str, source: str, syntax: _FormatSyntax) -> bool:
    """Returns whether two format strings have the same named directives, and the unnamed ones in the same order."""

    def named(text: str) -> set[str]:
        directives = re.findall(syntax.directive, text)
        escapes = {"%%", "{{", "}}"}
        return {directive for directive in directives if re.match(syntax.movable_directive, directive)} - escapes

    def unnamed(text: str) -> list[str]:
        directives = re.findall(syntax.directive, text)
        return [directive for directive in directives if not re.match(syntax.movable_directive, directive)]

    return named(translation) == named(source) and unnamed(translation) == unnamed(source)
