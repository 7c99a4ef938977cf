"""What a PO file's header says about its language, and what a template's header still lacks."""

import gettext
import re
from dataclasses import dataclass

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from transloom.common.errors import InputError
from transloom.text.languages import language_code

_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
TRIED_NUMBERS = range(200)


@dataclass
class Header:
    text: str
    target_lang: str

    def field(self, name: str) -> str:
        match = re.search(rf"^{name}:[ \t]*(.*)", self.text, re.MULTILINE | re.IGNORECASE)
        return match[1].strip() if match else ""

    def numbers_of_each_form(self) -> list[list[int]]:
        [(count, formula)] = _PLURAL_FORMS.findall(self._plural_forms())
        try:
            form_of = gettext.c2py(formula)
            return [[number for number in TRIED_NUMBERS if form_of(number) == form] for form in range(int(count))]
        except (ValueError, ZeroDivisionError) as error:
            raise InputError(f"The header's Plural-Forms has no valid formula: {error}.") from error

    def completed(self, has_plurals: bool) -> str:
        """The new file is in UTF-8, whatever the old one was in."""
        wanted = {"Language": self.field("Language") or self.target_lang.replace("-", "_")}
        if not re.search(r"charset=utf-8", self.field("Content-Type"), re.IGNORECASE):
            wanted["Content-Type"] = "text/plain; charset=UTF-8"
        if has_plurals:
            wanted["Plural-Forms"] = self._plural_forms()
        text = self.text
        for name in (name for name in wanted if wanted[name] != self.field(name)):
            line = f"{name}: {wanted[name]}\n"
            text, found = re.subn(rf"^{name}:.*\n?", line, text, flags=re.MULTILINE | re.IGNORECASE)
            text += "" if found else "\n" * (text[-1:] not in "\n") + line
        return text

    def _plural_forms(self) -> str:
        if _PLURAL_FORMS.search(stated := self.field("Plural-Forms")):
            return stated
        try:
            return get_plural(language_code(self.target_lang) or "und").plural_forms
        except (UnknownLocaleError, ValueError):
            raise InputError(f"The header needs Plural-Forms: those of {self.target_lang} are not known.") from None
