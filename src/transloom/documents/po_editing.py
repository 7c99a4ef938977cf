"""Editing a PO file's lines and its header in place, so that all that needs no change stays exactly as it is.

Babel's writer is not used, because it would wrap and respell every entry.
"""

import gettext
import re
from dataclasses import dataclass

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural
from babel.messages.pofile import normalize

from transloom.common.errors import InputError
from transloom.text.languages import language_code, language_tag

from .localisation import NOTE_PREFIX

_PART_OF_TRANSLATION = re.compile(r'\s*("|msgstr|$)')
_COMMENT_OR_BLANK = re.compile(r"\s*(#(?!~)|$)")  # "#~" starts a line of an obsolete entry
_BLANK_OR_PERSONS_COMMENT = re.compile(rf"\s*(#( (?!{NOTE_PREFIX})|\s*$)|$)")
_FOLLOWS_FLAGS = re.compile(r"\s*(#\||msg)")  # gettext puts flags before the previous msgid, "#|", and the entry itself
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_TRIED_NUMBERS = range(200)  # enough to tell which plural forms cover numbers above 1


class PoLines:
    """A PO file's lines, and the edits to them. The edits are kept apart, so that the lines keep their numbers.

    An entry is named by `line`, the line of its msgid counted from 1. A `row` is an index, counted from 0.
    """

    def __init__(self, text: str) -> None:
        self._rows = text.split("\n")  # in a CRLF file, each keeps its carriage return
        self._carriage_return = "\r" if "\r\n" in text else ""
        self._edits: dict[int, str | None] = {}  # the new text of a row, or None to remove it

    def text(self) -> str:
        """Returns the file with its edits."""
        edited = [self._edits.get(row, text) for row, text in enumerate(self._rows)]
        return "\n".join(text for text in edited if text is not None)

    def raw_source(self, line: int) -> str:
        """Returns an entry's msgid and msgid_plural as they are written, with their escapes."""
        return "".join(self._rows[line - 1 : self._translation_rows(line).start])

    def form_count(self, line: int) -> int:
        """Returns how many msgstr an entry has."""
        return sum(self._starts_with(row, "msgstr") for row in self._translation_rows(line))

    def flags(self, line: int) -> list[str]:
        """Returns an entry's flags, such as "fuzzy" and "c-format"."""
        return [flag for row in self._flag_rows(line) for flag in re.findall(r"[\w+-]+", self._rows[row])]

    def mark_fuzzy(self, line: int) -> None:
        """Adds the flag that tells a translator to review an entry."""
        if "fuzzy" in self.flags(line):
            return
        if flag_rows := self._flag_rows(line):
            row = flag_rows[-1]
            self._edits[row] = self._rows[row].replace("#,", "#, fuzzy,", 1)
        else:
            rows = [*self._rows_above(line), line - 1]
            self._insert_before(next(row for row in rows if _FOLLOWS_FLAGS.match(self._rows[row])), "#, fuzzy")

    def set_note(self, line: int, note: str) -> None:
        """Adds a translator's comment, which msgmerge keeps, in place of any earlier one of ours."""
        rows = [*self._rows_above(line), line - 1]
        row = next(row for row in rows if not _BLANK_OR_PERSONS_COMMENT.match(self._rows[row]))
        if self._starts_with(row, f"# {NOTE_PREFIX}"):
            self._edits[row] = self._with_line_ends(f"# {note}")
        else:
            self._insert_before(row, f"# {note}")

    def set_translation(self, line: int, forms: list[str], is_plural: bool) -> None:
        """Replaces an entry's msgstr, or all of those of a plural entry."""
        if is_plural:
            text = "\n".join(f"msgstr[{index}] {_quote(form)}" for index, form in enumerate(forms))
        else:
            text = f"msgstr {_quote(forms[0])}"
        first_row, *later_rows = self._translation_rows(line)
        self._edits[first_row] = self._with_line_ends(text)
        for row in later_rows:
            if self._rows[row].strip():
                self._edits[row] = None

    def set_header(self, line: int | None, header_text: str) -> None:
        """Replaces the header at this line, or adds one to a file that has none."""
        if line is None:
            self._insert_before(0, f'msgid ""\nmsgstr {_quote(header_text)}\n')
        else:
            self.set_translation(line, [header_text], is_plural=False)

    def _insert_before(self, row: int, text: str) -> None:
        self._edits[row] = f"{self._with_line_ends(text)}\n{self._edits.get(row, self._rows[row])}"

    def _with_line_ends(self, text: str) -> str:
        return text.replace("\n", f"{self._carriage_return}\n") + self._carriage_return

    def _starts_with(self, row: int, prefix: str) -> bool:
        return self._rows[row].lstrip().startswith(prefix)

    def _translation_rows(self, line: int) -> range:
        """Returns the rows from an entry's first msgstr to the next entry."""
        start = next(row for row in range(line, len(self._rows)) if self._starts_with(row, "msgstr"))
        end = start
        while end < len(self._rows) and _PART_OF_TRANSLATION.match(self._rows[end]):
            end += 1
        return range(start, end)

    def _flag_rows(self, line: int) -> list[int]:
        return [row for row in self._rows_above(line) if self._starts_with(row, "#,")]

    def _rows_above(self, line: int) -> range:
        """Returns the rows of the comments and the msgctxt that come before an entry's msgid."""
        msgid_row = line - 1
        # Bare strings above the msgid continue either its own msgctxt or the msgstr of the entry before.
        keyword_row = max(msgid_row - 1, 0)
        while keyword_row > 0 and self._starts_with(keyword_row, '"'):
            keyword_row -= 1
        start = keyword_row if self._starts_with(keyword_row, "msgctxt") else msgid_row
        while start > 0 and _COMMENT_OR_BLANK.match(self._rows[start - 1]):
            start -= 1
        return range(start, msgid_row)


def _quote(text: str) -> str:
    """Returns a text as PO writes it: quoted and escaped, and broken only at its own line breaks."""
    return normalize(text, width=0)


@dataclass
class Header:
    """A PO file's header, with fields such as "Language: de". What a template lacks comes from the model's language."""

    text: str
    line: int | None  # None if the file has no header
    target_lang: str

    def field(self, name: str) -> str:
        """Returns the value of a field, or "" if the header lacks it."""
        match = re.search(rf"^{name}:[ \t]*(.*)", self.text, re.MULTILINE | re.IGNORECASE)
        return match[1].strip() if match else ""

    def numbers_by_plural_form(self) -> list[list[int]]:
        """Returns the small numbers that each plural form covers. For German they are [[1], [0, 2, 3, ...]]."""
        count, formula = _PLURAL_FORMS.findall(self._plural_forms())[0]  # as gettext does, if there are several
        try:
            form_of = gettext.c2py(formula)
            return [[number for number in _TRIED_NUMBERS if form_of(number) == form] for form in range(int(count))]
        except (ValueError, ZeroDivisionError) as error:
            raise InputError(f"The header's Plural-Forms has no valid formula: {error}.") from error

    def completed(self, has_plurals: bool) -> str:
        """Returns the text with a language, with plural forms if they are needed, and with UTF-8 as its charset."""
        wanted = {"Language": self.field("Language") or language_tag(self.target_lang).replace("-", "_")}
        if "charset=utf-8" not in self.field("Content-Type").lower():
            wanted["Content-Type"] = "text/plain; charset=UTF-8"
        if has_plurals:
            wanted["Plural-Forms"] = self._plural_forms()
        text = self.text
        for name, value in wanted.items():
            if value != self.field(name):
                text = _with_field(text, name, value)
        return text

    def _plural_forms(self) -> str:
        """Returns the header's own Plural-Forms if it is filled in, and else the usual one of the target language."""
        stated = self.field("Plural-Forms")
        if _PLURAL_FORMS.search(stated):
            return stated
        try:
            return get_plural(language_code(self.target_lang) or "und").plural_forms
        except (UnknownLocaleError, ValueError):
            raise InputError(f"The header needs Plural-Forms: those of {self.target_lang} are not known.") from None


def _with_field(header_text: str, name: str, value: str) -> str:
    """Returns a header with this field replaced, or added at its end."""
    field_line = f"{name}: {value}\n"
    header_text, replacements = re.subn(rf"^{name}:.*\n?", field_line, header_text, flags=re.MULTILINE | re.IGNORECASE)
    if replacements:
        return header_text
    if header_text and not header_text.endswith("\n"):
        header_text += "\n"
    return header_text + field_line
