"""Characters and writing systems: how much a text says for its length, and whether it is in its language's script."""

from functools import cache
from typing import NamedTuple

import regex

from .languages import parse_language

# The letters of the scripts that put no spaces between words, to be used inside a character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# Languages that are widely written in more than one script, so that only a tag such as sr-Latn says which is right.
SEVERAL_SCRIPTS = {"az", "bs", "ha", "kk", "ks", "ku", "mn", "pa", "sd", "sr", "tk", "tt", "ug", "uz"}

_LETTER = regex.compile(r"\p{L}")
_SPACED_LETTER = regex.compile(rf"[^\W{UNSPACED}]")
_SURROGATE = regex.compile(r"[\ud800-\udfff]")
_CJK_CHARACTERS = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]+")
# A Chinese, Japanese or Korean character says about as much as this many letters.
_CJK_WIDTH = 3
# The scripts of language tags that Unicode knows by another name, or as a mixture of several.
_UNICODE_SCRIPTS = {"Hans": ["Han"], "Hant": ["Han"], "Jpan": ["Han", "Hira", "Kana"], "Kore": ["Hang", "Han"]}


def has_half_character(text: str) -> bool:
    """Returns whether a text holds a lone surrogate, which JSON's escapes and Python allow, but UTF-8 does not."""
    return not text.isascii() and bool(_SURROGATE.search(text))


def trim(text: str) -> str:
    """Returns a text without the space around it, or the byte-order mark that joining files with `cat` leaves."""
    return text.lstrip("\ufeff").strip()


def width(text: str) -> int:
    """Returns the length of a text in letters, where a Chinese, Japanese or Korean character counts as three."""
    if text.isascii():
        return len(text)
    other_count = len(_CJK_CHARACTERS.sub("", text))
    cjk_count = len(text) - other_count
    return other_count + _CJK_WIDTH * cjk_count


def is_spaced_letter(character: str) -> bool:
    """Returns whether a character is a digit, or a letter of a script that puts spaces between words.

    Two such characters side by side belong to one word.
    """
    return bool(_SPACED_LETTER.match(character))


def is_in_script(text: str, language: str) -> bool:
    """Returns whether a text could be in a language, to judge by its script.

    It could not if it has letters but none of the language's script, or more foreign letters than native ones. Latin
    letters are never foreign, because names and code bring them into every language.
    """
    letters = _script_letters(language)
    if letters is None:
        return True
    if not letters.native.search(text):
        return not _LETTER.search(text)
    if text.isascii() or not letters.foreign.search(text):  # the usual case, in which nothing needs counting
        return True
    return len(letters.foreign.findall(text)) <= len(letters.native.findall(text))


class _ScriptLetters(NamedTuple):
    """Patterns that match one character of a language's script, and one letter that is foreign to it."""

    native: regex.Pattern[str]
    foreign: regex.Pattern[str]


@cache
def _script_letters(label: str) -> _ScriptLetters | None:
    """Returns the patterns for a language's script, or None if the label does not tell which script to expect."""
    language = parse_language(label)
    if not language or not language.usual_script:
        return None
    if language.code in SEVERAL_SCRIPTS and not language.script:
        return None
    scripts = _UNICODE_SCRIPTS.get(language.usual_script, [language.usual_script])
    native_class = "".join(rf"\p{{Script={script}}}" for script in scripts)
    try:
        return _ScriptLetters(
            native=regex.compile(f"[{native_class}]"),
            # This matches a letter that is not Latin, not common to all scripts, and not native.
            foreign=regex.compile(rf"[^\P{{L}}\p{{Latin}}\p{{Common}}{native_class}]"),
        )
    except regex.error:  # a variant of a script that Unicode does not list
        return None
