"""Numbers: what one is worth as its language writes it, and how another language writes the same.

A value is a string of plain digits, such as "4817" or "3.10", because a version's last zero counts too.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

import regex
from babel import Locale
from babel.numbers import format_compact_decimal, format_decimal, get_decimal_symbol, get_group_symbol

from .languages import language_code, locale_of
from .number_words import HAN_SCALE, as_value, find_number_words, han_value

MAX_DIGITS = 20  # a longer number is no quantity, and is only ever copied

_NUMBER = (
    r"[<>≤≥≈±]?"
    r"(?:(?<!\p{LC})(?P<letters>\p{LC}{1,20}+)|(?<![\w)])(?P<minus>[-−]))?"  # A4, -5
    r"(?P<currency>\p{Sc})?"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3}(?!\d))++(?:[.,]\d++)?|\d++(?:[.,:：/٫٬]\d++)*+)"
    rf"(?:(?P<han> ?[多余]?{HAN_SCALE}{{1,3}}+(?:\d{{1,4}}+{HAN_SCALE}{{1,3}}+){{0,3}}+(?:\d{{3,4}}+)?)"  # 3亿5000万
    r"|(?P<scale> ?\L<scales>)(?!\p{LC})"  # 3 million
    r"|\p{Lu}\p{LC}{0,20}+)?"  # 3D
    r"(?P<unit>[%‰]| ?\p{Sc}(?!\d))?"
)
_DIGITS = regex.compile(r"\d+")
_GROUPS = regex.compile(r"[1-9]\d{0,2}(?:(?P<separator>[.,' ])\d{2,3}(?=\g<separator>))*+(?P<separator>[.,' ])\d{3}")
_PLAIN_SEPARATORS = str.maketrans("٫٬：’\u00a0\u202f", ".,:'  ")

# What follows a number can show that a translation may write it otherwise.
_IS_NO_QUANTITY = regex.compile(r" ?(?:[月월](?!\p{Latin})|[折成割])")  # 12月 is December, and 8折 is 20% off
_IS_HOUR = regex.compile(r" ?(?:[ap]\.? ?m\b|o'clock|Uhr|h\b|[点點時时시])", regex.IGNORECASE)  # 5 pm is 17 Uhr
_IS_DECADE = regex.compile(r"(?<=\d{3}0)(?:'?s\b|er|年代)")  # the 1990s are the 90s
_HAS_SUFFIX = regex.compile(r"[\p{Ll}\p{Hangul}]")  # which may be short for a scale, as in 3bn
_IS_SMALL_ORDINAL = regex.compile(
    r"(?<=\b(?:\d|1[012]))(?:(?:st|nd|rd|th|er?|re)\b|[ºª]|\. \p{L})|(?<=第(?:\d|1[012]))"
)


@dataclass(frozen=True, eq=False)
class Number:
    """A number in a text, with its sign, its currency and any word for its scale, such as "million".

    Attributes:
        values: What it may be worth. There are several if it can be read in several ways, and none for a date.
        parts: What each run of digits in a date, a time or a version may be worth.
        may_be_a_word: Whether a translation may write it as a word that cannot be checked, as "2nd" is "zweite".
        may_hide_a_scale: Whether it may be worth some power of ten more than it seems.
    """

    text: str
    start: int
    end: int
    values: frozenset[str]
    parts: tuple[frozenset[str], ...] = ()
    has_scale: bool = False
    may_be_a_word: bool = False
    may_hide_a_scale: bool = False

    def is_worth(self, other: "Number") -> bool:
        """Whether a number of a translation has the value of this one."""
        if self.values & other.values:
            return True
        if (self.may_hide_a_scale and other.has_scale) or (self.has_scale and other.may_hide_a_scale):
            return bool(_significant_digits(self) & _significant_digits(other))
        return False


class Notation:
    """The way in which one language writes numbers. For a language that Babel lacks, no separator is certain."""

    def __init__(self, lang: str) -> None:
        self._locale = locale_of(lang)
        self._decimal_separator = get_decimal_symbol(self._locale) if self._locale else None
        self._group_separator = get_group_symbol(self._locale) if self._locale else None
        self._scales = dict(_scale_words(self._locale)) if self._locale else {}
        self._pattern = regex.compile(_NUMBER, scales=list(self._scales) or ["\0"])
        self._code = language_code(lang) or ""

    def find(self, text: str) -> list[Number]:
        """Returns the numbers that a text writes in digits, leaving out those that are no quantity."""
        matches = [match for match in self._pattern.finditer(text) if not _IS_NO_QUANTITY.match(text, match.end())]
        any_has_scale = any(match["han"] or match["scale"] for match in matches)  # as in "3 to 4 million"
        return [self._read(match, any_has_scale) for match in matches]

    def find_all(self, text: str) -> list[Number]:
        """Returns every number of a translation, even a month's, and even those in words or in Chinese numerals."""
        numbers = [self._read(match, any_has_scale=False) for match in self._pattern.finditer(text)]
        without_those = self._pattern.sub(lambda match: " " * len(match[0]), text)
        for start, end, values in find_number_words(without_those, self._code):
            if _IS_HOUR.match(text, end):
                values |= _on_the_other_clock(values)
            has_scale = all(value.endswith("0000") for value in values)
            numbers.append(Number(text[start:end], start, end, frozenset(values), has_scale=has_scale))
        return numbers

    def _read(self, match: regex.Match[str], any_has_scale: bool) -> Number:
        text, end = match.string, match.end()
        digits = _plain_digits(match["digits"])
        values = self._values(digits)
        has_scale = bool(match["han"] or match["scale"]) and len(digits) <= MAX_DIGITS
        if has_scale:
            values = {self._scaled(value, match) for value in values}
        if match["minus"]:
            values = {"-" + value for value in values}

        parts = [{_without_leading_zero(part)} for part in _DIGITS.findall(digits)]
        if ":" in digits or _IS_HOUR.match(text, end):
            parts[0] |= _on_the_other_clock(parts[0])
            values |= parts[0] if digits.isdigit() else set()
        if text.startswith(("点半", "點半"), end):  # half past
            parts.append({"30"})
        if _IS_DECADE.match(text, end):
            values.add(digits[-2:])
        return Number(
            match[0],
            match.start(),
            end,
            frozenset(values),
            tuple(frozenset(part) for part in parts if part != {"0"}),
            has_scale,
            may_be_a_word=digits.isdigit() and bool(_IS_SMALL_ORDINAL.match(text, end)),
            may_hide_a_scale=not has_scale
            and (any_has_scale or not self._locale or bool(_HAS_SUFFIX.match(text, end))),
        )

    def _values(self, digits: str) -> set[str]:
        """Returns each value that some digits, with separators between them, may have in this language."""
        whole, separator, fraction = _split_at_last_separator(digits)
        if not separator:
            return {_without_leading_zero(digits)}
        as_groups = _without_groups(digits)
        as_decimal = None
        if separator in ".," and separator not in whole and (plain_whole := _without_groups(whole)):
            as_decimal = f"{plain_whole}.{fraction}" if fraction.strip("0") else plain_whole

        # Only with three digits after one separator, as in 4,817, does the value depend on the language.
        if as_groups and as_decimal and separator == self._decimal_separator:
            return {as_decimal}
        if as_groups and as_decimal and separator == self._group_separator:
            return {as_groups}
        return {value for value in (as_groups, as_decimal) if value}

    def _scaled(self, value: str, match: regex.Match[str]) -> str:
        if match["han"]:
            return han_value(value + _plain_digits(match["han"].lstrip(" 多余")))
        return as_value(Decimal(value) * self._scales[match["scale"].strip()])

    def rewrite(self, number: Number, target: "Notation") -> str:
        """Returns a number of this language as the target language writes it, where that is certain."""
        match = self._pattern.fullmatch(number.text)
        if not match or match["letters"] or len(number.text) > MAX_DIGITS:
            return number.text
        before, digits = number.text[: match.start("digits")], _plain_digits(match["digits"])
        values = self._values(digits)
        if len(values) != 1:
            return before + digits + number.text[match.end("digits") :]
        [value] = values
        if number.has_scale:
            return before + target._write_with_scale(self._scaled(value, match)) + (match["unit"] or "")

        whole, separator, fraction = _split_at_last_separator(digits)
        if separator in (".", ",") and _without_groups(digits) == value:
            digits = target._write_in_groups(value)
        elif separator == self._decimal_separator and target._decimal_separator:
            # "3.11" may be a version or a section, which keeps its point in every language.
            is_quantity = separator == "," or len(fraction) == 3 or match["currency"] or match["unit"]
            if not whole.isdigit():
                digits = target._write_in_groups(value.partition(".")[0]) + target._decimal_separator + fraction
            elif is_quantity:
                digits = whole + target._decimal_separator + fraction
        return before + digits + number.text[match.end("digits") :]

    def _write_in_groups(self, whole: str) -> str:
        return format_decimal(int(whole), locale=self._locale) if self._locale else whole

    def _write_with_scale(self, value: str) -> str:
        if not self._locale:
            return value
        if value.isdigit() and int(value) < 10**6:  # 4万 is 40,000, and not "40 thousand"
            return self._write_in_groups(value)
        return format_compact_decimal(Decimal(value), format_type="long", locale=self._locale, fraction_digits=12)


@cache
def notation_of(lang: str) -> Notation:
    """Returns a language's notation. Babel takes a while to load one, so it is not asked until a number is met."""
    return Notation(lang)


def _scale_words(locale: Locale) -> Iterator[tuple[str, int]]:
    """Yields each word for a scale with its value. Babel has them in patterns such as "00 million" for 10000000."""
    for patterns_by_plural in locale.compact_decimal_formats.values():
        for patterns in patterns_by_plural.values():
            for magnitude, number_pattern in patterns.items():
                match = regex.fullmatch(r"(0+)\s*([\p{L}\p{M}]+)(?:'\.')?", number_pattern.pattern)
                if match and not (match[2].isascii() and len(match[2]) < 3):  # "M" and "B" have other meanings too
                    yield match[2], int(magnitude) // 10 ** (len(match[1]) - 1)


def _plain_digits(text: str) -> str:
    """Returns a text with the digits and separators of any script as those of ASCII."""
    return "".join(str(unicodedata.decimal(character, character)) for character in text).translate(_PLAIN_SEPARATORS)


def _split_at_last_separator(digits: str) -> tuple[str, str, str]:
    rest = digits.rstrip("0123456789")
    return (rest[:-1], rest[-1], digits[len(rest) :]) if rest else (digits, "", "")


def _without_groups(digits: str) -> str | None:
    """Returns the value of a whole number, or None if its separators do not set off thousands."""
    if digits.isdigit():
        return digits
    match = _GROUPS.fullmatch(digits)
    return digits.replace(match["separator"], "") if match else None


def _without_leading_zero(digits: str) -> str:
    """Returns "5" for the "05" of a date or a time. A code such as "007" keeps its zeros."""
    return digits.removeprefix("0") if len(digits) == 2 else digits


def _on_the_other_clock(hours: set[str]) -> set[str]:
    return {str((int(hour) + 12) % 24) for hour in hours if len(hour) <= 2 and int(hour) <= 24}


def _significant_digits(number: Number) -> set[str]:
    return {value.replace(".", "").strip("0") for value in number.values}
