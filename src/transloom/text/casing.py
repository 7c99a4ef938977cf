"""Truecasing: a sentence in capitals, in title case or in lower case gets the case that a model was trained on."""

from typing import Literal

import regex

from .languages import language_code
from .lexicon import Lexicon
from .spans import MARK

Style = Literal["usual", "capitals", "title", "lower"]

# Languages in which a capital does not show that a word is a name.
CAPITALISES_NOUNS = {"de", "lb", "gsw", "nds", "bar", "ksh", "frr", "stq", "pdc"}

# The letters whose case a language changes otherwise than Unicode's default does. The capital ẞ keeps "Maße" and
# "Masse" apart, and Greek capitals have no accents.
_DOTTED_AND_DOTLESS = {"i": "İ", "ı": "I"}
_UPPER = {
    "tr": _DOTTED_AND_DOTLESS,
    "az": _DOTTED_AND_DOTLESS,
    "de": {"ß": "ẞ"},
    "el": dict(zip("άέήίόύώΆΈΉΊΌΎΏ", "ΑΕΗΙΟΥΩ" * 2, strict=True)),
}
_LOWER = {"tr": {"I": "ı"}, "az": {"I": "ı"}}
# What some letters may have been before they were written in capitals.
_LOST_IN_CAPITALS = {"de": {"ss": "ß"}, "el": dict(zip("αεηιουω", "άέήίόύώ", strict=True))}
# A letter alone is a token in either case, so the lexicon cannot tell this.
_ALWAYS_CAPITAL = {"en": regex.compile(r"i(?:['’]\p{L}+)?")}

# A word, unless it is part of something like a code or a file's name, whose case matters.
WORD = regex.compile(
    r"(?<![\p{LC}\p{M}\d_/\\]|\w[.'’])"  # not the rest of "file.txt"
    r"\p{LC}[\p{LC}\p{M}]{0,63}+(?:['’]\p{LC}{1,63}+)?"
    r"(?![\p{LC}\p{M}\d_(/\\]|\.\p{LC})"
)
_CASELESS_LETTER = regex.compile(r"[^\P{Lo}\p{Latin}]")
# A sentence in capitals may still have a few small letters, as in "5 km".
MIN_CAPITALS_SHARE = 0.85
# A title may leave its short words in lower case, as in "A Man in the Park".
_LONG_LOWER_CASE_WORD = regex.compile(r"(?<![\w'’&-])\p{Ll}{5}")
_START_OF_SENTENCE = regex.compile(rf"[^\w{MARK}]{{0,20}}+")
# Fewer words, with no stop, are a label or a term, which a capital would turn into the start of a sentence.
MIN_SENTENCE_WORDS = 3
_BEFORE_A_CODE = ("*", "-", ".")  # as in the parameter *path*, --help and .profile
_STEM_AND_ENDING = regex.compile(r"([^'’]+)(.*)")
_VARIABLE = regex.compile(r"[b-df-hj-np-tv-z]")
_ENDS_IN_STOP = regex.compile(r"\p{Sentence_Terminal}$")


def upper(text: str, lang: str | None) -> str:
    """Returns a text in capitals, as its language writes them."""
    return text.translate(str.maketrans(_UPPER.get(language_code(lang) or "", {}))).upper()


def lower(text: str, lang: str | None) -> str:
    """Returns a text in lower case, as its language writes it."""
    return text.translate(str.maketrans({"İ": "i"} | _LOWER.get(language_code(lang) or "", {}))).lower()


def is_first_word(word: regex.Match[str]) -> bool:
    """Whether nothing but punctuation comes before a word in its sentence."""
    return _START_OF_SENTENCE.match(word.string).end() == word.start()


class Truecaser:
    """Finds the style of a sentence, and gives each of its words the case in which the model knows it best."""

    def __init__(self, lexicon: Lexicon, lang: str | None) -> None:
        self._lexicon = lexicon
        self._lang = language_code(lang) or ""

    def style(self, sentence: str) -> Style:
        """Returns the way in which a sentence departs from the usual case, if it does."""
        if not sentence.isascii() and _CASELESS_LETTER.search(sentence):
            return "usual"  # a Latin word amid Chinese or Arabic is a name or a code
        if sentence.islower():
            return "lower"
        if sentence.isupper():
            # Abbreviations, such as "TV" or "OK", are in capitals anyway.
            is_usual = all(len(word) == 1 or self._lexicon.has_word(word) for word in WORD.findall(sentence))
            return "usual" if is_usual else "capitals"
        if _LONG_LOWER_CASE_WORD.search(sentence):
            return "usual"

        later_words = WORD.findall(sentence)[1:]
        in_lower_case = [word for word in later_words if word.islower()]
        needless = [word for word in later_words if word[0].isupper() and self._is_known_only_in_lower_case(word)]
        # Among words in lower case, one needless capital is more likely a name's, as in "I met Rose".
        expected = bool(in_lower_case) + sum(len(word) > 3 for word in in_lower_case)
        if len(needless) <= expected:
            return "usual"
        is_mostly_capitals = sum(map(str.isupper, sentence)) > MIN_CAPITALS_SHARE * sum(map(str.isalpha, sentence))
        return "capitals" if is_mostly_capitals else "title"

    def truecase(self, sentence: str, style: Style) -> str:
        """Returns a sentence as the model is to read it."""
        if self._lexicon.is_lower_case:
            return lower(sentence, self._lang)
        if style == "usual":
            return sentence
        is_sentence = len(sentence.split()) >= MIN_SENTENCE_WORDS or _ENDS_IN_STOP.search(sentence)

        def respell(match: regex.Match[str]) -> str:
            word, ending = match[0], ""
            if style == "lower":
                if sentence.endswith(_BEFORE_A_CODE, 0, match.start()):
                    return word
                word, ending = _STEM_AND_ENDING.fullmatch(word).groups()  # no token holds the whole of "tom's"
            word = self._usual_spelling(word, style)
            return (self._as_first_word(word, style) if is_sentence and is_first_word(match) else word) + ending

        return WORD.sub(respell, sentence)

    def _usual_spelling(self, word: str, style: Style) -> str:
        """Returns a word of a sentence in this style, in the case that it usually has in the middle of a sentence."""
        in_lower_case = lower(word, self._lang)
        if self._lang in _ALWAYS_CAPITAL and _ALWAYS_CAPITAL[self._lang].fullmatch(in_lower_case):
            return self._capitalise(in_lower_case)
        if len(word) == 1:
            return word if style == "title" and _VARIABLE.fullmatch(in_lower_case) else in_lower_case  # Plan B
        if style == "title" and not regex.split("['’]", word)[0][1:].islower():
            return word  # it has capitals of its own, as "NASA" and "iPhone" have

        spellings = [in_lower_case, *self._with_lost_letters(in_lower_case)] if style == "capitals" else [in_lower_case]
        spellings += [self._capitalise(spelling) for spelling in spellings]
        if self._lexicon.has_word(in_capitals := upper(word, self._lang)):
            spellings.append(in_capitals)
        if style == "lower" and self._lang not in CAPITALISES_NOUNS:
            # Here most words are right as they were typed, so only a known name is changed.
            known = [spelling for spelling in spellings if spelling in self._lexicon.words]
            return known[0] if known else word
        return min(spellings, key=lambda spelling: self._lexicon.cost(" " + spelling))

    def _as_first_word(self, word: str, style: Style) -> str:
        capitalised = self._capitalise(word)
        if style != "lower":
            return capitalised
        # A variable, or any other name from a program, has to stay as it is.
        is_known = word in self._lexicon.words or self._lexicon.has_word(capitalised) or len(word) == 1
        return capitalised if is_known and not _VARIABLE.fullmatch(word) else word

    def _is_known_only_in_lower_case(self, word: str) -> bool:
        return lower(word, self._lang) in self._lexicon.words and word not in self._lexicon.words

    def _with_lost_letters(self, word: str) -> list[str]:
        """Returns each spelling of a word that has one of those letters back which capitals do not show."""
        return [
            word[: match.start()] + letter + word[match.end() :]
            for plain, letter in _LOST_IN_CAPITALS.get(self._lang, {}).items()
            for match in regex.finditer(plain, word)
        ]

    def _capitalise(self, word: str) -> str:
        first = _DOTTED_AND_DOTLESS.get(word[0], word[0]) if self._lang in _LOWER else word[0]
        return first.title() + word[1:]
