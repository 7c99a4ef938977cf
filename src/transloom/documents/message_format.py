"""ICU's and Java's MessageFormat, in which an argument may choose among texts: `{n, plural, one {…} other {…}}`.

Each such branch is translated alone. The sentence around the argument has a tag in its place.
"""

from dataclasses import dataclass
from itertools import count

import regex

from transloom.common.errors import InputError
from transloom.text.languages import locale_of
from transloom.text.spans import MARK

from .passage import TAG, Translate

MAX_NESTING = 4  # of arguments that have branches. Each level may multiply the branches by six
PLURAL_CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_FIRST_TAG_NUMBER = 1_000_000  # above those of any passage's own markup


def _braces(depth: int) -> str:
    """Returns a pattern for a pair of braces with others inside. A recursive pattern could take quadratic time."""
    return rf"\{{(?:[^{{}}]++|{_braces(depth - 1)})*+\}}" if depth else "(?!)"


_BRACES = _braces(2 * MAX_NESTING + 4)
# The model may read a plain field such as {name}, or i18next's {{name}}, which the translator protects by itself.
_FRAME = regex.compile(
    rf"(?P<quoted>''|'[{{}}][^']*+')|(?P<field>\{{\w*+\}}|\{{\{{[^{{}}]*+\}}\}})|(?P<argument>{_BRACES})|#"
)
_ARGUMENT = regex.compile(
    r"(?P<head>\{\s*[\w.]+\s*,\s*(?P<type>plural|selectordinal|select|choice)\s*,(?:\s*offset:\s*\d+)?)(?P<body>.*)\}",
    regex.DOTALL,
)
_BRANCH = regex.compile(rf"(?P<space>\s*+)(?P<selector>[^\s{{}}]++)(?P<gap>\s*+)(?P<text>{_BRACES})")
_CHOICE = regex.compile(rf"(?P<limit>(?:^|\|)[^#<≤|]*+[#<≤])(?P<text>(?:{_BRACES}|'[|#<]'|[^|])*+)")
# In a choice's own words, these signs must be quoted. The first alternative only skips an argument.
_SIGN_OF_A_CHOICE = regex.compile(rf"{_BRACES}(*SKIP)(*FAIL)|'?([|#<≤])(?!/?{MARK})'?")
_APOSTROPHE_BEFORE_SYNTAX = regex.compile(rf"'(?=\{{(?!\{{)|<{MARK}{_FIRST_TAG_NUMBER // 1000}\d+/>)")


def plural_categories(lang: str, is_ordinal: bool = False) -> list[str]:
    """Returns the plural forms of a language, by their names in CLDR. Only "other" is known of a rare language."""
    locale = locale_of(lang)
    rule = locale and (locale.ordinal_form if is_ordinal else locale.plural_form)
    return [name for name in PLURAL_CATEGORIES if name == "other" or (rule and name in rule.tags)]


def added_form_warning(category: str) -> str:
    return f"Check the plural form '{category}', which the source lacks: it is a copy of 'other'."


@dataclass
class MessageFormat:
    """Translates the words of one message, and keeps its frame. It adds to `warnings` for each plural form it adds."""

    target_lang: str
    is_java: bool
    warnings: list[str]
    place: str

    def rewritten(self, text: str, translate: Translate, depth: int = 0, is_in_plural: bool = False) -> str:
        if depth > MAX_NESTING:
            raise InputError(f"{self.place}: its arguments are nested deeper than the limit of {MAX_NESTING} levels.")
        frame: dict[str, str] = {}  # what each tag stands for
        numbers = count(_FIRST_TAG_NUMBER)
        has_branches = depth > 0 or bool(_ARGUMENT.search(text))

        def mask(match: regex.Match[str]) -> str:
            if match[0] == "''" and (self.is_java or has_branches):
                return "'"
            is_number = match[0] == "#" and is_in_plural
            keeps_its_apostrophes = self.is_java and (match["quoted"] or match["argument"])
            if argument := _ARGUMENT.fullmatch(match[0]):
                kept = self._with_branches_translated(argument, translate, depth, is_in_plural)
            elif is_number or keeps_its_apostrophes:
                kept = match[0]
            else:
                return match[0]
            tag = f"<{MARK}{next(numbers)}/>"
            frame[tag] = kept
            return tag

        masked = _FRAME.sub(mask, text)
        translation = translate(masked)
        if translation == masked and all(kept in text for kept in frame.values()):
            return text
        return TAG.sub(lambda tag: frame.get(tag[0], tag[0]), self._with_safe_apostrophes(translation, masked))

    def _with_safe_apostrophes(self, translation: str, source: str) -> str:
        """Keeps an apostrophe from starting a quotation, as any does in Java, and one before a brace does in ICU."""
        if self.is_java:
            return translation.replace("'", "''")
        if _APOSTROPHE_BEFORE_SYNTAX.search(source):
            return translation
        return _APOSTROPHE_BEFORE_SYNTAX.sub("’", translation)  # two would show as two where the file is not ICU's

    def _with_branches_translated(
        self, argument: regex.Match[str], translate: Translate, depth: int, is_in_plural: bool
    ) -> str:
        def translate_branch(match: regex.Match[str]) -> str:
            counts = is_in_plural or argument["type"] != "select"
            text = self.rewritten(match["text"][1:-1], translate, depth + 1, counts)
            return f"{match['space']}{match['selector']}{match['gap']}{{{text}}}"

        def translate_choice(match: regex.Match[str]) -> str:
            # Java reads a choice that has an argument in it twice, so its apostrophes are doubled twice.
            is_read_twice = self.is_java and "{" in match["text"]
            source = match["text"].replace(4 * "'", "''") if is_read_twice else match["text"]
            text = self.rewritten(source, translate, depth + 1)
            if text == source:
                return match[0]
            if is_read_twice:
                text = text.replace("''", 4 * "'")
            return match["limit"] + _SIGN_OF_A_CHOICE.sub(r"'\1'", text)

        if argument["type"] == "choice":
            return f"{argument['head']}{_CHOICE.sub(translate_choice, argument['body'])}}}"
        body = argument["body"]
        if argument["type"] != "select":
            body = self._with_all_plural_forms(body, is_ordinal=argument["type"] == "selectordinal")
        return f"{argument['head']}{_BRANCH.sub(translate_branch, body)}}}"

    def _with_all_plural_forms(self, body: str, is_ordinal: bool) -> str:
        """Returns the branches of a plural, with a copy of `other` for each form that only the target language has."""
        branches = {branch["selector"]: branch for branch in _BRANCH.finditer(body)}
        if not (other := branches.get("other")):
            return body
        missing = [name for name in plural_categories(self.target_lang, is_ordinal) if name not in branches]
        if "=1" in branches and missing == ["one"] and len(plural_categories(self.target_lang, is_ordinal)) == 2:
            return body  # as in German, where `one` is for nothing else
        self.warnings += [warning for warning in map(added_form_warning, missing) if warning not in self.warnings]
        added = "".join(f"{other['space']}{name}{other['gap']}{other['text']}" for name in missing)
        return body[: other.start()] + added + body[other.start() :]
