"""Characters and writing systems: how much a text says for its length, and whether it is in its language's script."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import regex

from .languages import parse_language

# The scripts that put no spaces between words, apart from those of Chinese and Japanese, by their ISO codes.
OTHER_UNSPACED_SCRIPTS = [
    "Thai",
    "Laoo",
    "Khmr",
    "Mymr",
    "Tibt",
    "Lana",
    "Tale",
    "Talu",
    "Tavt",
    "Java",
    "Bali",
    "Yiii",
]
# The letters of all such scripts, to be used inside a character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー" + "".join(rf"\p{{Script={code}}}" for code in OTHER_UNSPACED_SCRIPTS)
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
# The scripts that are told from a text, because they are spaced or punctuated in a way of their own. Kana come before
# Han, since Japanese has both.
_RECOGNISED_SCRIPTS = {
    "Jpan": regex.compile(r"[\p{Hiragana}\p{Katakana}]"),
    **{code: regex.compile(rf"\p{{Script={code}}}") for code in ["Hani", "Arab", "Ethi", *OTHER_UNSPACED_SCRIPTS]},
}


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


def script_of(label: str | None, texts: Sequence[str]) -> str:
    """Returns the code of the script that a language is written in, such as `Tibt` for Dzongkha.

    If the label does not tell, it is the script that most of the texts hold, or empty if they need no special care.
    """
    if script := _expected_script(label or ""):
        return script
    for script, letter in _RECOGNISED_SCRIPTS.items():
        if sum(1 for text in texts if letter.search(text)) > len(texts) / 2:
            return script
    return ""


def _expected_script(label: str) -> str:
    """Returns the code of the script that a label stands for, which is empty if it leaves that open."""
    language = parse_language(label)
    if not language or (language.code in SEVERAL_SCRIPTS and not language.script):
        return ""
    return language.usual_script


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
    expected_script = _expected_script(label)
    if not expected_script:
        return None
    scripts = _UNICODE_SCRIPTS.get(expected_script, [expected_script])
    native_class = "".join(rf"\p{{Script={script}}}" for script in scripts)
    try:
        return _ScriptLetters(
            native=regex.compile(f"[{native_class}]"),
            # This matches a letter that is not Latin, not common to all scripts, and not native.
            foreign=regex.compile(rf"[^\P{{L}}\p{{Latin}}\p{{Common}}{native_class}]"),
        )
    except regex.error:  # a variant of a script that Unicode does not list
        return None
