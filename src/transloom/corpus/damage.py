"""What careless programs do to a text: HTML entities left in it, a wrong encoding, and characters lost altogether.

Code is exempt from all three, because a manual may well show such text on purpose.
"""

import unicodedata
from html import unescape
from html.entities import html5

import regex

from transloom.text.spans import PATTERNS

_CODE = regex.compile("|".join(PATTERNS[kind] for kind in ("role", "code")))
# In a tag or a link, an entity is a part of the syntax. Text that was escaped twice has &amp;uuml; for &uuml;.
_ENTITY_OR_EXEMPT = regex.compile(
    "|".join(PATTERNS[kind] for kind in ("role", "code", "tag", "url"))
    + r"|&(?:amp;){0,3}(?P<entity>[a-zA-Z][a-zA-Z0-9]{1,30};|#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};)"
)

# UTF-8 spells a character as a first byte and one to three further bytes, from 0x80 to 0xBF. A program that takes
# those for Windows-1252 or Latin-1 shows a letter with an accent, and then one to three of these.
_FURTHER_BYTE = "[\x80-\xbf" + bytes(range(0x80, 0xA0)).decode("cp1252", "ignore") + "]"
_MISREAD_CHARACTER = rf"[Â-ß]{_FURTHER_BYTE}|[à-ï]{_FURTHER_BYTE}{{2}}|ð{_FURTHER_BYTE}{{3}}"
# Sound text has such sequences too, as in „Fuß“ or IRMÃ”, so one alone must be of a kind that no language writes.
_MOJIBAKE_FORMS = [
    rf"(?<!\p{{Lu}})[ÂÃ]{_FURTHER_BYTE}|[ÂÃ](?![”’»›…–—\xa0]){_FURTHER_BYTE}",  # TÃ¼r
    rf"(?<=\p{{Ll}})[Ä-ß](?<!ß){_FURTHER_BYTE}|[ÄÅ](?![ŠšŽž”’»›…–—\xa0\xad]){_FURTHER_BYTE}",  # Å¾ena
    rf"â[€\x80‚„]|á[º»]{_FURTHER_BYTE}|ð[Ÿ\x9f]|ï»¿|ï¿½",  # donâ€™t, Vietnamese, emoji, and Unicode's own marks
    rf"(?:{_MISREAD_CHARACTER}){{3}}|(?:[ä-é]{_FURTHER_BYTE}{{2}}){{2}}",  # the words of other scripts
    r"\p{L}√[§∂ºüÑñú©®†°≠≥±ß£]|‚Ä[ôúùìî]",  # T√ºr, as a Mac misreads it
    "锟斤拷",  # lost characters, misread as GBK
]
_MOJIBAKE = regex.compile("|".join(_MOJIBAKE_FORMS))
# UTF-8 that was misread in one of these encodings gives a run of these letters again when it is read properly.
_WORD_BY_ENCODING = {"cp1251": regex.compile(r"[а-я]{3}"), "gbk": regex.compile(r"[一-鿿]{2}")}

# An encoding that lacks a character writes a question mark for it, and a decoder that fails writes U+FFFD.
_LOST_CHARACTERS = regex.compile(r"\ufffd|(?<!\S)\?{2,}+[,.]? \?\?|^(?=\P{L}*+$).*?\?\?", regex.DOTALL)


def decode_entities(text: str) -> str:
    """Returns a text with a character in place of each entity, such as `ü` for `&uuml;` or `&#252;`."""
    if "&" not in text:
        return text
    decoded = _ENTITY_OR_EXEMPT.sub(_decode_entity, text)
    return text if decoded == text else unicodedata.normalize("NFC", decoded).strip()


def _decode_entity(match: regex.Match[str]) -> str:
    name = match["entity"]
    if not name or not (name.startswith("#") or name in html5):
        return match[0]
    character = unescape(f"&{name}")
    # A number may stand for no character at all, or for a line break, which a sentence cannot hold.
    if not character or character == "\ufffd" or unicodedata.category(character[0]) in ("Cc", "Zl", "Zp"):
        return match[0]
    return character


def is_mojibake(text: str) -> bool:
    """Returns whether a text, or a part of it, is UTF-8 that was read in another encoding, as `TÃ¼r` is for `Tür`."""
    if text.isascii():
        return False
    if _is_outside_code(_MOJIBAKE, text):
        return True
    for encoding, word in _WORD_BY_ENCODING.items():
        try:
            if word.search(text.encode(encoding).decode("utf-8")):
                return True
        except UnicodeError:  # as for nearly every sound text
            continue
    return False


def has_lost_characters(text: str) -> bool:
    """Returns whether a text has the replacement character, or question marks in place of words, as in `???? ???`."""
    return ("??" in text or "\ufffd" in text) and _is_outside_code(_LOST_CHARACTERS, text)


def _is_outside_code(pattern: regex.Pattern[str], text: str) -> bool:
    """Returns whether a pattern matches a text, and still does with a word in place of each piece of code."""
    return bool(pattern.search(text) and pattern.search(_CODE.sub("code", text)))
