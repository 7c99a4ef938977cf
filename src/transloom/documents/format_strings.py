"""The last check of a PO entry that is flagged as a format string: it takes the same arguments as its source."""

import re
from collections import Counter
from typing import NamedTuple


class _Syntax(NamedTuple):
    languages: str
    directive: str
    special: str  # characters that are doubled to stand for themselves
    named: str  # how a directive starts that may move


_SYNTAXES = [
    _Syntax(
        "awk boost c elisp go java-printf javascript lua objc perl php python ruby tcl",
        r"%(?:\([^)]*\))?[-+#' \d.*$]*(?:<\w+>|\{\w+\}|[hlLqjzt]*[a-zA-Z@%])", "%", r"%(?:[%(<{]|\d+\$)",
    ),
    _Syntax("c++ csharp python-brace rust", r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*\}", "[{}]", r"\{[^:!}]|\}"),
    _Syntax("java perl-brace", r"\{\w+(?:,\w+)*\}", "(?!)", ""),
    _Syntax("kde qt qt-plural", r"%L?(?:\d+|n)", "(?!)", ""),
    _Syntax("sh", r"\$\w+|\$\{\w+\}", "(?!)", ""),
]  # fmt: skip


def directives(text: str, flags: list[str]) -> Counter[str]:
    return Counter(found for syntax in _syntaxes(flags) for found in re.findall(syntax.directive, text))


def as_format_string(translation: str, source: str, flags: list[str]) -> str | None:
    """With stray special characters escaped. None if a directive is missing or out of order."""
    for syntax in _syntaxes(flags):
        wanted = re.findall(syntax.directive, source)
        known = [re.escape(directive) for directive in sorted(set(wanted), key=len, reverse=True)]
        pattern = "|".join([*known, f"(?P<stray>{syntax.special})"])
        translation = re.sub(pattern, lambda match: match[0] * (2 if match["stray"] else 1), translation)
        if _arguments(re.findall(syntax.directive, translation), syntax) != _arguments(wanted, syntax):
            return None
    return translation


def _syntaxes(flags: list[str]) -> list[_Syntax]:
    return [syntax for syntax in _SYNTAXES if any(f"{name}-format" in flags for name in syntax.languages.split())]


def _arguments(found: list[str], syntax: _Syntax) -> tuple[set[str], list[str]]:
    named = {directive for directive in found if re.match(syntax.named, directive)}
    return named - {"%%", "{{", "}}"}, [directive for directive in found if directive not in named]
