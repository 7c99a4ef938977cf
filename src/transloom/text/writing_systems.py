"""Characters and writing systems: how much a text says for its length, and whether it looks like its language."""

from functools import cache

import regex

from .languages import parse_language

# For a character class: the letters of scripts that put no spaces between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_SPACED_LETTER = regex.compile(rf"[^\W{UNSPACED}]")
_DENSE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]+")
_LETTER = regex.compile(r"\p{L}")
_UNICODE_SCRIPTS = {"Hans": ["Han"], "Hant": ["Han"], "Jpan": ["Han", "Hira", "Kana"], "Kore": ["Hang", "Han"]}
# Widely written in more than one script, so only a tag such as sr-Latn says which is right.
SEVERAL_SCRIPTS = {"az", "bs", "ha", "kk", "ks", "ku", "mn", "pa", "sd", "sr", "tk", "tt", "ug", "uz"}


def has_half_character(text: str) -> bool:
    """JSON's escapes and Python's strings allow a lone surrogate, but UTF-8 does not."""
    return not text.isascii() and bool(regex.search(r"[\ud800-\udfff]", text))


def trim(text: str) -> str:
    return text.lstrip("\ufeff").strip()  # files joined with `cat` keep their byte-order marks


def width(text: str) -> int:
    """Length in letters, where a Chinese, Japanese or Korean character counts as the three that it is worth."""
    return len(text) if text.isascii() else 3 * len(text) - 2 * len(_DENSE.sub("", text))


def is_spaced_letter(character: str) -> bool:
    """Two of these side by side are in one word. Digits count."""
    return bool(_SPACED_LETTER.match(character))


def is_in_script(text: str, language: str) -> bool:
    """False if the text has letters but none of the language's, or more foreign ones than its own.

    Latin letters are never foreign, because names and code bring them into every language.
    """
    if not (patterns := _script_patterns(language)):
        return True
    own, foreign = patterns
    if not own.search(text):
        return not _LETTER.search(text)
    return text.isascii() or not foreign.search(text) or len(foreign.findall(text)) <= len(own.findall(text))


@cache
def _script_patterns(label: str) -> tuple[regex.Pattern[str], regex.Pattern[str]] | None:
    language = parse_language(label)
    if not language or not language.usual_script or (language.code in SEVERAL_SCRIPTS and not language.script):
        return None
    script = language.usual_script
    own = "".join(rf"\p{{Script={name}}}" for name in _UNICODE_SCRIPTS.get(script, [script]))
    try:
        return regex.compile(f"[{own}]"), regex.compile(rf"[^\P{{L}}\p{{Latin}}\p{{Common}}{own}]")
    except regex.error:  # a script variant that Unicode does not list
        return None
