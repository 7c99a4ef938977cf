"""A gettext file, edited line by line, so that every entry that needs no translation stays exactly as it is."""

import logging
import re
from dataclasses import dataclass, field, replace
from itertools import takewhile

from babel.messages import Message
from babel.messages.pofile import normalize

from transloom.common.files import File, decode
from transloom.corpus.readers.gettext import messages

from .format_strings import as_format_string, directives
from .passage import Passage
from .po_header import Header
from .units import Job

log = logging.getLogger(__name__)

_IN_TRANSLATION = re.compile(r'\s*("|msgstr|$)')
_RARE_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*\\[0-7abfvx]")  # Babel would read it as a backslash and text


def fill_po(job: Job) -> tuple[str, int]:
    """The new file, and how many entries were filled in."""
    settings = replace(job.settings, encoding=encoding_of(job.file, job.settings.encoding))
    entries = [(line, message) for line, message, obsolete in messages(job.file, settings) if not obsolete]
    text = "".join(decode(job.file.chunks(), str(job.file), settings.encoding))
    lines = _Lines(text.split("\n"), "\r" * ("\r\n" in text))
    header_line, stated = next(((n, m.string) for n, m in entries if m.id == "" and not m.context), (0, ""))
    header = Header(str(stated or ""), job.settings.target_lang)
    job.check_languages("", header.field("Language"))

    empty = []
    for line, message in entries:
        if message.pluralizable and 0 < sum(map(bool, message.string or ())) < lines.form_count(line):
            log.warning("Line %d is left as it is: only some of its plural forms have a translation.", line)
        if not message.id or any(message.string or ()) or message.id == "translator-credits":
            continue
        if _RARE_ESCAPE.search(lines.source(line)):
            log.warning("Line %d is left untranslated: it has an escape for a byte or a control character.", line)
        else:
            empty.append((line, message))
    sources = {line: _forms(message, lines.flags(line), header) for line, message in empty}
    distinct = [(line, source) for line, forms in sources.items() for source in dict.fromkeys(forms)]
    rebuilt = job.translate([Passage(line).add_text(source) for line, source in distinct])
    translations = {key: "".join(parts) for key, parts in zip(distinct, rebuilt, strict=True)}
    filled = 0
    for line, message in empty:
        forms = [as_format_string(translations[line, source], source, lines.flags(line)) for source in sources[line]]
        if not all(forms):
            log.warning("Line %d is left untranslated: its format would break. Name its fields with --protect.", line)
            continue
        lines.set_translation(line, list(filter(None, forms)), message.pluralizable)
        lines.mark_fuzzy(line)
        filled += 1
    if (completed := header.completed(any(message.pluralizable for _, message in empty))) != stated:
        lines.set_header(header_line, completed)
    return lines.text(), filled


def encoding_of(file: File, given: str) -> str:
    """A file declares its own. Only one that declares it wrongly needs --encoding."""
    declared = re.search(rb'^"Content-Type:.*charset=(?!CHARSET|ASCII)([\w-]+)', next(file.chunks(), b""), re.M)
    return declared[1].decode() if declared and given == "utf-8" else given


def _forms(message: Message, flags: list[str], header: Header) -> list[str]:
    """The source of each form. "One file" cannot serve a form that also covers 21 files."""
    if isinstance(message.id, str):
        return [message.id]
    singular, plural = message.id[:2]
    shows_number = directives(singular, flags) == directives(plural, flags)
    forms = header.numbers_of_each_form()
    return [singular if 1 in own and (max(own) == 1 or (shows_number and forms[1:])) else plural for own in forms]


@dataclass
class _Lines:
    """Edits are kept apart, so that the lines keep their numbers. `line` is always that of an entry's msgid."""

    lines: list[str]
    carriage_return: str
    _edits: dict[int, str | None] = field(default_factory=dict)  # None removes the line

    def text(self) -> str:
        edited = (self._edits.get(row, line) for row, line in enumerate(self.lines))
        return "\n".join(line for line in edited if line is not None)

    def source(self, line: int) -> str:
        return "".join(self.lines[line - 1 : self._translation_row(line)])

    def _translation_row(self, line: int) -> int:
        return next(row for row in range(line, len(self.lines)) if self.lines[row].lstrip().startswith("msgstr"))

    def _translation_rows(self, line: int) -> list[int]:
        rows = range(self._translation_row(line), len(self.lines))
        return list(takewhile(lambda row: _IN_TRANSLATION.match(self.lines[row]), rows))

    def form_count(self, line: int) -> int:
        return sum(self.lines[row].lstrip().startswith("msgstr") for row in self._translation_rows(line))

    def flags(self, line: int) -> list[str]:
        rows = (self.lines[row] for row in self._above(line))
        return [flag for row in rows if row.lstrip().startswith("#,") for flag in re.findall(r"[\w+-]+", row)]

    def mark_fuzzy(self, line: int) -> None:
        above = self._above(line)
        if flagged := [row for row in above if self.lines[row].lstrip().startswith("#,")]:
            if "fuzzy" not in self.flags(line):
                self._edits[flagged[-1]] = self.lines[flagged[-1]].replace("#,", "#, fuzzy,", 1)
        else:
            first = next(row for row in [*above, line - 1] if re.match(r"\s*(#\||msg)", self.lines[row]))
            self._edits[first] = f"#, fuzzy{self.carriage_return}\n{self.lines[first]}"

    def set_translation(self, line: int, forms: list[str], has_plural: bool) -> None:
        names = [f"msgstr[{form}]" for form in range(len(forms))] if has_plural else ["msgstr"]
        self._replace_translation(line, "\n".join(f"{n} {_quoted(form)}" for n, form in zip(names, forms, strict=True)))

    def set_header(self, line: int, header: str) -> None:
        if line:
            self.set_translation(line, [header], has_plural=False)
        else:
            first = self._edits.get(0, self.lines[0])
            self._edits[0] = self._ended(f'msgid ""\nmsgstr {_quoted(header)}\n') + f"\n{first}"

    def _replace_translation(self, line: int, new: str) -> None:
        first, *rest = self._translation_rows(line)
        self._edits |= {first: self._ended(new)} | {row: None for row in rest if self.lines[row].strip()}

    def _above(self, line: int) -> range:
        """The entry's comments and context."""
        start = line - 1
        context = next((row for row in range(start - 1, -1, -1) if not self.lines[row].lstrip().startswith('"')), 0)
        start = context if self.lines[context].lstrip().startswith("msgctxt") else start
        while start and re.match(r"\s*(#(?!~)|$)", self.lines[start - 1]):
            start -= 1
        return range(start, line - 1)

    def _ended(self, text: str) -> str:
        return text.replace("\n", f"{self.carriage_return}\n") + self.carriage_return


def _quoted(text: str) -> str:
    return normalize(text, width=0)
