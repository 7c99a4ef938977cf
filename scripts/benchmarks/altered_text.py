"""Seeded altered copies of test sentences, for the robustness benchmark.

None of this is shared with training's own noise, so that a fault there cannot hide itself here.
"""

import unicodedata
from random import Random
from typing import NamedTuple

import regex

# The names and the phrases are model-written. The names are meant to be missing from the corpora.
NAMES = [
    "Marisol", "Thandiwe", "Oksana", "Kwabena", "Priyanka", "Joaquim", "Ngozi", "Dmitri", "Siobhan", "Takumi",
    "Farida", "Lorcan", "Yevgenia", "Anselm", "Zainab", "Bartek", "Ximena", "Olufemi", "Ingeborg", "Rashid",
    "Giulietta", "Tariq", "Svetlana", "Eamon", "Nasrin", "Wojciech", "Amara", "Hyunwoo", "Leocadia", "Torvald",
    "Chiamaka", "Vikram", "Rosalind", "Matteo", "Esperanza", "Jorunn", "Kenji", "Delphine", "Mustafa", "Aurelio",
]  # fmt: skip
EMOJI = ["😀", "🎉", "❤️", "👍🏽", "🐕", "🔥", "🇧🇷", "👩‍🚀", "☀️", "😂"]
KEYBOARD_ROWS = ["qwertyuiop", "asdfghjkl", "zxcvbnm"]
MIN_TYPO_LETTERS = 4


class Phrases(NamedTuple):
    """Where a name or a number goes in one source language. In each phrase, `{}` is the name or the number."""

    person: str  # a pattern for a sentence's subject, which a name replaces
    companion: str
    small_number: str
    year: str
    large_number: str
    thousands_separator: str
    goes_first: bool = False  # whether a phrase goes before the sentence, and not before its final stop


PHRASES = {
    "en": Phrases(
        r"(?i)^(?:(?:a|the) (?:young |little )?(?:man|woman|boy|girl|person|child)|he|she|tom|mary)(?= )",
        " with {}", " with the number {}", " in {}", " with {} people", ",",
    ),
    "de": Phrases(
        r"(?i)^(?:(?:eine?|der|die|das) (?:junger? |kleine[rs]? )?(?:Mann|Frau|Junge|Mädchen|Person|Kind)|er)(?= )",
        " mit {}", " mit der Nummer {}", " im Jahr {}", " mit {} Menschen", ".",
    ),
    "zh": Phrases(
        r"^(?:他|她|汤姆|玛丽)(?!们)", "我告诉{}，", "在{}号房间，", "{}年，", "有{}个人说，", ",", goes_first=True
    ),
}  # fmt: skip
# In any other language no subject is found, and the name or the number follows a comma.
PLAIN_PHRASES = Phrases("(?!)", ", {}", ", {}", ", {}", ", {}", "")

_FINAL_STOP = regex.compile(r"(?<![.。\s]) ?[.。]$")
_FINAL_PUNCTUATION = regex.compile(r"(?<![\p{STerm}\s])[\p{STerm}\s]*+$")
# Chinese has no spaces, so there any two characters have a gap between them.
_GAP = regex.compile(r"(?<=\w) (?=\w)|(?<=\p{Han})(?=\p{Han})")
_LONG_WORD = regex.compile(rf"[^\P{{L}}\p{{Han}}]{{{MIN_TYPO_LETTERS},}}|\p{{Han}}{{{MIN_TYPO_LETTERS},}}")
_CHINESE_DIGITS = "零一二三四五六七八九"


def title_case(text: str) -> str:
    return regex.sub(r"(?<!\S)\p{Ll}", lambda match: match[0].title(), text)


def without_final_stop(text: str) -> str:
    return _FINAL_STOP.sub("", text)


def other_width(text: str) -> str:
    """Returns Chinese with ASCII punctuation, and any other text in the full-width forms of a Chinese keyboard."""
    if regex.search(r"\p{Han}", text):
        return unicodedata.normalize("NFKC", text).replace("。", ".")
    return regex.sub(r"[!-~]", lambda match: chr(ord(match[0]) - ord("!") + ord("！")), text)


def with_accent(text: str) -> str:
    """Returns a text that has a composed accent. English has hardly any, so there the first `e` gets one."""
    text = unicodedata.normalize("NFC", text)
    if unicodedata.is_normalized("NFD", text):
        return text.replace("e", "é", 1)
    return text


def fill_gap(text: str, filling: str, random: Random) -> str:
    """Returns a text with `filling` in place of the gap between two of its words."""
    gaps = list(_GAP.finditer(text))
    if not gaps:
        return text
    gap = random.choice(gaps)
    return text[: gap.start()] + filling + text[gap.end() :]


def with_emoji(text: str, emoji: str, random: Random) -> str:
    return fill_gap(text, emoji if regex.search(r"\p{Han}", text) else f" {emoji} ", random)


def with_soft_hyphen(text: str, random: Random) -> str:
    words = list(_LONG_WORD.finditer(text))
    if not words:
        return text
    middle = sum(random.choice(words).span()) // 2
    return text[:middle] + "\N{SOFT HYPHEN}" + text[middle:]


def with_typo(text: str, random: Random) -> str:
    """Returns a text with a typo after the first letter of one long word.

    A letter is left out, doubled, swapped with the next, or replaced by the key beside it, all equally often.
    """
    words = list(_LONG_WORD.finditer(text))
    if not words:
        return text
    word = random.choice(words)
    index = random.randrange(word.start() + 1, word.end() - 1)
    letter, following = text[index : index + 2]
    typos = [following, letter + letter + following]
    if letter != following:
        typos.append(following + letter)
    for row in KEYBOARD_ROWS:
        if letter in row:
            neighbours = [key for key in row if abs(row.index(key) - row.index(letter)) == 1]
            typos.append(random.choice(neighbours) + following)
    return text[:index] + random.choice(typos) + text[index + 2 :]


def with_phrase(text: str, phrase: str, goes_first: bool) -> str:
    if goes_first:
        return phrase + text
    body = _FINAL_PUNCTUATION.sub("", text)
    return body + phrase + text[len(body) :]


def holds_number(text: str, number: int) -> bool:
    """Whether a text has the number: in digits, with or without a thousands separator, or in Chinese numerals."""
    text = unicodedata.normalize("NFKC", text).replace("〇", "零").replace("两", "二")
    in_digits = [regex.sub(r"[,. ](?=\d{3}$)", "", found) for found in regex.findall(r"\d+(?:[,. ]\d+)*", text)]
    in_numerals = regex.findall(f"[{_CHINESE_DIGITS}十百千万]+", text)
    digit_by_digit = "".join(_CHINESE_DIGITS[int(digit)] for digit in str(number))
    return str(number) in in_digits or digit_by_digit in in_numerals or number in map(_chinese_value, in_numerals)


def _chinese_value(numerals: str) -> int:
    """Returns the value of numerals such as 四千八百一十七."""
    units = {"十": 10, "百": 100, "千": 1000, "万": 10_000}
    total = digit = 0
    for numeral in numerals:
        if numeral in units:
            total += (digit or 1) * units[numeral]
            digit = 0
        else:
            digit = _CHINESE_DIGITS.index(numeral)
    return total + digit
