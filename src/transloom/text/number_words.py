"""Numbers in words, such as "twenty-five", "zweihundert" or "四千八百", which a translation may write for digits."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import regex


class _Spelling(NamedTuple):
    """The number words of one language. A bar parts the forms of one word."""

    from_zero: str
    from_twenty: str = ""  # the tens
    compound: str = ""  # how a ten and a unit are joined
    scales: str = ""  # for 100, 1000, a million and a billion


# In a language that is not listed, a translation has to keep the digits.
_SPELLINGS = {
    "en": _Spelling(
        "zero one|a|an two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
        "seventeen eighteen nineteen",
        "twenty thirty forty fifty sixty seventy eighty ninety",
        "{ten}-{unit}",
        "hundred thousand million billion",
    ),
    "de": _Spelling(
        "null ein|eins|eine|einem|einen|einer|eines zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn "
        "vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn",
        "zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig",
        "{unit}und{ten}",
        "hundert tausend million|millionen milliarde|milliarden",
    ),
    "es": _Spelling("cero uno|un|una dos tres cuatro cinco seis siete ocho nueve diez once doce"),
    "fr": _Spelling("zéro un|une deux trois quatre cinq six sept huit neuf dix onze douze"),
}
_SCALE_VALUES = (100, 1000, 10**6, 10**9)
_IN_WORDS = r"\b(?:\L<small>|\L<scales>)(?: ?\L<scales>|(?<=\L<scales>)(?: and |und| )?\L<small>){0,9}\b"

_HAN_DIGITS = {"零": 0, "两": 2, "兩": 2} | {digit: value for value, digit in enumerate("〇一二三四五六七八九")}
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
HAN_SCALE = r"(?:[十万萬亿億]|百(?!分)|千(?![米克瓦卡]))"  # 百分 is per cent, and 千米 a kilometre
_HAN_NUMBER = regex.compile(rf"(?:[{''.join(_HAN_DIGITS)}]|{HAN_SCALE}){{1,20}}+|(?<=[点點])半")
_HAN_PART = regex.compile(r"[\d.]+|\D")


class NumberInWords(NamedTuple):
    """A number in a text, with each value that it may have."""

    start: int
    end: int
    values: set[str]


def find_number_words(text: str, code: str) -> list[NumberInWords]:
    """Returns the numbers that a text has in Chinese numerals, or in the words of the language `code`."""
    numbers = [NumberInWords(han.start(), han.end(), _han_values(han[0])) for han in _HAN_NUMBER.finditer(text)]
    if code in _SPELLINGS:
        numbers += _reader(code).find(text)
    return numbers


class _Reader:
    """Finds the numbers that are written in the words of one language."""

    def __init__(self, spelling: _Spelling) -> None:
        self._small = _values_by_word(spelling.from_zero, range(20))
        for ten, ten_value in _values_by_word(spelling.from_twenty, range(20, 100, 10)).items():
            self._small[ten] = ten_value
            for unit_value, forms in enumerate(spelling.from_zero.split()[1:10], start=1):
                self._small[spelling.compound.format(ten=ten, unit=forms.split("|")[0])] = ten_value + unit_value
        self._scales = _values_by_word(spelling.scales, _SCALE_VALUES)
        self._number = regex.compile(_IN_WORDS, regex.IGNORECASE, small=self._small, scales=self._scales or ["\0"])
        self._word = regex.compile(r"and|\L<words>", words=self._small | self._scales)

    def find(self, text: str) -> list[NumberInWords]:
        numbers = []
        for match in self._number.finditer(text):
            words = [word for word in self._word.findall(match[0].lower()) if word != "and"]
            terms = [(Decimal((self._small | self._scales)[word]), word in self._scales) for word in words]
            numbers.append(NumberInWords(match.start(), match.end(), {as_value(_total(terms))}))
        return numbers


@cache
def _reader(code: str) -> _Reader:
    return _Reader(_SPELLINGS[code])


def _values_by_word(words: str, values: Iterable[int]) -> dict[str, int]:
    return {form: value for forms, value in zip(words.split(), values, strict=False) for form in forms.split("|")}


def _han_values(text: str) -> set[str]:
    if text == "半":  # half past
        return {"30"}
    if _HAN_SCALES.keys().isdisjoint(text):  # a year, as in 一九八八, or a guess, as in 两三
        digits = [str(_HAN_DIGITS[digit]) for digit in text]
        return {"".join(digits), *digits}
    return {han_value(text)}


def han_value(text: str) -> str:
    """Returns the value of a number with Chinese scales, such as "四千八百" or "3亿5000万"."""
    values = _HAN_DIGITS | _HAN_SCALES
    return as_value(_total((Decimal(values.get(part, part)), part in _HAN_SCALES) for part in _HAN_PART.findall(text)))


def _total(terms: Iterable[tuple[Decimal, bool]]) -> Decimal:
    """Adds up numbers, each with whether it is a scale. A scale multiplies all before it that is smaller than it."""
    summands: list[Decimal] = []
    for value, is_scale in terms:
        factor = Decimal(0)
        if is_scale and summands and value > 1000:  # 万 multiplies a larger number too, as in 20000万
            factor = summands.pop()
        while is_scale and summands and summands[-1] < value:
            factor += summands.pop()
        summands.append((factor or 1) * value)
    return sum(summands, Decimal(0))


def as_value(amount: Decimal) -> str:
    """Returns an amount in plain digits, with no exponent and no needless zeros."""
    return f"{amount.normalize():f}"
